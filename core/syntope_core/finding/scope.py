"""What a search covers: the parts of some runs' tokens, which must have the pattern's fields."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

import polars as pl
import pyarrow as pa

from syntope_core.errors import InputError, excerpt, suggestion
from syntope_core.finding.conditions import ABSENT, FIELDS, LABELS, Values
from syntope_core.finding.pattern import Pattern, has_capitals
from syntope_core.finding.token_files import opened
from syntope_core.store import series
from syntope_core.store.manifest import Manifest
from syntope_core.store.runs import RunStore

_PARTS_LOOKED_AT = 16
_LABELS_LISTED = 50
_MOST_DOUBTS = 10
_WHY_MISSING = {
    "tag": "it was tagged with --partition, so search for a class",
    "class": "it was tagged with --tagger, so search for a tag",
    "lemma": "tag with a tagger from `train --lemmas`, or tag CoNLL-U that has LEMMA",
    "features": "tag with a tagger from `train --features`, or tag CoNLL-U that has FEATS",
}


@dataclass(frozen=True)
class TaggedRun:
    """A run of `tag`, and the documents of it that a later run has replaced."""

    manifest: Manifest
    parts: list[str]
    left_out: pl.Series

    @property
    def name(self) -> str:
        return self.manifest.name or self.manifest.run

    def require(self, fields: Iterable[str]) -> None:
        for field in fields:
            if not self._has(field):
                raise InputError(
                    f"the tokens of run {self.name} have no {field}: {_WHY_MISSING[field]}"
                )

    def _has(self, field: str) -> bool:
        if field not in _WHY_MISSING or field == label_of(self.manifest):
            return True
        n_tokens = 0
        for uri in spread(self.parts):
            with opened(uri) as tokens:
                n_tokens += tokens.n_tokens
                if tokens.n_tokens and tokens.has(field):
                    return True
        return not n_tokens  # a run with nothing new, after another, lacks nothing


def spread(parts: list[str]) -> list[str]:
    """The parts to look at, before a run is taken to lack something."""
    return parts[:: len(parts) // _PARTS_LOOKED_AT + 1]


def label_of(run: Manifest) -> str:
    """The one of the fields tag and class that a run's tokens have."""
    return "tag" if run.spec.get("tagger") else "class"


def require_tagged(store: RunStore, run: Manifest) -> None:
    if run.kind != "tag":
        name = run.name or run.run
        raise InputError(f"find searches runs of tag, and {name} is a run of {run.kind}")
    store.parts(run, "tokens")  # which refuses a run that has not succeeded


def tagged_runs(store: RunStore, given: Sequence[Manifest], pattern: Pattern) -> list[TaggedRun]:
    """The given runs and those that they came after, oldest first."""
    for run in given:
        require_tagged(store, run)
    runs = [
        TaggedRun(run, store.parts(run, "tokens"), left_out)
        for run, left_out in series.together(store, given)
    ]
    for tagged in runs:
        tagged.require(pattern.fields)
    if len(given) > 1:
        series.require_no_file_twice(store, given)
    return runs


def doubts_about_words(pattern: Pattern, runs: Sequence[TaggedRun]) -> list[str]:
    """A warning for each value that asks for a capital in words that have none."""
    if any(run.manifest.spec.get("case") == "keep" for run in runs):
        return []
    return doubts_about_capitals(pattern)


def doubts_about_capitals(pattern: Pattern) -> list[str]:
    return [
        f"words are in lower case, so none has the capitals of {excerpt(test.regex)}; "
        "test form in place of word, or put %c after the value"
        for test in pattern.comparisons
        if test.field == "word" and not test.ignores_case and has_capitals(test.regex)
    ]


def doubts_about_labels(pattern: Pattern, seen: Collection[tuple[str, str]]) -> list[str]:
    """A warning for each feature, and each plain label, that is not among those `seen`."""
    doubts = doubts_about_features((test.feature for test in pattern.comparisons), seen)
    for test in pattern.comparisons:
        name = test.feature or test.field
        known = sorted(value for kind, value in seen if kind == name)
        has_labels = known if test.feature else name in LABELS
        is_a_label = name in LABELS and test.regex in known
        if is_a_label and not Values(pa.array([test.regex])).passing(test).any():  # such as PRP$
            doubts.append(
                f"as a regular expression, {excerpt(test.regex)} does not match the {name} of "
                "that name; to take it letter for letter, put %l after the closing quote"
            )
        elif has_labels and re.fullmatch(r"[\w:|-]+", test.regex):
            labels = Values(pa.array(known + [ABSENT] * bool(test.feature), pa.string()))
            for value in dict.fromkeys(filter(None, test.regex.split("|"))):
                if not labels.passing(replace(test, regex=value, feature=None)).any():
                    advice = suggestion(value.upper(), known) or _advice(value, known)
                    doubts.append(f"no token has the {name} {excerpt(value)}{advice}")
    return doubts[:_MOST_DOUBTS]


def doubts_about_features(
    names: Iterable[str | None], seen: Collection[tuple[str, str]]
) -> list[str]:
    known = sorted({kind for kind, _ in seen}.difference(FIELDS))
    return [
        f"no token has the feature {name}{_advice(name, known)}"
        for name in dict.fromkeys(names)
        if name and name not in known
    ]


def _advice(name: str, known: Sequence[str]) -> str:
    return suggestion(name, known) or f"; they have {', '.join(known[:_LABELS_LISTED]) or 'none'}"
