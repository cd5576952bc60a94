"""The apostrophe that keeps a cell as text."""

import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from syntope_core.io.spreadsheets import guard, unguard


@given(st.lists(st.none() | st.text("'=+-@01/. matrue", max_size=6)))
def test_a_guard_can_always_be_taken_off(texts):
    guarded = guard(pl.Series(texts, dtype=pl.String))
    assert unguard(guarded).to_list() == texts
    assert not guarded.str.contains(r"^\s*[=+\-@]").any()


def test_only_text_that_a_spreadsheet_would_run_or_change_is_guarded():
    changed = ["=a1", "\t=a1", "-li", "04", "2-4", "1e5", "3.10", "true", "sept2", "123456789012"]
    kept = ["may", "'yan", "0", "1990", "1990s", "20260101-120000-01234e6789"]
    assert guard(pl.Series(changed + kept)).to_list() == [f"'{text}" for text in changed] + kept


def test_the_guards_in_files_of_version_0_2_come_off():
    assert unguard(pl.Series(["'1990", "''90", "'-LRB-"])).to_list() == ["1990", "'90", "-LRB-"]
