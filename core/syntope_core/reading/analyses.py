"""Lemmas and features: finding their columns, and telling "none" from "not given" in their cells.

They are read only with the option `analyses`. Readers put their cells beside the tags, as they are
written, and `settled` then gives them one meaning.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from syntope_core.errors import InputError, excerpt
from syntope_core.reading import unimorph_schema
from syntope_core.reading.options import ReadingOptions
from syntope_core.reading.pieces import Piece
from syntope_core.reading.tags import NO_ANSWER
from syntope_core.reading.tokens import Tokens

_FEATURE = r"([A-Za-z][\w\[\]]*) *= *(\w+(?: *, *\w+\b(?![\w\[\] ]*=))*)"  # PronType=Int,Rel
_FEATURES = re.compile(rf"(?:{_FEATURE}(?:[|;, ]+|$))+")
_NO_FEATURES = ("_", "-", "none", "None")
_NOT_AVAILABLE = ("", "NA", "N/A", "NaN")  # as spreadsheets, R and pandas leave a cell
# A sentence with no features was not given any if it has so many tokens of the tags that have them
# this often. With fewer, it may be a greeting or a list of names.
_FEWEST_INFLECTED, _USUALLY = 3, 0.9


def positions(
    rows: Sequence[Sequence[str]], word: int, tags: Collection[int], options: ReadingOptions
) -> dict[str, int]:
    """The wanted columns of rows that have no header, by their values."""
    if not options.analyses or not rows:
        return {}
    columns = list(zip(*rows, strict=True))
    others = [at for at in range(len(columns)) if at != word and at not in tags]
    words = [each.lower() for each in columns[word]]

    def holds_features(at: int) -> bool:
        filled = [cell for cell in columns[at] if cell not in (*_NO_FEATURES, *_NOT_AVAILABLE)]
        are_of_misc = all(re.match("SpaceAfter|Translit|Gloss", cell) for cell in filled)
        n_features = sum(bool(_FEATURES.fullmatch(cell)) for cell in filled)
        return 2 * n_features > len(filled) and not are_of_misc

    def holds_lemmas(at: int) -> bool:
        pairs = [(w, c.lower()) for w, c in zip(words, columns[at], strict=True) if c.strip("_")]
        n_alike = sum(lemma[:2] == form[:2] or lemma[-3:] in form for form, lemma in pairs)
        has_tags = all(re.search(".-[a-z]$", lemma) for _, lemma in pairs)  # as in dog-n
        return 2 * n_alike > len(pairs) and not has_tags

    # A vertical file may also have each word in lower case.
    lemmas = sorted(filter(holds_lemmas, others), key=lambda at: list(columns[at]) == words)
    found = {"lemma": lemmas, "features": list(filter(holds_features, others))}
    return {kind: found[kind][0] for kind in options.analyses if found[kind]}


def settled(tokens: Tokens, piece: Piece) -> Tokens:
    """The tokens with null for each lemma or features not given, and "" for no features.

    The rows of what may be a list are left for `labels`, which finds out whether it is one.
    """
    kinds = [kind for kind in piece.options.analyses if kind in tokens.tags]
    if not kinds or piece.layout.may_be_list:
        return tokens
    sentences = np.repeat(np.arange(len(tokens.lengths)), tokens.lengths)
    rows = pl.DataFrame({"word": pl.Series(tokens.forms), "row": sentences, **tokens.tags})
    rows = of_sentences(rows, piece.name)
    return replace(tokens, tags=tokens.tags | {kind: rows[kind] for kind in kinds})


def of_list(rows: pl.DataFrame, origin: str) -> pl.DataFrame:
    """In a list of words, an empty cell says nothing, and `_` says that there are no features."""
    if "lemma" in rows:
        lemma = pl.col("lemma").str.strip_chars()
        is_mark = lemma.is_in(["_", "<unknown>", *_NOT_AVAILABLE])
        is_mark |= lemma.str.contains(f"^(?:{NO_ANSWER})$") & pl.col("word").str.contains(r"\w")
        is_word = lemma.str.to_lowercase() == pl.col("word").str.to_lowercase()
        rows = rows.with_columns(pl.when(is_word | ~is_mark).then(lemma.str.normalize("NFC")))
    if "features" in rows:
        cells = rows["features"].drop_nulls().unique(maintain_order=True)
        meant = {cell: as_in_conllu(cell.strip(), origin) for cell in cells}
        features = pl.col("features").replace_strict(meant, default=None, return_dtype=pl.String)
        rows = rows.with_columns(features)
    return rows


def of_sentences(rows: pl.DataFrame, origin: str) -> pl.DataFrame:
    """In sentences, which `row` numbers, `_` is all that CoNLL-U has for both meanings.

    It means no features if its token has a tag, and its sentence seems to have been given them.
    """
    if "features" not in rows:
        return of_list(rows, origin)
    features = pl.col("features")
    rows = of_list(rows.with_columns(features.replace(_NOT_AVAILABLE, "_")), origin)
    tags = (pl.col(kind).replace("_", None) for kind in ("upos", "xpos") if kind in rows)
    marked = rows.select(
        "row", "features", tag=pl.coalesce(*tags, None), has_some=(features != "").fill_null(False)
    ).with_columns(is_analysed=pl.col("has_some").any().over("row"))
    share = pl.col("has_some").filter("is_analysed").mean().over("tag")
    marked = marked.with_columns(is_inflected=(share >= _USUALLY).fill_null(False))
    is_plain = pl.col("is_inflected").sum().over("row") < _FEWEST_INFLECTED
    is_given = pl.col("is_analysed") | (is_plain & pl.col("has_some").any())
    is_meant = pl.col("has_some") | (is_given & pl.col("tag").is_not_null())
    return rows.with_columns(marked.select(pl.when(is_meant).then(features)))


def as_in_conllu(cell: str, origin: str) -> str | None:
    """A cell's features as in FEATS. They are "" if it says none, and None if it says nothing."""
    if cell in _NO_FEATURES:
        return ""
    if cell in _NOT_AVAILABLE or re.fullmatch(NO_ANSWER, cell):
        return None
    if not _FEATURES.fullmatch(cell):
        if unimorph_schema.is_bundle(cell):
            return unimorph_schema.universal_features(cell)
        raise InputError(
            f"{origin} has the features {excerpt(cell)}; write them as in Case=Nom|Number=Sing, "
            "or _ for none"
        )
    pairs = (
        (name[0].upper() + name[1:], value[0].upper() + value[1:])
        for name, values in re.findall(_FEATURE, cell)
        for value in re.split(" *, *", values)
    )
    return unimorph_schema.joined(pairs)
