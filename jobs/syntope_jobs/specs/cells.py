"""The options that the jobs on embeddings share.

A grid has a few factors, such as an adjective and a noun, and a cell for each combination of
their values. These jobs study the vectors of a grid's cells.
"""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, model_validator

from syntope_core.errors import InputError, excerpt
from syntope_jobs.specs.base import Items, Name, option
from syntope_jobs.specs.models import ModelSpec

# The end of the help of every option that takes a grid's vectors.
GRID_FORMS = (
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
    coordinates: Items[str] = option(
        [],
        metavar="COLUMN",
        about="Which columns of a table are the coordinates of its vectors, such as d*, where * "
        "stands for any characters. By default, all its columns of numbers.",
    )
    first_token: bool = option(
        False,
        about="If the model cuts an output word into several tokens, use the first of them. "
        "Otherwise its score is the sum of all its tokens' log-probabilities.",
    )
    item: Name | None = option(
        None,
        metavar="COLUMN",
        about="A column or factor whose values are items. The rows of one item belong together, "
        "and are tested, resampled and held out together. If the outputs have it too, each "
        "item has its own.",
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
