import pytest

from syntope_core.embeddings.cells import gridfile
from syntope_core.errors import InputError


def texts(path):
    cells = gridfile.read(str(path))
    return list(cells.batch(range(cells.layout.rows)).items)


def test_a_value_stays_the_text_that_was_typed(write):
    grid = "template: '<{v}> {{v}}'\nfactors:\n  v: [né, no, null, 1.10, {x}, 007, ~, '{v}']\n"
    values = ["né", "no", "null", "1.10", "{x}", "007", "~", "{v}"]
    assert texts(write("g.yaml", grid)) == [f"<{value}> {{v}}" for value in values]
    assert texts(write("g.json", '{"factors": {"v": [1.10, null, true]}}')) == [
        "1.10",
        "null",
        "true",
    ]


def test_a_large_grid_is_made_only_as_it_is_read(write):
    factors = "".join(f"  {name}: {list(range(100))}\n" for name in "abcd")
    cells = gridfile.read(str(write("g.yaml", "template: '{a} {b} {c} {d}'\nfactors:\n" + factors)))
    assert cells.batch(range(10**8 - 1, 10**8)).items == ("99 99 99 99",)


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ("template: '{colour} {thnig}'\nfactors: {colour: [a], thing: [b]}", "did you mean thing?"),
        ("template: '{a}'\nfactors: {a: [x], b: [y]}", "lacks {b}"),
        ("template: {a} {b}\nfactors: {a: [x], b: [y]}", "line 1: .* needs quotes"),
        ("factors: {a: [x, y, x]}", "has 'x' twice"),
        ("factor: {a: [x]}", "did you mean factors?"),
        ("cells: [{a: x, text: t}, {b: x, text: t}]", "cells 1 and 2"),
    ],
)
def test_a_faulty_grid_is_refused(write, grid, message):
    with pytest.raises(InputError, match=message):
        texts(write("g.yaml", grid))


@pytest.mark.parametrize(
    ("template", "text"), [("|\n  a {v}", "a b"), (">\n  a\n  {v}", "a b"), ('"a {v}\\n"', "a b\n")]
)
def test_a_template_ends_in_a_new_line_only_if_that_is_written_out(write, template, text):
    assert texts(write("g.yaml", f"template: {template}\nfactors:\n  v: [b]\n")) == [text]
