"""One SELECT over a store, in a DuckDB that can reach nothing else."""

import json
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds

from syntope_core.errors import InputError, StorageError
from syntope_core.io import files
from syntope_core.store import datasets
from syntope_core.store.manifest import Manifest
from syntope_core.store.runs import RunStore

_MOMENT = pa.timestamp("us")  # in UTC, as is every time in a query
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
_SEALED: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "temp_directory": "",  # else a large query spills into the working folder
}


@dataclass(frozen=True)
class Limits:
    seconds: float = 10
    rows: int = 10_000
    memory: int = 10**9  # bytes; the result may take a tenth of it


def query(
    store: RunStore, sql: str, schemas: Mapping[str, pa.Schema], limits: Limits | None = None
) -> tuple[pl.DataFrame, bool]:
    """The rows, and whether the limits cut them short.

    `runs` is a table, and each name in `schemas` a view over all succeeded runs.
    """
    config = _SEALED | ({"memory_limit": f"{limits.memory}B"} if limits else {})
    with files.failures_of_storage() as failures, duckdb.connect(config=config) as connection:
        try:
            # `created` and `finished` are in UTC, so now() and current_date must be too.
            connection.execute("set TimeZone = 'UTC'; set Calendar = 'gregorian'")
            # Even parsing can read files, as IMPORT DATABASE does.
            connection.execute("set enable_external_access = false; set lock_configuration = true")
            statement = _one_select(connection, sql)
            for name, runs in _tables_read(connection, statement.query, ["runs", *schemas]).items():
                manifests = (
                    store.manifests() if runs is None else filter(None, map(store.load, runs))
                )
                table = (
                    _runs(manifests)
                    if name == "runs"
                    else _view(store, manifests, name, schemas[name], failures)
                )
                connection.register(name, table)
            rows, truncated = _rows(connection, statement, limits)
        except (duckdb.Error, pa.ArrowException, pl.exceptions.PolarsError, UnicodeError) as error:
            raise InputError(f"the query failed: {error}") from None
    # DuckDB sums integers into 128 bits, which arrive as decimals.
    wide = [column for column in rows if column.dtype == pl.Decimal(38, 0)]
    narrow = [column.cast(pl.Int64, strict=False) for column in wide]
    exact = (n for n, old in zip(narrow, wide, strict=True) if n.null_count() == old.null_count())
    return rows.with_columns(exact), truncated


def _one_select(connection: Any, sql: str) -> Any:
    sql.encode()
    statements = connection.extract_statements(sql)
    if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
        raise InputError("a query is exactly one SELECT statement")
    return statements[0]


def _rows(connection: Any, statement: Any, limits: Limits | None) -> tuple[pl.DataFrame, bool]:
    if limits is None:
        return _frame(connection.sql(statement).to_arrow_table()), False
    late, done = threading.Event(), threading.Event()

    def watch() -> None:
        late_at_first = not done.wait(limits.seconds)
        while late_at_first and not done.is_set():  # one interrupt can fall between two steps
            late.set()
            connection.interrupt()
            done.wait(0.05)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        reader = connection.sql(statement).limit(limits.rows + 1).to_arrow_reader(256)
        batches, room = [], limits.memory // 10
        for batch in reader:
            if (room := room - batch.nbytes) < 0:
                break
            batches.append(batch)
    except (duckdb.Error, OSError) as error:
        cause = f"it took over {limits.seconds:g} s" if late.is_set() else error
        raise InputError(f"the query failed: {cause}") from None
    finally:
        done.set()
        watcher.join()
    rows = pa.Table.from_batches(batches, reader.schema)
    return _frame(rows[: limits.rows]), room < 0 or len(rows) > limits.rows


def _frame(table: pa.Table) -> pl.DataFrame:
    """A name that comes twice gets a number, and a type that Polars lacks becomes text."""
    columns: dict[str, pl.Series] = {}
    for number, (name, column) in enumerate(zip(table.column_names, table.columns, strict=True)):
        if "interval" in str(column.type) or "union" in str(column.type):
            column = pa.array(
                [None if v is None else str(v) for v in column.to_pylist()], pa.string()
            )
        columns[f"{name}_{number}" if name in columns else name] = pl.Series(column)
    return pl.DataFrame(columns)


def _tables_read(connection: Any, sql: str, known: Sequence[str]) -> dict[str, set[str] | None]:
    """The tables that a query reads, each with the only runs that it can see, where that is plain.

    That spares a query about one run from reading every manifest in the store.
    """
    tree = connection.execute("select json_serialize_sql(?)", [sql]).fetchall()[0][0]
    try:
        nodes = list(_nodes(json.loads(tree)))
    except RecursionError:
        raise InputError("the query is nested too deeply") from None
    pinned = {id(n["from_table"]): _pinned(n) for n in nodes if n.get("type") == "SELECT_NODE"}
    read: dict[str, set[str] | None] = {}
    for node in nodes:
        if node.get("type") == "BASE_TABLE" and (name := node["table_name"].lower()) in known:
            runs, others = pinned.get(id(node)), read.get(name, set())
            read[name] = None if runs is None or others is None else runs | others
    # SHOW TABLES and the like, or a misspelt name, which DuckDB then corrects.
    return read or dict.fromkeys(known)


def _nodes(tree: Any) -> Iterator[dict[str, Any]]:
    if isinstance(tree, dict):
        yield tree
    if isinstance(tree, dict | list):
        for child in tree.values() if isinstance(tree, dict) else tree:
            yield from _nodes(child)


def _pinned(select: dict[str, Any]) -> set[str] | None:
    """The ids in a `where run = '…'` or `where run in (…)` that every row must pass."""
    where, table = select.get("where_clause") or {}, select["from_table"]
    if table.get("column_name_alias") or table.get("sample") or select.get("sample"):
        return None
    for test in where["children"] if where.get("type") == "CONJUNCTION_AND" else [where]:
        if test.get("type") in ("COMPARE_EQUAL", "COMPARE_IN"):
            column, *values = test.get("children") or (test["left"], test["right"])
            texts = [_text(value) for value in values]
            if column.get("column_names") == ["run"] and None not in texts:
                return set(map(str, texts))
    return None


def _text(expression: dict[str, Any]) -> str | None:
    literal = expression.get("literal", {})
    return literal["text"] if literal.get("kind") == "STRING" else None


def _runs(manifests: Iterable[Manifest]) -> pa.Table:
    rows = [
        dict(manifest)
        | {
            "spec": json.dumps(manifest.spec),
            "metrics": json.dumps(manifest.metrics),
            "warnings": manifest.shown_warnings,
            "tables": sorted(manifest.tables),
        }
        for manifest in manifests
    ]
    return pa.Table.from_pylist(rows, RUNS)


def _view(
    store: RunStore,
    manifests: Iterable[Manifest],
    table: str,
    schema: pa.Schema,
    failures: list[StorageError],
) -> Any:
    """The `run` column is in no file. Each part is labelled with it, so filters skip parts."""
    parts = [(m.run, uri) for m in manifests if table in m.tables for uri in store.parts(m, table)]
    return datasets.of_parts(
        [uri for _, uri in parts],
        failures,
        schema=schema.insert(0, pa.field("run", pa.string())),
        partitions=[ds.field("run") == run for run, _ in parts],
    )
