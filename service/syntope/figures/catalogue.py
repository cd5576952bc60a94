"""Which figures a run has. That follows from its tables, and not from its kind."""

from collections.abc import Callable, Iterator

from syntope.figures.charts import Figure
from syntope.figures.embeddings import (
    decompose,
    emergence,
    holdout,
    independence,
    interactions,
    intervene,
    phrases,
    polytope,
)
from syntope.figures.wordclasses import count, criteria, evaluate, induce, probe, score, space
from syntope.results import RunResults

# By the name that `report --figure` takes: the tables that a figure needs, and the function that
# builds it, which returns None if there is nothing to draw. The first that a run has is its main
# figure.
FIGURES: dict[str, tuple[set[str], Callable[[RunResults], Figure | None]]] = {
    "hierarchy": ({"hierarchy", "classes"}, induce.hierarchy),
    "search": ({"search_trace"}, induce.search),
    "transitions": ({"transitions", "classes"}, induce.transitions),
    "confusion": ({"confusion"}, evaluate.confusion),
    "space": ({"points"}, space.points),
    "criteria": ({"criteria"}, criteria.accuracy),
    "probe": ({"layers"}, probe.layers),
    "frames": ({"layers"}, probe.frames),
    "scores": ({"scores"}, score.scores),
    "frequencies": ({"vocabulary"}, count.frequencies),
    "phrases": ({"phrases"}, phrases.ranking),
    "holdout": ({"additivity"}, holdout.accuracy),
    "layers": ({"energies"}, decompose.shares_by_layer),
    "control": ({"energies"}, decompose.shares_beside_control),
    "interactions": ({"cells", "factors"}, interactions.interactions),
    "shares": ({"energies"}, decompose.shares),
    "polytope": ({"components", "factors"}, polytope.polytope),
    "additivity": ({"additivity"}, decompose.additivity),
    "holdout-r2": ({"additivity"}, holdout.r2),
    "holdout-difference": ({"additivity"}, holdout.accuracy_difference),
    "holdout-r2-difference": ({"additivity"}, holdout.r2_difference),
    "accuracy": ({"interventions"}, intervene.accuracy),
    "divergence": ({"interventions"}, intervene.divergence),
    "conditions": ({"conditions"}, intervene.conditions),
    "graph": ({"statements", "factors"}, independence.graph),
    "dependence": ({"statements"}, independence.dependence_by_layer),
    "pairs": ({"pairs"}, independence.pairs),
    "emergence": ({"training_trace"}, emergence.emergence),
}


def build_figures(run: RunResults, only: str | None = None) -> Iterator[tuple[str, Figure]]:
    """Build the run's figures one by one, or `only` the one of that name, each with its name."""
    # A corpus's held-out cell is predicted from few others, and lies nearest those: accuracy is ~0.
    first = "holdout-r2" if "tokens" in run.metrics else None
    for name in sorted(FIGURES, key=lambda name: name != first):
        needed_tables, build = FIGURES[name]
        if only not in (None, name) or not needed_tables <= set(run.tables):
            continue
        figure = build(run)
        if figure is not None:
            yield name, figure
