"""Moves, batch scoring and decomposition on one device. It needs neither Ray nor a corpus.

python benchmarks/device.py [--device cuda] [--millions 14]
"""

import argparse
import tempfile
import time
from pathlib import Path
from typing import Any

import torch
from generated import CLASSES, generate, recovery
from measure import row

import syntope

PARTITIONS, GRID = 50, (32, 32, 32, 768)


def corpus_jobs(folder: Path, millions: int, device: str) -> None:
    generate(corpus := folder / "corpus.txt", millions * 10**6)
    shared: dict[str, Any] = {"store": folder, "progress": False, "ray": "off", "device": device}
    run = syntope.induce(corpus, classes=CLASSES, **shared)
    for step, seconds in run.to_dict()["timings"].items():
        if step.startswith("Searching"):
            row(step, f"{seconds:.1f} s")
    row("V-measure against the true classes", f"{100 * recovery(run):.1f}")

    began = time.perf_counter()
    syntope.space(corpus, partition=run, points=PARTITIONS, **shared)
    row(f"Scoring {PARTITIONS} partitions", f"{time.perf_counter() - began:.1f} s")


def decomposition(device: str) -> None:
    grid = torch.randn(GRID, generator=torch.Generator().manual_seed(0)).to(device)
    for _ in range(2):  # the first loads the kernels
        began = time.perf_counter()
        sum(map(float, syntope.interactions(grid).shares.values()))  # which waits for the device
    row(f"Decomposing {'×'.join(map(str, GRID))}", f"{time.perf_counter() - began:.3f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--millions", type=int, default=14, help="of generated tokens")
    options = parser.parse_args()
    if options.device == "cuda" and not torch.cuda.is_available():
        parser.exit(message="Skipped: torch finds no CUDA device.\n")
    row(torch.cuda.get_device_name() if options.device == "cuda" else "CPU", "")
    with tempfile.TemporaryDirectory() as folder:
        corpus_jobs(Path(folder), options.millions, options.device)
    decomposition(options.device)


if __name__ == "__main__":
    main()
