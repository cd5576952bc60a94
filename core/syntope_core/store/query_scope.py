"""Finding which tables and runs a query can read, from DuckDB's syntax tree of it.

A query about one run then need not read every manifest in the store.
"""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from syntope_core.errors import InputError

_Node = dict[str, Any]  # of the tree that DuckDB's `json_serialize_sql` gives
OWN_SCHEMAS = ("main", "temp", "memory", "system")  # before a table's name, these are no runs


def runs_by_table(connection: Any, sql: str, known: Sequence[str]) -> dict[str, set[str] | None]:
    """For each known table that a query reads, the ids of the only runs whose rows it can use.

    None stands for all runs. A table that the query names as RUN.TABLE has that for its key.
    """
    tree = connection.execute("select json_serialize_sql(?)", [sql]).fetchall()[0][0]
    try:
        nodes = list(_all_nodes(json.loads(tree)))
    except RecursionError:
        raise InputError("the query is nested too deeply") from None
    runs_by_from_clause = {
        id(node["from_table"]): _runs_required(node)
        for node in nodes
        if node.get("type") == "SELECT_NODE"
    }
    needed: dict[str, set[str] | None] = {}
    for node in nodes:
        if node.get("type") != "BASE_TABLE":
            continue
        run, table = node["schema_name"], node["table_name"].lower()
        if table in known and run:
            needed[f"{run}.{table}"] = None
        if table in known and run.lower() in ("", *OWN_SCHEMAS):
            here = runs_by_from_clause.get(id(node))
            elsewhere = needed.get(table, set())
            needed[table] = None if here is None or elsewhere is None else here | elsewhere
    # A query that names no known table gets them all. It may be SHOW TABLES, or may have a misspelt
    # name, for which DuckDB can then suggest the right one.
    return needed or dict.fromkeys(known)


def _all_nodes(tree: Any) -> Iterator[_Node]:
    if isinstance(tree, dict):
        yield tree
        for child in tree.values():
            yield from _all_nodes(child)
    elif isinstance(tree, list):
        for child in tree:
            yield from _all_nodes(child)


def _runs_required(select: _Node) -> set[str] | None:
    """The ids in a `where run = '…'` or `where run in (…)` that every row must pass, or None."""
    table = select["from_table"]
    # With renamed columns, `run` may be another column. A sample is drawn before the filter.
    if table.get("column_name_alias") or table.get("sample") or select.get("sample"):
        return None
    where = select.get("where_clause") or {}
    conditions = where["children"] if where.get("type") == "CONJUNCTION_AND" else [where]
    for condition in conditions:
        if condition.get("type") in ("COMPARE_EQUAL", "COMPARE_IN"):
            column, *values = condition.get("children") or (condition["left"], condition["right"])
            ids = [_string_literal(value) for value in values]
            if column.get("column_names") == ["run"] and None not in ids:
                return set(map(str, ids))
    return None


def _string_literal(expression: _Node) -> str | None:
    literal = expression.get("literal", {})
    return literal["text"] if literal.get("kind") == "STRING" else None
