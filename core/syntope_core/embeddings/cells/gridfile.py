"""Grid files: templates with the values of their factors, or a list of cells."""

import os
from collections.abc import Sequence
from typing import Any

import polars as pl

from syntope_core.embeddings.cells import syntaxgym
from syntope_core.embeddings.cells.grid import Grid, Layout
from syntope_core.embeddings.cells.stimuli import Listed, Stimuli, Template, Templated
from syntope_core.errors import InputError, excerpt, suggestion
from syntope_core.io import files
from syntope_core.reading import documents

_KEYS = ("template", "templates", "factors", "cells")
_MOST_AXES = 64  # of a NumPy array, and so the most factors of any grid


def read(uri: str) -> Stimuli:
    """The texts or images of a grid file in YAML or JSON."""
    grid = documents.read(uri)
    if not isinstance(grid, dict):
        raise InputError(f"{uri}: a grid file has `template` and `factors`, or `cells`")
    if syntaxgym.is_suite(grid):
        raise InputError(f"{uri} is a SyntaxGym suite; add --grid-format syntaxgym")
    unknown_keys = grid.keys() - _KEYS
    if unknown_keys:
        key = min(unknown_keys)
        raise InputError(f"{uri}: a grid file has no key {excerpt(key)}{suggestion(key, _KEYS)}")
    if "cells" in grid:
        if len(grid) > 1:
            raise InputError(f"{uri}: a grid that lists its cells has no template or factors")
        return _listed(grid["cells"], uri)
    return _templated(grid, uri)


def _templated(content: dict[str, Any], uri: str) -> Stimuli:
    """The stimuli of a file that has `factors` and templates."""
    if not isinstance(content.get("factors"), dict):
        raise InputError(f"{uri}: `factors` gives each factor's name a list of values")
    _check_factors(len(content["factors"]), uri)
    factors = {name: _texts(v, f"{uri}: {name}") for name, v in content["factors"].items()}
    grid = Grid.checked(factors, uri)
    texts = [
        t
        for key in ("template", "templates")
        for t in _texts(content.get(key, []), f"{uri}: {key}")
    ]
    if not texts and len(factors) > 1:
        raise InputError(f'{uri}: several factors need a `template`, such as "{{a}} {{b}}"')
    templates = tuple(Template.parse(text, grid, uri) for text in texts) or (Template((0,)),)
    stimuli = Templated(Layout(grid, len(templates)), templates)
    may_be_empty = all("" in values for values in grid.levels)
    if may_be_empty and "" in stimuli.listed().items:
        return stimuli.listed().without_empty_texts(uri)
    return stimuli


def _listed(cells: Any, uri: str) -> Listed:
    """The stimuli of a file that has `cells`, each with its text or image."""
    if not cells or not isinstance(cells, list) or not all(isinstance(c, dict) for c in cells):
        raise InputError(f"{uri}: `cells` is a list such as - {{tense: past, text: walked}}")
    _check_factors(len(cells[0]) - 1, uri)
    for number, cell in enumerate(cells, 1):
        if cell.keys() != cells[0].keys():
            odd = min(cell.keys() ^ cells[0].keys())
            raise InputError(f"{uri}: only one of cells 1 and {number} has {excerpt(odd)}")
    columns = {key: _texts([cell[key] for cell in cells], f"{uri}: {key}") for key in cells[0]}
    media = columns.keys() & {"text", "image"}
    if len(media) != 1:
        raise InputError(f"{uri}: each cell has either a `text` or an `image`")
    items = columns.pop(media.pop())
    layout = Layout.from_table(pl.DataFrame(columns), uri)
    if "text" in cells[0]:
        return Listed(layout, "text", items).without_empty_texts(uri)
    return Listed(layout, "image", beside(uri, items))


def _check_factors(factors: int, uri: str) -> None:
    if factors > _MOST_AXES:
        raise InputError(f"{uri}: the grid has {factors:,} factors, and the limit is {_MOST_AXES}")


def beside(uri: str, names: Sequence[str]) -> list[str]:
    """Resolve the paths that a file names, which are relative to its own folder."""
    folder = os.path.dirname(uri)
    return [files.absolute(name if "://" in name else os.path.join(folder, name)) for name in names]


def _texts(values: Any, where: str) -> list[str]:
    """One plain value, or a list of them, as a list of strings."""
    values = values if isinstance(values, list) else [values]
    if not all(isinstance(value, str) for value in values):
        raise InputError(f"{where} takes plain values; put quotes around one that has brackets")
    return [str(value) for value in values]
