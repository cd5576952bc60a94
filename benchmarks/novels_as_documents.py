"""What the benchmarks of documents share: the raw French novels as Parquet, and a tagger."""

import lzma
from pathlib import Path

import polars as pl
from measure import corpora

import syntope

PARAGRAPHS = 226_549  # in all the novels, which have 10.5 million tokens
DOCUMENTS_A_GROUP = 10_000  # in a row group of Parquet


def documents(n_documents: int = PARAGRAPHS) -> pl.DataFrame:
    """(id, year, text), with a paragraph in each. After the last, the novels begin again.

    The years are made up, for a column that can be kept and counted by.
    """
    text = lzma.decompress((corpora() / "fr_novels.txt.xz").read_bytes()).decode()
    paragraphs = pl.Series(text.splitlines())
    number = pl.int_range(n_documents, eager=True)
    texts = paragraphs.gather(number % len(paragraphs))
    return pl.DataFrame(
        {"id": "p" + number.cast(pl.String), "year": 1840 + number // 3000 % 80, "text": texts}
    )


def write_documents(folder: Path, n_documents: int = PARAGRAPHS, n_files: int = 100) -> list[Path]:
    """Write the documents into files of equal numbers of rows."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for number, rows in enumerate(documents(n_documents).iter_slices(-(-n_documents // n_files))):
        paths.append(folder / f"part-{number:04}.parquet")
        rows.write_parquet(paths[-1], row_group_size=DOCUMENTS_A_GROUP)
    return paths


def train_tagger(folder: Path) -> Path:
    """The file of a tagger that has learnt from the French treebank. One in `folder` is reused."""
    path = folder / "french.tagger"
    if not path.exists():
        treebank = corpora() / "fr_gsd.conllu.xz"
        run = syntope.train(
            treebank,
            labels=treebank,
            language="fr",
            store=folder / "training",
            ray="off",
            progress=False,
        )
        run.tagger().save(path)
    return path
