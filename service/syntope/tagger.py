"""A trained tagger, as Python users see it. It needs no store and no Ray.

Only a tagger that was made with a pretrained model needs torch.
"""

import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from typing import Any, NamedTuple, Self, TypeVar, get_args

import numpy as np
import polars as pl

from syntope.outputs import open_output
from syntope_core.arrays import Int64s
from syntope_core.errors import InputError, excerpt
from syntope_core.io import files, sources
from syntope_core.tagging.in_context.contextual import ContextualModel
from syntope_core.tagging.model import TaggerModel
from syntope_core.tagging.tagger import PortableTagger
from syntope_workers.runtime.devices import Device, task_device

T = TypeVar("T")


class Token(NamedTuple):
    """A token as it was written, with its tag and the tagger's probability for that tag."""

    form: str
    tag: str
    probability: float


class Tagger:
    """A part-of-speech tagger, from `Tagger.load(path)` or from a run's `tagger()`.

    A sentence gets the same tags alone as among others, but many are tagged much faster at once.
    A tagger that was made with a pretrained model loads that when it first tags. `model` is then
    the model's name, and `revision` its commit.
    """

    def __init__(
        self,
        tagger: PortableTagger,
        *,
        model: str | os.PathLike[str] | None = None,
        device: Device = "auto",
        trust_remote_code: bool = False,
    ) -> None:
        if device not in get_args(Device):
            raise InputError(
                f"the device must be auto, cpu or cuda, and not {excerpt(str(device))}"
            )
        self.portable = tagger
        self._request = tagger.model_request(os.fspath(model) if model else None, trust_remote_code)
        self._device = device
        self._loaded: ContextualModel | None = None
        self._lock = threading.Lock()  # threads cannot share the model's tokenizer
        self.tags: list[str] = tagger.model.tags.to_list()
        self.model: str | None = tagger.source.name if tagger.source else None
        self.revision: str | None = tagger.source.revision if tagger.source else None

    def __repr__(self) -> str:
        return f"<Tagger: {' '.join(self.tags)}>"

    def __getstate__(self) -> dict[str, Any]:
        """A copy for another process loads the pretrained model for itself."""
        return vars(self) | {"_loaded": None, "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        *,
        model: str | os.PathLike[str] | None = None,
        device: Device = "auto",
        trust_remote_code: bool = False,
    ) -> Self:
        """Read a file that `save` or `syntope export --format tagger` wrote.

        The options are for a tagger with a pretrained model, as in `syntope tag`. `model` names
        another copy of that model, such as a folder.
        """
        uri = os.fspath(path)
        with sources.failures_named(uri):
            tagger = PortableTagger.from_bytes(files.read(uri), uri)
        return cls(tagger, model=model, device=device, trust_remote_code=trust_remote_code)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the tagger as one file, which leaves out its corpus's rare words and numbers."""
        with open_output(os.fspath(path), overwrite) as stream:
            stream.write(self.to_bytes())

    def to_bytes(self) -> bytes:
        """The content of the file that `save` writes."""
        return self.portable.shareable_file or self.portable.to_bytes()

    def tag(self, tokens: Sequence[str]) -> list[str]:
        """The tag of each token of one sentence."""
        return self.tag_sentences([tokens])[0]

    def tag_sentences(self, sentences: Iterable[Sequence[str]]) -> list[list[str]]:
        """The tags of many sentences, each a list of tokens."""
        forms, lengths = _as_columns(list(sentences))
        with self._ready() as model:
            best, _ = model.tag(forms, lengths)
        return _by_sentence(np.array(self.tags, object)[best].tolist(), lengths)

    def tag_with_probabilities(self, sentences: Iterable[Sequence[str]]) -> list[list[Token]]:
        """Like `tag_sentences`, but each token comes with its form and its probability."""
        return self._tokens(*_as_columns(list(sentences)))

    def tag_text(self, text: str) -> list[list[Token]]:
        """Cut raw text into sentences and tokens as `--tokenize unicode` does, and tag them."""
        if not isinstance(text, str):
            raise InputError("tag_text takes one string; for a list of tokens, use tag")
        try:
            cut = self.portable.tokenising.cut(text, self.portable.model.folding)
        except UnicodeEncodeError:
            raise InputError("the text holds half of a character (a lone surrogate)") from None
        return self._tokens(cut.forms, cut.lengths)

    def _tokens(self, forms: pl.Series, lengths: Int64s) -> list[list[Token]]:
        with self._ready() as model:
            tagged = model.tag_tokens(forms, lengths)
        return _by_sentence(map(Token, forms, tagged["tag"], tagged["probability"]), lengths)

    @contextmanager
    def _ready(self) -> Iterator[TaggerModel | ContextualModel]:
        """What tags, with its pretrained model loaded if it needs one."""
        model = self.portable.model
        if self._request is None:
            yield model
            return
        with self._lock:
            if self._loaded is None:
                from syntope_core.models import loading
                from syntope_core.tagging.in_context.layer_reader import with_reader

                pretrained = loading.load(self._request, task_device(self._device))
                self._loaded = with_reader(
                    model, pretrained, self._request.name, is_repeatable=False
                )
            yield self._loaded


def _as_columns(sentences: list[Sequence[str]]) -> tuple[pl.Series, Int64s]:
    """All the tokens, and each sentence's length."""
    if any(isinstance(sentence, str) for sentence in sentences):
        raise InputError("a sentence is a list of tokens; for a string of raw text, use tag_text")
    try:
        forms = pl.Series(list(chain.from_iterable(sentences)), dtype=pl.String)
        lengths = np.fromiter(map(len, sentences), np.int64, len(sentences))
    except (TypeError, ValueError):
        raise InputError(
            "each token must be a valid string; for a list of sentences, use tag_sentences"
        ) from None
    if forms.has_nulls():
        raise InputError("each token needs a form, and cannot be None")
    return forms, lengths


def _by_sentence(items: Iterable[T], lengths: Int64s) -> list[list[T]]:
    remaining = iter(items)
    return [list(islice(remaining, length)) for length in lengths.tolist()]
