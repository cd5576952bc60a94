"""The figures of `probe`."""

from syntope.figures import charts
from syntope.figures.charts import Figure, index_in, numeric_axis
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
    partition = [plane.point(run.metrics, "the partition")] if "x" in run.metrics else []
    line = plane.layer(rows, {"type": "line", "color": "#c3cad2"}, order={"field": "layer"})
    dots = plane.layer(rows, plane.DOT | {"size": 30})
    overview = charts.layered(
        230, 320, dots, *plane.named_dots(partition, charts.ORANGE), title="With the partition"
    )
    close_up = charts.layered(
        280, 320, line, *plane.named_dots(rows, charts.BLUE), title="Close up"
    )
    x = charts.layer_axis(table["layer"])
    series = table.with_columns(series=0)
    by_layer = [
        charts.layered(
            200, 120, *charts.curves(series, x, numeric_axis(name, name, zero=False), [name])
        )
        for name in ("abstraction", "agreement")
    ]
    chart = {"hconcat": [overview, close_up, {"vconcat": by_layer}]}
    caption = (
        "Each numbered point is a layer's word vectors, clustered. Down and to the right is more "
        "syntactic. Agreement is with the partition."
    )
    return Figure("Layers in the information space", caption, chart)


def frames(run: RunResults) -> Figure | None:
    """How additive each layer's vectors are, for words in grammatical and in scrambled order."""
    measures = ["additive_share", "scrambled_additive_share"]
    table = run.table("layers").unpivot(measures, index="layer", value_name="share").drop_nulls()
    if table.is_empty():
        return None
    table = table.with_columns(series=index_in("variable", measures))
    x = charts.layer_axis(table["layer"])
    y = numeric_axis("share", "additive share", ".1%", zero=False)
    lines = charts.curves(table, x, y, ["grammatical order", "scrambled order"])
    caption = (
        "The variance that the words explain one by one, in the corpus's frequent patterns and "
        "with the same words in a scrambled order."
    )
    return Figure("Additivity over frames", caption, charts.layered(560, 280, *lines))
