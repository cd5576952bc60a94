import io
import subprocess
import sys

import polars as pl
import pyarrow as pa
import pytest

from syntope_core.errors import InputError
from syntope_core.store import query_results
from syntope_core.store.query import query
from syntope_core.store.runs import RunStore


def value_of(expression, folder):
    rows = query(RunStore(str(folder)), f"select {expression}", {})
    return rows.row(0)[0]


@pytest.mark.parametrize(
    ("expression", "text"),
    [
        ("timestamp '2020-01-02 00:01:30.5' - timestamp '2020-01-01'", "1 day 00:01:30.5"),
        ("[interval 1 day]", "[1 day]"),
        ("{'wait': interval 14 month}", "{'wait': 1 year 2 months}"),
        ("union_value(n := 1)", "1"),
        ("'0101'::bit", "0101"),
        (f"'{2**128 - 1}'::uhugeint", str(2**128 - 1)),
        (f"'{10**50}'::bignum", str(10**50)),
        ("'12:00:00+02'::timetz", "12:00:00+02"),
        ("7::variant", "7"),
        ("time '24:00:00'", "24:00:00"),
        ("'infinity'::timestamp_ns", "infinity"),
    ],
)
def test_a_rare_type_becomes_the_text_that_sql_gives_it(expression, text, tmp_path):
    assert value_of(expression, tmp_path) == text


@pytest.mark.parametrize(
    "expression", ["'infinity'::date", "['-infinity'::timestamp]", "{'t': 'infinity'::timestamptz}"]
)
def test_an_endless_date_is_refused_with_the_cast_that_shows_it(expression, tmp_path, capfd):
    with pytest.raises(InputError, match=r"the column 'due' has a date outside .* to varchar"):
        value_of(f"{expression} due", tmp_path)
    assert not capfd.readouterr().err
    assert "infinity" in value_of(f"({expression})::varchar", tmp_path)


def test_a_query_may_end_in_a_semicolon_and_a_comment(tmp_path):
    assert value_of('interval 1 day as "é;"; -- that\'s all;', tmp_path) == "1 day"


def test_a_struct_stays_a_struct_whatever_its_fields_are_called(tmp_path):
    assert value_of("{'interval': 1, 'union': 2}", tmp_path) == {"interval": 1, "union": 2}


def test_columns_keep_their_names_and_rows_their_order(tmp_path):
    sql = 'select range "a""b", -range n, 1 n, [1]::int[1] v, interval 1 day z'
    sql += " from range(50000) order by 2"
    rows = query(RunStore(str(tmp_path)), sql, {})
    assert rows.columns == ['a"b', "n", "n_2", "v", "z"]
    assert rows["n"].to_list() == list(range(-49_999, 1))
    assert rows["v"].dtype == pl.Array(pl.Int32, 1)


def test_bytes_stay_bytes_in_python_and_are_escaped_in_text(tmp_path):
    assert value_of(r"'a\xFF\x5C'::blob", tmp_path) == b"a\xff\\"
    out = io.BytesIO()
    query_results.write(iter([pa.table({"b": [b"a\xff\\"]})]), "csv", out)
    assert out.getvalue().split() == [b"b", rb"a\xFF\x5C"]


def test_a_slow_query_prints_nothing():
    """DuckDB draws a bar after two seconds, if Python seems to be interactive, as under -c."""
    program = (
        "from syntope_core.store import query, runs;"
        "query.query(runs.RunStore('store'), 'select count(sleep_ms(2500)) from range(1)', {})"
    )
    assert subprocess.check_output([sys.executable, "-c", program]) == b""
