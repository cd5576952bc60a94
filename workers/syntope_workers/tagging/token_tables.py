"""A shard's rows of the tables `tokens` and `documents`, whether it gets tags or classes.

A shard is first tagged by itself, as a `Draft`. Its sentences' numbers, its documents' rows and the
offsets in its first document are settled once the shards before it have been counted.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import polars as pl
import pyarrow as pa

from syntope_core.arrays import Int64s, offsets_of
from syntope_core.corpus import documents, shards
from syntope_core.corpus.documents import Passage
from syntope_core.corpus.words import Folding
from syntope_core.io import buckets
from syntope_core.io.shuffle import Inbox
from syntope_core.reading import formats
from syntope_core.reading.pieces import Piece, Shard
from syntope_core.reading.report import ReadingReport
from syntope_core.reading.tokens import Tokens
from syntope_core.store.parts import Part
from syntope_core.tagging.cutting.text import CutText
from syntope_core.tagging.series import for_distinct
from syntope_core.tagging.writing import conllu

_USUAL_SHARD = 768 << 10  # bytes; its rows take over a hundred times as many
_PARTS_WANTED = 1 << 13  # of a table, past which shards grow
# From (form, word) and the sentences' lengths to `known`, and the tag or the class.
Labeller = Callable[[pl.DataFrame, Int64s], pl.DataFrame]


@dataclass(frozen=True)
class TaggedShard:
    """What the driver is told of a shard that has been tagged."""

    size: int  # in bytes
    n_sentences: int
    n_tokens: int
    n_unseen_tokens: int
    report: ReadingReport
    outline: list[Passage]


@dataclass(frozen=True)
class Before:
    """All that a shard needs to know of the shards before it."""

    n_sentences: int = 0
    passages: list[Passage] = field(default_factory=list)

    def after(self, shard: TaggedShard) -> "Before":
        passages = documents.after(self.passages, shard.outline)
        return Before(self.n_sentences + shard.n_sentences, passages)


@dataclass(frozen=True)
class Draft:
    """A shard's tokens, with sentences from 0 and offsets within passages, and those passages."""

    tokens: pl.DataFrame  # also with `passage`, and the columns that `conllu.with_ids` takes
    passages: pl.DataFrame

    def keep(self, uri: str) -> None:
        buckets.write(
            uri,
            [buckets.from_frame(self.tokens, for_polars=True), buckets.from_frame(self.passages)],
        )

    def settled(self, before: Before) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The rows of `tokens`, and the documents as `documents.settle` gives them."""
        found, places = documents.settle(before.passages, self.passages)
        places = places[self.tokens["passage"]]
        tokens = self.tokens.with_columns(
            pl.col("sentence").cast(pl.Int64) + before.n_sentences,
            pl.col("position").cast(pl.Int64),
            pl.col("start", "end") + places["offset"],
            document=places["document"],
        )
        starts_passage = self.tokens["passage"].diff().fill_null(1) > 0
        tokens = conllu.with_ids(tokens, starts_document=starts_passage & places["is_first"])
        return tokens.drop("passage"), found


def shard_size(n_bytes: int) -> int:
    return min(shards.shard_size(n_bytes), max(_USUAL_SHARD, n_bytes // _PARTS_WANTED))


def draft(
    shard: Shard, cut: Callable[[Tokens], CutText], folding: Folding, label: Labeller, column: str
) -> tuple[TaggedShard, Draft]:
    """Read and label a shard. `column` is where CoNLL-U has the labels: upos, xpos or class."""
    pa.default_memory_pool().release_unused()  # Arrow would keep what the last shard took
    pieces, report = formats.read_shard(shard)
    texts = list(map(cut, pieces))
    placed = [_placed(*each) for each in zip(shard, pieces, texts, strict=True)]
    passages = documents.of_shard([passages for _, passages in placed])
    if shard[0].start == 0:  # then the rows are known, and there is no need to wait
        documents.refuse_repeated_ids(documents.settle([], passages)[0])

    lengths = np.concatenate([text.lengths for text in texts])
    tokens = pl.concat([tokens for tokens, _ in placed], rechunk=True)
    tokens = tokens.with_columns(
        word=for_distinct(tokens["form"], folding.words),
        sentence=np.repeat(np.arange(len(lengths)), lengths),
        position=np.arange(1, len(tokens) + 1) - np.repeat(offsets_of(lengths)[:-1], lengths),
        passage=np.repeat(np.arange(len(passages)), passages["tokens"].to_numpy()),
    )
    tokens = tokens.hstack(label(tokens, lengths))
    parts = zip(pieces, offsets_of(np.array([len(text.forms) for text in texts])), strict=False)
    lines = [(piece.lines, first) for piece, first in parts if piece.lines is not None]
    tokens = conllu.with_text(tokens, lengths, column, lines)

    summary = TaggedShard(
        size=sum(piece.size for piece in shard),
        n_sentences=len(lengths),
        n_tokens=len(tokens),
        n_unseen_tokens=int((~tokens["known"]).sum()),
        report=report,
        outline=documents.outline(passages),
    )
    return summary, Draft(_compact(tokens), passages)


def _compact(tokens: pl.DataFrame) -> pl.DataFrame:
    """A draft takes a good share of the time to write, so it holds no more than it needs."""
    if tokens["sent_id"].is_null().all():
        tokens = tokens.with_columns(sent_id=None)  # a null of no type takes no room
    return tokens.drop("space_after", "contraction", "n_words").cast({pl.Int64: pl.Int32})


def _placed(piece: Piece, read: Tokens, text: CutText) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A piece's tokens, with start, end, sent_id and what `with_text` takes, and its passages."""
    assert read.trace
    passages, forms = read.trace.passages, text.forms
    if "text" in passages.columns:
        places = text.places(passages["text"], read.trace.endings)
        passages = passages.with_columns(
            tokens=np.bincount(places["text"].to_numpy(), minlength=len(passages)),
            length=pl.col("text").str.len_chars(),
        )
    else:
        places = pl.DataFrame(schema={"start": pl.Int64, "end": pl.Int64}).clear(len(forms))
        passages = passages.with_columns(length=0)
    named = passages.with_columns(first=pl.col("tokens").cum_sum() - pl.col("tokens"))
    named = named.filter(pl.col("sent_id").is_not_null(), pl.col("first") < len(forms))
    named = named.filter((pl.col("tokens") > 0) | ("text" not in passages.columns))
    first_words = text.contractions["first"]
    tokens = places.select("start", "end").with_columns(
        form=forms,
        space_after=text.space_after,
        contraction=forms.clear(len(forms)).scatter(first_words, text.contractions["typed"]),
        n_words=first_words.clear(len(forms)).scatter(first_words, text.contractions["size"]),
        sent_id=forms.clear(len(forms)).scatter(named["first"], named["sent_id"]),
    )
    return tokens, documents.of_piece(passages, piece)


def write(
    uri: str, before: Before, is_last: bool, parts: tuple[Part, Part], n_buckets: int
) -> None:
    """Write the draft at `uri` as a part of each table, and its documents' ids beside it.

    A shard writes the documents that are known to have ended, since only those can be counted.
    """
    tokens, found = Draft(*map(pl.DataFrame, buckets.read_each(uri))).settled(before)
    ended = found if is_last else found[:-1]
    parts[0].write(tokens.to_arrow(compat_level=pl.CompatLevel.newest()))
    parts[1].write(ended.to_arrow())
    documents.write_ids(ended, n_buckets, f"{uri}.ids")


def compare_ids(inbox: Inbox) -> None:
    """Refuse two documents with one id, in a bucket of what `documents.write_ids` wrote."""
    documents.refuse_repeated_ids(pl.DataFrame(pa.concat_batches(inbox.read())))
