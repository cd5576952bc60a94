"""A run's tables as each way of reading them gives them, reduced to digests."""

import hashlib
import io
import json
import re

import numpy as np
import polars as pl

import syntope

_FORMATS_OF_ANY_TABLE = ("csv", "tsv", "npz", "parquet")
_FORMATS_OF_ONE_TABLE = ("mkcls", "paths", "conllu")


def of_run(store, run, columns):
    """Digests of a run's metrics, tables and exports.

    `columns` names the columns to read of each table, so that a later version may add others.
    """
    formats = [name for name in export_formats(run) if name in _FORMATS_OF_ONE_TABLE]
    return {
        "status": run.status,
        "metrics": _digest(json.dumps(run.metrics, sort_keys=True).encode()),
        "tables": {table: _of_table(store, run, table, columns[table]) for table in run.tables},
        "exports": {name: _digest(_exported(run, name)) for name in formats},
    }


def _of_table(store, run, table, columns):
    """A table's digest as each way of reading it gives it."""
    frames = {
        "table": run.table(table),
        "scan": run.scan(table).collect(),
        "sql": store.query(f"select * from {table} where run = '{run.id}'"),
        "parquet": pl.read_parquet(_exported(run, "parquet", table)),
    }
    arrays = np.load(io.BytesIO(_exported(run, "npz", table)))
    return (
        {"columns": columns, "rows": len(frames["table"])}
        | {way: _digest_of_frame(frame.select(columns)) for way, frame in frames.items()}
        | {name: _digest(_exported(run, name, table)) for name in ("csv", "tsv")}
        | {"npz": _digest(json.dumps([arrays[name].tolist() for name in columns]).encode())}
    )


def export_formats(run):
    """The formats that the run can be exported in."""
    formats = []
    for name in _FORMATS_OF_ANY_TABLE + _FORMATS_OF_ONE_TABLE:
        try:
            _exported(run, name)
        except syntope.InputError:
            continue
        formats.append(name)
    return formats


def figure_names(run, folder):
    """The names that `report --figure` takes, which are those of its page's sections."""
    run.report(folder / "report.html")
    sections = (folder / "report.html").read_text().split("<section")
    return [re.match(r' id="(.*?)"', text)[1] for text in sections[1:] if "<figure>" in text]


def _exported(run, format, table=None):
    stream = io.BytesIO()
    run.export(stream, format, table)
    return stream.getvalue()


def _digest_of_frame(frame):
    return _digest(json.dumps([list(map(str, frame.dtypes)), frame.rows()]).encode())


def _digest(content):
    return hashlib.sha256(content).hexdigest()[:12]
