"""Two real models against classes induced from EWT, probed on every fifth of its sentences.

python benchmarks/probe.py
"""

import lzma
import tempfile
from pathlib import Path

import polars as pl
from measure import corpora

import syntope

MODELS = ["sentence-transformers/all-MiniLM-L6-v2", "distilbert/distilgpt2"]


def main(folder: Path) -> None:
    ewt, sample = corpora() / "en_ewt.conllu.xz", folder / "sample.conllu"
    sentences = lzma.decompress(ewt.read_bytes()).decode().strip().split("\n\n")
    sample.write_text("".join(f"{sentence}\n\n" for sentence in sentences[::5]))
    shared = {"store": folder / "store", "progress": False, "ray": "off"}
    classes = syntope.induce(ewt, classes=17, **shared)
    for model in MODELS:
        run = syntope.probe(sample, partition=classes, model=model, layers="all", **shared)
        print(f"{model}; the induced classes' abstraction is {run.metrics['abstraction']:.3f}")
        wins = pl.col("additive_share") > pl.col("scrambled_additive_share")
        frames = run.table("frames").group_by("layer").agg(frames_more_additive=wins.mean())
        print(
            run.table("layers").join(frames, on="layer").sort("layer").write_csv(float_precision=3),
            run.warnings,
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
