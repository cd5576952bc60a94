"""One SELECT over a store, in a DuckDB that can reach nothing else."""

import json
import re
from collections.abc import Mapping, Sequence

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.fs

from syntope_core import files
from syntope_core.errors import InputError
from syntope_core.store.manifest import Manifest
from syntope_core.store.runs import RunStore

_MOMENT = pa.timestamp("us")  # in UTC; DuckDB needs an extension for time zones
RUNS = pa.schema(
    {
        "run": pa.string(),
        "name": pa.string(),
        "kind": pa.string(),
        "status": pa.string(),
        "user": pa.string(),
        "created": _MOMENT,
        "finished": _MOMENT,
        "error": pa.string(),
        "spec": pa.json_(),
        "metrics": pa.json_(),
        "warnings": pa.list_(pa.string()),
        "tables": pa.list_(pa.string()),
    }
)
_SEALED = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "temp_directory": "",  # else a large query spills into the working folder
}


def query(store: RunStore, sql: str, schemas: Mapping[str, pa.Schema]) -> pl.DataFrame:
    """`runs` is a table, and each name in `schemas` a view over all succeeded runs."""
    manifests = list(store.manifests())
    mentioned = set(re.findall(r"\w+", sql.lower()))
    with duckdb.connect(config=_SEALED) as connection:  # type: ignore[arg-type]
        connection.register("runs", _runs(manifests))
        for name, schema in schemas.items():
            # A table that the query cannot mean stays empty, and costs nothing.
            having = [m for m in manifests if name in mentioned and name in m.tables]
            connection.register(name, _view(store, having, name, schema))
        connection.execute("set enable_external_access = false; set lock_configuration = true")
        try:
            statements = connection.extract_statements(sql)
            if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
                raise InputError("a query is exactly one SELECT statement")
            rows: pl.DataFrame = connection.sql(statements[0]).pl()
        except duckdb.Error as error:
            raise InputError(f"the query failed: {error}") from None
    # DuckDB sums integers into 128 bits, which arrive as decimals.
    wide = [column for column in rows if column.dtype == pl.Decimal(38, 0)]
    narrow = [column.cast(pl.Int64, strict=False) for column in wide]
    return rows.with_columns(
        new for new, old in zip(narrow, wide, strict=True) if new.null_count() == old.null_count()
    )


def _runs(manifests: Sequence[Manifest]) -> pa.Table:
    rows = [
        dict(manifest)
        | {
            "spec": json.dumps(manifest.spec),
            "metrics": json.dumps(manifest.metrics),
            "tables": sorted(manifest.tables),
        }
        for manifest in manifests
    ]
    return pa.Table.from_pylist(rows, RUNS)


def _view(
    store: RunStore, manifests: Sequence[Manifest], table: str, schema: pa.Schema
) -> ds.Dataset:
    """The `run` column is in no file. Each part is labelled with it, so filters skip parts."""
    parts = [(m.run, uri) for m in manifests for uri in store.parts(m, table)]
    filesystem = pyarrow.fs.PyFileSystem(pyarrow.fs.FSSpecHandler(files.locate(store.uri)[0]))
    return ds.FileSystemDataset.from_paths(
        [files.locate(uri)[1] for _, uri in parts],
        schema=schema.insert(0, pa.field("run", pa.string())),
        format=ds.ParquetFileFormat(),
        filesystem=pyarrow.fs.LocalFileSystem() if files.is_local(store.uri) else filesystem,
        partitions=[ds.field("run") == run for run, _ in parts],
    )
