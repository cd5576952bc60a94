"""What each column of a table of cells is: a factor, the items, an id, or the rows' content.

Options settle that. Without them, a column that could well be two of these is refused.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

import polars as pl

from syntope_core.embeddings.cells import numbers
from syntope_core.embeddings.interactions import terms
from syntope_core.errors import InputError, excerpt
from syntope_core.reading.tables.tabular import Table

_CONTENTS = ("vector", "text", "image")  # the names of a column of content, by preference
_NAME_OF_ID = re.compile(r"(?i)(.*[_ .])?(id|idx|index)|row|no\.?|nr\.?|#|unnamed: \d+")
_NAME_OF_ITEMS = re.compile(r"(?i)items?([_ .-]?(id|no|nr|num|number))?")
_NAME_OF_REPLICATES = re.compile(
    r"(?i)(r|rep|replica(te|tion)?|repeat|repetition|copy|draw|sample|trial|run|seed)s?"
    r"([_ .-]?(id|no|nr|num|number))?"
)
_LIST_OF_NUMBERS = r"^\[\s*[-+.\d][-+.\deE,;\s]*\]$"
_TYPED_BY_HAND = 6  # the rows of a table so small that its coordinates may well be 1, 2, 3
# Of the cells, that a factor's usual value occurs in. A Russian noun has an eighth of its forms in
# a treebank, and a sentence has about a thousandth of the nouns' cells.
_SPARSEST_FACTOR = 0.05


@dataclass(frozen=True)
class Named:
    """The columns that a job's options name."""

    factors: Sequence[str] = ()
    item: str | None = None  # which the table may lack
    coordinates: Sequence[str] = ()  # in which * stands for any characters
    factors_option: str = "--factors"
    finds_items: bool = True  # whether a column that is left over may give the items by its values
    formula: str = ""  # in the notation of --terms, with every factor that must stay one


@dataclass(frozen=True)
class Columns:
    """A table's columns, by what they are."""

    factors: dict[str, str]  # each with its name as the user wrote it
    item: str | None
    content: str | None  # a column of vectors, texts or images
    coordinates: list[str]  # if there is no such column
    spans: dict[str, str]  # each with its factor
    log: tuple[str, ...]


def find(table: Table, named: Named) -> Columns:
    """Unless they are named, the factors are all the columns that are nothing else."""
    content = next(filter(None, map(table.find, _CONTENTS)), None)
    factors = {table.column(name): name for name in named.factors if name != named.item}
    item = named.item and table.find(named.item)
    spans = _span_columns(table, list(factors)) if content and content == table.find("text") else {}
    others = [n for n in table.columns if n not in (content, item, *factors, *spans)]
    head = next(table.frames([*factors, *others] or table.columns), None)
    if head is None:
        raise InputError(f"{table.uri} has no rows")
    content = content or _only_column_of_lists(head.select(others))
    others = [name for name in others if name != content and name.lower() not in _CONTENTS]

    log = []
    for name in filter(_NAME_OF_ITEMS.fullmatch, others):
        if item or head[name].is_unique().all():
            continue
        if not factors:
            raise InputError(
                f"{table.uri}: the column {name} may hold items or a factor; if its values are a "
                f"sample, add --item {name}, and else name it in {named.factors_option}"
            )
        item = name
        log.append(f"the column {name} gives the items")
    others = [name for name in others if name != item]

    coordinates = [] if content else _coordinates(head, others, named, table)
    others = [name for name in others if name not in coordinates]
    if factors and named.finds_items and not (item or named.item):
        item = _column_of_items(table, head.select(others), list(factors))
        log += [f"the column {item} gives the items"] if item else []
    ids = [name for name in others if _is_id(head[name])]
    if not factors and len(ids) == len(others):
        ids = []  # there is no other factor
    log += [f"the column {name} was left out as an id" for name in ids]
    if not factors:
        others = [name for name in others if name not in ids]
        notes = _notes_on_rows(table, head.select(others), named.formula)
        log += [f"the column {name} was left out, since --terms does not name it" for name in notes]
        factors = {name: name for name in others if name not in notes}
        log += [f"the column {n} has one value" for n in factors if head[n].n_unique() == 1]
    if not factors:
        raise InputError(
            f"{table.uri}: name the columns that are factors with {named.factors_option}"
        )
    if coordinates and not named.coordinates:
        _require_coordinates(head, coordinates, list(factors), named, table)
    lines = tuple(f"{table.uri}: {line}" for line in log)
    return Columns(factors, item or None, content, coordinates, spans, lines)


def texts(table: Table, column: str) -> list[str | None]:
    values = pl.concat(table.frames([column])).to_series()
    if values.dtype.is_nested():
        raise InputError(f"{table.uri}: the column {column} holds {values.dtype}, and not text")
    return values.cast(pl.String).to_list()


def _coordinates(head: pl.DataFrame, others: list[str], named: Named, table: Table) -> list[str]:
    """Those of the `others` that --coordinates names, or else those that hold numbers."""
    if named.coordinates:
        for pattern in named.coordinates:
            if not any(_matches(name, pattern) for name in others):
                raise InputError(f"--coordinates: {table.uri} has no column {excerpt(pattern)}")
        return [name for name in others if any(_matches(name, p) for p in named.coordinates)]
    has_types = any(dtype != pl.String for dtype in head.dtypes)
    found = [
        column.name
        for column in head.select(others)
        if (column.dtype.is_numeric() if has_types else numbers.are_numbers(column))
        and not _is_id(column)
    ]
    if not found:
        raise InputError(f"{table.uri} has no column vector, text or image, and no numeric ones")
    return found


