"""Figures of several runs, of some components, at a size, and as a specification."""

import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
import vl_convert
from PIL import Image
from pytest import approx

import syntope
from tests import tiny_models

GRID = {
    "templates": ["w0 {a} {b}", "w1 {a} {b}", "w2 {a} {b}"],
    "factors": {"a": ["w3", "w4", "w5"], "b": ["w6", "w7", "w8"]},
}
OUTPUTS = {"factors": {"word": ["w20", "w21"]}}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("papers")
    tiny_models.save("GPT2LMHeadModel", folder / "gpt2")
    given = {"model": folder / "gpt2", "layers": "all", "store": folder / "store"}
    sides = {"inputs": GRID, "outputs": OUTPUTS} | given
    edit = {"edit": "remove", "correct": ["w3=w20", "w4=w21"]} | sides
    made = [
        syntope.decompose(GRID, holdout=0.2, control="subwords", name="first", **given),
        syntope.decompose(GRID, holdout=0.2, pooling="mean", name="second", **given),
        syntope.independence(control="random-weights", name="statements", **sides),
        syntope.intervene(component="a", name="of-a", **edit),
        syntope.intervene(component="b", name="of-b", **edit),
    ]
    return {run.name: run for run in made} | {"store": folder / "store"}


def texts_in(path):
    return {text.strip() for text in ElementTree.parse(path).getroot().itertext()}


def plotted(runs, figure, **options):
    syntope.report(runs, "figure.json", figure, **options)
    spec = json.loads(Path("figure.json").read_text())
    return spec["vconcat"][0]["layer"][-1]["data"]["values"]


@pytest.mark.parametrize(
    ("run", "figure", "table", "columns"),
    [
        ("first", None, "additivity", ["holdout_top1", "control_holdout_top1"]),
        (
            "first",
            "holdout-r2",
            "additivity",
            ["holdout_r2", "control_holdout_r2", "holdout_ceiling"],
        ),
        ("first", "additivity", "additivity", ["additive_share", "control_additive_share"]),
        ("statements", "dependence", "statements", ["rms_logit", "control_rms_logit"]),
        ("of-a", None, "interventions", ["accuracy", "random_accuracy", "accuracy_before"]),
        ("of-a", "divergence", "interventions", ["kl_divergence", "random_kl_divergence"]),
    ],
)
def test_a_figure_by_layer_plots_its_table(runs, run, figure, table, columns):
    expected = sorted(runs[run].table(table).select(columns).unpivot()["value"].drop_nulls())
    assert sorted(point["value"] for point in plotted(runs[run], figure)) == approx(expected)


def test_several_runs_share_a_chart_with_both_legends(command, runs):
    assert command("report", "of-a", "of-b", "-o", "a.svg", "--store", runs["store"]).status == 0
    assert {"of-a", "of-b", "remove", "random direction", "no edit"} <= texts_in("a.svg")
    points = plotted([runs["of-a"], runs["of-b"]], "divergence")
    second = [point["value"] for point in points if (point["run"], point["series"]) == (1, 0)]
    assert second == runs["of-b"].table("interventions")["kl_divergence"].to_list()


def test_other_figures_lie_side_by_side_and_a_page_has_them_all(runs):
    both = [runs["first"], runs["second"]]
    syntope.report(both, "a.svg", "shares")
    assert {"first", "second", "a:b"} <= texts_in("a.svg")
    syntope.report(both, "a.html")
    page = Path("a.html").read_text()
    assert all(f'<section id="{name}">' in page for name in ("holdout", "layers", "interactions"))
    assert all(run.id in page for run in both)
    with pytest.raises(syntope.InputError, match="no figure in common"):
        syntope.report([runs["first"], runs["of-a"]], "a.svg")


def test_only_the_chosen_components_are_drawn(runs):
    shares = runs["first"].table("energies").filter(component="a:b")["share"].to_list()
    assert [p["value"] for p in plotted(runs["first"], "layers", components="b:a")] == shares
    runs["statements"].report("a.svg", "dependence", components=["a:word"])
    assert {text for text in texts_in("a.svg") if "–" in text} == {
        "a – word",
        "a – word, random weights",
    }
    with pytest.raises(syntope.InputError, match="has no component 'c'"):
        runs["first"].report("a.svg", components="c")


@pytest.mark.parametrize("figure", ["layers", "interactions"])
def test_a_figure_has_the_size_that_is_asked_for(runs, figure):
    for name in ("a.pdf", "a.png", "a.svg"):
        runs["first"].report(name, figure, size="4x3in", caption=False)
    box = re.search(rb"/MediaBox \[0 0 ([\d.]+) ([\d.]+)\]", Path("a.pdf").read_bytes())
    assert list(map(float, box.groups())) == approx([288, 216])
    assert Image.open("a.png").size == (1200, 900)
    assert not any("by layer" in text or "Interactions" in text for text in texts_in("a.svg"))


@pytest.mark.parametrize(("size", "is_scaled"), [("85x60mm", False), ("40x30mm", True)])
def test_curves_keep_their_letters_at_a_size_that_has_room_for_them(runs, size, is_scaled):
    both = [runs["first"], runs["second"]]
    syntope.report(both, "a.svg", "layers", components=["a", "b"], size=size, caption=False)
    svg = ElementTree.parse("a.svg").getroot()
    scale = float(svg.get("width")) / float(svg.get("viewBox").split()[2])
    assert (scale != approx(1, abs=0.01)) == is_scaled


def test_the_specification_draws_the_same_figure(runs):
    for name in ("a.json", "a.svg"):
        runs["of-a"].report(name)
    Path("b.svg").write_text(vl_convert.vegalite_to_svg(Path("a.json").read_text()))
    assert texts_in("b.svg") == texts_in("a.svg")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("-o a.svg --size big", "is not a size"),
        ("-o a.svg --size 6x4", "add a unit"),
        ("-o a.html --no-caption", "for a single figure"),
    ],
)
def test_a_senseless_figure_is_refused(command, runs, words, message):
    assert message in command("report", "first", *words.split(), "--store", runs["store"]).refusal
