"""Matching the name that a user gives with the columns of a table."""

from collections.abc import Sequence

from syntope_core.errors import InputError, excerpt, suggestion

_MOST_COLUMNS_LISTED = 12  # in an error message


def find_column(name: str, columns: Sequence[str]) -> str | None:
    """The column with exactly this name, or else the first that differs only in case or padding."""
    if name in columns:
        return name
    wanted = name.strip().lower()
    return next((column for column in columns if column.strip().lower() == wanted), None)


def find_any_column(names: Sequence[str], columns: Sequence[str]) -> str | None:
    """The column for the first of `names` that the table has."""
    for name in names:
        column = find_column(name, columns)
        if column:
            return column
    return None


def missing_column_error(name: str, columns: Sequence[str], origin: str) -> InputError:
    """The error for a column that the file `origin` lacks. It lists the columns that there are."""
    listed = ", ".join(columns[:_MOST_COLUMNS_LISTED])
    if len(columns) > _MOST_COLUMNS_LISTED:
        listed += ", …"
    return InputError(
        f"{origin} has no column {excerpt(name)}, only {listed}{suggestion(name, columns)}"
    )
