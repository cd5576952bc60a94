"""Runs that are written straight into the store, so that a test chooses their size and text."""

from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.parquet as pq

import syntope
from syntope_core.store.manifest import Manifest
from syntope_core.store.runs import RunStore, current_user, new_id
from syntope_core.store.schemas import SCHEMAS

MARKUP = "</script><b>"
# Words that could break a page or a chart: markup, other scripts, control characters, keywords.
AWKWARD = [MARKUP, "שלום", "مرحبا", "你好", "constructor", '"]}&amp;', "a\x01\u202eb", "if"]


def manifest(status, **fields):
    """The record of a new run with this status, by default of `induce`."""
    now = datetime.now(UTC)
    fields = {"kind": "induce", "spec": {"case": "fold"}} | fields
    return Manifest(run=new_id(now), status=status, user=current_user(), created=now, **fields)


def stored(tables, **fields):
    """Write a succeeded run that has these tables. Columns that are not given are null."""
    store = RunStore("syntope-store")
    record = manifest("succeeded", tables={name: ["0.parquet"] for name in tables}, **fields)
    for name, rows in tables.items():
        schema, rows = SCHEMAS[name], pl.DataFrame(rows, infer_schema_length=None)
        rows = rows.select(c if c in rows else pl.lit(None).alias(c) for c in schema.names)
        folder = Path(store.folder(record.run), name)
        folder.mkdir(parents=True)
        pq.write_table(rows.cast(pl.Schema(schema)).to_arrow().cast(schema), folder / "0.parquet")
    store.create()
    Path(store.folder(record.run), "manifest.json").write_text(record.model_dump_json())
    return syntope.Store().run(record.run)


def induction(words, classes, more_tables=(), **fields):
    """Write an `induce` run. Its words are `AWKWARD` and then w8, w9…, given to the classes in
    turn.
    """
    rank = pl.int_range(words)
    table = pl.select(
        word=pl.format("w{}", rank),
        count=words - rank,
        runner_up=(rank + 1) % classes,
        **{"class": rank % classes},
    )
    table = table.with_columns(word=pl.concat([pl.Series(AWKWARD), table["word"][len(AWKWARD) :]]))
    source, target = np.divmod(np.arange(classes**2), classes)
    counts = np.random.default_rng(0).integers(1, 100, classes**2)
    tables = {
        "classes": table,
        "transitions": {"source": source, "target": target, "count": counts},
        "hierarchy": _balanced_tree(classes),
        "confusion": [{"class": str(c), "tag": AWKWARD[c % 8], "count": 5} for c in range(classes)],
    }
    return stored(tables | dict(more_tables), **fields)


def _balanced_tree(classes):
    """Nodes are numbered as in a heap, so the merge at node n leaves n classes."""
    return [
        {"path": f"{n:b}"[1:], "tokens": 1}
        | {"class": None if n < classes else n - classes, "classes": n if n < classes else None}
        | {"loss": 0.1 / n if n < classes else None}
        for n in range(1, 2 * classes)
    ]
