"""What `tag` costs beside its model: the CPU time with mBERT's tokenizer and 8 dimensions.

    python benchmarks/feeding.py [--megabytes N] [--repeats N] [--baseline COMMAND]

A rate comes from the difference between tagging the novels' start and tagging one sentence, so it
leaves out imports and loading. A baseline makes the tagger, since an older release reads no newer.
"""

import argparse
import lzma
import os
import tempfile
from collections import defaultdict
from itertools import product
from pathlib import Path
from statistics import median

import plain_model
from measure import SYNTOPE, add_baseline_option, corpora, row, syntope, verdicts, watch


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=float, default=20, help="of text to tag")
    parser.add_argument("--repeats", type=int, default=3, help="of which the median counts")
    add_baseline_option(parser)
    given = parser.parse_args()
    commands = {"This one": SYNTOPE} | ({"The baseline": given.baseline} if given.baseline else {})
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    with tempfile.TemporaryDirectory() as scratch, lzma.open(corpora() / "novels.txt.xz") as stream:
        folder, text = Path(scratch), stream.read(round(given.megabytes * 10**6))
        for name, size in {"short": 300, "sample": 100_000, "long": len(text)}.items():
            (folder / name).write_bytes(text[:size].rpartition(b"\n")[0] + b"\n")
        plain_model.save_free(folder / "model")
        maker, tagger = given.baseline or SYNTOPE, folder / "tagger"
        induce = ["induce", folder / "sample", "--classes", 17, "--model", folder / "model"]
        watch([*maker, *induce, "--ray", "off", "--store", folder / "store"])
        watch(
            [
                *maker,
                "export",
                "last",
                "--format",
                "tagger",
                "-o",
                tagger,
                "--store",
                folder / "store",
            ]
        )

        seconds, n_tokens = defaultdict(list), 0
        for _, name, part in product(range(given.repeats), commands, ("short", "long")):
            before = sum(os.times()[2:4])
            job = "tag", folder / part, "--tagger", tagger, "--ray", "off"
            n_tokens = syntope(*job, command=commands[name])[1]["metrics"]["tokens"]
            seconds[name, part].append(sum(os.times()[2:4]) - before)

    rates = []
    for name in commands:
        start, whole = (median(seconds[name, part]) for part in ("short", "long"))
        rates.append(n_tokens / (whole - start))
        row(name, f"{start:.1f} s to start", f"{rates[-1]:,.0f} tokens a CPU second")
    if given.baseline:
        ratio = rates[0] / rates[1]
        verdicts({f"4 times as fast as the baseline ({ratio:.1f})": ratio >= 4})


if __name__ == "__main__":
    main()
