"""The table `probabilities`: what a model gives each output after each input."""

import numpy as np
import polars as pl
import pyarrow as pa

from syntope_core.arrays import Floats, Int64s
from syntope_core.embeddings.cells.pairing import Pairing
from syntope_core.embeddings.interactions.effects import renormalised
from syntope_jobs.embeddings.steps.cell_sources import Cells, texts_of
from syntope_jobs.runs.job import Job

_LARGEST_TABLE = 2_000_000  # rows


def has_room(n_rows: int, job: Job) -> bool:
    """Whether a table of so many rows is written. If not, the log says so."""
    if n_rows > _LARGEST_TABLE:
        job.report.say(f"the table probabilities would have {n_rows:,} rows, so it is not written")
    return n_rows <= _LARGEST_TABLE


class ProbabilityTable:
    """Writes scores of some trials, with the labels of their inputs and outputs."""

    def __init__(self, pairing: Pairing, trials: Int64s, inputs: Cells, outputs: Cells) -> None:
        layout, grid = pairing.trials, pairing.outputs.grid
        trial = np.repeat(trials, grid.size)
        output = np.tile(np.arange(grid.size), len(trials))
        labels = {
            "input": layout.grid.cells(layout.positions()[trial]),
            "output": grid.cells(output),
        }
        if items := layout.groups():
            labels["item"] = items.values(trial)
        if prompts := texts_of(inputs):
            labels["text"] = pl.Series(prompts, dtype=pl.String).gather(pairing.input_rows[trial])
        if words := texts_of(outputs):
            positions = pairing.outputs.positions()
            firsts = [r[np.unique(positions[r], return_index=True)[1]] for r in pairing.output_sets]
            rows = np.array(firsts)[pairing.set_of_trial[trial], output]
            labels["continuation"] = pl.Series(words, dtype=pl.String).gather(rows)
        self._labels = labels

    def write(
        self, scores: Floats, are_logits: bool, layer: int | None, edit: str | None, job: Job
    ) -> None:
        """`scores` is (trials, outputs). Logits, unlike log-probabilities, are not written."""
        job.tables.new_part("probabilities").write(
            self._labels
            | ({} if are_logits else {"log_probability": scores.ravel()})
            | {
                "layer": pa.repeat(pa.scalar(layer, pa.int32()), scores.size),
                "edit": pa.repeat(pa.scalar(edit, pa.string()), scores.size),
                "probability": np.exp(renormalised(scores)).ravel(),
            }
        )
