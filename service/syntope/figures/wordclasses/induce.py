"""The figures of `induce`: the hierarchy of the classes, their transitions, and the search."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from syntope.figures import charts
from syntope.figures.charts import (
    MOST_ROWS,
    Chart,
    Figure,
    Panel,
    Row,
    index_in,
    marks,
    omission_note,
)
from syntope.figures.colours import BLUE, FAINT
from syntope.figures.heat_maps import heat_map
from syntope.figures.labels import phrase, widest
from syntope.figures.wordclasses import plane
from syntope.figures.wordclasses.class_words import by_total_count, class_name, frequent_words
from syntope.results import RunResults

_BOUNDARY = -1  # stands for the sentence boundary among the numbers of classes
_MOST_WORDS = 16  # of a leaf of the hierarchy
_WORD_LETTER = 12  # pixels

_Node = dict[str, Any]  # a row of the `hierarchy` table


def hierarchy(run: RunResults) -> Figure | None:
    """The tree in which the classes merge, as a dendrogram.

    A node is known by its path of bits from the root. A large tree is cut off where `MOST_ROWS`
    classes were left, and each leaf that is drawn then stands for several classes.
    """
    nodes = {node["path"]: node for node in run.table("hierarchy").iter_rows(named=True)}
    merges = [node for node in nodes.values() if node["class"] is None]
    merges.sort(key=lambda node: -node["classes"])  # in the order that they were made
    if not merges:
        return None
    losses = np.cumsum([max(node["loss"], 0) for node in merges]).tolist()
    loss_so_far = {node["path"]: loss for node, loss in zip(merges, losses, strict=True)}
    shown = [node for node in merges if node["classes"] < MOST_ROWS]
    inner_paths = {node["path"] for node in shown}
    leaves = sorted({path + bit for path in inner_paths for bit in "01"} - inner_paths)
    loss_at_leaves = losses[-len(shown) - 1] if len(shown) < len(merges) else 0

    segments, joints = _branches(shown, leaves, loss_so_far, loss_at_leaves)
    ends = _leaves(nodes, leaves, frequent_words(run), loss_at_leaves)

    def draw(width: int) -> Chart:
        tree = round(width * (0.42 if width > 500 else 0.3))
        panel = Panel(width, 20 * len(leaves), left=4, right=width - tree - 4)
        title = "information lost by merging (nats per bigram)"
        x = panel.x("x", title, type="sqrt", reverse=True)
        x["scale"] |= {"domain": [loss_at_leaves, losses[-1] or 1], "nice": False}
        y = panel.y("y", domain=[len(leaves) - 0.3, -0.5], nice=False) | {"axis": None}
        rule = {"type": "rule", "color": FAINT, "strokeWidth": 1.3}
        dot = {"type": "circle", "opacity": 1, "color": BLUE}
        text_style = {"type": "text", "align": "left", "fontSize": _WORD_LETTER}
        name_style = text_style | {"dx": 9, "fontWeight": "bold", "color": BLUE}
        indent = 16 + widest((end["name"] for end in ends), _WORD_LETTER + 1)
        room = panel.right - indent
        words = [end | {"text": phrase(end["words"], room, _WORD_LETTER)} for end in ends]
        return panel.chart(
            marks(segments, rule, x=x, y=y, **charts.SEGMENT_ENDS),
            marks(joints, dot | {"size": 16, "color": FAINT}, x=x, y=y),
            marks(ends, dot | {"size": 40}, x=x, y=y),
            marks(ends, name_style, x=x, y=y, text={"field": "name"}),
            marks(words, text_style | {"dx": indent}, x=x, y=y, text={"field": "text"}),
        )

    caption = "Each class with its most frequent words. Classes that join early are used alike."
    n_classes = len(merges) + 1
    note = ""
    if len(leaves) < n_classes:
        note = f"Shows {n_classes:,} classes merged into {len(leaves)}. "
    return Figure("Hierarchy of the classes", caption, draw, note)


def _branches(
    merges: list[_Node], leaves: list[str], loss_so_far: dict[str, float], loss_at_leaves: float
) -> tuple[list[Row], list[Row]]:
    """The three line segments of each merge, and the dot where its two branches join.

    A node's x is the information lost up to it. A leaf's y is its row, and a merge's is halfway
    between its children's.
    """
    position = {path: (loss_at_leaves, float(row)) for row, path in enumerate(leaves)}
    segments = []
    joints = []
    for merge in merges:
        path = merge["path"]
        x0, y0 = position[path + "0"]
        x1, y1 = position[path + "1"]
        loss = loss_so_far[path]
        middle = (y0 + y1) / 2
        position[path] = loss, middle
        segments += [
            {"x": x0, "y": y0, "x2": loss, "y2": y0},
            {"x": x1, "y": y1, "x2": loss, "y2": y1},
            {"x": loss, "y": y0, "x2": loss, "y2": y1},
        ]
        tip = f"This merge costs {merge['loss']:.4f} nats, and leaves {merge['classes']}"
        joints.append({"x": loss, "y": middle, "tip": tip})
    return segments, joints


def _leaves(
    nodes: dict[str, _Node], leaves: list[str], words: dict[int, list[str]], x: float
) -> list[Row]:
    """Each leaf's name, such as "3 +2" for class 3 and two others, and its most frequent words."""
    labels = []
    for row, leaf in enumerate(leaves):
        members = sorted(
            node["class"]
            for path, node in nodes.items()
            if path.startswith(leaf) and node["class"] is not None
        )
        name = str(members[0])
        if len(members) > 1:
            name += f" +{len(members) - 1}"
        tip = f"Path {leaf}: {nodes[leaf]['tokens']:,} tokens"
        frequent = _interleave(words.get(member, []) for member in members)[:_MOST_WORDS]
        labels.append({"x": x, "y": row, "name": name, "words": frequent, "tip": tip})
    return labels


