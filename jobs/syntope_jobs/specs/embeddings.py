"""The specs of the jobs on embeddings.

A grid has a few factors, such as an adjective and a noun, and a cell for each combination of
their values. These jobs study the vectors of a grid's cells.
"""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, model_validator

from syntope_core.errors import InputError, excerpt
from syntope_jobs.specs.base import Items, Name, Names, Spec, option
from syntope_jobs.specs.corpus import TextSpec
from syntope_jobs.specs.models import ModelSpec

# The end of the help of every option that takes a grid's vectors.
_GRID_FORMS = (
    "Give an embed run, a .npy array, a Parquet or CSV table with a row for each cell, or a grid "
    "file together with --model."
)


def _check_pooling(pooling: str) -> str:
    if not re.fullmatch(r"model|mean|first|last|factor:.+", pooling):
        raise InputError(f"{excerpt(pooling)} is not model, mean, first, last or factor:NAME")
    return pooling


SiteOption = Annotated[
    Literal["residual", "attention", "mlp"],
    option(
        about="Which of a layer's vectors are meant: its state in the residual stream, or what its "
        "attention or its MLP adds to that.",
    ),
]


class CellsSpec(ModelSpec):
    """The options of a job that reads the cells of a grid."""

    factors: Items[str] = option(
        [],
        metavar="COLUMN",
        about="Which columns of a table are the grid's factors. By default, all its other "
        "columns of text.",
    )
    output_factors: Items[str] = option(
        [],
        metavar="COLUMN",
        about="Which columns of a table of outputs are its factors. By default, all its other "
        "columns of text.",
    )
    first_token: bool = option(
        False,
        about="If the model cuts an output word into several tokens, use the first of them, "
        "with a warning. Otherwise its score is the sum of all its tokens' log-probabilities.",
    )
    item: Name | None = option(
        None,
        metavar="COLUMN",
        about="A column or factor whose values are items. The rows of one item belong together, "
        "and are resampled together. If the outputs have it too, each item has its own.",
    )
    grid_format: Literal["auto", "unimorph", "syntaxgym"] = option(
        "auto",
        about="unimorph reads a table of lemma, form and features. syntaxgym reads a test suite, "
        "as prompts, and where it is also given as the outputs, as those.",
    )
    with_features: Items[str] = option(
        [], metavar="FEATURE", about="For UniMorph, keep only the forms that have all of these."
    )
    without_features: Items[str] = option(
        [], metavar="FEATURE", about="For UniMorph, leave out the forms that have any of these."
    )
    region: int | None = option(
        None,
        metavar="N",
        about="For SyntaxGym, the region that holds the outputs. By default, those that the "
        "suite's predictions compare.",
    )
    cross: bool = option(
        False,
        about="For SyntaxGym, make each region that changes a factor, and build every "
        "combination of them, also those that the suite lacks.",
    )

    @model_validator(mode="after")
    def _check_format(self) -> Self:
        if (self.with_features or self.without_features) and self.grid_format != "unimorph":
            raise InputError("features are chosen only with --grid-format unimorph")
        if (self.cross or self.region is not None) and self.grid_format != "syntaxgym":
            raise InputError("--cross and --region need --grid-format syntaxgym")
        return self


class PoolingSpec(CellsSpec):
    """The options of a job that makes one vector of the tokens of a text."""

    pooling: Annotated[str, AfterValidator(_check_pooling)] = option(
        "model",
        metavar="model|mean|first|last|factor:NAME",
        about="How the vectors of a text's tokens become one vector. model does what the model "
        "was made to do. mean averages them, and first and last take one token. "
        "factor:NAME averages over the tokens of that factor's value.",
    )
    site: SiteOption = "residual"


Resamples = Annotated[
    int,
    option(
        metavar="N",
        ge=0,
        le=100_000,
        about="How many bootstrap samples to draw for confidence intervals. They need "
        "replicates, which are several vectors for each cell, as several templates or items give.",
    ),
]
RandomWeights = Annotated[
    Literal["random-weights"] | None,
    option(
        metavar="random-weights",
        about="Repeat the analysis on the same architecture with random weights, and show it "
        "beside the model's.",
    ),
]


