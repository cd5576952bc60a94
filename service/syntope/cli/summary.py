"""Runs and tables for people to read. What is shown of a run follows from its tables."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import polars as pl
from rich.console import RenderableType
from rich.table import Column, Table

from syntope.store import Run
from syntope.terminal import plain

TOP = 10  # words of a class, or rows of a vocabulary


def of_run(run: Run) -> Iterator[RenderableType]:
    name = f" ({run.name})" if run.name else ""
    yield plain(f"{run.kind} {run.id}{name}: {run.status}", "bold")
    if progress := run.to_dict()["progress"]:
        yield plain(f"{progress['step']}: {progress['done']:.0%}")
    if run.error:
        yield plain(run.error, "red")
    for table, view in _VIEWS.items():
        if table in run.tables and (shown := view(run)) is not None:
            yield ""
            yield shown
    if (withheld := _withheld(run)) is not None:
        yield ""
        yield withheld
    if children := run.children():
        yield ""
        yield side_by_side(children)
    elif run.metrics:
        yield ""
        yield _table(["metric", "value"], _flattened(run))
    if run.tables:
        yield ""
        yield plain(f"Tables: {', '.join(run.tables)}")


def _flattened(run: Run, shares: bool = False) -> Iterator[tuple[str, Any]]:
    for name, value in run.metrics.items():
        if isinstance(value, dict):
            if shares or name not in ("shares", "accuracy", "token_accuracy"):  # shown as tables
                for key, item in value.items():
                    is_withheld = name == "shares" and item is None
                    yield f"{name}: {key}", "withheld" if is_withheld else item
        elif value != []:
            yield name, " ".join(map(str, value[: 4 * TOP])) if isinstance(value, list) else value


def _setting(run: Run) -> dict[str, Any]:
    """What has to be alike for two runs' scores to be comparable."""
    corpus = " ".join(
        name.rstrip("/").rpartition("/")[2] for name in run.spec.get("corpus", [])[:3]
    )
    given = {"kind": run.kind, "corpus": corpus, "unit": run.spec.get("unit")}
    return {name: value for name, value in given.items() if value}


def side_by_side(runs: Sequence[Run], agreements: Sequence[float | None] = ()) -> Table:
    metrics = [_setting(run) | dict(_flattened(run, shares=True)) for run in runs]
    names = dict.fromkeys(name for found in metrics for name in found)
    rows = [(name, *(found.get(name) for found in metrics)) for name in names]
    rows += [("agreement with the first", *agreements)] * any(agreements)
    return _table(["metric", *(run.name or run.id for run in runs)], rows)


def of_runs(runs: Sequence[Run]) -> RenderableType:
    rows = [
        (
            run.id,
            run.name,
            run.kind,
            run.status,
            run.metrics.get("classes"),
            run.metrics.get("abstraction"),
        )
        for run in runs
    ]
    return _table(["run", "name", "kind", "status", "classes", "abstraction"], rows)


def of_frame(frame: pl.DataFrame, exact: bool = True) -> Table:
    return _table(frame.columns, frame.iter_rows(), exact)


def _classes(run: Run) -> Table:
    classes = (
        run.table("classes")
        .group_by("class")
        .agg(
            tokens=pl.col("count").sum(),
            types=pl.len(),
            words=pl.col("word").head(TOP).str.join(" "),  # the table is in order of frequency
        )
        .sort("class")
    )
    if "confusion" in run.tables:
        tags = _main_tags(run, 1).with_columns(pl.col("class").cast(pl.Int32))
        classes = classes.join(tags, on="class", how="left", maintain_order="left")
        classes = classes.select("class", "tokens", "types", "gold tags", "words")
    words = "the minimal factorisation" if run.kind == "grammar" else "most frequent words"
    return _table([*classes.columns[:-1], words], classes.iter_rows())


def _confusion(run: Run) -> Table | None:
    if "classes" in run.tables:
        return None  # its classes are listed with their tags already
    tags = _main_tags(run, 3).sort("gold tokens", "class", descending=[True, False])
    return _table(tags.columns, tags.fill_null("(no class)").iter_rows())


def _main_tags(run: Run, most: int) -> pl.DataFrame:
    share = (100 * pl.col("count") / pl.col("count").sum()).round().cast(pl.Int32)
    return (
        run.table("confusion")
        .group_by("class")
        .agg(
            pl.col("count").sum().alias("gold tokens"),
            pl.format("{} {}%", "tag", share).head(most).str.join(", ").alias("gold tags"),
        )
    )


