"""Classes in context that do not run the model again on the sentences that they were fitted on."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
import polars as pl

from syntope_core.arrays import Int64s
from syntope_core.tagging.in_context.contextual import ContextualModel
from syntope_core.tagging.in_context.gaussian import LinearScores
from syntope_core.tagging.in_context.token_sample import TokenSample
from syntope_core.wordclasses.word_uses import as_sentences


@dataclass(frozen=True)
class RememberingModel(ContextualModel):
    """A corpus that fits in its sample then needs no further pass of the model."""

    # For each sentence of the sample, its text and its tokens' (tag, probability, unread).
    remembered: pl.DataFrame = field(default_factory=pl.DataFrame)

    @classmethod
    def from_sample(cls, model: ContextualModel, sample: TokenSample, scores: LinearScores) -> Self:
        """`scores` is what the model's weights were made from."""
        projected = sample.vectors @ scores.matrix
        best, probability = model.tag_projected(sample.forms, sample.lengths, projected)
        tokens = pl.DataFrame(
            {"tag": model.tags.gather(best), "probability": probability, "unread": sample.is_unread}
        )
        return cls(**vars(model), remembered=_by_sentence(sample.forms, sample.lengths, tokens))

    def tag_tokens(self, forms: pl.Series, lengths: Int64s) -> pl.DataFrame:
        """As for any `ContextualModel`, but a repeated sentence is read only once."""
        lengths = lengths[lengths > 0]
        sentences = as_sentences(forms, lengths).to_frame("forms")
        sentences = sentences.with_columns(text=pl.col("forms").list.join("\n"))
        new = sentences.unique("text", maintain_order=True).join(
            self.remembered, "text", "anti", maintain_order="left"
        )
        new_forms = new["forms"].explode().drop_nulls()
        new_lengths = new["forms"].list.len().to_numpy().astype(np.int64)
        tagged = super().tag_tokens(new_forms, new_lengths).drop("known")
        found = pl.concat([self.remembered, _by_sentence(new_forms, new_lengths, tagged)])
        tokens = sentences.join(found, "text", "left", maintain_order="left")["tokens"]
        return tokens.explode().drop_nulls().struct.unnest().with_columns(known=self.knows(forms))


def _by_sentence(forms: pl.Series, lengths: Int64s, tokens: pl.DataFrame) -> pl.DataFrame:
    texts = as_sentences(forms, lengths).list.join("\n")
    return pl.DataFrame({"text": texts, "tokens": as_sentences(tokens.to_struct(), lengths)})
