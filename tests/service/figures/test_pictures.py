"""Reports, and what each figure shows."""

import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from PIL import Image
from pytest import approx

import syntope
from syntope.figures import catalogue, charts, drawing
from syntope_core.store.runs import RunStore
from tests.conftest import ROOT
from tests.service.figures import crowded
from tests.service.pictured import AWKWARD, MARKUP, induction, manifest, stored

RAGGED = ["lemma", "Case", "Number"]


def drawn(run):
    """The text in each of a run's figures, which must be well-formed."""
    trees = {
        name: ElementTree.fromstring(drawing.Sheet(f).svg())
        for name, f in catalogue.build_figures(run)
    }
    return {name: " ".join(tree.itertext()) for name, tree in trees.items()}


def figure(run, name):
    return dict(catalogue.build_figures(run, name))[name]


def rows(chart, layer=0):
    return chart["layer"][layer]["data"]["values"]


def array(name, values):
    np.save(name, values)
    return name


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape)


def test_a_report_is_a_page_or_an_image(command):
    run = induction(50, 8)
    for name in ("a.html", "a.png", "a.SVG"):
        assert command("report", "last", "-o", name, "--json").json["output"] == name
    assert Path("a.html").read_text().count("<figure") == 3
    assert Image.open("a.png").width > 800
    assert "Hierarchy" in Path("a.SVG").read_text()
    run.report(Path("b.svg"), figure="confusion")
    assert "gold tags" in Path("b.svg").read_text()


def test_a_report_that_cannot_be_made_is_refused(command):
    run = induction(50, 8)

    def refusal(*words):
        return command("report", "last", *words).refusal

    assert ".svg" in refusal("-o", "a.gif")
    assert "it has hierarchy, transitions" in refusal("-o", "a.png", "--figure", "polytope")
    assert "every figure" in refusal("-o", "a.html", "--figure", "hierarchy")
    assert "runs never change" in refusal("-o", f"syntope-store/runs/{run.id}/a.svg")
    stored({"factors": {"factor": ["a"]}}, kind="embed")
    assert "has no figure" in refusal("-o", "a.png")
    RunStore("syntope-store").add(manifest("queued"))
    assert "its status is queued" in refusal("-o", "a.html")
    assert not list(Path().glob("a.*"))


def test_the_command_line_starts_without_the_drawing_libraries():
    check = "import sys, syntope.cli; assert not {'vl_convert', 'jinja2'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)


def test_awkward_words_are_drawn_as_text():
    for text in drawn(induction(50, 8)).values():
        assert all(word in text for word in AWKWARD if word.isprintable())
        assert r"a\x01\u202eb" in text


def test_corpus_jobs_have_their_figures(toy):
    run = syntope.induce(toy, classes=6, gold=toy, ray="off")
    assert {"search", "confusion"} <= set(drawn(run))
    assert list(drawn(syntope.count(toy, ray="off"))) == ["frequencies"]
    assert list(drawn(syntope.run(ROOT / "jobs/examples/two-sentences.yaml"))) == ["scores"]


