"""Each GPU job beside the same job on this machine's CPUs, and beside plain torch.

    python benchmarks/device.py --device cuda [--parts PART ...] [--scale S] [--model M] [--ray off]

With `--device cpu` both sides run on CPUs, which only tries the script. A rate comes from the
difference between a long run and a short one, so it leaves out starting and loading.
"""

import argparse
import lzma
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import torch
from generated import CLASSES, generate, recovery, true_classes
from measure import corpora, row, verdicts

import syntope

EXAMPLES = Path(__file__).parent.parent / "jobs/examples"
TOKENS = 14_000_000  # generated ones, at --scale 1
TEXT_BYTES = {"cuda": 60_000_000, "cpu": 1_500_000}  # for a model to tag
POINTS = 16, 208
GRID = 32, 32, 32, 768


@dataclass
class Bench:
    """The options, and the inputs that several parts share."""

    folder: Path
    device: str
    ray: str
    scale: float
    model: str

    def options(self, device: str, **others: Any) -> dict[str, Any]:
        """For a job on a device. Jobs on one device share their caches."""
        store = self.folder / f"store-{device}"
        return {"store": store, "progress": False, "ray": self.ray, "device": device} | others

    @property
    def sides(self) -> tuple[str, str]:
        return self.device, "cpu"

    @cached_property
    def generated(self) -> Path:
        generate(path := self.folder / "generated.txt", round(self.scale * TOKENS))
        return path

    @cached_property
    def partition(self) -> Path:
        """The generated corpus's true classes."""
        words = pl.Series("word", sorted(set(self.generated.read_text().split())))
        table = words.to_frame().with_columns(tag="C" + true_classes(words).cast(pl.String))
        table.write_csv(path := self.folder / "classes.tsv", separator="\t")
        return path

    def novels(self, n_bytes: float) -> Path:
        with lzma.open(corpora() / "novels.txt.xz") as stream:
            text = stream.read(1000 + round(self.scale * n_bytes)).rpartition(b"\n")[0]
        path = self.folder / f"novels-{len(text)}.txt"
        path.write_bytes(text + b"\n")
        return path

    def seconds(self, work: Callable[[], object]) -> float:
        """Of the second of two calls, since the first loads the kernels."""
        for _ in range(2):
            began = time.perf_counter()
            work()
            if self.device == "cuda":
                torch.cuda.synchronize()
        return time.perf_counter() - began

    def judge(self, targets: dict[str, bool]) -> None:
        if self.device == "cuda":
            verdicts(targets)


def timings(run: syntope.Run, step: str) -> float:
    return float(sum(s for name, s in run.to_dict()["timings"].items() if name.startswith(step)))


def longer_by(long: syntope.Run, short: syntope.Run, step: str) -> float:
    """In seconds, or NaN if the inputs were too small to tell."""
    seconds = timings(long, step) - timings(short, step)
    return seconds if seconds > 0 else np.nan


def search(bench: Bench) -> None:
    for _ in range(2):  # a machine's first search compiles its kernels
        induce = partial(syntope.induce, bench.generated, classes=CLASSES)
        runs = [induce(**bench.options(device)) for device in bench.sides]
    seconds = [timings(run, "Searching") for run in runs]
    row("The search, seconds", *(f"{each:.1f}" for each in seconds), "")
    row("Its V-measure", *(f"{100 * recovery(run):.1f}" for run in runs), "")
    bench.judge({"The search in torch beats the cores, and so stays": seconds[0] < seconds[1]})


def space(bench: Bench) -> None:
    def per_partition(device: str, **others: Any) -> float:
        options = bench.options(device, partition=bench.partition, **others)
        runs = [syntope.space(bench.generated, points=n, **options) for n in (POINTS[0], *POINTS)]
        return longer_by(runs[2], runs[1], "Scoring") / (POINTS[1] - POINTS[0])

    lines = torch.tensor(np.loadtxt(bench.generated, np.int64), device=bench.device)
    words, numbered = lines.unique(return_inverse=True)
    trigrams, counts = numbered.unfold(1, 3, 1).flatten(0, 1).unique(dim=0, return_counts=True)
    classes = torch.tensor(true_classes(pl.Series(words.tolist())).to_numpy(), device=bench.device)
    powers = CLASSES ** torch.arange(3, device=bench.device)

    def entropies() -> list[float]:
        patterns = classes[trigrams]
        both = (torch.bincount((p * powers).sum(1), counts) for p in (patterns, patterns.sort()[0]))
        return [float(torch.special.entr(cells / cells.sum()).sum()) for cells in both]

    seconds = [*map(per_partition, bench.sides), bench.seconds(entropies)]
    one_core = per_partition("cpu", ray="off")
    row("`space`, ms for a partition", *(f"{1000 * each:.1f}" for each in seconds))
    row("The same on one core", "", f"{1000 * one_core:.1f}", "")
    ratio = one_core / seconds[0]
    bench.judge({f"`space` is 20 times as fast as one core ({ratio:.1f})": ratio >= 20})


