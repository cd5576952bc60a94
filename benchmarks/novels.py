"""Quality, time and memory on EWT plus the novels, beside any peer on PATH.

    python benchmarks/novels.py [--classes 45 256 1000] [options for induce]

syntope's time is the whole command from an empty store: unpacking, Ray's start-up and the
evaluation included. The peers get plain, lower-cased text.
"""

import argparse
import tempfile
from pathlib import Path
from statistics import mean
from typing import Any

from measure import RATES, Measured, corpora, row, syntope, verdicts
from peers import CLARK, run_peers, write_for_peers

EWT, NOVELS = corpora() / "en_ewt.conllu.xz", corpora() / "novels.txt.xz"


def report(classes: int, tool: str, measured: Measured, metrics: dict[str, Any]) -> None:
    quality = [f"{100 * metrics[name]:.1f}" for name in RATES]
    row(classes, tool, *quality, f"{measured.seconds:.1f} s", f"{measured.peak_bytes / 1e9:.2f} GB")


def compare(classes: int, text: Path, options: list[str]) -> None:
    few, ours = classes < 100, []
    induce = ["induce", EWT, NOVELS, "--classes", classes, "--gold", EWT, "--ray", "local"]
    if not few:  # where the default's broad classes flatter its V-measure
        measured, result = syntope(*induce, *options, "--objective", "brown")
        report(classes, "syntope, `--objective brown`", measured, result["metrics"])
    for seed in range(3 if few else 1):
        measured, result = syntope(*induce, "--seed", seed, *options)
        report(classes, f"syntope, seed {seed}", measured, result["metrics"])
        ours.append((measured, result["metrics"]))
    print("Steps, in seconds:", result["timings"], *result["warnings"])
    seconds = mean(measured.seconds for measured, _ in ours)
    quality = {name: mean(m[name] for _, m in ours) for name in ("v_measure", "one_to_one")}

    # These take hours at a large K. Past twice our time, they no longer bear on the target.
    limits = dict.fromkeys(["wcluster", "mkcls", CLARK], 200 if few else 2 * seconds)
    finished = []
    for peer, measured, file in run_peers(text, classes, limits):
        if measured.output is None:
            row(classes, peer, "", "", "", f"stopped at {measured.seconds:.0f} s", "")
            continue
        metrics = syntope("evaluate", "--partition", file, "--gold", EWT)[1]["metrics"]
        report(classes, peer, measured, metrics)
        finished.append((measured.seconds, metrics["v_measure"]))

    targets = {}
    if few:
        targets["V-measure of at least 69"] = quality["v_measure"] >= 0.69
        targets["One-to-one of at least 65"] = quality["one_to_one"] >= 0.65
        targets["Under 3 GB"] = all(measured.peak_bytes < 3e9 for measured, _ in ours)
    if finished:
        fastest, its_quality = min(finished)
        share = 1 if few else 0.5
        targets[f"At most {share} of the fastest peer's time"] = seconds <= share * fastest
        targets["A V-measure no lower than that peer's"] = quality["v_measure"] >= its_quality
    verdicts(targets)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--classes", nargs="+", type=int, default=[45, 256, 1000])
    chosen, options = parser.parse_known_args()
    syntope("induce", EWT, "--classes", 2)  # compiles the kernels, as an install does once
    row("K", "", "Many-to-one", "One-to-one", "V-measure", "Time", "Memory")
    with tempfile.TemporaryDirectory() as folder:
        write_for_peers([EWT, NOVELS], text := Path(folder, "corpus.txt"))
        for classes in chosen.classes:
            compare(classes, text, options)


if __name__ == "__main__":
    main()
