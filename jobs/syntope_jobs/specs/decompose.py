"""The specs of the jobs that split vectors into components: decompose and emergence."""

from typing import Annotated, Literal, Self

from pydantic import Field, PlainSerializer, TypeAdapter, WithJsonSchema, model_validator

from syntope_core.errors import InputError
from syntope_jobs.specs.base import Items, Name, Names, Spec, option
from syntope_jobs.specs.cells import GRID_FORMS, PoolingSpec, Resamples
from syntope_jobs.specs.corpus import MatchSpec

# Only a treebank comes in several files, so a single source is written as its name.
_Sources = Annotated[
    Names,
    Field(min_length=1),
    PlainSerializer(lambda names: names if names[1:] else names[0]),
    WithJsonSchema(TypeAdapter(Name | list[Name]).json_schema()),
]


class Decompose(MatchSpec, PoolingSpec):
    """Measure how compositional a grid's vectors are, by splitting them among the factors."""

    kind = "decompose"
    driver = "syntope_jobs.embeddings.decompose:run"
    main_table = "energies"
    positional = "source"
    paths = ("source", "project", "model")

    source: _Sources = option(
        metavar="SOURCE",
        about=f"The grid whose vectors to decompose. {GRID_FORMS} With --factors and --model, "
        "it may be a treebank's files or a tag run.",
    )
    max_order: int | None = option(
        None,
        metavar="N",
        ge=1,
        about="Report the interactions of up to N factors one by one, and all higher ones "
        "together. If cells are missing, the default is the highest order that the "
        "observed cells determine with cells to spare.",
    )
    terms: str | None = option(
        None,
        metavar="FORMULA",
        min_length=1,
        about='The components to fit, in R\'s notation, such as "lemma + Case*Number". The rest go '
        "into (higher). Cells may then be missing, and are weighted by their counts.",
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
        about="Also leave this share of the cells, or of the items, out of a fit, predict them "
        "from its components, and look for the real cell nearest to each prediction. The fit is "
        "additive, or has --terms or --max-order. Items and a corpus's lemmas are all held out in "
        "turn, in folds of this share.",
    )
    folds: int | None = option(
        None,
        metavar="N",
        ge=2,
        le=1000,
        about="As --holdout, but hold out every item in turn, in N folds. Without --item, those "
        "are the values of the factor lemma or word, or else of the factor that has most.",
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
        True,
        about="Store the vectors of each component as well as its share, and what a run's "
        "classifier and eraser need.",
    )
    resamples: Resamples = 200
    permutations: int | None = option(
        None,
        metavar="N",
        ge=0,
        le=100_000,
        about="How many shuffles to draw, for p-values and the shares that chance alone gives. "
        "By default 199 on a small grid, and none on a large one.",
    )

    @model_validator(mode="after")
    def _check_terms_and_folds(self) -> Self:
        if self.terms and "+" in self.source:
            raise InputError('put the formula in quotes, as in --terms "lemma + Case*Number"')
        if self.terms and self.max_order:
            raise InputError('--terms and --max-order both choose the components; ".^2" is order 2')
        if self.holdout and self.folds:
            raise InputError("--holdout and --folds both set the size of a fold; give one of them")
        return self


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
