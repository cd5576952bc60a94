"""A product of factors, and which of its cells each row of data belongs to."""

import math
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Self

import numpy as np
import polars as pl
import pyarrow as pa

from syntope_core.arrays import Floats, Int64s
from syntope_core.errors import InputError, excerpt, suggestion
from syntope_core.limits import MOST_CELLS, MOST_COMPONENTS, MOST_FACTORS

Subset = tuple[int, ...]  # of the factors, ascending: the I of a component w_I
HIGHER: Subset = (-1,)  # stands for all components above some order
ITEM = "(item)"  # the factor that a layout's items or templates become
_MOST_POSITIONS = 2**62  # of a table's grid, whose cells may be mostly missing


@dataclass(frozen=True)
class Grid:
    """A product of factors, such as colour × object: the set Z of the paper.

    A factor's values are its levels, and a cell is one choice of a value for every factor. A cell's
    position counts through the grid with the last factor turning fastest.
    """

    factors: tuple[str, ...]
    levels: tuple[Sequence[str], ...]  # each factor's values

    @classmethod
    def checked(
        cls, factors: Mapping[str, Sequence[str]], origin: str, most_cells: int = MOST_CELLS
    ) -> Self:
        """A grid from a user's factors and values. Errors begin with `origin`."""
        if not factors:
            raise InputError(f"{origin}: there are no factors")
        for name, values in factors.items():
            if not name or ":" in name or name.startswith("("):
                raise InputError(
                    f"{origin}: {excerpt(name)} cannot name a factor, since components are "
                    "written as a:b and (mean)"
                )
            if not values:
                raise InputError(f"{origin}: the factor {name} has no values")
            if len(set(values)) < len(values):
                twice = pl.Series(values).filter(pl.Series(values).is_duplicated())[0]
                raise InputError(f"{origin}: the factor {name} has {excerpt(twice)} twice")
        grid = cls(tuple(factors), tuple(factors.values()))
        if grid.size > most_cells:
            raise InputError(
                f"{origin}: the grid has {grid.size:,} cells, and the limit is {most_cells:,}; "
                "use fewer factors or values"
            )
        return grid

    @classmethod
    def numbered(cls, prefix: str, shape: Sequence[int]) -> Self:
        """The grid of an array: factors named prefix1, prefix2, …, whose values are indices."""
        names = tuple(f"{prefix}{axis + 1}" for axis in range(len(shape)))
        return cls(names, tuple(list(map(str, range(size))) for size in shape))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.levels))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def subgrid(self, subset: Subset) -> "Grid":
        """The grid of only some of the factors."""
        return Grid(tuple(self.factors[i] for i in subset), tuple(self.levels[i] for i in subset))

    def subsets(self, max_order: int | None = None) -> list[Subset]:
        """The components by order, the mean first, and HIGHER last if any are left out."""
        k = len(self.factors)
        top = k if max_order is None else min(max_order, k)
        count = sum(math.comb(k, order) for order in range(top + 1))
        if count > MOST_COMPONENTS:
            raise InputError(
                f"{k} factors have {count:,} components, and the limit is {MOST_COMPONENTS:,}, "
                f"or all those of {MOST_FACTORS} factors; keep the low orders with --max-order"
            )
        kept = [subset for order in range(top + 1) for subset in combinations(range(k), order)]
        return [*kept, HIGHER] if top < k else kept

    def degrees_of_freedom(self, subset: Subset, max_order: int | None = None) -> int:
        """A component's degrees of freedom in each coordinate (Proposition 1)."""
        if subset == HIGHER:
            return self.size - sum(map(self.degrees_of_freedom, self.subsets(max_order)[:-1]))
        return math.prod(len(self.levels[axis]) - 1 for axis in subset)

    def name(self, subset: Subset) -> str:
        """A component's name as users see it: a:b, (mean) or (higher)."""
        return (
            "(higher)" if subset == HIGHER else ":".join(self.subgrid(subset).factors) or "(mean)"
        )

    def subset(self, name: str) -> Subset:
        """The component that a user names, with its factors in any order."""
        return tuple(sorted({self.axis(factor) for factor in name.split(":")}))

    def axis(self, factor: str) -> int:
        """The index of the factor that a user names."""
        if factor not in self.factors:
            raise InputError(
                f"there is no factor {excerpt(factor)} among {', '.join(self.factors)}"
                + suggestion(factor, self.factors)
            )
        return self.factors.index(factor)

    def positions(self, codes: Int64s) -> Int64s:
        """Those of some cells, from the numbers of their values (cells, factors)."""
        return codes @ np.cumprod([*self.shape, 1][:0:-1], dtype=np.int64)[::-1]

    def cells(self, positions: Int64s) -> pa.Array:
        """Each position's values, as a list in the order of the factors."""
        k = len(self.factors)
        names = [value for values in self.levels for value in values]
        codes = np.zeros((len(positions), k), np.int64)
        if k:
            codes += np.stack(np.unravel_index(positions, self.shape), axis=1)
            codes += np.cumsum([0, *self.shape[:-1]])
        values = pa.array(names, pa.string()).take(codes.ravel())
        return pa.LargeListArray.from_arrays(np.arange(len(positions) + 1) * k, values)

    def values_spelt_alike(self) -> tuple[str, str] | None:
        """Two values of one factor that differ only in case, width or punctuation, if any do."""
        for values in self.levels:
            first: dict[str, str] = {}
            for value in values:
                letters = unicodedata.normalize("NFKC", value).casefold().strip(" .,;")
                if first.setdefault(letters, value) != value:
                    return first[letters], value
        return None

    def describe(self, position: int) -> str:
        """A cell as a message names it, such as colour='red', object='hat'."""
        values = self.cells(np.array([position]))[0].as_py()
        return ", ".join(f"{f}={excerpt(v)}" for f, v in zip(self.factors, values, strict=True))