def test_the_frequencies_are_those_of_some_ranks_from_the_first_to_the_last(write):
    lines = (f"w{n} " * (1 + 400 // n) + "\n" for n in range(1, 1001))
    run = syntope.count(write("zipf.txt", "".join(lines)), ray="off")
    points = {row["rank"]: row["count"] for row in rows(figure(run, "frequencies").draw(600))}
    assert {1, 1000} < points.keys() and len(points) < 300
    assert points == {rank: 1 + 400 // rank for rank in points}


def test_a_transition_is_a_share_of_its_source():
    counts = {"source": [None, 0, 0, 1], "target": [0, 1, None, None], "count": [4, 3, 1, 3]}
    run = stored({"classes": {"word": ["a", "b"], "class": [0, 1]}, "transitions": counts})
    cells = {(c["row"], c["column"]): c["value"] for c in rows(figure(run, "transitions").chart)}
    assert cells == {(0, 1): 1, (1, 2): 0.75, (1, 0): 0.25, (2, 0): 1}


def test_a_thousand_classes_are_cut_and_the_figures_say_so():
    found = dict(catalogue.build_figures(induction(2000, 1000)))
    assert all("1,000 classes" in figure.cut for figure in found.values())
    assert len(rows(found["hierarchy"].chart, 2)) == charts.MOST_ROWS
    assert len(rows(found["transitions"].chart)) == charts.MOST_ROWS**2


def test_a_large_grid_is_cut_to_its_largest_interactions():
    w = noise(120, 90, 2)
    w[100, 80] += 50
    run = syntope.decompose(array("w.npy", w), ray="off", permutations=0)
    heat = figure(run, "interactions")
    assert "2,304 of 10,800 cells" in heat.cut
    assert max(rows(heat.chart), key=lambda cell: cell["value"])["tip"].startswith("100 × 80")


@pytest.mark.parametrize("interaction", [0, 1])
def test_the_polytope_is_a_parallelogram_just_when_there_is_no_interaction(interaction):
    a, b, ab = np.eye(3) * [[3], [2], [interaction]]
    w = np.array([[ab, b - ab], [a - ab, a + b + ab]])
    panels = figure(syntope.decompose(array("w.npy", w), ray="off"), "polytope").chart["concat"]
    gaps = []
    for panel in panels:
        p, q, r, s = (complex(vertex["x"], vertex["y"]) for vertex in rows(panel, -1))
        gaps.append(abs(p - q - r + s))
        assert len(rows(panel)) == 4
    assert [gap > 1 for gap in gaps] == [False, bool(interaction)]


@pytest.mark.parametrize("width", [charts.NARROW, charts.WIDE])
def test_every_vertex_of_a_flat_and_crowded_polytope_has_its_own_name(width):
    w = np.array([[0, 0.01, 1], [0.02, 0.02, 1], [0.5, 1, 1]])[..., None] * [1, 0]
    run = syntope.decompose(w, ray="off", permutations=0)
    for panel in figure(run, "polytope").draw(width)["concat"]:
        assert len({name["name"] for name in rows(panel, -2)}) == 9


@pytest.mark.parametrize("shape", [(3, 1), (1, 2, 4), (2, 3, 2, 2, 5)])
def test_grids_of_any_shape_are_drawn(shape):
    run = syntope.decompose(array("w.npy", noise(*shape)), ray="off", max_order=1, permutations=0)
    assert {"shares", "polytope"} <= set(drawn(run))


def ragged_table():
    """A third of the cells of 60 lemmas in three cases and two numbers, with 2 replicates each."""
    random = np.random.default_rng(0)
    cells = np.argwhere(random.random((60, 3, 2)) < 1 / 3).repeat(2, 0)
    vectors = sum(random.normal(size=(60, 4))[cells[:, i]] for i in range(3)) + noise(len(cells), 4)
    names = {name: [f"{name}{i}" for i in cells[:, n]] for n, name in enumerate(RAGGED)}
    pl.DataFrame(names | {"vector": vectors}).write_parquet("ragged.parquet")
    return "ragged.parquet"


@pytest.mark.parametrize(
    ("terms", "has_polytope"),
    [("lemma + Case*Number", True), ("lemma + Case", False), ("lemma*Case + Number", False)],
)
def test_a_ragged_grid_is_drawn_from_its_observed_cells_and_fitted_terms(terms, has_polytope):
    run = syntope.decompose(ragged_table(), factors=RAGGED, terms=terms, ray="off")
    found = dict(catalogue.build_figures(run))
    assert ("polytope" in found) == has_polytope
    assert ("do not determine" in found["shares"].cut) == ("lemma*" in terms)
    norms = run.table("cells").select(pl.col("cell").list.join(" "), "interaction_norm_low")
    for cell in rows(found["interactions"].chart):
        lemma, case, number = re.findall(r"[A-Za-z]+\d+", cell["tip"].partition(":")[0])
        assert cell["value"] == dict(norms.iter_rows())[f"{lemma} {case} {number}"]


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("holdout", "holdout_top1"),
        ("holdout-r2", "holdout_r2"),
        ("holdout-difference", "holdout_top1_difference"),
        ("holdout-r2-difference", "holdout_r2_difference"),
    ],
)
def test_a_held_out_test_has_its_band_and_a_difference_its_zero(name, column):
    table = crowded.curves(3)["additivity"]
    chart = figure(crowded.of_a_model({"additivity": table}), name).chart
    assert chart["layer"][0]["mark"]["type"] == "area"
    columns = [column] if "difference" in name else [column, f"control_{column}"]
    bands = [row for each in columns for row in table.select(f"{each}_low", f"{each}_high").rows()]
    assert [(row["low"], row["high"]) for row in rows(chart)] == bands
    assert (rows(chart, 1) == [{"value": 0}]) == ("difference" in name)


def test_the_held_out_r2_has_a_ceiling_where_noise_lowers_it():
    table = {"layer": [0, 1], "holdout_r2": [0.1, 0.2], "holdout_ceiling": [1.0, 0.6]}
    found = figure(crowded.of_a_model({"additivity": table}), "holdout-r2")
    assert [row["value"] for row in rows(found.chart, -1)] == [0.1, 0.2, 1, 0.6]


def test_each_component_has_a_panel_with_its_control():
    table = crowded.curves(3)["energies"]
    panels = figure(crowded.of_a_model({"energies": table}), "control").chart["concat"]
    assert panels[2]["title"]["text"] == "case"
    for panel, name in zip(panels, crowded.COMPONENTS, strict=True):
        own = table.filter(component=name)
        assert [row["value"] for row in rows(panel, -1)] == [*own["share"], *own["control_share"]]


def test_scored_files_of_one_name_are_told_apart_on_a_phone():
    chart = figure(crowded.of_phrases(), "scores").draw(charts.NARROW)
    key = re.findall(
        r'"_\d+\. (.*?)"', chart["layer"][-1]["encoding"]["color"]["legend"]["labelExpr"]
    )
    assert len(set(key)) == 20


def test_the_phrases_are_those_at_both_ends_of_the_ranking():
    run = crowded.of_phrases()
    ends = run.table("phrases").filter(~pl.col("rank").is_between(16, 25))
    shown = [(row["value"], row["low"]) for row in rows(figure(run, "phrases").chart)]
    assert shown == ends.select("idiomaticity", "idiomaticity_low").rows()


def test_the_conditions_are_those_with_the_largest_effects_either_way():
    effects = [-9.0, *range(1, 10)]
    table = {"layer": 0, "input": [[f"c{i}"] for i in range(10)], "log_odds_change": effects}
    found = figure(crowded.of_a_model({"conditions": table}), "conditions")
    assert [row["value"] for row in rows(found.chart, -1)] == [-9, *range(3, 10)]
    assert "8 of 10 conditions" in found.cut


def test_a_grid_with_awkward_names_is_drawn():
    cells = [{MARKUP: a, "a.b[0]": b, "x": 1.0, "y": ord(b) / 7} for a in AWKWARD[:3] for b in "uv"]
    pl.DataFrame(cells).write_parquet("w.parquet")
    texts = drawn(syntope.decompose("w.parquet", factors=[MARKUP, "a.b[0]"], ray="off"))
    assert [MARKUP in text for text in texts.values()] == [True] * 3


def test_a_grid_of_equal_vectors_has_no_shares_to_draw():
    run = syntope.decompose(array("w.npy", np.full((3, 7, 2), 0.1)), ray="off")
    assert set(run.metrics["shares"].values()) == {None}
    assert "the same vector" in run.metrics["withheld"]
    assert set(drawn(run)) == {"interactions"}


def test_the_graph_dashes_an_independence():
    u = noise(2, 1, 4) + noise(4, 3, 4)[-1]  # no interaction, so x1 ⫫ x2
    run = syntope.independence(
        inputs=array("u.npy", u), outputs=array("v.npy", noise(5, 4)), ray="off"
    )
    assert list(drawn(run)) == ["graph", "pairs"]
    chart = figure(run, "graph").chart
    assert [edge["tip"][:7] for edge in rows(chart, 0)] == ["x1 ⫫ x2"]
    assert len(rows(chart, 1)) == 2


def test_the_hatching_covers_certainty_times_accuracy():
    table = {"criterion": ["abstraction", "brown"], "accuracy": [0.9, 0.8]}
    run = stored({"criteria": table | {"token_accuracy": [0.9, 0.7], "certainty": [None, 0.5]}})
    chart = figure(run, "criteria").chart
    assert max(stroke["x2"] for stroke in rows(chart, 1)) / chart["width"] == approx(0.4)
    assert "Brown" in drawn(run)["criteria"]


def test_many_points_are_thinned_but_the_partition_stays():
    x, y = noise(2, 5001)
    points = {"family": ["noisy"] * 5000 + ["partition"], "classes": 5, "x": x, "y": y}
    space = figure(stored({"points": points | {"abstraction": x - y}}), "space")
    assert "of 5,001 partitions" in space.cut
    assert len(rows(space.chart, 2)) <= 1002
    assert "the partition" in drawing.Sheet(space).svg()


def test_curves_are_drawn_over_layers_and_steps():
    curve = [0.2, 0.5, 0.4]
    measures = ["x", "y", "abstraction", "agreement", "additive_share", "scrambled_additive_share"]
    tables = {
        "layers": {"layer": [0, 1, 2]} | dict.fromkeys(measures, curve),
        "energies": {"layer": [0, 1, 2], "component": "a", "share": curve, "chance_share": curve},
        "training_trace": {"condition": "aligned", "step": [0, 5, 10], "component": "z1"}
        | {"share": curve, "norm_ratio": curve},
    }
    texts = drawn(stored(tables, metrics={"x": 0.5, "y": 0.3, "layers": [0, 1, 2]}))
    assert list(texts) == ["probe", "frames", "layers", "shares", "emergence"]
    assert "the partition" in texts["probe"]
    assert "aligned" in texts["emergence"]


def test_every_figure_is_documented():
    page = (ROOT / "docs/store.md").read_text()
    assert [name for name in catalogue.FIGURES if f"| `{name}` |" not in page] == []


def test_a_run_for_several_k_shows_each_ones_classes():
    small, large = induction(40, 2), induction(40, 4)
    parent = stored(
        {"factors": {"factor": ["a"]}}, metrics={"runs": {"2": small.id, "4": large.id}}
    )
    parent.report("a.html")
    page = Path("a.html").read_text()
    assert "<h2>2 classes</h2>" in page
    assert "<h2>4 classes</h2>" in page


def test_a_page_names_the_least_compositional_cell_first():
    w = np.zeros((5, 5, 2))
    w[3, 1] = 1
    syntope.decompose(w, factors=["a", "b"], ray="off").report("a.html")
    section = Path("a.html").read_text().partition('id="least-compositional"')[2]
    assert section.partition("<bdi>")[2].startswith("3 1<")
