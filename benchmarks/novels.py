"""Quality, time and memory on EWT plus the novels at K = 45, beside any peer on PATH.

    python benchmarks/novels.py [options for induce]

syntope's time is the whole command from an empty store: unpacking, Ray's start-up and the
evaluation included. The peers get plain, lower-cased text.
"""

import sys
import tempfile
from pathlib import Path
from typing import Any

from measure import Measured, corpora, run_peers, syntope, write_for_peers

CLASSES, SEEDS = 45, (0, 1, 2)


def row(tool: str, measured: Measured, metrics: dict[str, Any]) -> None:
    quality = [f"{100 * metrics[name]:.1f}" for name in ("many_to_one", "one_to_one", "v_measure")]
    cost = [f"{measured.seconds:.1f} s", f"{measured.peak_bytes / 1e9:.2f} GB"]
    print("| " + " | ".join([tool, *quality, *cost]) + " |", flush=True)


def main(options: list[str]) -> None:
    ewt, novels = corpora() / "en_ewt.conllu.xz", corpora() / "novels.txt.xz"
    syntope("induce", ewt, "--classes", 2)  # compiles the kernels, as an install does once
    print("| | Many-to-one | One-to-one | V-measure | Time | Memory |")
    induce = ["induce", ewt, novels, "--classes", CLASSES, "--gold", ewt, "--ray", "local"]
    ours = [syntope(*induce, "--seed", seed, *options) for seed in SEEDS]
    for seed, (measured, result) in zip(SEEDS, ours, strict=True):
        row(f"syntope, seed {seed}", measured, result["metrics"])

    with tempfile.TemporaryDirectory() as folder:
        write_for_peers([ewt, novels], text := Path(folder, "corpus.txt"))
        peers = run_peers(text, CLASSES)
        for peer, (measured, classes) in peers.items():
            row(
                peer,
                measured,
                syntope("evaluate", "--partition", classes, "--gold", ewt)[1]["metrics"],
            )

    print("Steps of seed 0, in seconds:", ours[0][1]["timings"])
    targets = {
        "V-measure of at least 69": all(r["metrics"]["v_measure"] >= 0.69 for _, r in ours),
        "One-to-one of at least 65": all(r["metrics"]["one_to_one"] >= 0.65 for _, r in ours),
        "Under 3 GB": all(measured.peak_bytes < 3e9 for measured, _ in ours),
    }
    if "clustercat" in peers:
        limit = 2 * peers["clustercat"][0].seconds
        targets["At most twice ClusterCat's time"] = all(m.seconds <= limit for m, _ in ours)
    if peers:
        fastest = min(measured.seconds for measured, _ in peers.values())
        targets["No slower than the fastest peer"] = all(m.seconds <= fastest for m, _ in ours)
    for target, met in targets.items():
        print(f"{target}: {'met' if met else 'MISSED'}")


if __name__ == "__main__":
    main(sys.argv[1:])
