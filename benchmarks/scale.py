"""Time and memory as a generated corpus grows, and whether its known classes come back.

    python benchmarks/scale.py [MILLIONS_OF_TOKENS:MEMORY ...]

The default sizes need 45 GB in the temporary folder.
"""

import argparse
import os
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

from generated import CLASSES, generate, recovery
from measure import row, verdicts, watch
from pydantic import ByteSize, TypeAdapter

import syntope


def just_reading(corpus: Path) -> float:
    """Seconds for one core to read the file and split it into words, which it then forgets."""
    began = time.perf_counter()
    with corpus.open("rb") as lines:
        for line in lines:
            line.split()
    return time.perf_counter() - began


def measure(millions: int, memory: str, folder: Path) -> float:
    """Returns the seconds for each million tokens."""
    generate(corpus := folder / "corpus.txt", millions * 10**6)
    reading, store = just_reading(corpus), folder / "store"
    os.sync()
    job = ["induce", corpus, "--classes", CLASSES, "--ray", "local", "--store", store]
    measured = watch([sys.executable, "-m", "syntope", *job, "--memory", memory])
    run = syntope.Store(store).run("last")
    bound, recovered = TypeAdapter(ByteSize).validate_python(memory), recovery(run)
    row(
        f"{run.metrics['tokens']:,}",
        f"{run.metrics['types']:,}",
        f"{run.metrics['distinct_sequences']:,}",
        f"{measured.seconds:.0f} s",
        f"{reading:.1f} s",
        f"{measured.peak_bytes / 1e9:.2f} GB of {memory}",
        f"{sum(file.stat().st_size for file in store.rglob('*')) / 1e9:.1f} GB",
        f"{100 * recovered:.1f}",
    )
    print("Steps, in seconds:", run.to_dict()["timings"], *run.warnings, flush=True)
    verdicts({"Within --memory": measured.peak_bytes <= bound, "Classes back": recovered >= 0.95})
    return measured.seconds / millions


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", default=["14:4GB", "140:4GB", "1000:8GB"])
    row("Tokens", "Types", "Trigrams", "Time", "Just reading", "Memory", "Store", "V-measure")
    rates = {}
    for size in parser.parse_args().sizes:
        millions, memory = size.split(":")
        with tempfile.TemporaryDirectory() as folder:
            rates[millions] = measure(int(millions), memory, Path(folder))
    for small, large in pairwise(rates):
        ratio, most = rates[large] / rates[small], 1.5 if int(large) >= 1000 else 1.2
        what = f"{large} million take {ratio:.2f} of {small}'s time a token, and may take {most}"
        verdicts({what: ratio <= most})


if __name__ == "__main__":
    main()
