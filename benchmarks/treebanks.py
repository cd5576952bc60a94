"""Quality on six treebanks and against EWT's fine tags, and the time that a small corpus takes.

    python benchmarks/treebanks.py [options for induce]

Any peer on PATH runs beside syntope.
"""

import shutil
import sys
import tempfile
from operator import gt
from pathlib import Path
from statistics import mean, median

from measure import RATES, TREEBANKS, corpora, row, syntope, verdicts, watch
from peers import run_peers, write_for_peers

Rates = dict[str, float]
SEEDS, OPTIONS = (0, 1, 2), sys.argv[1:]


def ours(treebank: Path, classes: int, *options: str) -> Rates:
    induce = ["induce", treebank, "--classes", classes, "--gold", treebank, *options, *OPTIONS]
    runs = [syntope(*induce, "--seed", seed)[1]["metrics"] for seed in SEEDS]
    return {name: mean(100 * run[name] for run in runs) for name in RATES}


def theirs(treebank: Path, classes: int, *options: str) -> dict[str, Rates]:
    found = {}
    with tempfile.TemporaryDirectory() as folder:
        write_for_peers([treebank], text := Path(folder, "corpus.txt"))
        for peer, _, file in run_peers(text, classes):
            result = syntope("evaluate", "--partition", file, "--gold", treebank, *options)[1]
            found[peer] = {name: 100 * result["metrics"][name] for name in RATES}
    return found


def coarse_tags() -> None:
    scores: dict[str, list[float]] = {}
    for name in TREEBANKS:
        treebank = corpora() / f"{name}.conllu.xz"
        for tool, rates in ({"syntope": ours(treebank, 17)} | theirs(treebank, 17)).items():
            scores.setdefault(tool, []).append(rates["v_measure"])
    row("", *TREEBANKS, "Mean")
    for tool, each in scores.items():
        row(tool, *(f"{score:.1f}" for score in [*each, mean(each)]))
    own = scores.pop("syntope")
    ahead = {f"Ahead of {peer} on each": all(map(gt, own, each)) for peer, each in scores.items()}
    verdicts({"A mean of 54": mean(own) >= 54} | ahead)


def fine_tags(ewt: Path) -> None:
    xpos = "--gold-column", "xpos"
    default, ci = ours(ewt, 45, *xpos), ours(ewt, 45, *xpos, "--objective", "ci")
    peers = theirs(ewt, 45, *xpos)
    row("", *RATES)
    for tool, rates in ({"syntope": default, "`--objective ci`": ci} | peers).items():
        row(tool, *(f"{rates[name]:.1f}" for name in RATES))
    ahead = {f"Ahead of {p}": all(default[n] > its[n] for n in RATES) for p, its in peers.items()}
    verdicts({"Many-to-one of 75 with ci": ci["many_to_one"] >= 75} | ahead)


def small_corpus(ewt: Path) -> None:
    """The two take turns, since a shared machine's speed drifts."""
    with tempfile.TemporaryDirectory() as folder:
        write_for_peers([ewt], text := Path(folder, "corpus.txt"))
        mkcls = ["mkcls", "-c17", "-n1", f"-p{text}", f"-V{folder}/classes", "opt"]
        turns = [(syntope("induce", ewt, "--classes", 17)[0], watch(mkcls)) for _ in range(7)]
    own, peer = (median(run.seconds for run in runs) for runs in zip(*turns, strict=True))
    print(f"EWT at K = 17 takes {own:.1f} s, and mkcls {peer:.1f} s")
    verdicts({"Within twice mkcls": own <= 2 * peer})


if __name__ == "__main__":
    coarse_tags()
    fine_tags(corpora() / "en_ewt.conllu.xz")
    if shutil.which("mkcls"):
        small_corpus(corpora() / "en_ewt.conllu.xz")
