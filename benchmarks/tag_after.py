"""`tag --after` with 1% more files, beside the first run, and the speed of each export.

All runs are in this process, on one core, after one run that is not timed. So no time includes
starting Python or loading libraries.
"""

import argparse
import shutil
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from measure import row, verdicts
from novels_as_documents import PARAGRAPHS, train_tagger, write_documents

import syntope


def timed(label: str, work: Callable[[], Any]) -> float:
    began, cpu_before = time.perf_counter(), time.process_time()
    work()
    seconds = time.perf_counter() - began
    row(label, f"{seconds:.2f}", f"{time.process_time() - cpu_before:.2f}")
    return seconds


def measure(folder: Path, tagger: Path, n_documents: int) -> None:
    corpus = folder / "corpus"
    *first, last = write_documents(corpus, n_documents, n_files=101)
    aside = Path(shutil.move(last, folder))
    store = syntope.Store(folder / "store")
    tag = partial(
        syntope.tag, tagger=tagger, keep_columns=["year"], store=store, ray="off", progress=False
    )
    tag(aside)

    row("What", "Seconds", "CPU seconds")
    row("---", "---", "---")
    whole = timed("100 files", partial(tag, corpus, name="day1"))
    shutil.move(aside, last)
    added = timed("One more, with --after", partial(tag, corpus, after="day1", name="day2"))
    for path in first:
        path.touch()
    timed("All touched, none new", partial(tag, corpus, after="day2"))
    run = store.run("day2")
    for name in ("out.conllu", "out.vrt", "out.parquet", "out.jsonl"):
        timed(f"export --series -o {name}", partial(run.export, folder / name, series=True))
        (folder / name).unlink()
    print(f"{store.query('select count(*) from day2.tokens').item():,} tokens")
    verdicts({f"--after takes a tenth of the time ({added / whole:.1%})": added <= whole / 10})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--documents", type=int, default=PARAGRAPHS // 2)
    parser.add_argument("--tagger", type=Path, help="a French tagger's file, to save training one")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        measure(Path(folder), options.tagger or train_tagger(Path(folder)), options.documents)


if __name__ == "__main__":
    main()
