import pytest

from syntope_core.store.query import query
from syntope_core.store.runs import RunStore


def value_of(expression, folder):
    rows = query(RunStore(str(folder)), f"select {expression}", {})
    return rows.row(0)[0]


@pytest.mark.parametrize(
    "expression",
    ["interval 1 day", "[interval 1 day]", "{'wait': interval 1 day}", "union_value(n := 1)"],
)
def test_a_type_that_polars_lacks_becomes_text(expression, tmp_path):
    assert isinstance(value_of(expression, tmp_path), str)


def test_a_struct_stays_a_struct_whatever_its_fields_are_called(tmp_path):
    assert value_of("{'interval': 1, 'union': 2}", tmp_path) == {"interval": 1, "union": 2}
