"""The actor calls that run a trained tagger over a shard, to write its tags or to judge them."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from syntope_core.io import buckets
from syntope_core.models.request import ModelRequest
from syntope_core.reading import formats
from syntope_core.reading.pieces import Shard
from syntope_core.reading.report import ReadingReport
from syntope_core.reading.tokens import Tokens
from syntope_core.store.parts import Part
from syntope_core.tagging import conllu
from syntope_core.tagging.tagger import PortableTagger
from syntope_core.tagging.tokenising import CutText
from syntope_workers.models.loading import loaded_model
from syntope_workers.runtime.calls import ActorCache
from syntope_workers.runtime.devices import Device
from syntope_workers.runtime.placement import Workload

_UNREAD = (
    "token(s) have characters that the model lacks or drops, so it knows little of them but their "
    "context"
)
# From seconds to minutes of a model on one core. A larger corpus has fewer, larger shards.
_SMALLEST_SHARD, _LARGEST_SHARD = 128 << 10, 1 << 20
_SHARDS_WANTED = 1024


@dataclass(frozen=True)
class ActorTagger:
    """A tagger as it is sent to actors. Each loads its pretrained model once, if it needs one."""

    portable: PortableTagger
    request: ModelRequest | None = None

    def loaded_on(self, actor: ActorCache) -> PortableTagger:
        """The tagger, ready to tag in this actor."""
        if not self.request:
            return self.portable
        from syntope_core.tagging.in_context.layer_reader import with_reader

        pretrained = loaded_model(actor, self.request)
        ready = with_reader(self.portable.model, pretrained, self.request.name)
        return replace(self.portable, model=ready)

    def workload(self, n_bytes: int) -> Workload:
        return Workload(model_text_bytes=n_bytes) if self.request else Workload(text_bytes=n_bytes)

    def device(self, wanted: Device) -> Device:
        """What the pool is to be opened on."""
        return wanted if self.request else "cpu"

    def shard_size(self, n_bytes: int) -> int | None:
        """In bytes, for a corpus of `n_bytes`. None is the usual size."""
        if not self.request:
            return None
        return min(max(n_bytes // _SHARDS_WANTED, _SMALLEST_SHARD), _LARGEST_SHARD)


@dataclass(frozen=True)
class TaggedShard:
    """What the driver is told of a shard that has been tagged."""

    size: int  # in bytes
    n_sentences: int
    n_tokens: int
    n_unseen_tokens: int
    report: ReadingReport


def tag_to_scratch(actor: ActorCache, shard: Shard, tagger: ActorTagger, uri: str) -> TaggedShard:
    """Tag a shard, and keep its tokens until the numbers of its sentences are known."""
    summary, tokens = _tag_shard(shard, tagger.loaded_on(actor))
    buckets.write(uri, [buckets.from_frame(tokens)])
    return summary


def write_tokens(uri: str, first_sentence: int, part: Part) -> None:
    """Write what `tag_to_scratch` kept as a part of the table `tokens`."""
    tokens = conllu.number_sentences(pl.DataFrame(buckets.read(uri)), first_sentence)
    part.write(tokens.to_arrow())


def tag_to_conllu(
    actor: ActorCache, shard: Shard, tagger: ActorTagger
) -> tuple[TaggedShard, pl.DataFrame]:
    """Tag a shard, and return its text in the form that `conllu.number_sentences` takes."""
    summary, tokens = _tag_shard(shard, tagger.loaded_on(actor))
    sentences = tokens.group_by("sentence", maintain_order=True)
    return summary, sentences.agg(pl.col("conllu").str.join(""), pl.first("needs_id"))


def count_outcomes(
    actor: ActorCache, shard: Shard, tagger: ActorTagger, column: str
) -> tuple[int, pl.DataFrame, ReadingReport]:
    """Tag a shard of gold text, and count (word, predicted, known, labelled, gold) for a `column`.

    A token is labelled if its sentence was among the tagger's labels.
    Also returns the shard's size in bytes, and the report on reading it.
    """
    model = tagger.loaded_on(actor).model
    outcomes = []
    pieces, report = formats.read_shard(shard)
    for tokens in pieces:
        forms = pl.Series(tokens.forms)
        tagged = model.tag_tokens(forms, tokens.lengths).with_columns(
            word=model.folding.words(forms),
            gold=tokens.tags.get(column, pl.lit("_")),
            labelled=model.are_labelled(forms, tokens.lengths),
        )
        outcomes.append(tagged.select("word", "known", "labelled", "gold", predicted="tag"))
        report.notes += count_unread(tagged)
    counted = pl.concat(outcomes).group_by(pl.all()).agg(count=pl.len().cast(pl.Int64))
    return sum(piece.size for piece in shard), counted, report


def count_unread(tagged: pl.DataFrame) -> Counter[str]:
    """The tokens that a tagger's model could not read, as a note for the log."""
    return +Counter({_UNREAD: int(tagged["unread"].sum()) if "unread" in tagged else 0})


def _tag_shard(shard: Shard, tagger: PortableTagger) -> tuple[TaggedShard, pl.DataFrame]:
    """The rows of `tokens`, with sentences numbered from 0 and a column needs_id."""
    frames = []
    n_sentences = 0
    pieces, report = formats.read_shard(shard)
    for tokens in pieces:
        frames.append(_tag_piece(tokens, tagger).with_columns(pl.col("sentence") + n_sentences))
        n_sentences += len(tokens.lengths)
    rows = pl.concat(frames)
    report.notes += count_unread(rows)
    summary = TaggedShard(
        size=sum(piece.size for piece in shard),
        n_sentences=n_sentences,
        n_tokens=len(rows),
        n_unseen_tokens=int((~rows["known"]).sum()),
        report=report,
    )
    return summary, rows.drop("unread", strict=False)


def cut(tokens: Tokens, tagger: PortableTagger) -> CutText:
    """The tokens that are tagged: raw prose is mended to match the tagger's corpus."""
    forms = pl.Series(tokens.forms)
    if tokens.space_after is None:
        return CutText(forms, tokens.lengths, np.ones(len(forms), bool))
    by_unicode = CutText(forms, tokens.lengths, tokens.space_after)
    return tagger.tokenising.mend(by_unicode, tagger.model.folding)


def _tag_piece(tokens: Tokens, tagger: PortableTagger) -> pl.DataFrame:
    model = tagger.model
    text = cut(tokens, tagger)
    rows = model.tag_tokens(text.forms, text.lengths).with_columns(
        sentence=np.repeat(np.arange(len(text.lengths)), text.lengths),
        form=text.forms,
        word=model.folding.words(text.forms),
    )
    rows = rows.with_columns(position=pl.int_range(1, pl.len() + 1).over("sentence"))

    column = conllu.column_of(model.tags)
    if rows.is_empty():
        return rows.with_columns(conllu=pl.lit(""), needs_id=False)
    if tokens.lines is not None:
        return rows.with_columns(
            conllu=conllu.with_tags(tokens.lines, rows["tag"], column), needs_id=False
        )
    texts = conllu.from_tokens(rows.with_columns(space_after=text.space_after), column)
    return rows.with_columns(conllu=texts, needs_id=pl.col("position") == 1)
