"""A run's tables as each way of reading them gives them, reduced to digests."""

import csv
import hashlib
import io
import json
import re

import numpy as np
import polars as pl

import syntope

_FORMATS_OF_ANY_TABLE = ("csv", "tsv", "npz", "parquet")
_FORMATS_OF_ONE_TABLE = ("mkcls", "paths", "conllu", "tagger")
_SENTENCE = ["This", "small", "zebra", "likes", "the", "cat"]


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


def of_labels(store, workplace):
    """The words and sentences of the store's labelling, and what each of its taggers gives."""
    words, sentences = io.BytesIO(), io.BytesIO()
    store.export_labels("ask", words)
    store.export_labels("ask", sentences, sentences=True)
    rows = csv.DictReader(io.StringIO(words.getvalue().decode("utf-8-sig")))
    tagged = {}
    for name in ("train", "train-model", "induce-model"):
        model = {"model": str(workplace / "inputs/model")} if name != "train" else {}
        [tokens] = store.run(name).tagger(**model).tag_with_probabilities([_SENTENCE])
        tagged[name] = [[token.tag, round(token.probability, 3)] for token in tokens]
    return {
        "words": {row["word"]: row["tag"] for row in rows},
        "sentences": list(map(json.loads, sentences.getvalue().splitlines())),
        "taggers": tagged,
    }


def _of_table(store, run, table, columns):
    """A table's digest as each way of reading it gives it."""
    frames = {
        "table": run.table(table),
        "scan": run.scan(table).collect(),
        "sql": store.query(f"select * from {table} where run = '{run.id}'"),
        "parquet": pl.read_parquet(_exported(run, "parquet", table)),
    }
    read = {"columns": columns, "rows": len(frames["table"])}
    read |= {way: _digest_of_frame(frame.select(columns)) for way, frame in frames.items()}
    if table == "tagger":  # a file, which no other format holds
        return read
    arrays = np.load(io.BytesIO(_exported(run, "npz", table)))
    return (
        read
        | {name: _digest(_unguarded(_exported(run, name, table))) for name in ("csv", "tsv")}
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


def _unguarded(cells):
    """CSV without the apostrophes that keep a spreadsheet from changing a cell."""
    return re.sub(rb"(?m)(^|[,\t])'", rb"\1", cells)


def _digest_of_frame(frame):
    return _digest(json.dumps([list(map(str, frame.dtypes)), frame.rows()], default=repr).encode())


def _digest(content):
    return hashlib.sha256(content).hexdigest()[:12]
