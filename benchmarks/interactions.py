"""The speed and memory of decomposing and of embedding.

    python benchmarks/interactions.py [--device cuda]

`pip install dpca numexpr` adds the comparison with dPCA's marginalisation.
"""

import argparse
import importlib.util
import resource
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import torch
from measure import syntope as command

import syntope
from syntope_core.models import extraction, loading
from syntope_core.models.request import Batch, ModelRequest, Readout
from syntope_core.models.shortcuts import Shortcuts

MINILM = "sentence-transformers/all-MiniLM-L6-v2"


def best_of(times: int, work: Callable[[], object]) -> float:
    """The seconds that the fastest of several runs takes."""

    def once() -> float:
        began = time.perf_counter()
        work()
        return time.perf_counter() - began

    return min(once() for _ in range(times))


def energies(shape: tuple[int, ...], device: str) -> str:
    """A row of the table. It runs in a fresh process, whose peak memory is then its own."""
    torch.set_num_threads(1)
    w = np.random.default_rng(0).standard_normal(shape, np.float32)
    given = torch.from_numpy(w).to(device)
    syntope.interactions(given[..., :1]).energies  # noqa: B018  # pages in torch's code
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    ours = best_of(3, lambda: [float(e) for e in syntope.interactions(given).energies.values()])
    added = 1024 * (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before)
    row = f"| {'×'.join(map(str, shape))} | {ours:.3f} s | {added / w.nbytes:.2f} of the input |"
    if not importlib.util.find_spec("dPCA"):
        return row
    importlib.import_module("numexpr").set_num_threads(1)
    peer = importlib.import_module("dPCA.dPCA").dPCA(labels="ABCDEF"[: w.ndim - 1])
    # dPCA holds every component at full size, so 6 factors get the coordinates in quarters. It is
    # also timed on far smaller slabs, which suit the cache.
    for count in (1 if w.ndim < 6 else 4, 16):
        slabs = map(np.ascontiguousarray, np.split(np.moveaxis(w, -1, 0), count))
        theirs = sum(best_of(1, partial(marginal_energies, peer, slab)) for slab in slabs)
        row += f" {theirs:.1f} s, {theirs / ours:.0f} times ours |"
    return row


def marginal_energies(peer: Any, w: Any) -> list[float]:
    """The components' energies as dPCA computes them."""
    return [np.vdot(part, part) for part in peer._marginalize(w).values()]


def extraction_rates(device: str) -> None:
    """Print MiniLM's speed here and through its own encode()."""
    from sentence_transformers import SentenceTransformer

    torch.set_num_threads(1)
    words = "red old small happy dog house idea river walks sings falls waits".split()  # noqa: SIM905
    phrases = [" ".join(cell) for cell in product(words, repeat=3)]
    model, peer = (
        loading.load(ModelRequest(MINILM, None, "float32", False), device),
        SentenceTransformer(MINILM, device=device),
    )
    batch, readout = Batch("text", phrases), Readout((6,), "model", softmax=False)
    for name, work in [
        ("syntope", lambda: extraction.embed_texts(model, batch, readout)),
        ("encode", lambda: peer.encode(phrases)),
    ]:
        print(f"{name}: {len(phrases) / best_of(3, work):,.0f} three-word phrases a second")


def shared_prefixes(device: str) -> None:
    """Print what sharing prefixes gains over a plain batched pass, and its error."""
    torch.set_num_threads(1)
    model = loading.load(ModelRequest("distilbert/distilgpt2", None, "float32", False), device)
    slots = ["old young tall kind", "man woman doctor", "often never also", "walks sings reads"]
    cells = product(*map(str.split, slots))
    texts = [f"Everyone knows that the {' '.join(cell)}" for cell in cells]
    ids = model.tokenizer([f"{model.start_token} {text}" for text in texts], return_tensors="pt")[
        "input_ids"
    ].to(device)

    @torch.inference_mode()
    def plain() -> torch.Tensor:
        passes = (model.network.base_model(batch, use_cache=False) for batch in ids.split(64))
        return torch.cat([output.last_hidden_state[:, -1] for output in passes]).cpu()

    def ours() -> torch.Tensor:
        model.shortcuts = Shortcuts()  # so that the time includes their check
        readout = Readout((6,), "last", softmax=False)
        return torch.tensor(extraction.embed_texts(model, Batch("text", texts), readout)[0])

    error = float((ours() - plain()).norm() / plain().norm())
    speed = best_of(3, plain) / best_of(3, ours)
    print(f"Shared prefixes: {speed:.1f} times a plain batched pass; relative error {error:.0e}")


def million_cells() -> None:
    """Print the time and memory of `decompose` on a grid larger than its memory limit."""
    with tempfile.TemporaryDirectory() as folder:
        path, rng = Path(folder, "grid.npy"), np.random.default_rng(0)
        grid = np.lib.format.open_memmap(path, "w+", np.float32, (100, 100, 100, 384))
        for plane in grid:  # unit noise, and an effect of f1 with the same variance
            plane[:] = rng.standard_normal(plane.shape, np.float32) + rng.standard_normal(384)
        del grid, plane
        measured, result = command("decompose", path, "--ray", "off", "--memory", "1GB")
    print(
        f"A million cells at d = 384: {measured.seconds:.0f} s, {measured.peak_bytes / 1e9:.2f} GB;"
        f" the share of f1, 0.5 by design, is {result['metrics']['shares']['f1']:.3f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    device = parser.parse_args().device
    print("| Grid | All energies | Added memory | dPCA | dPCA in 16 slabs |")
    for shape in [(32, 32, 32, 768), (6, 6, 6, 6, 6, 6, 768)]:
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            print(fresh.submit(energies, shape, device).result(), flush=True)
    extraction_rates(device)
    shared_prefixes(device)
    million_cells()


if __name__ == "__main__":
    main()