class Embed(PoolingSpec, TextSpec):
    """Get a model's vectors for a grid of phrases, or for a corpus's words in context."""

    kind = "embed"
    driver = "syntope_jobs.wordvectors.embed:run"
    main_table = "vectors"
    positional = "source"
    paths = ("source", "outputs", "model")

    source: Names = option(
        metavar="SOURCE",
        min_length=1,
        about="What to embed: a grid file, a table with a row for each cell, or the files of a "
        "corpus.",
    )
    model: Name = option(
        metavar="M", about="The model, as its name on the Hugging Face hub or as a folder."
    )
    outputs: Name | None = option(
        None,
        metavar="V",
        about="A grid of words that a language model might predict next. The run then holds "
        "their output vectors v(y), and its other vectors are the u(x) that the model's "
        "softmax multiplies them with. independence needs both.",
    )
    min_count: int = option(
        1,
        metavar="N",
        ge=1,
        lt=2**63,
        about="For a corpus, give a vector only to the words that occur at least N times.",
    )


class Decompose(PoolingSpec):
    """Measure how compositional a grid's vectors are, by splitting them among the factors."""

    kind = "decompose"
    driver = "syntope_jobs.embeddings.decompose:run"
    main_table = "energies"
    positional = "source"
    paths = ("source", "project", "model")

    source: Name = option(
        metavar="SOURCE", about=f"The grid whose vectors to decompose. {_GRID_FORMS}"
    )
    max_order: int | None = option(
        None,
        metavar="N",
        ge=1,
        about="Report the interactions of up to N factors one by one, and all higher ones "
        "together. If cells are missing, the default is the highest order that the "
        "observed cells determine with cells to spare.",
    )
    missing: Literal["error", "fit"] = option(
        "error",
        about="What to do if some cells have no vector. error refuses the grid. fit predicts "
        "the missing cells by least squares, from interactions up to --max-order, and "
        "estimates the whole grid's shares from the observed cells.",
    )
    project: Name | None = option(
        None,
        metavar="V",
        about="A grid of outputs, such as possible next words. Only the part of each vector "
        "that affects the choice among these outputs is decomposed.",
    )
    reconstruct: Items[str] = option(
        [],
        metavar="COMPONENT",
        about="Rebuild the vectors from their mean and these components alone, and store them. "
        "For example, a b keeps the factors a and b, and drops their interaction a:b.",
    )
    holdout: float | None = option(
        None,
        metavar="SHARE",
        gt=0,
        lt=1,
        about="Also leave this share of the cells out of a fit, predict them from its components, "
        "and look for the real cell nearest to each prediction. The fit is additive, or goes up "
        "to --max-order.",
    )
    nuisance: Items[str] = option(
        [],
        metavar="FACTOR",
        about="Leave these factors' own variance out of the total that shares are of. Their "
        "interactions with the other factors still count.",
    )
    control: Literal["random-weights", "subwords", "trigrams"] | None = option(
        None,
        metavar="random-weights|subwords|trigrams",
        about="Repeat the analysis on a control, and show it beside the model's: the same "
        "architecture with random weights, or counts of its subwords or of character trigrams.",
    )
    components: bool = option(
        True, about="Store the vectors of each component, as well as its share."
    )
    resamples: Resamples = 200
    permutations: int | None = option(
        None,
        metavar="N",
        ge=0,
        le=100_000,
        about="How many times to shuffle the cells, to find the shares that chance alone gives. "
        "By default 199 on a small grid, and none on a large one.",
    )


class Independence(CellsSpec):
    """Test which factors a softmax model's predictions treat as independent of each other."""

    kind = "independence"
    driver = "syntope_jobs.embeddings.independence:run"
    main_table = "statements"
    paths = ("inputs", "outputs", "model")

    inputs: Name = option(
        metavar="U",
        about=f"The grid of the model's inputs, such as the starts of sentences. {_GRID_FORMS}",
    )
    outputs: Name = option(
        metavar="V",
        about="The grid of the model's outputs, such as the words that might come next. It "
        "takes the same forms as --inputs.",
    )
    a: Items[str] = option(
        [],
        metavar="F",
        about="The factors A of the statement to test, that A is independent of B given all the "
        "other factors (A ⫫ B).",
    )
    b: Items[str] = option(
        [],
        metavar="F",
        about="The factors B of that statement. Without --a and --b, every pair of factors is "
        "tested.",
    )
    proposition: int | None = option(
        None,
        metavar="4|5|6",
        ge=4,
        le=6,
        about="Test a special case from Trager et al. (2024). 4 tests independence among the "
        "outputs' factors, and 5 among the inputs'. 6 tests whether each input factor "
        "pairs with one output factor.",
    )
    tolerance: float = option(
        0.05,
        metavar="NATS",
        ge=0,
        allow_inf_nan=False,
        about="How far from exact an independence may be and still hold. This is the largest "
        "root mean square allowed to the part of the logits that would be zero if it were "
        "exact.",
    )
    impose: bool = option(
        False, about="Also store the embeddings, edited so that A is independent of B."
    )
    control: RandomWeights = None
    resamples: Resamples = 200

    @model_validator(mode="after")
    def _check_statement(self) -> Self:
        wants_statement = self.a or self.b or self.impose
        if wants_statement and not (self.a and self.b):
            raise InputError("a statement needs both --a and --b")
        if self.proposition == 6 and self.a:
            raise InputError("Proposition 6 is about all the factors, so it takes no --a or --b")
        return self


