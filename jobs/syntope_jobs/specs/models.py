"""The options that choose a pretrained model, for jobs of every subject."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator

from syntope_core.errors import InputError, excerpt
from syntope_jobs.specs.base import Items, Name, option
from syntope_jobs.specs.corpus import FileSpec


def check_layer(layer: str) -> str:
    if not re.fullmatch(r"all|-?[0-9]{1,4}", layer):
        raise InputError(f"{excerpt(layer)} is not a layer's number, or all")
    return layer


TrustRemoteCode = Annotated[
    bool,
    option(
        about="Let the model run Python code that comes with it. Use this only for a model "
        "whose authors you trust.",
    ),
]


class ModelSpec(FileSpec):
    """The options of a job that can load a model."""

    model: Name | None = option(
        None,
        metavar="M",
        about="The model that turns texts and images into vectors, as its name on the Hugging "
        "Face hub or as a folder.",
    )
    revision: Name | None = option(
        None,
        metavar="REV",
        about="Which version of the model to use: a branch, a tag or a commit on the hub.",
    )
    layers: Items[Annotated[str, AfterValidator(check_layer)]] = option(
        [],
        metavar="L|all",
        about="Which of the model's layers to read, by number, or all. 0 is the token "
        "embeddings, and -1 is the last layer, which is the default.",
    )
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = option(
        "auto",
        about="The precision that the model computes in. auto is float32, except that for tags in "
        "context a GPU multiplies in 16 bits. The 16-bit types need less memory, but their "
        "rounding can hide a small interaction.",
    )
    start_token: bool = option(
        True,
        about="Put a causal model's start token and a space before each text, if its tokenizer "
        "adds none, as GPT-2's does not. With --no-start-token, the first word's state is many "
        "times as long as the others, and says little of that word.",
    )
    trust_remote_code: TrustRemoteCode = False

    @property
    def model_name(self) -> str | None:
        """The model that the job loads, by whichever option it is named."""
        return self.model

    @property
    def model_dtype(self) -> str:
        """What `ModelRequest` is told. Only tags in context leave the precision to the device."""
        return "float32" if self.dtype == "auto" else self.dtype
