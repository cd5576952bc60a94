"""V-measure against UPOS on six treebanks at K = 17, beside any peer on PATH.

python benchmarks/treebanks.py [options for induce]
"""

import sys
import tempfile
from pathlib import Path
from statistics import mean

from measure import TREEBANKS, corpora, run_peers, syntope, write_for_peers

CLASSES, SEEDS, TARGET = 17, (0, 1, 2), 54


def main(options: list[str]) -> None:
    scores: dict[str, list[float]] = {}
    for name in TREEBANKS:
        treebank = corpora() / f"{name}.conllu.xz"
        induce = ["induce", treebank, "--classes", CLASSES, "--gold", treebank, *options]
        results = {"syntope": [syntope(*induce, "--seed", seed)[1] for seed in SEEDS]}
        with tempfile.TemporaryDirectory() as folder:
            write_for_peers([treebank], text := Path(folder, "corpus.txt"))
            for peer, (_, classes) in run_peers(text, CLASSES).items():
                results[peer] = [syntope("evaluate", "--partition", classes, "--gold", treebank)[1]]
        for tool, runs in results.items():
            scores.setdefault(tool, []).append(mean(100 * r["metrics"]["v_measure"] for r in runs))

    print("| | " + " | ".join(TREEBANKS) + " | Mean |")
    for tool, row in scores.items():
        print(f"| {tool} | " + " | ".join(f"{score:.1f}" for score in [*row, mean(row)]) + " |")
    print(f"Mean of at least {TARGET}: {'met' if mean(scores['syntope']) >= TARGET else 'MISSED'}")


if __name__ == "__main__":
    main(sys.argv[1:])
