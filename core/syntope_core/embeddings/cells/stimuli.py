"""What a model is shown for each cell: a filled template, a listed text, or an image."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from syntope_core.arrays import Bools
from syntope_core.embeddings.cells.grid import Grid, Layout
from syntope_core.errors import InputError, excerpt, suggestion
from syntope_core.models.request import Batch, Span

_FIELD = re.compile(r"\{\{|\}\}|\{([^{}]*)\}")


@dataclass(frozen=True)
class Template:
    """A text with a slot for each factor, such as "a {colour} {object}"."""

    parts: tuple[str | int, ...]  # literal text, and the axes of factors

    @classmethod
    def parse(cls, text: str, grid: Grid, origin: str) -> "Template":
        """Read a template, where `{name}` is a factor's slot and `{{` and `}}` are braces."""
        parts: list[str | int] = []
        done = 0
        for slot in _FIELD.finditer(text):
            name = (slot[1] or "").strip()
            if slot[1] is not None and name not in grid.factors:
                raise InputError(
                    f"{origin}: the placeholder {excerpt(slot[0])} is not one of the factors "
                    f"{', '.join(grid.factors)}{suggestion(name, grid.factors)}"
                )
            parts += [text[done : slot.start()], grid.axis(name) if name else slot[0][0]]
            done = slot.end()
        for axis, name in enumerate(grid.factors):
            if axis not in parts:
                raise InputError(f"{origin}: the template {excerpt(text)} lacks {{{name}}}")
        return cls((*parts, text[done:]))

    def fill(self, values: Sequence[str], axis: int | None) -> tuple[str, Span]:
        """The text, and where it first has the value of the factor `axis`."""
        pieces = [part if isinstance(part, str) else values[part] for part in self.parts]
        if axis is None:
            return "".join(pieces), (0, 0)
        start = sum(map(len, pieces[: self.parts.index(axis)]))
        return "".join(pieces), (start, start + len(values[axis]))


@dataclass(frozen=True)
class Templated:
    """Stimuli made by filling templates with each cell's values.

    Texts are made only when they are asked for, so a grid of any size costs no memory.
    """

    layout: Layout
    templates: tuple[Template, ...]

    def batch(self, rows: range, axis: int | None = None) -> Batch:
        """The texts of some rows. With `axis`, also the span of that factor's value in each."""
        grid = self.layout.grid
        cells = grid.cells(self.layout.positions(rows)).to_pylist()
        filled = [
            self.templates[row // grid.size].fill(values, axis)
            for row, values in zip(rows, cells, strict=True)
        ]
        texts, spans = zip(*filled, strict=True)
        return Batch("text", texts, None if axis is None else spans)

    def listed(self) -> "Listed":
        """The same stimuli with every text written out."""
        rows, factors = range(self.layout.rows), self.layout.grid.factors
        spans = {name: self.batch(rows, axis).spans or () for axis, name in enumerate(factors)}
        return Listed(self.layout, "text", self.batch(rows).items, spans=spans)


@dataclass(frozen=True)
class Listed:
    """Stimuli that were given one by one: a text or an image for each row of the layout."""

    layout: Layout
    medium: Literal["text", "image"]
    items: Sequence[Any]
    log: tuple[str, ...] = ()  # what was done in reading them, for the job to say
    # By factor: where each text has it, or the words that it has there. By default, the value.
    spans: Mapping[str, Sequence[Span | str]] = field(default_factory=dict)
    expected: Mapping[str, str] = field(default_factory=dict)  # the right output after each value

    def batch(self, rows: range, axis: int | None = None) -> Batch:
        """The items of some rows. With `axis`, also the span of that factor's value in each."""
        items = self.items[rows.start : rows.stop]
        if axis is None:
            return Batch(self.medium, items)
        if self.medium == "image":
            raise InputError("an image has no span to pool over; choose another --pooling")
        cells = self.layout.grid.cells(self.layout.positions(rows)).to_pylist()
        given = self.spans.get(self.layout.grid.factors[axis])
        places = given[rows.start : rows.stop] if given else [cell[axis] for cell in cells]
        spans = [
            _span(text, place) if isinstance(place, str) else place
            for text, place in zip(items, places, strict=True)
        ]
        return Batch("text", items, spans)

    def without_empty_texts(self, origin: str) -> "Listed":
        """Leave out the rows that have no text. A cell with no other row is then missing."""
        has_text = np.array(list(map(bool, self.items)))
        if has_text.all():
            return self
        if not has_text.any():
            raise InputError(f"{origin}: every text is empty")
        left_out = f"{origin}: {(~has_text).sum():,} empty text(s) were left out"
        return replace(self.only(has_text), log=(*self.log, left_out))

    def only(self, is_taken: Bools) -> "Listed":
        """Some of the rows."""
        rows = np.flatnonzero(is_taken).tolist()
        return replace(
            self,
            layout=self.layout.select(np.array(rows)),
            items=[self.items[row] for row in rows],
            spans={name: [spans[row] for row in rows] for name, spans in self.spans.items()},
        )


Stimuli = Templated | Listed


def _span(text: str, value: str) -> Span:
    """Where a text has a value as a whole word, which must be exactly once."""
    found = list(re.finditer(rf"(?<!\w){re.escape(value)}(?!\w)", text))
    if len(found) != 1:
        raise InputError(
            f"{excerpt(text)} has {excerpt(value)} {len(found)} times, so the factor's span is "
            "unclear; use a template, or give its words in a column named FACTOR_span"
        )
    return found[0].span()
