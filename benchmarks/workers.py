"""One worker and two, measured, and how well the replay predicts them.

    python benchmarks/workers.py [MILLIONS_OF_TOKENS] [--workers 2 1] [--record FOLDER]

Each number of workers is run and recorded. The first recording is replayed on all the others.

More workers than cores give no time to compare with. But their recording has the very calls that
so many workers get, so its replay checks how the first recording's calls are shared out anew.
"""

import argparse
import os
import tempfile
from pathlib import Path

from generated import CLASSES, kept_corpus
from measure import RECORD, syntope
from replay import check_prediction, replayed, report_steps, seconds_on_this_machine


def compare(corpus: Path, workers: list[int], folder: Path) -> None:
    paths = {n: folder / f"{corpus.stem}-on-{n}.json" for n in workers}
    job = "induce", corpus, "--classes", CLASSES, "--ray", "local", "--workers"
    seconds = {n: syntope(*job, n, command=[*RECORD, paths[n]])[0].seconds for n in workers}
    first = workers[0]
    for n in workers:
        predicted, own = replayed(paths[first], n), replayed(paths[n], n)
        print(f"\nOn {n} worker(s), with a local store.")
        report_steps({f"Replay of the run on {first}": predicted, f"Of the run on {n}": own})
        if n <= len(os.sched_getaffinity(0)):
            for source in dict.fromkeys([first, n]):
                expected = seconds_on_this_machine(paths[source], n)
                check_prediction(f"Predicted from {source} worker(s)", expected, seconds[n])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("millions", nargs="?", type=float, default=40)
    parser.add_argument("--workers", nargs="+", type=int, default=[2, 1])
    parser.add_argument("--record", type=Path, metavar="FOLDER", help="to keep the recordings in")
    chosen = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = chosen.record or Path(temporary)
        folder.mkdir(parents=True, exist_ok=True)
        compare(kept_corpus(chosen.millions), chosen.workers, folder)


if __name__ == "__main__":
    main()
