"""UniMorph's tables of inflection, whose lines are a lemma, a form and the form's features."""

from collections import Counter
from collections.abc import Collection, Sequence

import polars as pl

from syntope_core.embeddings.cells.grid import Layout
from syntope_core.embeddings.cells.stimuli import Listed
from syntope_core.errors import InputError, excerpt, suggestion
from syntope_core.reading.unimorph_schema import DIMENSIONS, NO_FORM, dimension_of, features_of

_OTHER_FEATURES = "features"  # the factor that holds whatever no other factor does
_USUAL_FACTORS = ("person", "number", "case", "gender")

_Entry = tuple[str, str, tuple[str, ...]]  # a lemma, a form and its features


def read(
    text: str,
    origin: str,
    factors: Sequence[str],
    having: Collection[str],
    lacking: Collection[str],
) -> Listed:
    """The forms that are `having` all of some features and `lacking` all of some others.

    A form is left out if it has no value for one of the factors.
    """
    entries = _entries(text, origin)
    known = {feature for *_, features in entries for feature in features}
    for feature in [*having, *lacking]:
        if feature not in known:
            raise InputError(
                f"{origin} has no feature {excerpt(feature)}{suggestion(feature, known)}"
            )
    entries = [e for e in entries if {*having} <= {*e[2]} and {*lacking}.isdisjoint(e[2])]
    if not factors:
        entries = _without_inherent_gender(entries)
    factors = list(dict.fromkeys(factors)) or _default_factors(entries)
    choices = ["lemma", _OTHER_FEATURES, *DIMENSIONS]
    for name in factors:
        if name not in choices:
            raise InputError(
                f"--factors: UniMorph has no {excerpt(name)}, only {', '.join(choices)}"
            )
    rows = [_values(lemma, features, factors) | {"text": form} for lemma, form, features in entries]
    whole = [row for row in rows if len(row) > len(factors)]
    if not whole:
        raise InputError(f"{origin}: no form that was chosen has all of {', '.join(factors)}")
    table = pl.DataFrame(whole).select(pl.all().str.normalize("NFC"))
    lacked = [name for name in factors if any(name not in row for row in rows)]
    left_out = f"{origin}: {len(rows) - len(whole):,} form(s) have no {' or '.join(lacked)}"
    forms = ["" if form in NO_FORM else form for form in table["text"]]
    log: tuple[str, ...] = (f"{left_out}, and were left out",) if lacked else ()
    layout = Layout.from_table(table.select(factors), origin)
    if layout.n_missing:
        log += (f"{origin}: if a part of the paradigm lacks cells, --without-features drops it",)
    return Listed(layout, "text", forms, log).without_empty_texts(origin)


def _entries(text: str, origin: str) -> list[_Entry]:
    entries = []
    as_first_written: dict[frozenset[str], tuple[str, ...]] = {}  # their order means nothing
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        fields = [field.strip() for field in line.split("\t")]
        if len(fields) < 3 or not fields[0] or not fields[2]:
            raise InputError(
                f"{origin}, line {number}: expected lemma⇥form⇥features, but found {excerpt(line)}"
            )
        features = features_of(fields[2])
        features = as_first_written.setdefault(frozenset(features), features)
        entries.append((fields[0], fields[1], features))
    return entries


def _without_inherent_gender(entries: list[_Entry]) -> list[_Entry]:
    """If no lemma has two genders, as with nouns, gender is part of the lemma and no factor."""
    genders = {f for *_, features in entries for f in features if dimension_of(f) == "gender"}
    pairs = {
        (lemma, each) for lemma, _, features in entries for each in features if each in genders
    }
    if len(pairs) > len({lemma for lemma, _ in pairs}):
        return entries
    return [
        (lemma, form, tuple(each for each in features if each not in genders))
        for lemma, form, features in entries
    ]


def _default_factors(entries: list[_Entry]) -> list[str]:
    """The lemma, the other features if they vary, and the usual dimensions that most forms have."""
    counts = Counter(name for *_, features in entries for name in {*map(dimension_of, features)})
    usual = [name for name in _USUAL_FACTORS if 2 * counts[name] > len(entries)]
    factors = ["lemma", _OTHER_FEATURES, *usual]
    rows = [_values(lemma, features, factors) for lemma, _, features in entries]
    whole = [row for row in rows if len(row) == len(factors)]
    return [name for name in factors if len({row[name] for row in whole}) > 1] or ["lemma"]


def _values(lemma: str, features: Sequence[str], factors: Sequence[str]) -> dict[str, str]:
    """A form's value for each factor that it has one for."""
    found: dict[str, list[str]] = {"lemma": [lemma], _OTHER_FEATURES: []}
    for feature in features:
        dimension = dimension_of(feature) or ""
        found.setdefault(dimension if dimension in factors else _OTHER_FEATURES, []).append(feature)
    return {name: ";".join(found[name]) or "(none)" for name in factors if name in found}