@dataclass(frozen=True)
class Items:
    """Which rows belong together, as all the conditions of one sentence in an experiment do."""

    names: Sequence[str]
    of_row: Int64s

    @classmethod
    def from_values(cls, values: pl.Series) -> Self:
        """From each row's item. Items keep the order in which they first appear."""
        encoded = values.cast(pl.String).to_arrow().dictionary_encode()
        return cls(encoded.dictionary.to_pylist(), encoded.indices.to_numpy().astype(np.int64))

    @property
    def of_row_by_name(self) -> Int64s:
        """As `of_row`, but numbered in the order of the names, whatever that of the rows."""
        in_order = sorted(range(len(self.names)), key=lambda n: (len(self.names[n]), self.names[n]))
        return np.argsort(in_order)[self.of_row]

    def values(self, rows: Int64s | range) -> pl.Series:
        """The name of each of some rows' items."""
        return pl.Series(self.names, dtype=pl.String).gather(self.of_row[rows])


@dataclass(frozen=True)
class Layout:
    """Which cell of a grid each row of data belongs to.

    There are two forms. With `templates`, the rows run through the whole grid once for each
    template. With `listed`, each row has its cell's position, so a cell may have several rows,
    which are its replicates, or none.
    """

    grid: Grid
    templates: int | None = 1
    listed: Int64s | None = None
    items: Items | None = None  # of listed rows
    is_sample: bool = True  # if not, a cell's rows are only averaged, and measure no noise

    @classmethod
    def from_table(cls, factors: pl.DataFrame, origin: str, items: Items | None = None) -> Self:
        """The layout of a table with a column for each factor, whose values keep their order."""
        levels = {column.name: column.unique(maintain_order=True).to_list() for column in factors}
        grid = Grid.checked(levels, origin, _MOST_POSITIONS // (len(items.names) if items else 1))
        codes = [c.cast(pl.Enum(levels[c.name])).to_physical().to_numpy() for c in factors]
        return cls(grid, None, np.ravel_multi_index(codes, grid.shape), items)

    def select(self, rows: Int64s) -> "Layout":
        """The layout of only some rows, on the same grid."""
        items = self.items and Items.from_values(self.items.values(rows))
        return Layout(self.grid, None, self.positions()[rows], items, self.is_sample)

    def with_factor_as_item(self, factor: str) -> "Layout":
        """The same rows on the grid of the other factors, with this one's values as the items."""
        axis = self.grid.axis(factor)
        if len(self.grid.factors) == 1:
            raise InputError(f"--item: {factor} is the only factor")
        values = list(np.unravel_index(self.positions(), self.grid.shape))
        items = Items.from_values(pl.Series(self.grid.levels[axis]).gather(values.pop(axis)))
        grid = self.grid.subgrid(tuple(i for i in range(len(values) + 1) if i != axis))
        return Layout(grid, None, np.ravel_multi_index(values, grid.shape), items)

    def groups(self) -> Items | None:
        """The rows that are resampled together: those of an item, or else of a template."""
        if not self.templates or self.templates == 1:
            return self.items
        names = [str(number + 1) for number in range(self.templates)]
        return Items(names, np.arange(self.rows) // self.grid.size)

    def by_item(self) -> "Layout":
        """The same rows on a grid whose first factor is their item or template."""
        items = self.groups()
        assert items
        grid = Grid((ITEM, *self.grid.factors), (items.names, *self.grid.levels))
        if self.templates:
            return Layout(grid)
        return Layout(grid, None, items.of_row * self.grid.size + self.positions())

    @property
    def rows(self) -> int:
        return self.grid.size * (self.templates or 0) if self.listed is None else len(self.listed)

    @cached_property
    def replicated(self) -> bool:
        """Whether any cell has more than one row of a sample. Those of one item count as one."""
        if self.templates:
            return self.is_sample and self.templates > 1
        n_units = self.by_item().n_observed if self.items else self.rows
        return self.is_sample and n_units > self.n_observed

    @cached_property
    def n_observed(self) -> int:
        """The number of cells that have a row."""
        return self.grid.size if self.listed is None else len(np.unique(self.listed))

    @property
    def n_missing(self) -> int:
        return self.grid.size - self.n_observed

    def items_in_cells(self) -> Int64s:
        """The number of items in each cell. Without items, each row is one."""
        if not self.items:
            return self.counts()
        pairs = np.unique(self.items.of_row * self.grid.size + self.positions())
        return np.bincount(pairs % self.grid.size, minlength=self.grid.size)

    def positions(self, rows: range | None = None) -> Int64s:
        """The position of each row's cell, for some rows or for all."""
        start, stop = (0, self.rows) if rows is None else (rows.start, rows.stop)
        if self.listed is None:
            return np.arange(start, stop) % self.grid.size
        return self.listed[start:stop]

    def counts(self) -> Int64s:
        """The number of rows in each cell."""
        if self.listed is None:
            return np.full(self.grid.size, self.templates)
        if self.grid.size > MOST_CELLS:
            raise InputError(
                f"the grid has {self.grid.size:,} cells, and the limit is {MOST_CELLS:,}"
            )
        return np.bincount(self.listed, minlength=self.grid.size)

    def require_whole(self, remedy: str) -> None:
        """Refuse a grid with missing cells, with a message that ends in `remedy`."""
        if self.n_missing:
            others = f", as are {self.n_missing - 1:,} more" if self.n_missing > 1 else ""
            if alike := self.grid.values_spelt_alike():
                remedy = (
                    f"{' and '.join(map(excerpt, alike))} are two values; if so meant, {remedy}"
                )
            first = self.grid.describe(first_missing(self.positions()))
            raise InputError(f"the cell {first} is missing{others}; {remedy}")


def first_missing(positions: Int64s) -> int:
    """The first position that is none of these."""
    present = np.unique(positions)
    return int(np.sum(present == np.arange(len(present))))


def group_means(rows: Floats, group_of_row: Int64s, n_groups: int) -> Floats:
    """(groups, …): the mean of the `rows` (n, …) in each group, which is 0 in an empty one."""
    sums = np.zeros((n_groups, *rows.shape[1:]))
    np.add.at(sums, group_of_row, rows)
    means: Floats = (sums.T / np.bincount(group_of_row, minlength=n_groups).clip(1)).T
    return means
