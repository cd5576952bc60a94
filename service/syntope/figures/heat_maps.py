"""Grids of shaded cells. Lengths are in pixels."""

import math
from collections.abc import Callable, Iterable, Sequence

from syntope.figures import charts
from syntope.figures.charts import LABEL_GAP, TITLE_LETTER, Chart, Panel, Row, marks
from syntope.figures.colours import INK, PAPER, SHADE
from syntope.figures.labels import LETTER, TOOLTIP, label, labels, widest

_LEAST_CELL = LETTER + 1  # so that the labels of neighbouring columns do not touch
_MOST_CELL = 60
_LEAST_MARGIN = 80  # for the labels of the rows
_COLUMN_LABEL = 110
_LIGHTEST = 0.06  # the opacity that tells the least value from a missing one


def heat_map(
    cells: Iterable[tuple[int, int, float]],
    rows: Sequence[str],
    columns: Sequence[str],
    titles: tuple[str, str, str],
    format: str,
) -> Callable[[int], Chart]:
    """What draws a grid of shaded cells, with their numbers written in where there is room.

    Each cell is (index of its row, index of its column, value). `titles` name the rows, the
    columns and the values. A `format` that ends in % marks the values as shares, whose scale
    starts at 0. Columns that do not fit the width go on in further blocks below.
    """
    cells = list(cells)
    are_shares = format.endswith("%")
    most = max((value for _, _, value in cells), default=0) or 1
    least = 0 if are_shares else min((value for _, _, value in cells), default=0)
    least = least if least < most else 0
    exact = ".2%" if are_shares else format
    row_tips, column_tips = labels(rows, TOOLTIP), labels(columns, TOOLTIP)
    values: list[Row] = [
        {"row": i, "column": j, "value": value}
        | {"text": f"{value:{format}}" if not are_shares or value >= 0.01 else ""}
        | {"tip": f"{row_tips[i]} × {column_tips[j]}: {value:{exact}}"}
        for i, j, value in cells
    ]
    numbered_cell = widest({cell["text"] for cell in values}) + 2
    # Numbers have the paper's colour on the more strongly shaded cells.
    is_strong = f"datum.value > {least + 0.6 * (most - least)}"
    ink = {"condition": {"test": is_strong, "value": PAPER}, "value": INK}
    column_labels = labels(columns, _COLUMN_LABEL)

    def draw(width: int) -> Chart:
        left, per_block, cell_width = _layout(width, rows, len(columns), numbered_cell)
        cell_height = min(max(cell_width, 14), 22 if max(len(rows), len(columns)) > 10 else 34)
        panel = Panel(width, cell_height * len(rows), left, 0, labels(rows, left - LABEL_GAP))
        y = panel.rows("row", **_title_above(label(titles[0], width, TITLE_LETTER), left))
        opacity = _shading(panel, least, most, titles[2], ".1%" if are_shares else format)
        rectangle = {"type": "rect", "fill": SHADE, "width": cell_width - 1}
        rectangle["height"] = cell_height - 1
        blocks = []
        for first in range(0, len(columns), per_block):
            shown = column_labels[first : first + per_block]
            x = _columns(panel, shown, titles[1], cell_width)
            block = [
                cell | {"column": cell["column"] - first}
                for cell in values
                if first <= cell["column"] < first + per_block
            ]
            numbers = [cell for cell in block if cell["text"] and cell_width >= numbered_cell]
            chart = panel.chart(
                marks(block, rectangle, x=x, y=y, opacity=opacity),
                marks(numbers, "text", x=x, y=y, text={"field": "text"}, color=ink),
            )
            blocks.append(chart | {"width": cell_width * len(shown)})
        return blocks[0] if len(blocks) == 1 else charts.in_rows(blocks, 1)

    return draw


def _layout(
    width: int, rows: Sequence[str], n_columns: int, numbered_cell: int
) -> tuple[int, int, int]:
    """The margin for the rows' labels, the columns in a block, and the width of a cell.

    The margin gives way so that there are few blocks, and then so that cells can hold numbers.
    """
    wanted = widest(labels(rows, min(0.42 * width, 240))) + LABEL_GAP
    least = min(wanted, max(_LEAST_MARGIN, width // 6))
    n_blocks = math.ceil(n_columns / ((width - least) // _LEAST_CELL))
    per_block = math.ceil(n_columns / n_blocks)
    cell = numbered_cell if least + per_block * numbered_cell <= width else _LEAST_CELL
    left = min(wanted, width - per_block * cell)
    return left, per_block, min((width - left) // per_block, max(_MOST_CELL, numbered_cell))


def _shading(panel: Panel, least: float, most: float, title: str, format: str) -> Chart:
    """Encode a value as an opacity, which shows on a light ground and on a dark one."""
    steps = [least, (least + most) / 2, most]
    shown = [f"{step:{format}}".replace(".0%", "%") for step in steps]
    legend = {
        "title": title,
        "values": steps,
        "format": format.replace("%", "~%"),
        "columns": panel.legend(shown, symbol=12)["columns"],
        "symbolType": "square",
        "symbolFillColor": SHADE,
        "offset": 22,  # over the rows' title
    }
    scale = {"domain": [least, most], "range": [_LIGHTEST, 1]}
    return {"field": "value", "type": "quantitative", "scale": scale, "legend": legend}


def _columns(panel: Panel, shown: Sequence[str], title: str, cell_width: int) -> Chart:
    """Columns' labels lie level if they fit, else aslant if the margin has room, else upright."""
    length = widest(shown)
    axis: Chart = {"labelAngle": 0}
    if length + 4 > cell_width:
        can_slant = cell_width >= 2 * LETTER and length * math.sqrt(0.5) <= panel.left
        axis = {"labelAngle": -45 if can_slant else -90, "labelBaseline": "middle"}
        axis["titlePadding"] = 8 + length // 8  # in case the browser's font is wider than Vega's
    axis |= panel.title_below(label(title, 2 * panel.width)) | charts.AT_THE_LEFT
    return charts.categories("column", shown, **axis)


def _title_above(title: str, left: int) -> Chart:
    """The rows' title lies over their labels, where it takes none of the width."""
    place = {"titleX": -left, "titleY": -6, "titleAlign": "left", "titleBaseline": "bottom"}
    return {"title": title, "titleAngle": 0} | place
