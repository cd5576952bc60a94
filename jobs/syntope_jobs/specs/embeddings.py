"""The specs of the jobs that read or edit a model: embed, independence and intervene."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, model_validator

from syntope_core.errors import InputError, excerpt
from syntope_jobs.specs.base import Items, Name, Names, option
from syntope_jobs.specs.cells import (
    GRID_FORMS,
    CellsSpec,
    PoolingSpec,
    RandomWeights,
    Resamples,
    SiteOption,
)
from syntope_jobs.specs.corpus import MatchSpec


class Embed(MatchSpec, PoolingSpec):
    """Get a model's vectors for a grid of phrases, or for a corpus's words or tokens in context."""

    kind = "embed"
    driver = "syntope_jobs.embeddings.embed:run"
    main_table = "vectors"
    positional = "source"
    paths = ("source", "outputs", "model")

    source: Names = option(
        metavar="SOURCE",
        min_length=1,
        about="What to embed: a grid file, a table with a row for each cell, the files of a "
        "corpus, or with --factors a tag run.",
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


class Independence(CellsSpec):
    """Test which factors a softmax model's predictions treat as independent of each other."""

    kind = "independence"
    driver = "syntope_jobs.embeddings.independence:run"
    main_table = "statements"
    paths = ("inputs", "outputs", "model")

    inputs: Name = option(
        metavar="U",
        about=f"The grid of the model's inputs, such as the starts of sentences. {GRID_FORMS}",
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
        ge=1,
        about="Divide the items into N folds, and edit each with the component of the others. The "
        "default is 5, or as many as there are items. With 1, the component is fitted to all.",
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