def _matches(name: str, pattern: str) -> bool:
    return name == pattern or fnmatchcase(name.casefold(), pattern.casefold())


def _require_coordinates(
    head: pl.DataFrame, coordinates: list[str], factors: list[str], named: Named, table: Table
) -> None:
    """Refuse a column of numbers that could well be a factor, the items, or a note on its row."""
    values = pl.DataFrame([numbers.as_floats(head[name]) for name in coordinates])
    whole = {column.name for column in values if (column.round() == column).all()}
    stems = {name: re.sub(r"\d+", "#", name) for name in coordinates}
    [(stem, n_numbered)] = Counter(stems.values()).most_common(1)
    has_series = n_numbered > 1 and 2 * n_numbered > len(coordinates)  # such as d0, d1, d2
    cells = head.select(pl.struct(factors).hash().alias("")).to_series()

    def doubt(column: pl.Series) -> str | None:
        n_values = column.n_unique()
        are_few = 1 < n_values <= len(column) / 2
        if are_few and pl.DataFrame([cells, column]).n_unique() == cells.n_unique() * n_values:
            return "has the same few values in every cell"
        if has_series:
            return None if stems[column.name] == stem else "is not numbered as the others are"
        if column.name not in whole:
            return None
        if _NAME_OF_ID.fullmatch(column.name) or _NAME_OF_ITEMS.fullmatch(column.name):
            return "is named as an id"
        if 2 * len(whole) < len(coordinates):
            return "holds whole numbers, unlike the others"
        if len(whole) == len(coordinates) and len(column) <= _TYPED_BY_HAND:
            return None
        if len(column) > 3 and (column.sort().diff() == 1).all():
            return "counts the rows"
        return "holds a few whole numbers" if are_few else None

    for column in values:
        if not column.has_nulls() and (reason := doubt(column)):
            raise InputError(
                f"{table.uri}: the column {column.name} {reason}, so it may be no coordinate; name "
                f"all the factors with {named.factors_option}, the items with --item, or the "
                "coordinates with --coordinates, as in --coordinates 'd*'"
            )


def _span_columns(table: Table, factors: Sequence[str]) -> dict[str, str]:
    """Each column FACTOR_span whose words are all in their rows' texts, and its factor."""
    found = {}
    for factor in table.columns:
        if (name := f"{factor}_span") in table.columns and name not in factors:
            pairs = zip(texts(table, name), texts(table, table.column("text")), strict=True)
            if all(words and words in text for words, text in pairs if text):
                found[name] = factor
    return found


def _only_column_of_lists(head: pl.DataFrame) -> str | None:
    """The column of vectors under another name, such as `embedding`, if there is just one."""

    def holds_lists(column: pl.Series) -> bool:
        if isinstance(column.dtype, pl.List | pl.Array):
            return column.dtype.inner.is_numeric()
        return column.dtype == pl.String and column.str.contains(_LIST_OF_NUMBERS).all()

    found = [column.name for column in head if column.count() and holds_lists(column)]
    has_coordinates = any(column.dtype.is_float() for column in head)
    return found[0] if len(found) == 1 and not has_coordinates else None


def _column_of_items(table: Table, others: pl.DataFrame, factors: list[str]) -> str | None:
    """One of the `others` that tells each cell's rows apart, by values that recur in other cells.

    Such rows are not independent: what an item has in all its cells adds no noise to an effect.
    """
    names = [c.name for c in others if _are_labels(c) and not _NAME_OF_REPLICATES.fullmatch(c.name)]
    if not names:
        return None
    rows = pl.concat(table.frames([*factors, *names]))
    cells = rows.select(factors)
    if not cells.is_duplicated().all():
        return None
    for column in rows.select(names):
        recurs = len(column) / column.n_unique() >= max(cells.n_unique() / 2, 2)
        if recurs and not column.has_nulls() and cells.with_columns(column).is_unique().all():
            return column.name
    return None


def _notes_on_rows(table: Table, others: pl.DataFrame, formula: str) -> list[str]:
    """Those of the `others` that a formula lacks, and whose values hardly recur in its cells.

    As a factor, a token's sentence would part the replicates, and make their noise an interaction.
    """
    names = [column.name for column in others if not column.dtype.is_nested()]
    in_formula = terms.factors_named(formula, names)
    factors = [name for name in names if name in in_formula]
    if len(factors) in (0, len(names)):
        return []
    rows = pl.concat(table.frames(names))
    cells = rows.select(factors)
    n_cells = cells.n_unique()

    def is_note(column: pl.Series) -> bool:
        cells_of_a_value = cells.with_columns(column).n_unique() / column.n_unique()
        return column.is_unique().all() or cells_of_a_value < _SPARSEST_FACTOR * n_cells

    return [column.name for column in rows.drop(factors) if is_note(column)]


def _is_id(column: pl.Series) -> bool:
    """Whether a column is named as an id or an index, and has another value in each row."""
    is_named = _NAME_OF_ID.fullmatch(column.name.strip())
    return bool(is_named) and _are_labels(column) and not column.is_duplicated().any()


def _are_labels(column: pl.Series) -> bool:
    """Whether a column holds words or whole numbers."""
    if column.dtype.is_nested() or column.dtype == pl.Binary:
        return False
    return not column.cast(pl.String).str.contains(r"^-?\d*[.,]\d*[1-9]").any()
