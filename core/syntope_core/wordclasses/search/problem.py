"""What stays the same throughout a search."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
from pydantic import TypeAdapter

from syntope_core.arrays import Bools, Int64s
from syntope_core.wordclasses.information import Statistics
from syntope_core.wordclasses.search.criteria import Criterion
from syntope_core.wordclasses.search.kinds import Kinds
from syntope_core.wordclasses.search.schedule import Stage
from syntope_core.wordclasses.search.spelling import SpellingFeatures
from syntope_core.wordclasses.windows import as_lists, as_rows

# The window, the identity, the seed, the share, the features' weights and numbers of values, and
# the kinds' weights.
_SETTINGS = TypeAdapter(tuple[int, Statistics, int, float, list[float], list[int], list[float]])


@dataclass(frozen=True)
class Problem:
    """All that a worker needs to know of a search, beside the contexts and the current classes."""

    window: int
    counts: Int64s  # (V,): each word's number of tokens
    identity: Statistics  # of the corpus's windows, with each word in a class of its own
    seed: int
    features: SpellingFeatures | None = None
    kinds: tuple[Kinds, ...] = ()
    share: float = 1.0  # of the corpus's windows, that the tables count

    def criterion(self, stage: Stage) -> Criterion:
        return Criterion(stage.objective, self.window_sizes(stage)[-1], self.identity, self.share)

    def window_sizes(self, stage: Stage) -> list[int]:
        """The sizes that a stage counts patterns of: 2 for the screen, and last its criterion's."""
        return [2] if stage.objective == "brown" else sorted({2, self.window})

    def to_arrow(self) -> pa.RecordBatch:
        """A row for each word. Workers map this from a file, and so share one copy of it."""
        columns: dict[str, object] = {
            f"kind {i}": kinds.kind_of_word for i, kinds in enumerate(self.kinds)
        }
        columns["count"] = self.counts
        feature_weights: list[float] = []
        n_values: list[int] = []
        if self.features:
            columns["features"] = as_lists(self.features.rows)
            feature_weights = self.features.weights.tolist()
            n_values = self.features.n_values.tolist()
        kind_weights = [kinds.weight for kinds in self.kinds]
        of_evidence = feature_weights, n_values, kind_weights
        settings = self.window, self.identity, self.seed, self.share, *of_evidence
        return pa.record_batch(columns, metadata={"settings": _SETTINGS.dump_json(settings)})

    @classmethod
    def from_arrow(cls, batch: pa.RecordBatch) -> Self:
        settings = _SETTINGS.validate_json(batch.schema.metadata[b"settings"])
        window, identity, seed, share, feature_weights, n_values, kind_weights = settings
        features = None
        if feature_weights:
            rows = as_rows(batch["features"])
            features = SpellingFeatures(rows, np.array(feature_weights), np.array(n_values))
        kinds = tuple(
            Kinds(batch[f"kind {i}"].to_numpy(), weight) for i, weight in enumerate(kind_weights)
        )
        return cls(window, batch["count"].to_numpy(), identity, seed, features, kinds, share)


@dataclass(frozen=True)
class Pins:
    """The words that never move. Only the driver knows of them."""

    is_pinned: Bools  # (V,)
    n_pinned_classes: int  # the pinned words are in the first so many classes, which stay apart
