"""The options of the jobs that can read a model's vector for each token of a corpus."""

from typing import Annotated, Self

from pydantic import AfterValidator, model_validator

from syntope_core.errors import InputError
from syntope_core.limits import SAMPLE_TOKENS
from syntope_jobs.specs.base import Items, option
from syntope_jobs.specs.models import ModelSpec, check_layer

_ONLY_WITH_A_MODEL = (
    "revision",
    "layers",
    "start_token",
    "trust_remote_code",
    "sample_tokens",
)


class InContextSpec(ModelSpec):
    """The options that `induce` and `train` have for --model."""

    layers: Items[Annotated[str, AfterValidator(check_layer)]] = option(
        [],
        metavar="L",
        about="Which one of the model's layers to read. 0 is the token embeddings, and -1 the last "
        "layer. The default is the middle one. The model is run no further.",
    )
    sample_tokens: int = option(
        SAMPLE_TOKENS,
        metavar="N",
        ge=1000,
        le=1_000_000,
        about="How many of the corpus's tokens a pretrained model reads. The sample is of "
        "distinct sentences, chosen by their content.",
    )

    @property
    def model_dtype(self) -> str:
        return self.dtype

    def changed(self, names: tuple[str, ...]) -> list[str]:
        """The flags of those of the options that do not have their default value."""
        fields = type(self).model_fields
        return [
            ("--no-" if fields[name].default is True else "--") + name.replace("_", "-")
            for name in names
            if getattr(self, name) != fields[name].default
        ]

    @model_validator(mode="after")
    def _check_model_options(self) -> Self:
        if not self.model_name and (flags := self.changed(_ONLY_WITH_A_MODEL)):
            raise InputError(f"{flags[0]} needs --model")
        if not self.model_name and self.dtype not in ("auto", "float32"):
            raise InputError(f"--dtype {self.dtype} needs --model")
        if len(self.layers) > 1 or self.layers == ["all"]:
            raise InputError(f"--layers: {self.kind} reads one layer; name one, such as 6")
        return self
