"""Charts of words and their classes."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from syntope.pictures import charts
from syntope.pictures.charts import MOST_ROWS, Figure, cut, index, label, marks, number, phrase
from syntope.store import Run

_WORDS = 12  # more than a label has room for
_RANKS = 300  # points that make a smooth curve


def hierarchy(run: Run) -> Figure | None:
    """A dendrogram. A large one is cut where MOST_ROWS classes were left."""
    nodes = {node["path"]: node for node in run.table("hierarchy").iter_rows(named=True)}
    merges = [node for node in nodes.values() if node["class"] is None]
    merges.sort(key=lambda node: -node["classes"])
    if not merges:
        return None
    losses = np.cumsum([max(node["loss"], 0) for node in merges]).tolist()
    lost = {node["path"]: loss for node, loss in zip(merges, losses, strict=True)}
    shown = [node for node in merges if node["classes"] < MOST_ROWS]
    inner = {node["path"] for node in shown}
    leaves = sorted({path + bit for path in inner for bit in "01"} - inner)
    start = losses[-len(shown) - 1] if len(shown) < len(merges) else 0

    at = {path: (start, float(row)) for row, path in enumerate(leaves)}
    lines, joints = [], []
    for node in shown:
        path = node["path"]
        (x0, y0), (x1, y1) = at[path + "0"], at[path + "1"]
        loss, middle = at[path] = lost[path], (y0 + y1) / 2
        lines += [(x0, y0, loss, y0), (x1, y1, loss, y1), (loss, y0, loss, y1)]
        tip = f"This merge costs {node['loss']:.4f} nats, and leaves {node['classes']}"
        joints.append({"x": loss, "y": middle, "tip": tip})

    words = _top_words(run)
    ends: list[dict[str, Any]] = []
    for row, path in enumerate(leaves):
        below = [n for p, n in nodes.items() if p.startswith(path) and n["class"] is not None]
        members = sorted(node["class"] for node in below)
        name = f"{members[0]}" + f" +{len(members) - 1}" * (len(members) > 1)
        tip = f"Path {path}: {nodes[path]['tokens']:,} tokens"
        text = phrase(_in_turn(words.get(member, []) for member in members), 56)
        ends.append({"x": start, "y": row, "name": name, "text": text, "tip": tip})

    x = number("x", "information lost by merging (nats per bigram)", type="sqrt", reverse=True)
    x["scale"] |= {"domain": [start, losses[-1] or 1], "nice": False}
    y = number("y", domain=[len(leaves) - 0.3, -0.5], nice=False) | {"axis": None}
    segments = [dict(zip(("x", "y", "x2", "y2"), line, strict=True)) for line in lines]
    rule = {"type": "rule", "color": charts.FAINT, "strokeWidth": 1.3}
    dot = {"type": "circle", "opacity": 1, "color": charts.BLUE}
    text_style = {"type": "text", "align": "left", "fontSize": 12}
    name_style = text_style | {"dx": 9, "fontWeight": "bold", "color": charts.BLUE}
    indent = 18 + 7 * max(len(end["name"]) for end in ends)
    chart = charts.layered(
        320,
        20 * len(leaves),
        marks(segments, rule, x=x, y=y, x2={"field": "x2"}, y2={"field": "y2"}),
        marks(joints, dot | {"size": 16, "color": charts.FAINT}, x=x, y=y),
        marks(ends, dot | {"size": 40}, x=x, y=y),
        marks(ends, name_style, x=x, y=y, text={"field": "name"}),
        marks(ends, text_style | {"dx": indent}, x=x, y=y, text={"field": "text"}),
    )
    caption = "Each class with its most frequent words. Classes that join early are used alike."
    classes = len(merges) + 1
    note = f"Shows {classes:,} classes merged into {len(leaves)}." if len(leaves) < classes else ""
    return Figure("Hierarchy of the classes", caption, chart, note)


def _in_turn(lists: Iterable[list[str]]) -> list[str]:
    """The first word of each list, then the second of each, and so on."""
    ranked = [(rank, word) for words in lists for rank, word in enumerate(words)]
    return [word for _, word in sorted(ranked, key=lambda pair: pair[0])]


def transitions(run: Run) -> Figure:
    words = _top_words(run)
    largest = _by_count(run.scan("classes").select("class", "count").collect(), "class")
    shown = [-1, *sorted(largest[:MOST_ROWS])]  # -1 is the boundary
    cells = (
        run.table("transitions")
        .fill_null(-1)
        .select(
            index("source", shown),
            index("target", shown),
            pl.col("count") / pl.col("count").sum().over("source"),
        )
        .drop_nulls()
    )
    rows = ["(start)", *(f"{phrase(words[c], 22)} · {c}" for c in shown[1:])]
    columns = ["(end)", *(f"{label(words[c][0], 12)} · {c}" for c in shown[1:])]
    titles = "class", "next class", "share of the row"
    return Figure(
        "Transitions between classes",
        "How often a word of the row's class is followed by one of the column's.",
        charts.heat_map(cells.iter_rows(), rows, columns, titles, ".0%"),
        cut(len(shown) - 1, len(words), "classes, those with the most tokens"),
    )


def confusion(run: Run) -> Figure:
    counts = run.table("confusion").with_columns(pl.col("class").fill_null("(no class)"))
    classes, tags = (_by_count(counts, column) for column in ("class", "tag"))
    counts = counts.with_columns(
        share=pl.col("count") / pl.col("count").sum().over("class"),
        column=index("tag", tags[:MOST_ROWS]),
    ).filter(pl.col("class").is_in(classes[:MOST_ROWS]))
    # Rows in the order of their commonest tags, so that agreement shows as a diagonal.
    commonest = counts.sort("count", "tag", descending=True).unique("class", keep="first")
    shown = commonest.sort("column", -pl.col("count"), "class", nulls_last=True)["class"].to_list()
    words = {str(c): w for c, w in _top_words(run).items()} if "classes" in run.tables else {}
    rows = [f"{phrase(words[c], 22)} · {c}" if c in words else label(c) for c in shown]
    cells = counts.select(index("class", shown), "column", "share").drop_nulls()
    columns, titles = list(map(label, tags[:MOST_ROWS])), ("class", "gold tag", "share of the row")
    return Figure(
        "Classes against gold tags",
        "How each class's tokens divide among the gold tags.",
        charts.heat_map(cells.iter_rows(), rows, columns, titles, ".0%"),
        cut(len(shown), len(classes), "classes, those with the most tokens")
        + cut(len(columns), len(tags), "tags"),
    )


def _by_count(counts: pl.DataFrame, column: str) -> list[Any]:
    totals = counts.group_by(column).agg(pl.sum("count"))
    return totals.sort("count", column, descending=[True, False])[column].to_list()


def frequencies(run: Run) -> Figure:
    counts = run.scan("vocabulary").select("word", "count").collect()
    ranks = np.unique(np.geomspace(1, len(counts), _RANKS).round().astype(int))
    rows = [
        {"rank": rank, "count": count, "tip": f"{label(word)}: {count:,}"}
        for rank, (word, count) in zip(ranks.tolist(), counts[ranks - 1].iter_rows(), strict=True)
    ]
    x, y = (number(field, field, "~s", type="log") for field in ("rank", "count"))
    dots = marks(rows, {"type": "circle", "color": charts.BLUE, "opacity": 0.8}, x=x, y=y)
    caption = "Each word's count against its rank. Zipf's law makes this a straight line."
    note = cut(len(rows), len(counts), "words, evenly spaced")
    return Figure("Word frequencies", caption, charts.layered(560, 320, dots), note)


def _top_words(run: Run) -> dict[int, list[str]]:
    """The table is in order of frequency."""
    words = run.scan("classes").group_by("class").agg(pl.col("word").head(_WORDS))
    return dict(words.collect().iter_rows())
