"""A trained tagger, as Python users see it. It needs no store and no Ray.

Only a tagger that was made with a pretrained model needs torch.
"""

import os
import threading
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, islice, pairwise, repeat
from typing import Any, NamedTuple, Self, TypeVar, get_args

import numpy as np
import polars as pl
import pyarrow as pa

from syntope.outputs import open_output
from syntope_core.arrays import Int64s, offsets_of
from syntope_core.errors import InputError, excerpt
from syntope_core.io import files, sources
from syntope_core.reading.tokens import sentence_lengths
from syntope_core.tagging.in_context.contextual import ContextualModel, Reader
from syntope_core.tagging.model import TaggerModel
from syntope_core.tagging.tagger import PortableTagger
from syntope_workers.runtime.devices import Device, task_device

T = TypeVar("T")
_BYTES_AT_ONCE = 1 << 20  # of text; cutting and tagging it takes a hundred times as many


class _TaggedForm(NamedTuple):
    """The values that a token unpacks into."""

    form: str
    tag: str
    probability: float


class Token(_TaggedForm):
    """A token as it was written, with its tag and the tagger's probability for that tag.

    It is a tuple of those three. If it comes from raw text, `text[token.start : token.end]` is the
    token as it was typed, or the contraction that it is fused into, and otherwise both are None. So
    are `lemma` and `features`, unless the tagger has learnt them. Features are written as in
    CoNLL-U, with "_" for none.
    """

    start: int | None = None
    end: int | None = None
    lemma: str | None = None
    features: str | None = None

    def __new__(
        cls,
        form: str,
        tag: str,
        probability: float,
        start: int | None = None,
        end: int | None = None,
        lemma: str | None = None,
        features: str | None = None,
    ) -> Self:
        token = tuple.__new__(cls, (form, tag, probability))
        if start is not None:
            token.start, token.end = start, end
        if lemma is not None or features is not None:
            token.lemma, token.features = lemma, features
        return token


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
        """Like `tag_sentences`, but each is a `Token`, with its probability, lemma and features."""
        forms, lengths = _as_columns(list(sentences))
        with self._ready() as model:
            best, probability = model.tag(forms, lengths)
        tags = model.tags.gather(best)
        columns = {"form": forms, "tag": tags, "probability": probability}
        return _as_tokens(
            pl.DataFrame(columns | self.portable.analyse(forms, lengths, tags)), lengths
        )

    def tag_text(self, text: str) -> list[list[Token]]:
        """Cut raw text into sentences and tokens as `--tokenize unicode` does, and tag them."""
        if not isinstance(text, str):
            raise InputError("tag_text takes one string; for a list of tokens, use tag")
        tokens = self.tag_texts([text])
        return _as_tokens(tokens, sentence_lengths(tokens["sentence"]))

    def tag_texts(self, texts: Any) -> pl.DataFrame:
        """Cut and tag raw texts, in a list or in a column of Polars, pandas, NumPy or Arrow.

        Gives a row for each token: the index of its `text`, its `sentence`'s number in that text,
        its `start` and `end` there, and its `form`, `tag` and `probability`, with `lemma` and
        `features` if the tagger has learnt them. A null has no tokens.
        """
        tagged = [self._tag_texts(some, first) for first, some in _in_batches(_as_texts(texts))]
        return pl.concat(tagged, rechunk=True)

    def _tag_texts(self, texts: pl.Series, first: int) -> pl.DataFrame:
        cut = self.portable.tokenising.cut(texts, self.portable.model.folding)
        places = cut.places(texts)
        with self._ready() as model:
            best, probability = model.tag(cut.forms, cut.lengths)
        text_of_sentence = places["text"].to_numpy()[offsets_of(cut.lengths)[:-1]]
        numbers = np.arange(len(cut.lengths)) - np.searchsorted(text_of_sentence, text_of_sentence)
        return places.select(
            text=pl.col("text") + first,
            sentence=np.repeat(numbers, cut.lengths),
            start="start",
            end="end",
            form=cut.forms,
            tag=model.tags.gather(best),
            probability=probability,
            **self.portable.analyse(cut.forms, cut.lengths, model.tags.gather(best)),
        )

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
                from syntope_core.tagging.in_context.layer_reader import LayerReader

                pretrained = loading.load(self._request, task_device(self._device))
                assert isinstance(model, ContextualModel)
                layer = LayerReader.checked(
                    pretrained, self._request.name, model.source, model.trial, repeatable=False
                )
                self._loaded = replace(model, reader=Reader(pretrained.cutter, layer.likeliest))
            yield self._loaded


def _as_texts(texts: Any) -> pl.Series:
    """Strings, with "" for what is missing: None, or the NaN and NA of pandas."""
    if isinstance(texts, str | bytes | Mapping) or getattr(texts, "ndim", 1) != 1:
        raise InputError(
            "tag_texts takes a list or one column of texts; for one text, use tag_text"
        )
    try:
        if isinstance(texts, pl.Series | pa.Array | pa.ChunkedArray):
            column = pl.Series(texts)
        else:
            column = pl.Series(pa.array(texts, from_pandas=True))
    except UnicodeEncodeError:
        raise InputError("the text holds half of a character (a lone surrogate)") from None
    except (TypeError, ValueError):
        raise InputError(
            "tag_texts takes a list or one column of texts, which are strings"
        ) from None
    if column.dtype.is_float():
        column = column.fill_nan(None)
    if column.null_count() == len(column):
        return pl.repeat("", len(column), dtype=pl.String, eager=True)
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        raise InputError(f"tag_texts takes strings, and not {column.dtype}")
    return column.cast(pl.String).fill_null("")


def _in_batches(texts: pl.Series) -> Iterator[tuple[int, pl.Series]]:
    """At least one batch, each with the index of its first text."""
    numbers = offsets_of(texts.str.len_bytes().to_numpy())[:-1] // _BYTES_AT_ONCE
    edges = [0, *(np.flatnonzero(np.diff(numbers)) + 1).tolist(), len(texts)]
    return ((start, texts[start:end]) for start, end in pairwise(edges))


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


def _as_tokens(rows: pl.DataFrame, lengths: Int64s) -> list[list[Token]]:
    """As `Token(...)` for each row, but with no call of a Python function, which is slower."""
    values = zip(*(rows[name].to_list() for name in Token._fields), strict=True)
    tokens = list(map(tuple.__new__, repeat(Token), values))
    for name in ("start", "end", "lemma", "features"):
        if name in rows:
            deque(map(setattr, tokens, repeat(name), rows[name].to_list()), maxlen=0)
    return _by_sentence(tokens, lengths)


def _by_sentence(items: Iterable[T], lengths: Int64s) -> list[list[T]]:
    remaining = iter(items)
    return [list(islice(remaining, length)) for length in lengths.tolist()]
