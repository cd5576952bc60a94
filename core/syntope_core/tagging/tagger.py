"""A tagger with all that it needs to tag raw text, and its file.

The file is a NumPy `.npz` archive with nothing pickled. Its array "header" holds JSON with the
format's version, the tokenising, and the name of a pretrained model if the tagger needs one. Its
other arrays are those of the `to_arrays` of the model, the tokenising and the analyser.
"""

import json
import os
import zlib
from dataclasses import asdict, dataclass, field
from typing import Self
from zipfile import BadZipFile

import numpy as np
import polars as pl

from syntope_core.arrays import Int64s
from syntope_core.errors import InputError
from syntope_core.models.request import ModelRequest
from syntope_core.tagging.in_context.contextual import ContextualModel
from syntope_core.tagging.in_context.vector_scores import VectorSource
from syntope_core.tagging.model import TaggerModel
from syntope_core.tagging.morphology.analyser import Analyser
from syntope_core.tagging.storage import from_npz, to_npz
from syntope_core.tagging.tokenising import Tokenising

# Raise this whenever an array or a feature's key changes its meaning, and keep reading the old.
# Format 2 added pretrained models, format 3 the labelled sentences, and format 4 lemmas and
# features. A tagger without those is still written in format 3.
FORMAT_VERSION = 4
_FORMAT_NAME = "syntope tagger"


@dataclass(frozen=True)
class PortableTagger:
    """A model, and the rules by which its corpus was cut into tokens."""

    model: TaggerModel | ContextualModel
    tokenising: Tokenising
    # For a run's own tagger, which knows rare words: the file of the same tagger without them.
    shareable_file: bytes | None = None
    analyser: Analyser = field(default_factory=Analyser)

    @property
    def source(self) -> VectorSource | None:
        """The pretrained model that the tagger was made with, if any."""
        return self.model.source if isinstance(self.model, ContextualModel) else None

    def analyse(self, forms: pl.Series, lengths: Int64s, tags: pl.Series) -> dict[str, pl.Series]:
        """The `lemma` and `features` of some tagged tokens, if the tagger has learnt them."""
        return self.analyser.analyse(forms, lengths, tags, self.model.folding)

    def tag_tokens(self, forms: pl.Series, lengths: Int64s) -> pl.DataFrame:
        """The model's `tag_tokens`, with the columns of `analyse`."""
        tagged = self.model.tag_tokens(forms, lengths)
        return tagged.with_columns(**self.analyse(forms, lengths, tagged["tag"]))

    def model_request(self, other_copy: str | None, trust_remote_code: bool) -> ModelRequest | None:
        """The model at the tagger's own revision, or the `other_copy`. None if it needs no model.

        A file cannot say that a model's code is to be trusted: only its user can.
        """
        if not isinstance(self.model, ContextualModel):
            if other_copy:
                raise InputError("this tagger was made without a model, so leave the model out")
            return None
        if not self.model.needs_vectors:
            return None
        source = self.model.source
        name = other_copy or source.name
        # A folder's fingerprint would change with any new file. The trial vectors check it instead.
        revision = source.revision if name == source.name and not os.path.isabs(name) else None
        return ModelRequest(
            name, revision, source.dtype, trust_remote_code, start_token=source.start_token
        )

    def to_bytes(self) -> bytes:
        """The content of the tagger's file. The same tagger always gives the same bytes."""
        header = {
            "format": _FORMAT_NAME,
            "version": FORMAT_VERSION if self.analyser.columns else 3,
            "tokenising": self.tokenising.to_header(),
        }
        if self.source:
            header["model"] = asdict(self.source)
        arrays = {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)}
        arrays |= self.tokenising.to_arrays()
        return to_npz(arrays | self.model.to_arrays() | self.analyser.to_arrays(), compressed=True)

    @classmethod
    def from_bytes(cls, content: bytes, name: str) -> Self:
        """Read a tagger's file. `name` is what an error calls it."""
        not_a_tagger = InputError(
            f"{name} is not a tagger file; `syntope export RUN --format tagger` makes one"
        )
        if not content.startswith(b"PK"):
            raise not_a_tagger
        try:
            arrays = from_npz(content)
            header = json.loads(arrays["header"].tobytes()) if "header" in arrays else {}
            if header.get("format") != _FORMAT_NAME:
                raise not_a_tagger
            if header["version"] > FORMAT_VERSION:
                raise InputError(
                    f"{name} is a tagger of format {header['version']}, from a newer syntope; this "
                    f"one reads up to format {FORMAT_VERSION}, so upgrade it"
                )
            tokenising = Tokenising.from_file(header["tokenising"], arrays)
            analyser = Analyser.from_arrays(arrays)
            if "model" in header:
                source = VectorSource(**header["model"])
                return cls(ContextualModel.from_arrays(source, arrays), tokenising, None, analyser)
            return cls(TaggerModel.from_arrays(arrays), tokenising, None, analyser)
        except InputError:
            raise
        except (BadZipFile, zlib.error, EOFError, KeyError, ValueError, RuntimeError, OSError):
            raise InputError(
                f"the tagger file {name} is cut short or damaged; copy or export it again"
            ) from None
