"""A view of a run whose tables hold only some components, for `report --components`."""

import re
from collections.abc import Sequence

import polars as pl

from syntope.results import RunResults
from syntope_core.errors import InputError, excerpt, suggestion

# The column that names a component in each table. A statement a ⫫ b counts as a:b.
_COLUMN_OF_TABLE = {"energies": "component", "pairs": "input", "statements": "statement"}


class ChosenComponents(RunResults):
    """Shares and other figures stay those of the whole run."""

    def __init__(self, run: RunResults, components: Sequence[str]) -> None:
        vars(self).update(vars(run))
        names = {
            table: run.table(table)[column].unique(maintain_order=True).to_list()
            for table, column in _COLUMN_OF_TABLE.items()
            if table in run.tables
        }
        known = [name for found in names.values() for name in found]
        for component in components:
            if _factors(component) not in map(_factors, known):
                raise InputError(
                    f"--components: run {run.name or run.id} has no component {excerpt(component)}"
                    + suggestion(component, known)
                )
        chosen = list(map(_factors, components))
        self._kept = {
            table: [name for name in found if _factors(name) in chosen]
            for table, found in names.items()
        }

    def table(self, name: str, *, series: bool = False) -> pl.DataFrame:
        if name in self._kept:
            return self.scan(name).collect()
        return super().table(name, series=series)

    def scan(self, name: str) -> pl.LazyFrame:
        if name not in self._kept:
            return super().scan(name)
        kept = pl.Series(self._kept[name], dtype=pl.String).implode()
        return (
            super().scan(name).collect().filter(pl.col(_COLUMN_OF_TABLE[name]).is_in(kept)).lazy()
        )


def _factors(name: str) -> set[str]:
    return set(re.split(":|, | ⫫ ", name))
