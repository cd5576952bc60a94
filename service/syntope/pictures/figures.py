"""Which figures a run has. That follows from its tables, and not from its kind."""

from collections.abc import Callable, Iterator

from syntope.pictures.charts import Figure
from syntope.pictures.embeddings import decompose, independence, polytope
from syntope.pictures.wordclasses import classes, criteria, space
from syntope.store import Run

# Each with the tables that it needs. The first that a run has is its main figure.
FIGURES: dict[str, tuple[set[str], Callable[[Run], Figure | None]]] = {
    "hierarchy": ({"hierarchy", "classes"}, classes.hierarchy),
    "search": ({"search_trace"}, space.search),
    "transitions": ({"transitions", "classes"}, classes.transitions),
    "confusion": ({"confusion"}, classes.confusion),
    "space": ({"points"}, space.points),
    "criteria": ({"criteria"}, criteria.accuracy),
    "probe": ({"layers"}, space.layers),
    "frames": ({"layers"}, decompose.frames),
    "scores": ({"scores"}, space.scores),
    "frequencies": ({"vocabulary"}, classes.frequencies),
    "layers": ({"energies"}, decompose.shares_by_layer),
    "interactions": ({"cells", "factors"}, decompose.interactions),
    "shares": ({"energies"}, decompose.shares),
    "polytope": ({"components", "factors"}, polytope.polytope),
    "graph": ({"statements", "factors"}, independence.graph),
    "pairs": ({"pairs"}, independence.pairs),
    "emergence": ({"training_trace"}, decompose.emergence),
}


def of(run: Run, only: str | None = None) -> Iterator[tuple[str, Figure]]:
    for name, (tables, build) in FIGURES.items():
        if only in (None, name) and tables <= set(run.tables) and (figure := build(run)):
            yield name, figure
