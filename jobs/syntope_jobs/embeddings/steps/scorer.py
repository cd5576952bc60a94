"""A language model's log-probabilities for each trial's outputs, on the pool."""

from collections.abc import Callable, Sequence
from itertools import chain

import numpy as np

from syntope_core.arrays import Floats, Int64s, ranges_of
from syntope_core.embeddings.cells.pairing import Pairing
from syntope_core.embeddings.cells.stimuli import Stimuli
from syntope_core.errors import InputError
from syntope_core.models.request import Edits, Outputs
from syntope_jobs.embeddings.steps.cell_sources import texts_of
from syntope_jobs.embeddings.steps.embedder import Embedder
from syntope_jobs.embeddings.steps.output_tokens import gap_after
from syntope_jobs.runs.job import Job
from syntope_workers.embeddings import scoring as scoring_tasks
from syntope_workers.runtime.calls import ActorCall

_MOST_SCORES = 50_000_000  # the driver holds them all
_RUNS_IN_A_SHARD = 1024  # a few batches, so that even a small experiment has several shards


class Scorer:
    """Scores outputs of any number of tokens. Scores are (…, trials, cells of the outputs)."""

    def __init__(
        self,
        embedder: Embedder,
        prompts: Stimuli,
        outputs: Stimuli,
        pairing: Pairing,
        first_token: bool,
        job: Job,
    ) -> None:
        self._embedder = embedder
        self._prompts = prompts
        self._pairing = pairing
        self._job = job
        embedder.require_readable(prompts, is_for_softmax=True)
        self._gaps = list(map(gap_after, texts_of(prompts)))
        by_gap = {
            gap: embedder.tokens_of_outputs(outputs, first_token, gap)
            for gap in dict.fromkeys(self._gaps)
        }
        most = 1 if first_token else None
        self.pieces = [" ".join(pieces[:most]) for pieces in by_gap[self._gaps[0]].pieces]
        self._sets: dict[str | None, list[Outputs]] = {
            gap: [
                tuple(tuple(found.tokens[row][:most]) for row in rows)
                for rows in pairing.output_sets
            ]
            for gap, found in by_gap.items()
        }

    @property
    def why_no_vectors(self) -> str | None:
        """What these outputs are or do, if that leaves them with no v(y)."""
        first, *others = self._sets.values()
        if any(other != first for other in others):
            return "follow a space after some prompts only"
        return "are several tokens" if max(map(len, chain(*first))) > 1 else None

    def scores(self, layers: Sequence[int]) -> Floats:
        """(layers, trials, outputs). Before the last layer, they are those of a logit lens."""
        trials = np.arange(self._pairing.trials.rows)
        self.require_room(len(layers), len(trials))
        return self._of_trials("Scoring", trials, 1, None, lambda rows: layers)

    def edited_scores(
        self, trials: Int64s, n_edits: int, edits_of: Callable[[Int64s], Edits], axis: int | None
    ) -> Floats:
        """(1 + edits, some trials, outputs). `edits_of` gives the edits of some input rows.

        With `axis`, they go on that factor's span, and else on the last token.
        """
        return self._of_trials("Editing", trials, 1 + n_edits, axis, edits_of)

    def require_room(self, n_scores: int, n_trials: int) -> None:
        """Refuse so many scores for each output of so many trials, if they are too many to hold."""
        size = n_scores * n_trials * self._pairing.outputs.grid.size
        if size > _MOST_SCORES:
            raise InputError(
                f"these inputs, outputs and layers make {size:,} scores, and the limit is "
                f"{_MOST_SCORES:,}; use fewer of any"
            )

    def _of_trials(
        self,
        label: str,
        trials: Int64s,
        n_copies: int,
        axis: int | None,
        variants_of: Callable[[Int64s], Sequence[int] | Edits],
    ) -> Floats:
        """`variants_of` gives the layers or the edits of some input rows, each in `n_copies`."""
        n_runs = max(len({tokens[:-1] for tokens in own}) for own in chain(*self._sets.values()))
        shards = ranges_of(len(trials), max(_RUNS_IN_A_SHARD // (n_copies * n_runs), 1))
        prompts = self._prompts.batch(range(self._prompts.layout.rows), axis)
        rows, sets = self._pairing.input_rows[trials], self._pairing.set_of_trial[trials]
        calls = (
            ActorCall(
                scoring_tasks.score,
                self._embedder.request,
                prompts.select(rows[shard]),
                [self._sets[self._gaps[rows[trial]]][sets[trial]] for trial in shard],
                variants_of(rows[shard]),
            )
            for shard in shards
        )
        found = self._job.report.collect(label, self._embedder.pool.map(calls), len(shards))
        return np.stack(list(map(self._pairing.by_cell, chain(*found), sets)), axis=1)
