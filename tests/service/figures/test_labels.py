"""Names as labels: they fit, they stay apart, and they cover nothing."""

import random
from itertools import combinations, product

import numpy as np
import pytest

from syntope.figures import placing
from syntope.figures.charts import Panel
from syntope.figures.labels import labels, last_parts, width_of, wrapped
from syntope.figures.placing import Point


def test_labels_fit_their_room_and_differ_if_the_names_do():
    draw = random.Random(0)
    parts = ["pythia", "-", " ", "  ", "deduped", "1", "10", "щи", "国家", "e\u0301", "…", " (1)"]
    for _ in range(300):
        stem = "".join(draw.choices(parts, k=draw.randrange(12)))
        names = [stem + "".join(draw.choices(parts, k=draw.randrange(9))) for _ in range(8)]
        room = draw.randrange(50, 250)
        shown = labels(names, room)
        assert len(set(shown)) == len(set(names)) == len(set(zip(names, shown, strict=True)))
        assert max(map(width_of, shown)) <= room


def test_a_label_keeps_the_parts_in_which_its_name_differs():
    choices = list(product(["70m", "160m"], ["step1000", "step2000"]))
    names = [f"eleuther-pythia-{size}-deduped-trained-on-the-pile-{step}" for size, step in choices]
    for shown, (size, step) in zip(labels(names, 220), choices, strict=True):
        assert size in shown
        assert step in shown
    assert labels(["noun", "a noun that is far too long"], 80) == ["noun", "a noun that…"]


def test_files_of_one_name_keep_the_folders_that_differ():
    paths = ["/x/en/run/classes.tsv", "/x/fr/run/classes.tsv", "/x/gold.tsv", "/x/gold.tsv"]
    assert last_parts(paths) == ["en/run/classes.tsv", "fr/run/classes.tsv", "gold.tsv", "gold.tsv"]
    assert last_parts(["a/b", "b"]) == ["a/b", "b"]


def test_wrapping_loses_no_word():
    text = "information lost by merging (nats per bigram)"
    lines = wrapped(text, 120)
    assert " ".join(lines) == text
    assert max(map(width_of, lines)) <= 120


@pytest.mark.parametrize("spread", [0, 10, 60])
def test_names_are_clear_of_every_point_and_of_each_other(spread):
    places = np.clip(np.random.default_rng(spread).normal(100, spread, (9, 2)), 0, 200)
    points = [Point(x, y, f"the old woman {i}") for i, (x, y) in enumerate(places.tolist())]
    boxes = []
    for name in placing.names_beside(Panel(280, 200, 0, 0), points)[-1]["data"]["values"]:
        width = width_of(name["name"])
        left = name["x"] - width * {"left": 0, "center": 0.5, "right": 1}[name["align"]]
        boxes.append((left, name["y"] - 6, left + width, name["y"] + 6))
    assert len(boxes) == len(points)
    assert np.min(boxes) >= 0
    assert (np.max(boxes, 0)[2:] <= [280, 200]).all()
    dots = [(x - 4, y - 4, x + 4, y + 4) for x, y in places]
    for a, b in [*combinations(boxes, 2), *product(boxes, dots)]:
        assert a[2] <= b[0] or b[2] <= a[0] or a[3] <= b[1] or b[3] <= a[1]
