"""What a model is shown for each cell: a filled template, a listed text, or an image."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from syntope_core.embeddings.cells.grid import Grid, Layout
from syntope_core.errors import InputError, excerpt, suggestion

Span = tuple[int, int]  # of characters
_FIELD = re.compile(r"\{\{|\}\}|\{([^{}]*)\}")


@dataclass(frozen=True)
class Batch:
    """The texts or images of some consecutive rows, ready for a model."""

    medium: Literal["text", "image"]
    items: Sequence[Any]  # texts; or images, as URIs or bytes
    spans: Sequence[Span] | None = None  # of one factor in each text


@dataclass(frozen=True)
class Template:
    """A text with a slot for each factor, such as "a {colour} {object}"."""

    parts: tuple[str | int, ...]  # literal text, and the axes of factors

    @classmethod
    def parse(cls, text: str, grid: Grid, origin: str) -> "Template":
        """Read a template, where `{name}` is a factor's slot and `{{` and `}}` are braces."""
        parts: list[str | int] = []
        done = 0
        for field in _FIELD.finditer(text):
            name = (field[1] or "").strip()
            if field[1] is not None and name not in grid.factors:
                raise InputError(
                    f"{origin}: the placeholder {excerpt(field[0])} is not one of the factors "
                    f"{', '.join(grid.factors)}{suggestion(name, grid.factors)}"
                )
            parts += [text[done : field.start()], grid.axis(name) if name else field[0][0]]
            done = field.end()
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


@dataclass(frozen=True)
class Listed:
    """Stimuli that were given one by one: a text or an image for each row of the layout."""

    layout: Layout
    medium: Literal["text", "image"]
    items: Sequence[Any]
    caveats: tuple[str, ...] = ()  # for a run that uses them to warn of

    def batch(self, rows: range, axis: int | None = None) -> Batch:
        """The items of some rows. With `axis`, also the span of that factor's value in each."""
        items = self.items[rows.start : rows.stop]
        if axis is None:
            return Batch(self.medium, items)
        if self.medium == "image":
            raise InputError("an image has no span to pool over; choose another --pooling")
        cells = self.layout.grid.cells(self.layout.positions(rows)).to_pylist()
        spans = [_span(text, cell[axis]) for text, cell in zip(items, cells, strict=True)]
        return Batch("text", items, spans)


Stimuli = Templated | Listed


def _span(text: str, value: str) -> Span:
    """Where a text has a value as a whole word, which must be exactly once."""
    found = list(re.finditer(rf"(?<!\w){re.escape(value)}(?!\w)", text))
    if len(found) != 1:
        raise InputError(
            f"{excerpt(text)} has {excerpt(value)} {len(found)} times, so the factor's span is "
            "unclear; use a template, or choose another --pooling"
        )
    return found[0].span()
