"""The jobs on embeddings."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, model_validator

from syntope_core.errors import InputError, excerpt
from syntope_jobs.specs.base import Items, Name, Names, Spec, option
from syntope_jobs.specs.corpus import FileSpec, TextSpec

_SOURCE = "an embed run, a .npy array, a Parquet or CSV table of cells, or a grid file"


def _check_layer(layer: str) -> str:
    if not re.fullmatch(r"all|-?[0-9]{1,4}", layer):
        raise InputError(f"{excerpt(layer)} is not a layer's number, or all")
    return layer


def _check_pooling(pooling: str) -> str:
    if not re.fullmatch(r"model|mean|first|last|factor:.+", pooling):
        raise InputError(f"{excerpt(pooling)} is not model, mean, first, last or factor:NAME")
    return pooling


class ModelSpec(FileSpec):
    model: Name | None = option(
        None, metavar="M", about="A Hugging Face hub name or a folder, to embed texts and images."
    )
    revision: Name | None = option(None, metavar="REV", about="The model's branch, tag or commit.")
    layers: Items[Annotated[str, AfterValidator(_check_layer)]] = option(
        [],
        metavar="L|all",
        about="0 is the token embeddings and -1 the last layer, which is the default.",
    )
    dtype: Literal["float32", "bfloat16", "float16"] = option(
        "float32", about="The model's precision. The others' rounding can swamp a small component."
    )
    trust_remote_code: bool = option(False, about="Let the model run code that comes with it.")


class CellsSpec(ModelSpec):
    factors: Items[str] = option(
        [], metavar="COLUMN", about="A table's factors. By default, all its other text columns."
    )
    output_factors: Items[str] = option([], metavar="COLUMN", about="The same, for outputs.")
    first_token: bool = option(
        False, about="Let an output value of several tokens stand for its first, with a warning."
    )


class PoolingSpec(CellsSpec):
    pooling: Annotated[str, AfterValidator(_check_pooling)] = option(
        "model",
        metavar="model|mean|first|last|factor:NAME",
        about="How tokens become one vector. factor:NAME is the mean over that factor's value.",
    )


Resamples = Annotated[
    int,
    option(metavar="N", ge=0, le=100_000, about="Bootstrap samples of the replicates, if any."),
]


class Embed(PoolingSpec, TextSpec):
    """Get a model's vectors for the cells of a grid, or for a corpus's words in context."""

    kind = "embed"
    driver = "syntope_jobs.wordvectors.embed:run"
    main_table = "vectors"
    positional = "source"
    paths = ("source", "outputs", "model")

    source: Names = option(
        metavar="SOURCE", min_length=1, about="A grid file, a table of cells, or a corpus's files."
    )
    model: Name = option(metavar="M", about="A Hugging Face hub name or a folder.")
    outputs: Name | None = option(
        None,
        metavar="V",
        about="A grid of a language model's next tokens. Adds their output vectors v(y), and "
        "makes the other vectors the u(x) that feed its softmax.",
    )
    min_count: int = option(
        1, metavar="N", ge=1, lt=2**63, about="A corpus's rarer words get no vector."
    )


class Decompose(PoolingSpec):
    """Split a grid's vectors into interaction components, and see how compositional they are."""

    kind = "decompose"
    driver = "syntope_jobs.embeddings.decompose:run"
    main_table = "energies"
    positional = "source"
    paths = ("source", "project", "model")

    source: Name = option(metavar="SOURCE", about=f"The cells: {_SOURCE}.")
    max_order: int | None = option(
        None,
        metavar="N",
        ge=1,
        about="Lump together the interactions of more than N factors. With missing cells, "
        "the default is the highest order that the others determine with cells to spare.",
    )
    missing: Literal["error", "fit"] = option(
        "error",
        about="fit predicts missing cells by least squares, up to --max-order, and estimates "
        "the whole grid's shares from the observed cells.",
    )
    project: Name | None = option(
        None, metavar="V", about="First project onto the span of these outputs' differences."
    )
    reconstruct: Items[str] = option(
        [], metavar="COMPONENT", about="Write the mean plus these components, such as a b a:b."
    )
    components: bool = option(True, about="Store the components' vectors.")
    resamples: Resamples = 200
    permutations: int | None = option(
        None,
        metavar="N",
        ge=0,
        le=100_000,
        about="Shuffles of the cells, for the shares that chance gives. By default 199 on a "
        "small grid, and none on a large one.",
    )


class Independence(CellsSpec):
    """Test which conditional independences a softmax model's embeddings encode."""

    kind = "independence"
    driver = "syntope_jobs.embeddings.independence:run"
    main_table = "statements"
    paths = ("inputs", "outputs", "model")

    inputs: Name = option(metavar="U", about=f"The inputs x: {_SOURCE}.")
    outputs: Name = option(metavar="V", about="The outputs y, in the same forms.")
    a: Items[str] = option([], metavar="F", about="The factors A of A ⫫ B given the rest.")
    b: Items[str] = option([], metavar="F", about="The factors B. By default, every pair is tried.")
    proposition: int | None = option(
        None,
        metavar="4|5|6",
        ge=4,
        le=6,
        about="4 keeps to the outputs' factors, 5 to the inputs', and 6 pairs the two sides'.",
    )
    tolerance: float = option(
        0.05,
        metavar="NATS",
        ge=0,
        allow_inf_nan=False,
        about="A statement holds if its forbidden logits have at most this root mean square.",
    )
    impose: bool = option(False, about="Write embeddings edited so that A ⫫ B holds.")
    resamples: Resamples = 200

    @model_validator(mode="after")
    def _states_one_thing(self) -> Self:
        if bool(self.a) != bool(self.b) or (self.impose and not self.a):
            raise InputError("a statement needs both --a and --b")
        if self.proposition == 6 and self.a:
            raise InputError("Proposition 6 is about all the factors, so it takes no --a or --b")
        return self


Condition = Literal["aligned", "permuted", "unfactored"]


class Emergence(Spec):
    """Train small transformers, and watch their interaction components change."""

    kind = "emergence"
    driver = "syntope_jobs.embeddings.emergence:run"
    main_table = "training_trace"

    preset: Literal["quick", "paper"] = option(
        "quick", about="quick is 2 layers for 1,500 steps; paper is 2.7M parameters for 20,000."
    )
    conditions: Items[Condition] = option(
        ["aligned", "permuted", "unfactored"],
        metavar="CONDITION",
        min_length=1,
        about="Factors that are tokens, factors that are not, and no factors.",
    )
    steps: int | None = option(None, metavar="N", ge=1, about="In place of the preset's.")
    every: int = option(25, metavar="N", ge=1, about="Steps between measurements.")
