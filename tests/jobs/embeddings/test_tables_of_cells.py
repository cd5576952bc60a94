"""A table's columns and numbers are read as they are meant, or the table is refused."""

from itertools import product

import polars as pl
import pytest
from pytest import approx

import syntope
from tests.conftest import ROOT
from tests.core.embeddings.test_interactions import noise

W = noise(3, 2, 2, 2).round(4) + 5 * noise(1, 2, 1, 2, seed=1).round()
CELLS = pl.DataFrame(
    [(*cell, *w) for cell, w in zip(product((1, 2, 3), "pq", "rs"), W.reshape(-1, 2), strict=True)],
    ["n", "a", "b", "x", "y"],
    orient="row",
)


def csv(table):
    table.write_csv("cells.csv")
    return "cells.csv"


def shares(source, **options):
    return list(syntope.decompose(source, permutations=0, **options).metrics["shares"].values())


def test_a_column_of_items_is_not_taken_for_a_factor(command):
    source = csv(CELLS.rename({"n": "Item"}).with_columns(pl.format("s{}", "Item").alias("Item")))
    assert "add --item Item" in command("decompose", source).refusal
    assert shares(source, factors="a,b") == shares(source, item="Item")
    assert shares(source, factors="Item,a,b") == approx([*syntope.interactions(W).shares.values()])


@pytest.mark.parametrize(
    ("table", "words"),
    [
        (CELLS, ""),
        (CELLS, "--factors a b"),
        (CELLS[:-3], ""),
        (CELLS.with_columns(n=pl.col("n") / 2), ""),
        (CELLS.with_columns(pl.col("x", "y").mul(100).cast(int)), ""),
        (CELLS.with_columns(n=pl.row_index()), ""),
        (CELLS.with_columns(n=pl.col("x").exp()).rename({"x": "d0", "y": "d1"}), ""),
    ],
    ids=["factor", "replicate", "gaps", "doses", "all whole", "counter", "frequency"],
)
def test_numbers_that_may_be_no_coordinate_are_refused_with_the_options(command, table, words):
    refusal = command("decompose", csv(table), *words.split()).refusal
    assert all(part in refusal for part in ("the column n ", "--factors", "--coordinates"))


def test_either_option_settles_which_columns_are_coordinates():
    source = csv(CELLS.rename({"x": "d0", "y": "d1"}))
    expected = list(syntope.interactions(W).shares.values())
    assert shares(source, factors="n,a,b") == approx(expected)
    assert shares(source, coordinates="d*") == approx(expected)


@pytest.mark.parametrize("thousands", ["1,200.5", "1 200.5", "1'200.5", "1.200,5", "1\xa0200,5"])
def test_a_thousands_separator_is_read_where_it_can_be_nothing_else(write, thousands):
    half = thousands[-2:]
    rows = f"a;b;x;y\np;r;{thousands};2{half}\np;s;7;0{half}\nq;r;−30{half};1\nq;s;5;900\n"
    expected = syntope.interactions([[[1200.5, 2.5], [7, 0.5]], [[-30.5, 1], [5, 900]]]).shares
    assert shares(write("cells.csv", rows)) == approx(list(expected.values()))


def test_a_spreadsheets_thousands_give_the_same_shares():
    w = [[[1.5, 1200.5], [2.5, 1100.25]], [[4.5, 1250.75], [3.25, 1050.5]]]
    found = shares(ROOT / "tests/inputs/cells-thousands-commas.csv")
    assert found == approx(list(syntope.interactions(w).shares.values()))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            (ROOT / "tests/inputs/cells-mixed-marks.csv").read_text(),
            "line 2, column x: '1,234' stands beside '2.5'",
        ),
        ("a;x\np;1.234\nq;2,5\n", "line 3, column x: '2,5' stands beside '1.234'"),
        ("a;x\np;1,234\nq;987\n", "'1,234' may be a decimal mark or a thousands separator"),
        ("a\tvector\np\t1,234 2.5\nq\t987 3.5\n", "line 2: '1,234' stands beside '2.5'"),
        ("a;x;y\np;12%;0.5\nq;15%;1.5\n", "line 2, column x: '12%' is not a number"),
    ],
    ids=range(5),
)
def test_an_ambiguous_number_is_refused_with_its_place(command, write, content, message):
    assert message in command("decompose", write("cells.csv", content)).refusal


def test_a_value_that_is_spelt_in_two_ways_is_named_as_the_cause_of_missing_cells(command, write):
    source = write("cells.csv", "a,b,x\np,dog,1.5\np,cat,2.5\nq,Dog.,0.5\nq,cat,4\n")
    assert "'dog' and 'Dog.' are two values" in command("decompose", source).refusal
