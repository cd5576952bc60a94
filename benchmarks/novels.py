"""Quality, time and memory on EWT plus the novels, beside any peer on PATH.

    python benchmarks/novels.py [--classes 45 256 1000] [--baseline COMMAND] [options for induce]

syntope's time is the whole command from an empty store: unpacking, Ray's start-up and the
evaluation included. The peers get plain, lower-cased text. The cache that a run leaves is given in
bytes for each byte of that text.
"""

import argparse
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from typing import Any

from measure import RATES, SYNTOPE, Measured, add_baseline_option, corpora, row, syntope, verdicts
from peers import CLARK, PEERS, run_peers, write_for_peers

EWT, NOVELS = corpora() / "en_ewt.conllu.xz", corpora() / "novels.txt.xz"
FEW_CLASSES = 100


@dataclass(frozen=True)
class Outcome:
    """What one run of one program took, and how good its classes are."""

    measured: Measured
    metrics: dict[str, Any]
    cache_per_byte: float | None = None

    def report(self, classes: int, program: str) -> None:
        row(
            classes,
            program,
            *(f"{100 * self.metrics[name]:.1f}" for name in RATES),
            f"{self.measured.seconds:.1f} s",
            f"{self.measured.peak_bytes / 1e9:.2f} GB",
            "" if self.cache_per_byte is None else f"{self.cache_per_byte:.1f}",
        )


def induce(
    name: str, command: Sequence[str], classes: int, text: Path, options: Sequence[object]
) -> Outcome:
    job = ["induce", EWT, NOVELS, "--classes", classes, "--gold", EWT, "--ray", "local"]
    measured, result = syntope(*job, *options, command=command)
    outcome = Outcome(measured, result["metrics"], result["cache_bytes"] / text.stat().st_size)
    outcome.report(classes, name)
    print("Steps, in seconds:", result["timings"], *result["warnings"], flush=True)
    return outcome


def finished_peers(
    classes: int, text: Path, wanted: Sequence[str], our_seconds: float
) -> list[Outcome]:
    # These take hours at a large K. Past this limit, they no longer bear on the target.
    limit = 200 if classes < FEW_CLASSES else our_seconds / 0.4
    limits = dict.fromkeys(["wcluster", "mkcls", CLARK], limit)
    finished = []
    for peer, measured, file in run_peers(text, classes, limits, wanted):
        if measured.output is None:
            row(classes, peer, "", "", "", f"stopped at {measured.seconds:.0f} s", "", "")
            continue
        metrics = syntope("evaluate", "--partition", file, "--gold", EWT)[1]["metrics"]
        finished.append(Outcome(measured, metrics))
        finished[-1].report(classes, peer)
    return finished


def compare(classes: int, text: Path, chosen: argparse.Namespace, options: list[str]) -> None:
    is_few = classes < FEW_CLASSES
    if not is_few and chosen.brown:  # where the default's broad classes flatter its V-measure
        brown = [*options, "--objective", "brown"]
        induce("syntope, `--objective brown`", SYNTOPE, classes, text, brown)
    ours = [
        induce(f"syntope, seed {seed}", SYNTOPE, classes, text, ["--seed", seed, *options])
        for seed in range(chosen.seeds if is_few else 1)
    ]
    seconds = mean(outcome.measured.seconds for outcome in ours)
    quality = {name: mean(outcome.metrics[name] for outcome in ours) for name in RATES}
    if chosen.baseline:
        baseline = induce("baseline, seed 0", chosen.baseline, classes, text, options)
        print(f"syntope takes {seconds / baseline.measured.seconds:.2f} of the baseline's time")

    targets = {"At most 3 bytes of cache a byte": all((o.cache_per_byte or 0) <= 3 for o in ours)}
    if is_few:
        v_measure = 100 * quality["v_measure"]
        targets[f"V-measure of {v_measure:.2f}, at least 68.7"] = v_measure >= 68.7
        targets["One-to-one of at least 65"] = quality["one_to_one"] >= 0.65
        targets["Under 3 GB"] = all(outcome.measured.peak_bytes < 3e9 for outcome in ours)
    if peers := finished_peers(classes, text, chosen.peers, seconds):
        fastest = min(peers, key=lambda peer: peer.measured.seconds)
        share, most = seconds / fastest.measured.seconds, 0.6 if is_few else 0.4
        targets[f"{share:.2f} of the fastest peer's time, at most {most}"] = share <= most
        is_as_good = quality["v_measure"] >= fastest.metrics["v_measure"]
        targets["A V-measure no lower than that peer's"] = is_as_good
    verdicts(targets)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--classes", nargs="+", type=int, default=[45, 256, 1000])
    parser.add_argument("--seeds", type=int, default=3, help=f"below {FEW_CLASSES} classes")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    parser.add_argument("--no-brown", dest="brown", action="store_false")
    add_baseline_option(parser)
    chosen, options = parser.parse_known_args()
    for command in filter(None, [SYNTOPE, chosen.baseline]):
        syntope("induce", EWT, "--classes", 2, command=command)  # compiles, as an install does once
    row("K", "", "Many-to-one", "One-to-one", "V-measure", "Time", "Memory", "Cache a byte")
    with tempfile.TemporaryDirectory() as folder:
        write_for_peers([EWT, NOVELS], text := Path(folder, "corpus.txt"))
        for classes in chosen.classes:
            compare(classes, text, chosen, options)


if __name__ == "__main__":
    main()
