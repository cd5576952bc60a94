"""Which figures a run has. That follows from its tables, and not from its kind."""

from collections.abc import Callable, Iterator

from syntope.pictures import classes, criteria, dependence, embeddings, polytope, space
from syntope.pictures.charts import Figure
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
    "frames": ({"layers"}, embeddings.frames),
    "scores": ({"scores"}, space.scores),
    "frequencies": ({"vocabulary"}, classes.frequencies),
    "layers": ({"energies"}, embeddings.shares_by_layer),
    "interactions": ({"cells", "factors"}, embeddings.interactions),
    "shares": ({"energies"}, embeddings.shares),
    "polytope": ({"components", "factors"}, polytope.polytope),
    "graph": ({"statements", "factors"}, dependence.graph),
    "pairs": ({"pairs"}, dependence.pairs),
    "emergence": ({"training_trace"}, embeddings.emergence),
}


def of(run: Run, only: str | None = None) -> Iterator[tuple[str, Figure]]:
    for name, (tables, build) in FIGURES.items():
        if only in (None, name) and tables <= set(run.tables) and (figure := build(run)):
            yield name, figure
