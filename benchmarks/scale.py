"""Time, memory and cache as a generated corpus grows, and whether its known classes come back.

    python benchmarks/scale.py [MILLIONS:MEMORY ...] [--baseline COMMAND] [--record FOLDER]

The default sizes need 45 GB in the temporary folder, where their 4 GB of text stays for later runs.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import replay
from generated import CLASSES, kept_corpus, recovery
from measure import RECORD, SYNTOPE, add_baseline_option, bytes_in, row, verdicts, watch
from pydantic import ByteSize, TypeAdapter

import syntope

BILLION = 1000  # million tokens
_WARM_UP = 0.1  # million tokens


@dataclass(frozen=True)
class Outcome:
    seconds: float
    peak_bytes: int
    cache_per_byte: float
    v_measure: float


def just_reading(corpus: Path) -> float:
    """Seconds for one core to read the file and split it into words, which it then forgets."""
    began = time.perf_counter()
    with corpus.open("rb") as lines:
        for line in lines:
            line.split()
    return time.perf_counter() - began


def induce(name: str, command: Sequence[object], corpus: Path, memory: str) -> Outcome:
    """Run the whole command from an empty store, and print its row."""
    os.sync()
    with tempfile.TemporaryDirectory() as store:
        job = ["induce", corpus, "--classes", CLASSES, "--ray", "local", "--memory", memory]
        measured = watch([*command, *job, "--store", store])
        run = syntope.Store(store).run("last")
        cache_per_byte = bytes_in(Path(store, "cache")) / corpus.stat().st_size
        outcome = Outcome(measured.seconds, measured.peak_bytes, cache_per_byte, recovery(run))
        row(
            name,
            *(f"{run.metrics[count]:,}" for count in ("tokens", "types", "distinct_sequences")),
            f"{measured.seconds:.1f} s",
            f"{measured.peak_bytes / 1e9:.2f} GB of {memory}",
            f"{cache_per_byte:.2f}",
            f"{100 * outcome.v_measure:.1f}",
        )
        print("Steps, in seconds:", run.to_dict()["timings"], *run.warnings, flush=True)
        if measured.has_compiled:
            print("This time includes compiling kernels, which the next run will not do.")
    return outcome


def measure(millions: int, memory: str, chosen: argparse.Namespace) -> float:
    """Returns the seconds for each million tokens."""
    corpus = kept_corpus(millions)
    if chosen.just_reading:
        print(f"Just reading {millions} million tokens: {just_reading(corpus):.1f} s")
    recording = chosen.record and chosen.record / f"generated-{millions}.json"
    ours = induce("syntope", [*RECORD, recording] if recording else SYNTOPE, corpus, memory)
    targets = {
        "Within --memory": ours.peak_bytes <= TypeAdapter(ByteSize).validate_python(memory),
        "V-measure of at least 97": ours.v_measure >= 0.97,
        "At most 3 bytes of cache a byte": ours.cache_per_byte <= 3,
    }
    if chosen.baseline:
        share = ours.seconds / induce("baseline", chosen.baseline, corpus, memory).seconds
        print(f"syntope takes {share:.2f} of the baseline's time")
        if millions >= BILLION:  # against release 0.2.0
            targets["At most 0.6 of the baseline's time"] = share <= 0.6
    verdicts(targets)
    return ours.seconds / millions


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", default=["14:4GB", "140:4GB", "1000:8GB"])
    parser.add_argument("--record", type=Path, metavar="FOLDER", help="and replay the last size")
    parser.add_argument("--just-reading", action="store_true", help="time that too, to compare")
    add_baseline_option(parser)
    chosen = parser.parse_args()
    if chosen.record:
        chosen.record.mkdir(parents=True, exist_ok=True)
    for command in filter(None, [SYNTOPE, chosen.baseline]):  # compiles, as an install does once
        with tempfile.TemporaryDirectory() as store:
            watch([*command, "induce", kept_corpus(_WARM_UP), "--classes", 2, "--store", store])

    row("", "Tokens", "Types", "Trigrams", "Time", "Memory", "Cache a byte", "V-measure")
    sizes = [(int(size.partition(":")[0]), size.partition(":")[2]) for size in chosen.sizes]
    rates = {millions: measure(millions, memory, chosen) for millions, memory in sizes}
    for small, large in pairwise(rates):
        ratio = rates[large] / rates[small]
        verdicts({f"{large} million take {ratio:.2f} of {small}'s time a token": ratio <= 1})
    if chosen.record:
        last = sizes[-1][0]
        replay.report(chosen.record / f"generated-{last}.json", has_targets=last >= BILLION)


if __name__ == "__main__":
    main()
