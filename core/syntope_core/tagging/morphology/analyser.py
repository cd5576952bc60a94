"""Lemmas and features together, as a part of a tagger."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from syntope_core.arrays import Int64s
from syntope_core.corpus.words import Folding
from syntope_core.tagging import storage
from syntope_core.tagging.morphology.features import FeatureModel
from syntope_core.tagging.morphology.guesses import Uses, numbered, spelling_of
from syntope_core.tagging.morphology.lemmatiser import Lemmatiser

COLUMNS = ("lemma", "features")


@dataclass(frozen=True)
class Analyser:
    """Either part may be missing, as both are in a tagger that has learnt only tags."""

    lemma: Lemmatiser | None = None
    features: FeatureModel | None = None

    @property
    def columns(self) -> tuple[str, ...]:
        """Those of COLUMNS that it gives."""
        return tuple(name for name in COLUMNS if getattr(self, name))

    @property
    def lacking(self) -> tuple[str, ...]:
        """The others, which the table of its tokens does without."""
        return tuple(name for name in COLUMNS if name not in self.columns)

    def analyse(
        self, forms: pl.Series, lengths: Int64s, tags: pl.Series, folding: Folding
    ) -> dict[str, pl.Series]:
        """Its `columns` for some tagged tokens. A token with no features has "_"."""
        if not self.columns or forms.is_empty():
            return {name: pl.Series(dtype=pl.String) for name in self.columns}
        of_token = numbered(forms.hash().to_numpy() + tags.hash(1).to_numpy())
        firsts = np.flatnonzero(np.diff(np.maximum.accumulate(of_token), prepend=-1))
        distinct = forms.gather(firsts)
        uses = Uses.of(spelling_of(folding).words(distinct), tags.gather(firsts))
        found = {}
        if self.lemma:
            found["lemma"] = self.lemma.lemmatise(uses, distinct, folding).gather(of_token)
        if self.features:
            found["features"] = self.features.features(uses, of_token, lengths)
        return found

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        arrays: dict[str, NDArray[Any]] = {}
        for name in self.columns:
            arrays |= storage.as_arrays(getattr(self, name), name)
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        def part(name: str, kind: type) -> Any:
            is_there = any(each.startswith(f"{name}.guesses.") for each in arrays)
            return storage.from_arrays(arrays, name, kind) if is_there else None

        return cls(part("lemma", Lemmatiser), part("features", FeatureModel))


def without_joints(lemmas: pl.Series, words: pl.Series) -> pl.Series:
    """The lemmas without the # that some treebanks put between the parts of a compound."""
    joined = lemmas.str.replace_all("#", "", literal=True)
    is_kept = words.str.contains("#", literal=True) | (joined == "")
    return lemmas.zip_with(is_kept.fill_null(True), joined)
