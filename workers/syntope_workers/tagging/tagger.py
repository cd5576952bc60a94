"""The actor calls that run a trained tagger over a shard, to write its tags or to judge them."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import polars as pl

from syntope_core.arrays import Float32s, Int32s
from syntope_core.models.request import ModelRequest
from syntope_core.reading import formats
from syntope_core.reading.pieces import Shard
from syntope_core.reading.report import ReadingReport
from syntope_core.reading.tokens import Tokens
from syntope_core.tagging import evaluation
from syntope_core.tagging.cutting.text import CutText
from syntope_core.tagging.in_context.contextual import ContextualModel, Reader
from syntope_core.tagging.in_context.vector_scores import TokenScores, Trial, VectorSource
from syntope_core.tagging.tagger import PortableTagger
from syntope_core.tagging.writing import conllu
from syntope_workers.models.loading import loaded_model
from syntope_workers.runtime.calls import ActorCache, ActorCall, Shared
from syntope_workers.runtime.devices import Device
from syntope_workers.runtime.placement import Workload
from syntope_workers.tagging import token_tables
from syntope_workers.tagging.token_tables import Draft, TaggedShard

if TYPE_CHECKING:  # they import torch
    from syntope_core.models.pieces import FormCutter, Pieces
    from syntope_core.tagging.in_context.layer_reader import LayerReader

_UNREAD = (
    "token(s) have characters that the model lacks or drops, so it knows little of them but their "
    "context"
)
# From seconds to minutes of a model on one core. A larger corpus has fewer, larger shards.
_SMALLEST_SHARD, _LARGEST_SHARD = 128 << 10, 1 << 20
_SHARDS_WANTED = 1024
_WORK_OF_BERT = 6 * 768**2  # layers × width², which the smallest shard is for


@dataclass(frozen=True)
class ActorTagger:
    """A tagger as it is sent to actors. Each loads its pretrained model once, if it needs one."""

    portable: PortableTagger
    request: ModelRequest | None = None

    def loaded_on(self, actor: ActorCache) -> PortableTagger:
        """The tagger, ready to tag in this actor."""
        if not self.request:
            return self.portable
        model = self.portable.model
        assert isinstance(model, ContextualModel)
        layer = _Layer(self.request, model.source, model.trial)
        if (key := ("cutter", self.request)) not in actor.models:
            actor.models[key] = actor.on_device(ActorCall(_cutter, layer))
        reader = Reader(
            actor.models[key],
            lambda pieces, scores: actor.on_device(ActorCall(_likeliest, layer, pieces, scores)),
        )
        return replace(self.portable, model=replace(model, reader=reader))

    def workload(self, n_bytes: int) -> Workload:
        return Workload(model_text_bytes=n_bytes) if self.request else Workload(text_bytes=n_bytes)

    def device(self, wanted: Device) -> Device:
        """What the pool is to be opened on."""
        return wanted if self.request else "cpu"

    def shard_size(self, n_bytes: int, on_gpus: bool) -> int:
        """In bytes, for a corpus of `n_bytes`. The slower its model is, the smaller a shard is."""
        usual, model = token_tables.shard_size(n_bytes), self.portable.model
        if not self.request or not isinstance(model, ContextualModel):
            return usual
        if on_gpus:
            return _LARGEST_SHARD  # whose sentences of each length fill a batch
        work = max(model.source.layer, 1) * model.trial.vectors.shape[1] ** 2
        smallest = min(_SMALLEST_SHARD * max(_WORK_OF_BERT // work, 1), usual)
        return min(max(n_bytes // _SHARDS_WANTED, smallest, _SMALLEST_SHARD), _LARGEST_SHARD)


@dataclass(frozen=True)
class _Layer:
    """What the actor with the device needs to know of a tagger."""

    request: ModelRequest
    source: VectorSource
    trial: Trial

    def reader(self, actor: ActorCache) -> "LayerReader":
        from syntope_core.tagging.in_context.layer_reader import LayerReader

        key = self.request, self.source, self.trial.vectors.tobytes()
        if key not in actor.models:
            model, name = loaded_model(actor, self.request), self.request.name
            actor.models[key] = LayerReader.checked(model, name, self.source, self.trial)
        return actor.models[key]


def _cutter(actor: ActorCache, layer: _Layer) -> "FormCutter":
    return layer.reader(actor).model.cutter


def _likeliest(
    actor: ActorCache, layer: _Layer, pieces: "Pieces", scores: TokenScores
) -> tuple[Int32s, Float32s]:
    return layer.reader(actor).likeliest(pieces, scores)


def tag_to_scratch(
    actor: ActorCache, shard: Shard, tagger: Shared[ActorTagger], uri: str
) -> TaggedShard:
    """Tag a shard, and keep its draft until the shards before it have been counted."""
    summary, draft = tag(actor, shard, tagger)
    draft.keep(uri)
    return summary


def tag(actor: ActorCache, shard: Shard, tagger: Shared[ActorTagger]) -> tuple[TaggedShard, Draft]:
    ready = tagger().loaded_on(actor)
    model = ready.model
    summary, draft = token_tables.draft(
        shard,
        partial(cut, tagger=ready),
        model.folding,
        lambda tokens, lengths: ready.tag_tokens(tokens["form"], lengths),
        conllu.column_of(model.tags),
    )
    summary.report.notes += count_unread(draft.tokens)
    return summary, replace(draft, tokens=draft.tokens.drop("unread", strict=False))


def count_outcomes(
    actor: ActorCache, shard: Shard, tagger: Shared[ActorTagger], column: str
) -> tuple[int, pl.DataFrame, ReadingReport]:
    """Tag a shard of gold text, and count (word, predicted, known, labelled, gold) for a `column`.

    A token is labelled if its sentence was among the tagger's labels.
    Also returns the shard's size in bytes, and the report on reading it.
    """
    ready = tagger().loaded_on(actor)
    model = ready.model
    outcomes = []
    pieces, report = formats.read_shard(shard)
    for tokens in pieces:
        forms = pl.Series(tokens.forms)
        tagged = ready.tag_tokens(forms, tokens.lengths).with_columns(
            word=model.folding.words(forms),
            gold=tokens.tags.get(column, pl.lit("_")),
            labelled=model.are_labelled(forms, tokens.lengths),
        )
        judged = tagged.select("word", "known", "labelled", "gold", predicted="tag")
        judged = judged.with_columns(
            **evaluation.right_analyses(tagged, tokens.tags, model.folding)
        )
        outcomes.append(evaluation.tally_outcomes(judged, forms, tokens.lengths))
        report.notes += count_unread(tagged)
    return sum(piece.size for piece in shard), evaluation.add_outcomes(outcomes), report


def count_unread(tagged: pl.DataFrame) -> Counter[str]:
    """The tokens that a tagger's model could not read, as a note for the log."""
    return +Counter({_UNREAD: int(tagged["unread"].sum()) if "unread" in tagged else 0})


def cut(tokens: Tokens, tagger: PortableTagger) -> CutText:
    """The tokens that are tagged: raw prose is mended to match the tagger's corpus."""
    text = CutText.as_read(tokens)
    if tokens.space_after is None:
        return text
    return tagger.tokenising.mend(text, tagger.model.folding)
