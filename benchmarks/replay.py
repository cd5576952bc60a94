"""A simulation: a recorded run, replayed on more workers and with its store on S3.

    python benchmarks/replay.py RECORDING.json [--workers 1 2 16 64] [--latency MS] [--local]

`scale.py --record` and `record.py` make recordings. Ray's cost for a call is measured once for each
folder of them, which takes some seconds. The replay itself starts no workers.
"""

import argparse
import math
import os
from collections.abc import Sequence
from dataclasses import astuple
from pathlib import Path

from measure import row, verdicts
from simulation import ray_costs
from simulation.recording import Recording
from simulation.simulator import Cluster, Replay, Step, replay

WORKERS = [1, 2, 16, 64]
S3_LATENCY = 0.02  # seconds
TOLERANCE = 0.15  # of a prediction
_LEAST_GAINS = {16: 13, 64: 35}  # over one worker, for a billion tokens
_LEAST_SHOWN = 0.1  # seconds; shorter steps share a row


def replayed(
    path: Path, workers: int, latency: float | None = None, bandwidth: float = math.inf
) -> Replay:
    """The replay of a recording, with a local store unless there is a `latency`."""
    cluster = Cluster(workers, ray_costs.kept_in(path.parent), latency, bandwidth)
    return replay(Recording.load(path), cluster)


def seconds_on_this_machine(path: Path, workers: int) -> float:
    """A replay gives the driver a core of its own. Here it may have to use the workers'."""
    n_cores = len(os.sched_getaffinity(0))
    borrowed = Recording.load(path).cpu_while_waiting if workers >= n_cores else 0
    return replayed(path, workers).seconds + borrowed / n_cores


def check_prediction(what: str, predicted: float, measured: float) -> None:
    error = predicted / measured - 1
    outcome = f"{what}: {predicted:.1f} s for a measured {measured:.1f} s, {error:+.0%}"
    verdicts({f"{outcome}, within {TOLERANCE:.0%}": abs(error) <= TOLERANCE})


def _rows(replays: Sequence[Replay]) -> dict[str, list[Step]]:
    """Each step in each of the replays, then the short steps together, and then all."""
    names = list(dict.fromkeys(name for each in replays for name in each.steps))

    def totals(some: Sequence[str]) -> list[Step]:
        amounts = [[astuple(each.steps.get(name, Step())) for name in some] for each in replays]
        return [Step(*map(sum, zip(*of_replay, strict=True))) for of_replay in amounts]

    long = [name for name in names if any(step.seconds >= _LEAST_SHOWN for step in totals([name]))]
    short = [name for name in names if name not in long]
    return {name: totals([name]) for name in long} | {
        "Other steps": totals(short),
        "All": totals(names),
    }


def report_steps(replays: dict[str, Replay]) -> None:
    """A column of seconds for each replay."""
    row("Step", *replays)
    for name, steps in _rows(list(replays.values())).items():
        row(name, *(f"{step.seconds:.1f}" for step in steps))


def report_limits(outcome: Replay, workers: int) -> None:
    """What the driver does and waits for, and what the workers do meanwhile."""
    print(f"\nWhere the seconds go on {workers} workers. The driver's first four kinds are serial.")
    drivers = ["Own", "Adding up", "Store", "Ray", "Waiting"]
    workers_side = ["Calls", "Rounds", "Longest call", "Busy", "Of that, preparing"]
    row("Step", "Seconds", *drivers, *workers_side, "Requests", "The driver's", "MB")
    for name, [step] in _rows([outcome]).items():
        seconds = step.seconds, step.own, step.adding_up, step.store, step.ray, step.waiting
        is_one_step = name in outcome.steps and step.calls
        row(
            name,
            *(f"{amount:.2f}" for amount in seconds),
            step.calls,
            step.rounds,
            f"{step.longest_call:.2f}" if is_one_step else "",
            f"{step.busy:.1f}",
            f"{step.preparing:.1f}",
            *(f"{n:,.0f}" for n in (step.requests, step.driver_requests, step.store_bytes / 1e6)),
        )


def report(
    path: Path,
    workers: Sequence[int] = WORKERS,
    latency: float | None = S3_LATENCY,
    bandwidth: float = math.inf,
    has_targets: bool = False,
) -> None:
    recording, costs = Recording.load(path), ray_costs.kept_in(path.parent)
    print(f"\nA SIMULATION, from a recording of: syntope {' '.join(recording.command)}")
    print(
        f"Ray's cost for a call: {1e3 * costs.driver:.2f} ms in the driver and "
        f"{1e3 * costs.worker:.2f} ms elsewhere; for each MB, {1e9 * costs.driver_per_byte:.2f} "
        f"and {1e9 * costs.worker_per_byte:.2f} ms more"
    )
    as_recorded = seconds_on_this_machine(path, recording.workers)
    check_prediction(f"As recorded, {recording.workers} workers", as_recorded, recording.seconds)

    store = "a local store" if latency is None else f"S3 at {1e3 * latency:g} ms a request"
    print(f"\nSimulated seconds on so many workers, with {store}.")
    replays = {n: replayed(path, n, latency, bandwidth) for n in sorted({1, *workers})}
    report_steps({str(n): each for n, each in replays.items()})
    gains = {n: replays[1].seconds / each.seconds for n, each in replays.items()}
    row("Gain", *(f"{gain:.1f}" for gain in gains.values()))
    report_limits(replays[max(replays)], max(replays))
    for n, least in _LEAST_GAINS.items():
        if has_targets and n in gains:
            verdicts({f"{gains[n]:.1f} times on {n} workers, at least {least}": gains[n] >= least})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recording", type=Path)
    parser.add_argument("--workers", nargs="+", type=int, default=WORKERS)
    parser.add_argument("--latency", type=float, default=1e3 * S3_LATENCY, help="of S3, in ms")
    parser.add_argument("--bandwidth", type=float, default=math.inf, help="MB/s for each worker")
    parser.add_argument("--local", action="store_true", help="keep the store on a local disk")
    chosen = parser.parse_args()
    latency = None if chosen.local else chosen.latency / 1e3
    report(chosen.recording, chosen.workers, latency, 1e6 * chosen.bandwidth)


if __name__ == "__main__":
    main()
