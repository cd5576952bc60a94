"""Two workers against one, beside the most that this machine's two cores can give.

    python benchmarks/workers.py [MILLIONS_OF_TOKENS [TURNS]]

Two cores share a cache, a memory bus and perhaps one physical core. So the ceiling is measured, by
running two whole jobs of one worker at once: they have nothing to tell each other.
"""

import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import mean

from generated import CLASSES, generate
from measure import row, syntope, verdicts

PHASES = {
    "Counting": ("Reading", "Merging", "Ranking", "Counting", "Indexing"),
    "Search": ("Searching",),
}


def seconds(corpus: Path, workers: int) -> dict[str, float]:
    job = "induce", corpus, "--classes", CLASSES, "--ray", "local", "--workers", workers
    timings = syntope(*job)[1]["timings"]
    return {
        phase: sum(time for step, time in timings.items() if step.startswith(steps))
        for phase, steps in PHASES.items()
    }


def main(millions: int = 100, turns: int = 2) -> None:
    """Each figure is the best of its turns, since a shared machine's speed drifts."""
    ones, twos, side_by_side = [], [], []
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(2) as threads:
        generate(corpus := Path(folder, "corpus.txt"), millions * 10**6)
        for _ in range(turns):
            ones.append(seconds(corpus, 1))
            twos.append(seconds(corpus, 2))
            both = list(threads.map(seconds, [corpus] * 2, [1, 1]))
            side_by_side.append({phase: mean(job[phase] for job in both) for phase in PHASES})
            print("One, two, and side by side:", ones[-1], twos[-1], side_by_side[-1], flush=True)
    row("", "One worker", "Two", "Gain", "Ceiling")
    for phase in PHASES:
        one, two, each = (min(job[phase] for job in jobs) for jobs in (ones, twos, side_by_side))
        row(phase, f"{one:.1f} s", f"{two:.1f} s", f"{one / two:.2f}", f"{2 * one / each:.2f}")
        verdicts({"1.7 times": one >= 1.7 * two})


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
