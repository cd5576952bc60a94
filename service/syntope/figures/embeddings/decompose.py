"""The figures of the shares that `decompose` gives to components, after Trager et al. (2024)."""

import polars as pl

from syntope.figures import by_layer
from syntope.figures.by_layer import Curves, series
from syntope.figures.charts import Chart, Figure, Panel, Row, marks, omission_note
from syntope.figures.colours import COLOURS, INK, LIGHT_BLUE, LIGHT_ORANGE
from syntope.figures.embeddings.grid import at_last_layer, title_with_layer
from syntope.figures.labels import TOOLTIP, labels
from syntope.results import RunResults

_SHARE = "share of the variance"
_MOST_BARS = 20  # about a screenful
_MOST_WITHHELD = 8  # components that a note names
_PERCENTAGES = 56  # pixels of the margin that holds them


def shares(run: RunResults) -> Figure | None:
    """A bar for each component's share of the variance, at the last layer."""
    table = at_last_layer(run, "energies").drop_nulls("share").collect()
    if table.is_empty():
        return None
    shown = table.filter(pl.col("share").rank("ordinal", descending=True) <= _MOST_BARS)
    names = shown["component"].to_list()
    rows = [
        {key: row[key] for key in ("share", "share_low", "share_high")}
        | {key: row[key] for key in ("chance_share", "control_share")}
        | {"row": i, "series": int(row["order"] != 1), "text": f"{row['share']:.1%}"}
        | {"tip": f"{tip}: {row['share']:.2%}" + _by_chance(row["chance_share"])}
        for i, (tip, row) in enumerate(zip(labels(names, TOOLTIP), shown.to_dicts(), strict=True))
    ]

    def having(column: str) -> list[Row]:
        return [row for row in rows if row[column] is not None]

    def draw(width: int) -> Chart:
        panel = Panel.of_rows(width, names, 32, right=_PERCENTAGES)
        x = panel.x("share", _SHARE, "~%")
        y = panel.rows("row")
        kinds = ["one factor", "interaction"]
        colour = panel.colours("series", kinds, None, [LIGHT_BLUE, LIGHT_ORANGE])
        tick = {"type": "tick", "color": INK, "thickness": 2, "size": 26, "opacity": 1}
        diamond = {"type": "point", "shape": "diamond", "filled": True, "color": INK, "size": 60}
        interval = {"x": x | {"field": "share_low"}, "x2": {"field": "share_high"}}
        number = {"type": "text", "align": "right", "x": panel.width + _PERCENTAGES}
        return panel.chart(
            marks(rows, {"type": "bar", "size": 20}, x=x, y=y, color=colour),
            marks(having("chance_share"), tick, x=x | {"field": "chance_share"}, y=y),
            marks(having("share_low"), "rule", y=y, **interval),
            marks(rows, number, y=y, text={"field": "text"}),
            marks(having("control_share"), diamond, x=x | {"field": "control_share"}, y=y),
        )

    caption = "What each component explains."
    if having("chance_share"):
        caption += " The upright tick is its share by chance."
    if having("control_share"):
        caption += f" The diamond is its share in the control, {control_name(run)}."
    if having("share_low"):
        caption += " The thin line is its confidence interval."
    caption += _estimate_note(run)
    note = omission_note(len(shown), len(table), "components, the largest") + _withheld_note(run)
    return Figure(
        title_with_layer(_title("Shares of the components", run), run), caption, draw, note
    )


def _by_chance(share: float | None) -> str:
    return "" if share is None else f", and by chance {share:.2%}"


def shares_by_layer(run: RunResults) -> Figure | None:
    """A curve for each of the largest components' shares, if there are several layers."""
    shown, note = _largest_components(run)
    if shown["layer"].n_unique() < 2:
        return None
    return by_layer.figure(
        _title("Shares by layer", run),
        "What each component explains at each depth. A name with a colon is an interaction."
        + _estimate_note(run),
        Curves(series(shown, "share", pl.col("component")), _SHARE, "~%", "component"),
        note,
    )


def shares_beside_control(run: RunResults) -> Figure | None:
    """The same with the control's curves, in a panel for each component."""
    shown, note = _largest_components(run)
    if shown["layer"].n_unique() < 2 or not shown["control_share"].count():
        return None
    points = pl.concat(
        beside_control(run, rows, "share").with_columns(panel=pl.lit(rows["component"][0]))
        for rows in shown.partition_by("component", maintain_order=True)
    )
    return by_layer.figure(
        _title("Shares beside the control", run),
        "What each component explains at each depth, in the model and in the control. A name with "
        "a colon is an interaction. Each panel has its own scale." + _estimate_note(run),
        Curves(points, _SHARE, "~%"),
        note,
    )


def _largest_components(run: RunResults) -> tuple[pl.DataFrame, str]:
    """The rows of `energies` for a component of each colour, and a note of the rest."""
    table = run.scan("energies").drop_nulls("share").collect()
    peaks = table.group_by("component", maintain_order=True).agg(pl.max("share"))
    # Every factor comes before any interaction, whose share is at most 1.
    is_interaction = pl.col("component").str.contains(":", literal=True)
    priority = pl.col("share") + pl.when(is_interaction).then(0).otherwise(2)
    names = peaks.filter(priority.rank("ordinal", descending=True) <= len(COLOURS))["component"]
    note = omission_note(len(names), len(peaks), "components, factors first") + _withheld_note(run)
    return table.filter(pl.col("component").is_in(names.implode())), note


def additivity(run: RunResults) -> Figure | None:
    caption = "The share of the variance that the factors explain one by one."
    curves = Curves(
        beside_control(run, run.table("additivity"), "additive_share"), "additive share", "~%"
    )
    if curves.points["layer"].n_unique() < 2:
        return None
    return by_layer.figure(
        _title("Additivity by layer", run), caption + _estimate_note(run), curves
    )


def beside_control(run: RunResults, table: pl.DataFrame, column: str) -> pl.DataFrame:
    """The points of a column, and those of the same column for the control."""
    control = series(table, f"control_{column}", control_name(run))
    return pl.concat([series(table, column, "model"), control])


def control_name(run: RunResults) -> str:
    return str(run.spec.get("control")).replace("-", " ")


def _title(title: str, run: RunResults) -> str:
    return f"{title} (estimated)" if run.metrics.get("missing_cells") else title


def _estimate_note(run: RunResults) -> str:
    estimate_of = run.metrics.get("estimate_of")
    return f" This is an estimate of {estimate_of}." if estimate_of else ""


def _withheld_note(run: RunResults) -> str:
    """A sentence that names the components that have no share, or nothing if all have one."""
    withheld = [name for name, share in run.metrics.get("shares", {}).items() if share is None]
    if not withheld:
        return ""
    names = ", ".join(labels(withheld[:_MOST_WITHHELD], TOOLTIP))
    others = " and others" if len(withheld) > _MOST_WITHHELD else ""
    return f"The observed cells do not determine the shares of {names}{others}. "
