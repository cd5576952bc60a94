"""Jobs on a corpus with millions of distinct words, and the memory that their drivers take.

    python benchmarks/vocabulary.py [MILLIONS_OF_WORDS ...] [--jobs induce ...] [--memory 8GB]

A quarter of the tokens are words that occur once. 30 million of those need 15 GB in the temporary
folder, where their text stays for later runs.
"""

import argparse
import tempfile
from pathlib import Path

import polars as pl
from generated import CLASSES, kept_corpus, recovery, true_classes
from measure import SYNTOPE, row, verdicts, watch
from pydantic import ByteSize, TypeAdapter

import syntope

JOBS = ["induce", "score", "tag", "count", "ask", "train"]
_TOKENS_PER_NEW_WORD = 4
_LABELLED_WORDS = 500
_FLAT = 1.25  # the most that a driver's memory may grow from the first size to the last


def measure(millions: float, jobs: list[str], memory: str) -> dict[str, int]:
    """Run `induce` from an empty store and then the other jobs. Returns each driver's memory."""
    corpus = kept_corpus(_TOKENS_PER_NEW_WORD * millions, round(millions * 10**6))
    bound = TypeAdapter(ByteSize).validate_python(memory)
    peaks = {}
    with tempfile.TemporaryDirectory() as store:
        labels = Path(store, "labels.tsv")
        words = pl.int_range(_LABELLED_WORDS, eager=True)
        tags = "C" + true_classes(words).cast(pl.String)
        pl.DataFrame({"word": words, "tag": tags}).write_csv(labels, separator="\t")
        options: dict[str, list[object]] = {
            "induce": ["--classes", CLASSES, "--name", "classes"],
            "score": ["--partition", "classes"],
            "tag": ["--partition", "classes"],
            "train": ["--labels", labels],
        }
        for job in dict.fromkeys(["induce", *jobs]):
            common = ["--ray", "local", "--memory", memory, "--store", store]
            measured = watch([*SYNTOPE, job, corpus, *options.get(job, []), *common])
            run = syntope.Store(store).run("last")
            peaks[job] = measured.own_peak_bytes
            sizes = (f"{size / 1e9:.2f} GB" for size in (measured.peak_bytes, peaks[job]))
            row(job, f"{run.metrics['types']:,}", f"{measured.seconds:.0f} s", *sizes)
            print("Steps, in seconds:", run.to_dict()["timings"], *run.warnings, flush=True)
            targets = {f"Within {memory}": measured.peak_bytes <= bound}
            if job == "induce":
                classes = run.table("classes")["class"]
                targets["Every word has a class"] = classes.count() == run.metrics["types"]
                print(f"V-measure: {100 * recovery(run):.1f}")
            verdicts(targets)
    return peaks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("millions", nargs="*", type=float, default=[3, 30])
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=JOBS)
    parser.add_argument("--memory", default="8GB")
    chosen = parser.parse_args()
    row("Job", "Types", "Time", "Memory", "The driver's")
    peaks = [measure(millions, chosen.jobs, chosen.memory) for millions in chosen.millions]
    for job, first in peaks[0].items():
        growth = peaks[-1][job] / first
        verdicts({f"The driver of {job} grows {growth:.2f} times": growth <= _FLAT})


if __name__ == "__main__":
    main()