def _check_place(place: str) -> str:
    if not re.fullmatch(r"last|factor:.+", place):
        raise InputError(f"{excerpt(place)} is not last or factor:NAME")
    return place


def _check_pair(pair: str) -> str:
    if not re.fullmatch(r".+=.+", pair):
        raise InputError(f"{excerpt(pair)} is not an input's value and an output's, as in one=is")
    return pair


class Intervene(CellsSpec):
    """Remove or swap a component of a language model's states, and see how its outputs change."""

    kind = "intervene"
    driver = "syntope_jobs.embeddings.intervene:run"
    main_table = "interventions"
    paths = ("inputs", "outputs", "model")

    inputs: Name = option(
        metavar="U", about="The grid of prompts, as a grid file or a table with a column text."
    )
    outputs: Name = option(metavar="V", about="The grid of the texts that might come next.")
    model: Name = option(
        metavar="M",
        about="A causal language model, as its name on the Hugging Face hub or as a folder.",
    )
    component: Name = option(
        metavar="C", about="The component to edit: a factor of the prompts, or several as in a:b."
    )
    edit: Literal["remove", "swap"] = option(
        about="remove takes the component away from the states. swap gives the prompts with one "
        "value of a factor the component of another value, and the other way round."
    )
    values: Items[str] = option(
        [],
        metavar="VALUE",
        about="The two values to swap. They can be left out if the factor has only two.",
    )
    at: Annotated[str, AfterValidator(_check_place)] = option(
        "last",
        metavar="last|factor:NAME",
        about="Where the states are read and edited: at the prompt's last token, or at every "
        "token of that factor's value.",
    )
    site: SiteOption = "residual"
    correct: Items[Annotated[str, AfterValidator(_check_pair)]] = option(
        [],
        metavar="IN=OUT",
        about="Which output is right, for accuracy, as in sg=is pl=are, or subject:sg=is. "
        "By default, the one with the same value as the input, or the one that a suite predicts.",
    )
    folds: int | None = option(
        None,
        metavar="N",
        ge=2,
        about="Divide the items into N folds, and edit each with the component of the others.",
    )
    fit_items: Items[str] = option(
        [],
        metavar="ITEM",
        about="Fit the component to these items, and test it on the others. Templates are items "
        "too, numbered from 1.",
    )
    random_directions: int = option(
        1,
        metavar="N",
        ge=1,
        le=100,
        about="How many edits of the same size in random directions to try, and to average.",
    )
    control: RandomWeights = None
    resamples: Resamples = 1000

    @model_validator(mode="after")
    def _check_edit(self) -> Self:
        if self.values and self.edit != "swap":
            raise InputError("--values is for --edit swap")
        if self.folds and self.fit_items:
            raise InputError("give --folds or --fit-items, and not both")
        return self

    @property
    def span_factor(self) -> str:
        """The factor whose tokens are edited, or "" for the last token."""
        return self.at.partition(":")[2]

    @property
    def right_outputs(self) -> dict[str, str]:
        return dict(pair.split("=", 1) for pair in self.correct)


Condition = Literal["aligned", "permuted", "unfactored"]


class Emergence(Spec):
    """Train small transformers, and follow how compositional their embeddings become."""

    kind = "emergence"
    driver = "syntope_jobs.embeddings.emergence:run"
    main_table = "training_trace"

    preset: Literal["quick", "paper"] = option(
        "quick",
        about="The size of the experiment. quick trains 2 layers for 1,500 steps. paper trains "
        "2.7 million parameters for 20,000 steps, as Trager et al. (2024) do.",
    )
    conditions: Items[Condition] = option(
        ["aligned", "permuted", "unfactored"],
        metavar="CONDITION",
        min_length=1,
        about="Which kinds of data to train on. In aligned, each factor is one token. In "
        "permuted, the factors do not match the tokens. In unfactored, the data has no "
        "factors.",
    )
    steps: int | None = option(
        None,
        metavar="N",
        ge=1,
        about="How many steps to train for. By default, as many as the preset says.",
    )
    every: int = option(
        25, metavar="N", ge=1, about="How many training steps pass between two measurements."
    )