def decompose(bench: Bench) -> None:
    shape = *GRID[:-1], max(round(bench.scale * GRID[-1]), 1)
    grid = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    np.save(path := bench.folder / "grid.npy", grid.numpy())
    on_device = grid.to(bench.device)

    def energies() -> list[float]:
        parts = [on_device.double()]
        for axis in range(3):
            means = [part.mean(axis, keepdim=True) for part in parts]
            parts = [*means, *(part - mean for part, mean in zip(parts, means, strict=True))]
        return [float(part.square().mean()) for part in parts]

    def shares(vectors: torch.Tensor) -> float:
        return bench.seconds(
            lambda: list(map(float, syntope.interactions(vectors).shares.values()))
        )

    seconds = shares(on_device), shares(grid), bench.seconds(energies)
    row(f"`interactions` of {'×'.join(map(str, shape))}, ms", *(f"{1000 * s:.1f}" for s in seconds))
    _time_job(bench, "decompose", lambda **options: syntope.decompose(path, **options))


def tag(bench: Bench) -> None:
    options = bench.options(bench.device, classes=17, model=bench.model)
    classes = syntope.induce(bench.novels(200_000), **options)
    classes.export(tagger := bench.folder / "classes.tagger", "tagger", overwrite=True)

    def rate(device: str) -> float:
        texts = (bench.novels(share * TEXT_BYTES[device]) for share in (0.01, 0.25, 1))
        _, short, long = (syntope.tag(t, tagger=tagger, **bench.options(device)) for t in texts)
        n_tokens: int = long.metrics["tokens"] - short.metrics["tokens"]
        return n_tokens / longer_by(long, short, "Tagging")

    rates = [*map(rate, bench.sides), _plain_rate(bench, classes.metrics["layer"])]
    row("`tag`, tokens a second", *(f"{each:,.0f}" for each in rates))
    ratio = rates[0] / rates[2]
    bench.judge({f"`tag` has half the speed of a plain pass ({ratio:.2f})": ratio >= 0.5})


def _plain_rate(bench: Bench, layer: int) -> float:
    """Of a pass as far as a layer, over batches that are on the device. A GPU has 16 bits."""
    import plain_model

    text = bench.novels(TEXT_BYTES[bench.device] / 10).read_text()
    sentences = [line.split() for line in text.splitlines()]
    dtype, size = (torch.float16, 65536) if bench.device == "cuda" else (torch.float32, 1024)
    network = plain_model.load(bench.model, num_hidden_layers=layer, dtype=dtype).to(bench.device)
    batches = [b.to(bench.device) for _, _, b in plain_model.batches(bench.model, sentences, size)]

    @torch.inference_mode()
    def run() -> None:
        for batch in batches:
            network(**batch)

    return sum(map(len, sentences)) / bench.seconds(run)


def others(bench: Bench) -> None:
    """The remaining jobs, each as a whole."""
    text, model = bench.novels(500_000), bench.model
    labels = EXAMPLES / "data/english-answers.tsv"
    scored = {"corpus": bench.generated, "partition": bench.partition}
    prompts = {
        "inputs": EXAMPLES / "grids/prompts.yaml",
        "outputs": EXAMPLES / "grids/verbs.yaml",
        "model": "distilbert/distilgpt2",
    }
    jobs: dict[str, dict[str, Any]] = {
        "score": scored,
        "grammar": scored,
        "criteria": scored,
        "induce": {"corpus": text, "classes": 17, "model": model},
        "train": {"corpus": text, "labels": labels, "model": model},
        "embed": {"source": text, "model": model},
        "probe": {"corpus": text, "partition": labels, "model": model},
        "independence": prompts,
        "intervene": prompts | {"component": "subject", "edit": "remove"},
        "emergence": {"steps": max(round(1000 * bench.scale), 2)},
    }
    for kind, given in jobs.items():
        _time_job(bench, kind, partial(getattr(syntope, kind), **given))


def _time_job(bench: Bench, name: str, job: Callable[..., object]) -> None:
    """From an empty store, with the start of Ray. A first run compiles and downloads."""
    seconds = []
    for device in (bench.device, *bench.sides):
        with tempfile.TemporaryDirectory() as store:
            began = time.perf_counter()
            job(**bench.options(device, store=store))
            seconds.append(time.perf_counter() - began)
    row(f"`{name}`, seconds in all", *(f"{each:.1f}" for each in seconds[1:]), "")


PARTS = {part.__name__: part for part in (search, space, decompose, tag, others)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--scale", type=float, default=1, help="of the inputs' sizes")
    parser.add_argument("--model", default="bert-base-multilingual-cased")
    parser.add_argument(
        "--ray", choices=["local", "off"], default="local", help="off has one worker"
    )
    given = parser.parse_args()
    if given.device == "cuda" and not torch.cuda.is_available():
        parser.exit(message="Skipped: torch finds no CUDA device.\n")
    name = torch.cuda.get_device_name() if given.device == "cuda" else "CPUs"
    row("", name, f"CPUs, --ray {given.ray}", f"Plain torch on {name}")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), given.device, given.ray, given.scale, given.model)
        for part in given.parts:
            PARTS[part](bench)


if __name__ == "__main__":
    main()