def _scores(run: Run) -> Table | None:
    scores = run.table("scores").select("partition", "classes", "x", "y", "abstraction")
    return (
        _table(scores.columns, scores.iter_rows())
        if len(scores) > 1 and run.kind == "score"
        else None
    )


def _vocabulary(run: Run) -> Table:
    return _table(["word", "count"], run.table("vocabulary").head(TOP).iter_rows())


def _shown(frame: pl.DataFrame) -> Table:
    """Without the columns that are empty in this run."""
    return of_frame(frame.select(c.name for c in frame if c.count()), exact=False)


def _energies(run: Run) -> Table | None:
    energies = run.table("energies").drop_nulls("share")
    if energies.is_empty():
        return None
    largest = energies.group_by("component").agg(pl.max("share")).top_k(3 * TOP, by="share")
    energies = energies.filter(pl.col("component").is_in(largest["component"].implode()))
    if energies["layer"].n_unique() > 1:
        return _shown(energies.pivot("component", index="layer", values="share"))
    return _shown(
        energies.select("component", "^share.*$", "chance_share", "p_value", "effective_rank")
    )


def _withheld(run: Run) -> Table | None:
    """The components that have no share, and why."""
    if None not in run.metrics.get("shares", {}).values():
        return None
    reasons = run.table("energies").select("component", "withheld").drop_nulls()
    return _shown(reasons.unique(maintain_order=True).head(3 * TOP))


def _cells(run: Run) -> Table | None:
    cells = run.scan("cells").filter(pl.col("layer").eq_missing([None, *run.metrics["layers"]][-1]))
    top = (
        cells.filter(pl.col("replicates") > 0)
        .drop_nulls("interaction_norm")
        .top_k(TOP // 2, by="interaction_norm")
        .collect()
        .sort("interaction_norm", descending=True)
    )
    if top.is_empty():
        return None
    return _shown(
        top.select(pl.col("cell").list.join(" ").alias("least compositional"), "interaction_norm")
    )


def _statements(run: Run) -> Table:
    statements = run.table("statements")
    if run.metrics["statements"] > 1:
        statements = statements.filter(pl.col("layer").eq_missing(statements["layer"][-1]))
    return _shown(
        statements.select(
            "layer", "statement", "violation", "^rms.*$", "holds", "proposition", "spans_space"
        )
    )


def _head(table: str, *columns: str | pl.Expr) -> Callable[[Run], Table | None]:
    def view(run: Run) -> Table | None:
        rows = run.scan(table).head(TOP).collect().select(columns)
        return (
            _shown(rows.with_columns(pl.col(pl.List(pl.String)).list.join(" ")))
            if len(rows)
            else None
        )

    return view


def _points(run: Run) -> Table:
    points = run.table("points").sort("distance", maintain_order=True)
    best = (
        points.head(TOP // 2)
        if points["members"].count()
        else points.unique("family", keep="first", maintain_order=True)
    )
    return _shown(
        best.select(
            pl.col("family").alias("best of"),
            "classes",
            "noise",
            "x",
            "y",
            "abstraction",
            "members",
        )
    )


_VIEWS: dict[str, Callable[[Run], Table | None]] = {
    "classes": _classes,
    "moves": _head("moves", "word", "count", "previous", "class", "pinned"),
    "confusion": _confusion,
    "scores": _scores,
    "vocabulary": _vocabulary,
    "tokens": _head("tokens", "sentence", "form", "class", "known"),
    "points": _points,
    "criteria": _head(
        "criteria", "criterion", "^.*accuracy$", "certainty", "lambda", "mu", "commonest_error"
    ),
    "examples": _head("examples", "count", "pattern", pl.col("sentence").alias("example")),
    "samples": _head("samples", pl.col("sentence").alias("new sentences")),
    "judgements": _head("judgements", "grammatical", "score", "offenders", "sentence", "reason"),
    "layers": lambda run: _shown(run.table("layers")),
    "energies": _energies,
    "cells": _cells,
    "statements": _statements,
    "alignment": lambda run: _shown(run.table("alignment")),
}


def _table(headers: Sequence[str], rows: Iterable[Sequence[Any]], exact: bool = False) -> Table:
    rows = list(rows)
    numeric = [
        all(isinstance(row[i], int | float | None) for row in rows) for i in range(len(headers))
    ]
    columns = [
        Column(plain(header), justify="right" if number else "left", overflow="fold")
        for header, number in zip(headers, numeric, strict=True)
    ]
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(plain(_cell(value, exact)) for value in row))
    return table


def _cell(value: Any, exact: bool) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float) and not exact:
        return f"{value:,}" if isinstance(value, int) else f"{value:.6f}"
    return str(value)
