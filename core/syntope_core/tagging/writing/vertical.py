"""Writing a tagged corpus as a vertical file, which Sketch Engine and the Corpus Workbench load.

A line is a token with its tag and any lemma and features, or else one piece of markup: `<doc>`,
`<s>`, their ends, or `<g/>` where two tokens have no space between them.
"""

import json
import re
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import chain, count

import polars as pl

# Besides markup, whatever some program takes for the end of a column or of a line.
_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"} | {
    chr(code): f"&#{code};" for code in (*range(0x20), 0x85, 0x2028, 0x2029)
}
_ESCAPES_IN_QUOTES = str.maketrans(_ESCAPES | {'"': "&quot;"})
# What stands in for the columns that a run lacks: a partition's has no tags, and one of 0.1.0 or
# 0.2.0 no documents.
_DEFAULTS = {
    "tag": pl.col("class"),
    "document": pl.lit("corpus"),
    "metadata": pl.lit(None, pl.String),
    "start": pl.lit(None, pl.Int64),
    "end": pl.lit(None, pl.Int64),
}
_NO_SPACE = r"\t.*[\t|]SpaceAfter=No"  # the rest of a row of CoNLL-U
_IS_TOKEN = pl.col("form").is_not_null()


def from_rows(frames: Iterable[pl.DataFrame]) -> Iterator[str]:
    """The text of the rows of `tagged_text`, which may be cut into frames anywhere."""
    names: dict[str, str] = {}
    before = None  # the last sentence so far, which the next frame may go on with
    for rows in filter(len, frames):
        rows = rows.with_columns(**{name: it for name, it in _DEFAULTS.items() if name not in rows})
        n_before = 0 if before is None else len(before)
        rows = rows if before is None else pl.concat([before, rows])
        yield _texts(rows, names)[n_before:].str.join("").item()
        before = rows.tail(rows["sentence"].rle().struct["len"][-1])
    if before is not None:
        yield "</doc>\n" if before["form"][-1] is None else "</s>\n</doc>\n"


def _texts(rows: pl.DataFrame, names: dict[str, str]) -> pl.Series:
    """For each row, the markup since the row before, and then its own line."""

    def changes(column: str) -> pl.Expr:
        return pl.col(column).ne_missing(pl.col(column).shift())

    def escaped(column: str) -> pl.Expr:
        return pl.col(column).fill_null("_").str.replace_many(_ESCAPES)

    firsts = rows.select(changes("document")).to_series().arg_true()
    documents = rows.select("document", "metadata")[firsts]
    start_tags = [_start_tag(id, metadata, names) for id, metadata in documents.iter_rows()]
    no_texts = pl.repeat(None, len(rows), dtype=pl.String, eager=True)
    fields = [escaped(name) for name in ("form", "tag", "lemma", "features") if name in rows]
    pieces: list[pl.Expr] = [
        pl.when(changes("sentence") & _IS_TOKEN.shift()).then(pl.lit("</s>\n")),
        pl.when(changes("document") & (pl.row_index() > 0)).then(pl.lit("</doc>\n")),
        pl.lit(no_texts.scatter(firsts, start_tags)),
        pl.when(~changes("document") & _is_glued().shift()).then(pl.lit("<g/>\n")),
        pl.when(changes("sentence") & _IS_TOKEN).then(pl.lit("<s>\n")),
        pl.when(_IS_TOKEN).then(pl.concat_str(fields, separator="\t") + "\n"),
    ]
    return rows.select(pl.concat_str(pieces, ignore_nulls=True)).to_series()


def _is_glued() -> pl.Expr:
    """Whether no space follows a token, by its offsets or else by its lines of CoNLL-U.

    There, a token of several words, such as French "du", says so on the row of its range.
    """
    lines = pl.col("conllu")
    last_of_range = lines.str.extract(rf"(?m)^\d+-(\d+){_NO_SPACE}").cast(pl.Int64, strict=False)
    return pl.coalesce(
        pl.col("end") == pl.col("start").shift(-1),
        lines.str.contains(rf"(?m)^\d+{_NO_SPACE}")
        | (last_of_range.forward_fill().over("sentence") == pl.col("position")),
    )


def _start_tag(document: str, metadata: str | None, names: dict[str, str]) -> str:
    """A document's `<doc>`. `names` keeps the attribute that each key of the metadata has got."""
    attributes = {"id": document}
    for key, value in json.loads(metadata or "{}").items():
        if key not in names:
            names[key] = _attribute_name(key, {"id", *names.values()})
        if value is not None:
            is_text = isinstance(value, str)
            attributes[names[key]] = value if is_text else json.dumps(value, ensure_ascii=False)
    pairs = (
        f'{name}="{value.translate(_ESCAPES_IN_QUOTES)}"' for name, value in attributes.items()
    )
    # A backslash before the closing quote would pass for an escape of that quote.
    return f"<doc {' '.join(pairs)}>\n".replace('\\"', '&#92;"')


def _attribute_name(key: str, taken: set[str]) -> str:
    """The Corpus Workbench takes only a-z, 0-9 and _, and no digit first."""
    unaccented = unicodedata.normalize("NFKD", key).encode("ascii", "ignore").decode()
    name = re.sub("[^a-z0-9_]+", "_", unaccented.lower()).strip("_")
    if not name[:1].isalpha():
        name = f"attribute_{name}".rstrip("_")
    numbered = chain([name], (f"{name}_{number}" for number in count(2)))
    return next(each for each in numbered if each not in taken)
