"""The figures of `probe`."""

from syntope.figures import charts
from syntope.figures.charts import Chart, Figure, Panel, index_in
from syntope.figures.colours import ORANGE
from syntope.figures.wordclasses import plane
from syntope.results import RunResults


def layers(run: RunResults) -> Figure:
    """Each layer's clusters in the information space, beside the partition they are compared
    with.
    """
    table = run.table("layers").sort("layer")
    rows = [
        plane.point(row, f"layer {row['layer']}")
        | {"name": str(row["layer"]), "layer": row["layer"]}
        for row in table.drop_nulls(["x", "y"]).to_dicts()
    ]
    has_partition = run.metrics.get("x") is not None and run.metrics.get("y") is not None
    partition = [plane.point(run.metrics, "the partition")] if has_partition else []

    def draw(width: int) -> Chart:
        columns, room = charts.share_out(width, 2)
        panel, low = Panel(room, 260), Panel(room, 120)
        whole, close = plane.Plane(panel, rows + partition), plane.Plane(panel, rows)
        overview = panel.chart(
            whole.layer(rows, plane.DOT | {"size": 40}),
            whole.layer(partition, plane.DOT | {"color": ORANGE}),
            *whole.names(partition + [row | {"name": ""} for row in rows]),
            title="With the partition",
        )
        close_up = panel.chart(
            close.layer(rows, plane.PATH, order={"field": "layer"}),
            *close.names(rows, path=rows),
            close.layer(rows, plane.DOT),
            title="Close up",
        )
        x, series = low.layers(table["layer"]), table.with_columns(series=0)
        by_layer = [
            low.chart(*charts.curves(low, series, x, low.y(name, name, zero=False), [name]))
            for name in ("abstraction", "agreement")
        ]
        return charts.in_rows([overview, close_up, *by_layer], columns)

    caption = (
        "Each numbered point is a layer's word vectors, clustered. Down and to the right is more "
        "syntactic. Agreement is with the partition."
    )
    return Figure("Layers in the information space", caption, draw)


def frames(run: RunResults) -> Figure | None:
    """How additive each layer's vectors are, for words in grammatical and in scrambled order."""
    measures = ["additive_share", "scrambled_additive_share"]
    table = run.table("layers").unpivot(measures, index="layer", value_name="share").drop_nulls()
    if table.is_empty():
        return None
    table = table.with_columns(series=index_in("variable", measures))

    def draw(width: int) -> Chart:
        panel = Panel(width, 260)
        x = panel.layers(table["layer"])
        y = panel.y("share", "additive share", "~%", zero=False)
        names = ["grammatical order", "scrambled order"]
        return panel.chart(*charts.curves(panel, table, x, y, names))

    caption = (
        "The variance that the words explain one by one, in the corpus's frequent patterns and "
        "with the same words in a scrambled order."
    )
    return Figure("Additivity over frames", caption, draw)