def _interleave(lists: Iterable[list[str]]) -> list[str]:
    """The first word of each list, then the second of each, and so on."""
    ranked = [(rank, word) for words in lists for rank, word in enumerate(words)]
    return [word for _, word in sorted(ranked, key=lambda pair: pair[0])]


def transitions(run: RunResults) -> Figure:
    """A heat map of how often each class follows each other class."""
    words = frequent_words(run)
    largest = by_total_count(run.words_by_class().collect(), "class")
    shown = [_BOUNDARY, *sorted(largest[:MOST_ROWS])]
    cells = (
        run.table("transitions")
        .fill_null(_BOUNDARY)
        .select(
            index_in("source", shown),
            index_in("target", shown),
            pl.col("count") / pl.col("count").sum().over("source"),
        )
        .drop_nulls()
    )
    rows = ["(start)", *(class_name(number, words[number]) for number in shown[1:])]
    columns = ["(end)", *(class_name(number, words[number][:1]) for number in shown[1:])]
    titles = "class", "next class", "share of the row"
    return Figure(
        "Transitions between classes",
        "How often a word of the row's class is followed by one of the column's.",
        heat_map(cells.iter_rows(), rows, columns, titles, ".0%"),
        omission_note(len(shown) - 1, len(words), "classes, those with the most tokens"),
    )


def search(run: RunResults) -> Figure | None:
    """The search's path through the information space, and its bigram information by sweep."""
    trace = run.table("search_trace").with_row_index("step", 1)
    if trace.is_empty():
        return None
    stages = trace.unique("stage", keep="first", maintain_order=True)
    names = [f"{row['objective']}, {row['classes']:,} classes" for row in stages.to_dicts()]
    trace = trace.with_columns(series=index_in("stage", stages["stage"].to_list()))
    path = [
        plane.point(
            row, f"{names[row['series']]}, sweep {row['step']}, {row['moved']:,} words moved"
        )
        | {"series": row["series"], "step": row["step"]}
        for row in trace.drop_nulls(["x", "y"]).to_dicts()
    ]
    ends = [path[-1] | {"name": "end"}] if path else []
    if len(path) > 1:
        ends.insert(0, path[0] | {"name": "start"})

    def draw(width: int) -> Chart:
        columns, room = charts.share_out(width, 2 if path else 1)
        panel = Panel(room, 280)
        colour = Panel(width, 0).colours("series", names, "stage")
        sweep = panel.x("step", "sweep", "d", nice=False)
        sweep["axis"]["tickMinStep"] = 1
        gain = panel.y("bigram_information", "information between neighbours (nats)", zero=False)
        curves = charts.curves(Panel(width, 0), trace, sweep, gain, names, "stage")
        if not path:
            return panel.chart(*curves)
        space = plane.Plane(panel, path)
        in_the_plane = panel.chart(
            space.layer(path, plane.PATH, order={"field": "step"}),
            *space.names(ends + [each | {"name": ""} for each in path[1:-1]], path=path),
            space.layer(path, {"type": "circle", "opacity": 1, "size": 40}, color=colour),
        )
        return charts.in_rows([in_the_plane, panel.chart(*curves)], columns)

    caption = (
        "A point a sweep. Down and to the right is more abstract. A stage that counts only "
        "bigrams has no place in the information space."
    )
    return Figure("The search's path", caption, draw)
