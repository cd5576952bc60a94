"""Adding up many tables in bounded memory, and in time that grows in step with their rows."""

from collections.abc import Callable, Sequence

import polars as pl


class RunningSum:
    """The sum of the tables so far. It is brought up to date only when the rows have doubled."""

    def __init__(self, add_up: Callable[[Sequence[pl.DataFrame]], pl.DataFrame]) -> None:
        self._add_up = add_up
        self._tables: list[pl.DataFrame] = []  # the first is the sum of all earlier ones

    def add(self, table: pl.DataFrame) -> None:
        self._tables.append(table)
        if sum(map(len, self._tables)) >= 2 * len(self._tables[0]):
            self._tables = [self.total()]

    def total(self) -> pl.DataFrame:
        return self._add_up(self._tables)
