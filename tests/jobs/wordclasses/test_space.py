import math

import polars as pl
import pytest
from pytest import approx

import syntope
from tests.languages import TWO_SENTENCES


@pytest.fixture
def two(write):
    return write("two.txt", "\n".join(TWO_SENTENCES))


def test_a_tiny_vocabulary_gets_every_partition(two):
    points = syntope.space(two, unit="sentence").table("points").sort("distance")
    assert len(points) == points["members"].n_unique() == 203
    assert points.select("members", "abstraction").row(0) == (
        "{build eat} {cats men} {houses mice}",
        1,
    )
    for members, x, y in points.select("members", "x", "y").rows()[::10]:
        exact = syntope.information(TWO_SENTENCES, members[1:-1].split("} {"), unit="sentence")
        assert (x, y) == approx((exact.x, exact.y))


def test_the_true_classes_beat_their_noisy_copies_and_random_ones(toy):
    run = syntope.space(toy, partition="gold:upos", points=41)
    points = run.table("points")
    families = dict(points.group_by("family").agg("classes").rows())
    assert (min(families["merged"]), max(families["merged"])) == (2, 5)
    assert 6 <= min(families["split"]) < 20 < max(families["split"]) <= 63
    assert (min(families["random"]), max(families["random"]), len(points)) == (2, 63, 41)

    own = run.metrics
    assert own["abstraction"] == syntope.score(toy, partition="gold:upos").metrics["abstraction"]
    assert (
        points.filter(pl.col("family").is_in(["noisy", "random"]))["abstraction"].max()
        <= own["abstraction"]
    )
    assert (points.filter(family="merged")["y"] <= own["y"]).all()
    assert (points.filter(family="split")["y"] >= own["y"]).all()


@pytest.mark.parametrize(
    ("options", "distance"),
    [
        ({"distance": "l1"}, 2),
        ({"distance": "l2"}, math.sqrt(2)),
        ({"distance": "max"}, 1),
        ({"distance": "l1", "normalised": False}, math.log(6) + math.log(2)),
    ],
)
def test_the_distance_is_an_option(two, write, options, distance):
    by_sentence = "".join(f"{w}\t{n}\n" for n, s in enumerate(TWO_SENTENCES) for w in s.split())
    run = syntope.score(two, partition=write("p.tsv", by_sentence), unit="sentence", **options)
    assert run.metrics["abstraction"] == approx(math.exp(-distance))
