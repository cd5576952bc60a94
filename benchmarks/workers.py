"""Two workers against one, beside the most that this machine's two cores can give.

    python benchmarks/workers.py [MILLIONS_OF_TOKENS]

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


def main(millions: int = 140) -> None:
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(2) as threads:
        generate(corpus := Path(folder, "corpus.txt"), millions * 10**6)
        one, two = seconds(corpus, 1), seconds(corpus, 2)
        side_by_side = list(threads.map(seconds, [corpus] * 2, [1, 1]))
    row("", "One worker", "Two", "Gain", "Ceiling")
    for phase in PHASES:
        ceiling = 2 * one[phase] / mean(job[phase] for job in side_by_side)
        gain = one[phase] / two[phase]
        row(phase, f"{one[phase]:.1f} s", f"{two[phase]:.1f} s", f"{gain:.2f}", f"{ceiling:.2f}")
    verdicts({f"{phase}, 1.7 times": one[phase] >= 1.7 * two[phase] for phase in PHASES})


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
