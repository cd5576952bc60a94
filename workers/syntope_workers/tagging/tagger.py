"""The tasks that run a trained tagger over a shard, to write its tags or to judge them."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import polars as pl

from syntope_core.corpus import formats
from syntope_core.corpus.formats.tokens import Tokens
from syntope_core.corpus.pieces import Shard
from syntope_core.io import buckets
from syntope_core.store.parts import Part
from syntope_core.tagging import conllu, tagsets
from syntope_core.tagging.tagger import PortableTagger
from syntope_core.tagging.tokenising import CutText


@dataclass(frozen=True)
class TaggedShard:
    """What the driver is told of a shard that has been tagged."""

    size: int  # in bytes
    n_sentences: int
    n_tokens: int
    n_unseen_tokens: int
    changes: Counter[str]  # what was not read as written, and how often
    read_as: Counter[str]  # a layout's description -> the number of such files that start here


def tag_to_scratch(shard: Shard, tagger: PortableTagger, uri: str) -> TaggedShard:
    """Tag a shard, and keep its tokens until the numbers of its sentences are known."""
    summary, tokens = _tag_shard(shard, tagger)
    buckets.write(uri, [buckets.from_frame(tokens)])
    return summary


def write_tokens(uri: str, first_sentence: int, part: Part) -> None:
    """Write what `tag_to_scratch` kept as a part of the table `tokens`."""
    tokens = conllu.number_sentences(pl.DataFrame(buckets.read(uri)), first_sentence)
    part.write(tokens.to_arrow())


def tag_to_conllu(shard: Shard, tagger: PortableTagger) -> tuple[TaggedShard, pl.DataFrame]:
    """Tag a shard, and return its text in the form that `conllu.number_sentences` takes."""
    summary, tokens = _tag_shard(shard, tagger)
    sentences = tokens.group_by("sentence", maintain_order=True)
    return summary, sentences.agg(pl.col("conllu").str.join(""), pl.first("needs_id"))


def count_outcomes(
    shard: Shard, tagger: PortableTagger, column: str
) -> tuple[int, pl.DataFrame, Counter[str]]:
    """Tag a shard of gold text, and count (predicted, gold, known) for one `column` of its tags.

    Also returns the shard's size in bytes, and what the reader changed.
    """
    outcomes = []
    changes: Counter[str] = Counter()
    for tokens in map(formats.read, shard):
        tagged = tagger.model.tag_tokens(pl.Series(tokens.forms), tokens.lengths)
        gold = tokens.tags.get(column, pl.lit("_"))
        outcomes.append(tagged.with_columns(gold=gold).select("gold", "known", predicted="tag"))
        changes += tokens.changes
    counted = pl.concat(outcomes).group_by(pl.all()).agg(count=pl.len().cast(pl.Int64))
    return sum(piece.size for piece in shard), counted, changes


def _tag_shard(shard: Shard, tagger: PortableTagger) -> tuple[TaggedShard, pl.DataFrame]:
    """The rows of `tokens`, with sentences numbered from 0 and a column needs_id."""
    frames = []
    n_sentences = 0
    changes: Counter[str] = Counter()
    for tokens in map(formats.read, shard):
        frames.append(_tag_piece(tokens, tagger).with_columns(pl.col("sentence") + n_sentences))
        n_sentences += len(tokens.lengths)
        changes += tokens.changes
    rows = pl.concat(frames)
    summary = TaggedShard(
        size=sum(piece.size for piece in shard),
        n_sentences=n_sentences,
        n_tokens=len(rows),
        n_unseen_tokens=int((~rows["known"]).sum()),
        changes=changes,
        read_as=Counter(str(piece.layout) for piece in shard if piece.start == 0),
    )
    return summary, rows


def _tag_piece(tokens: Tokens, tagger: PortableTagger) -> pl.DataFrame:
    model = tagger.model
    forms = pl.Series(tokens.forms)
    if tokens.prose is None:
        text = CutText(forms, tokens.lengths, np.ones(len(forms), bool))
    else:
        by_unicode = CutText.from_prose(tokens.prose.decode(), forms, tokens.lengths)
        text = tagger.tokenising.mend(by_unicode, model.folding)
    rows = model.tag_tokens(text.forms, text.lengths).with_columns(
        sentence=np.repeat(np.arange(len(text.lengths)), text.lengths),
        form=text.forms,
        word=model.folding.words(text.forms),
    )
    rows = rows.with_columns(position=pl.int_range(1, pl.len() + 1).over("sentence"))

    column = tagsets.conllu_column(model.tags)
    if rows.is_empty():
        return rows.with_columns(conllu=pl.lit(""), needs_id=False)
    if tokens.lines is not None:
        return rows.with_columns(
            conllu=conllu.with_tags(tokens.lines, rows["tag"], column), needs_id=False
        )
    texts = conllu.from_tokens(rows.with_columns(space_after=text.space_after), column)
    return rows.with_columns(conllu=texts, needs_id=pl.col("position") == 1)
