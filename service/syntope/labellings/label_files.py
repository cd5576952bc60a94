"""A labelling's labels as the tables and downloads that `train` reads."""

import io
import json
from collections.abc import Mapping, Sequence

import polars as pl

from syntope.labellings.state import SentenceLabel, State, Tokens
from syntope_core.store import export

_NOT_GIVEN = "_"


def word_table(words: Mapping[str, list[str]]) -> pl.DataFrame:
    """A word with no tags was skipped, and `ask` leaves it alone."""
    columns = {"word": list(words), "tag": list(words.values())}
    return pl.DataFrame(columns, {"word": pl.String, "tag": pl.List(pl.String)})


def sentence_table(sentences: Mapping[Tokens, SentenceLabel]) -> pl.DataFrame:
    """A row for each sentence. It has lemmas and features only if some token has them."""
    labels = sentences.values()
    tags = [label.tags for label in labels]
    cells: dict[str, Sequence[Sequence[str | None]]]
    cells = {"tokens": list(sentences), "upos": tags, "xpos": tags}
    if any(any(label.lemmas) for label in labels):
        cells["lemmas"] = [label.lemmas for label in labels]
    if any(any(label.features) for label in labels):  # here `_` says that a token has none
        cells["features"] = [["?" if it is None else it for it in row.features] for row in labels]
    columns = {
        name: [[cell or _NOT_GIVEN for cell in row] for row in rows] for name, rows in cells.items()
    }
    return pl.DataFrame(columns, dict.fromkeys(columns, pl.List(pl.String)))


def words_as_csv(words: Mapping[str, list[str]]) -> bytes:
    """For a spreadsheet."""
    table = word_table(words).with_columns(pl.col("tag").list.join(", "))
    content = io.BytesIO()
    export.export(iter([table.to_arrow()]), "csv", content, excel=True)
    return content.getvalue()


def sentences_as_json_lines(sentences: Mapping[Tokens, SentenceLabel]) -> bytes:
    """The confirmed ones come first: `train` knows whole sentences by their standing together."""
    tagged = [(tokens, label) for tokens, label in sentences.items() if any(label.tags)]
    tagged.sort(key=lambda pair: not pair[1].is_confirmed)
    rows = sentence_table(dict(tagged)).to_dicts()
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode()


def as_file(state: State, sentences: bool) -> bytes:
    """The words as CSV, or else the sentences as JSON Lines."""
    return sentences_as_json_lines(state.sentences()) if sentences else words_as_csv(state.words())
