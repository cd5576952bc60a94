"""The few rows of a run's tables that its page shows."""

import polars as pl

from syntope.figures.embeddings.grid import at_last_layer
from syntope.results import RunResults

MOST_ROWS = 20

# The tables that are results to read in themselves. The others' previews start folded.
SHOWN_OPEN = {
    "tag_scores",
    "errors",
    "examples",
    "samples",
    "judgements",
    "tokens",
    "frames",
    "statements",
    "interventions",
    "additivity",
    "criteria",
}
# Of these, the figures show the last layer.
_AT_LAST_LAYER = {
    "energies",
    "components",
    "cells",
    "predictions",
    "probabilities",
    "pairs",
    "phrases",
}


def first_rows(run: RunResults, table: str) -> tuple[pl.DataFrame, int | None]:
    """A table's first rows, without vectors and empty columns, and their layer if it was chosen.

    It has one row more than is shown, which tells the template whether the table goes on.
    """
    layers = run.metrics.get("layers") if table in _AT_LAST_LAYER else None
    whole = at_last_layer(run, table) if layers else run.scan(table)
    rows = whole.select(pl.exclude("vector")).head(MOST_ROWS + 1).collect()
    shown = rows.select(column.name for column in rows if column.count() or rows.is_empty())
    return shown, layers[-1] if layers else None
