"""A tagger that reads a pretrained model's vector for each token."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from syntope_core.arrays import Bools, Float32s, Int32s, Int64s, UInt64s
from syntope_core.corpus.words import Folding
from syntope_core.tagging.in_context.vector_scores import (
    TokenScores,
    Trial,
    VectorSource,
    VectorWeights,
)
from syntope_core.tagging.model import TaggerModel
from syntope_core.tagging.scoring import likeliest, rows_of_forms
from syntope_core.tagging.series import distinct_of
from syntope_core.tagging.spelling import find, keys_of
from syntope_core.tagging.storage import pack, unpack, unpack_texts

if TYPE_CHECKING:  # it imports torch
    from syntope_core.models.pieces import FormCutter, Pieces


@dataclass(frozen=True)
class Reader:
    """The two halves of a pretrained model. The second may run in another process, on a GPU."""

    cutter: "FormCutter"
    likeliest: "Callable[[Pieces, TokenScores], tuple[Int32s, Float32s]]"  # of a `LayerReader`


@dataclass(frozen=True)
class ContextualModel:
    """A token's score for a tag is that of its vector, plus a multiple of a plain tagger's.

    The classes of `induce --model` are such a model with no plain tagger. It can tag once it has
    been given a `reader`.
    """

    tags: pl.Series
    folding: Folding
    word_keys: UInt64s  # (words,) sorted; the words that count as seen
    source: VectorSource
    trial: Trial
    vectors: VectorWeights
    plain: TaggerModel | None = None
    plain_weight: float = 0.0
    reader: Reader | None = None

    @property
    def is_induced(self) -> bool:
        """Whether the tags are the numbers of classes, which no label has named."""
        return self.plain is None

    @property
    def needs_vectors(self) -> bool:
        """False if training gave the vectors no weight."""
        return self.plain is None or bool(self.vectors.projection.matrix.any())

    def tag(self, forms: pl.Series, lengths: Int64s) -> tuple[Int32s, Float32s]:
        """Each token's tag, as a place in `tags`, and the probability of that tag."""
        return self._read(
            forms, lengths, rows_of_forms(self.vectors.word_keys, forms, self.folding)
        )[:2]

    def tag_tokens(self, forms: pl.Series, lengths: Int64s) -> pl.DataFrame:
        """(tag, probability, known, unread) for each token.

        A token is unread if the model takes it for nothing, or some of it for unknown.
        """
        distinct, form_of_token = distinct_of(forms)
        keys = keys_of(self.folding.words(distinct))
        rows = find(self.vectors.word_keys, keys)[form_of_token]
        best, probability, is_unread = self._read(forms, lengths, rows)
        return pl.DataFrame(
            {
                "tag": self.tags.gather(best),
                "probability": probability,
                "known": (find(self.word_keys, keys) < len(self.word_keys))[form_of_token],
                "unread": is_unread,
            }
        )

    def knows(self, forms: pl.Series) -> Bools:
        return rows_of_forms(self.word_keys, forms, self.folding) < len(self.word_keys)

    def tag_projected(
        self, forms: pl.Series, lengths: Int64s, projected: Float32s
    ) -> tuple[Int32s, Float32s]:
        """As `tag`, for tokens whose vectors have been through the projection already."""
        rows = rows_of_forms(self.vectors.word_keys, forms, self.folding)
        scores = self.vectors.scores(projected, rows)
        if self.plain:
            scores += self.plain_weight * self.plain.scores(forms, lengths)
        best, probability = likeliest(scores)
        return best.astype(np.int32), probability

    def tag_words(self, words: pl.Series) -> pl.DataFrame:
        """(tag, probability) out of context, for folded words that the plain tagger knows.

        The vectors have a say only for the words of the sample.
        """
        assert self.plain, "classes have no scores out of context"
        scores = self.plain.logits[self.plain.rows_of_words(words)].astype(np.float32)
        rows = find(self.vectors.word_keys, keys_of(words))
        is_sampled = rows < len(self.vectors.word_keys)
        of_vectors = self.vectors.word_scores[rows[is_sampled]] + self.vectors.bias
        scores[is_sampled] = self.plain_weight * scores[is_sampled] + of_vectors
        best, probability = likeliest(scores)
        return pl.DataFrame({"tag": self.tags.gather(best), "probability": probability})

    def renumbered(self, order: Int64s) -> Self:
        """Induced classes with new numbers: class n is the one that was `order[n]`."""
        permutation = np.eye(len(order), dtype=np.float32)[:, order]
        return replace(self, vectors=self.vectors.then(permutation))

    def only_words(self, keys: UInt64s) -> Self:
        """The model that knows the vectors of no other words. Its plain tagger stays as it is."""
        word_keys = np.intersect1d(self.word_keys, keys)
        return replace(self, word_keys=word_keys, vectors=self.vectors.only_words(keys))

    def are_labelled(self, forms: pl.Series, lengths: Int64s) -> Bools:
        """(tokens,) whether each token's sentence was among the tagger's labels."""
        return self.plain.are_labelled(forms, lengths) if self.plain else np.zeros(len(forms), bool)

    def _read(
        self, forms: pl.Series, lengths: Int64s, rows: Int64s
    ) -> tuple[Int32s, Float32s, Bools]:
        """As `tag`, and which tokens are unread. `rows` is as for `VectorWeights.scores`."""
        if not self.needs_vectors:
            zeros = np.zeros((len(forms), len(self.tags)), np.float32)
            return *self.tag_projected(forms, lengths, zeros), np.zeros(len(forms), bool)
        assert self.reader, "the pretrained model has not been loaded"
        scores = self.vectors.of_tokens(rows)
        if self.plain:
            scores = scores.plus(self.plain_weight * self.plain.scores(forms, lengths))
        pieces = self.reader.cutter.cut(forms, lengths)
        return *self.reader.likeliest(pieces, scores), pieces.is_unread

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """Numeric arrays only, for `from_arrays`. Those of the plain tagger are among them."""
        arrays: dict[str, NDArray[Any]] = {
            "tags": pack(self.tags),
            "folding": pack(vars(self.folding)),
            "word_keys": self.word_keys,
            "trial_forms": pack(self.trial.forms),
            "trial_vectors": self.trial.vectors,
        }
        if self.plain:
            arrays |= self.plain.to_arrays() | {"plain_weight": np.array(self.plain_weight)}
        return arrays | self.vectors.to_arrays()

    @classmethod
    def from_arrays(cls, source: VectorSource, arrays: Mapping[str, NDArray[Any]]) -> Self:
        model = cls(
            unpack_texts(arrays["tags"]),
            Folding(**unpack(arrays["folding"])),
            arrays["word_keys"],
            source,
            Trial(unpack_texts(arrays["trial_forms"]), arrays["trial_vectors"]),
            VectorWeights.from_arrays(arrays),
        )
        if "plain_weight" not in arrays:
            return model
        plain = TaggerModel.from_arrays(arrays)
        return replace(model, plain=plain, plain_weight=float(arrays["plain_weight"]))
