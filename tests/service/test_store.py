"""Finding, querying and exporting the runs in a store."""

import csv
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import syntope
from syntope_core.store.schemas import SCHEMAS


@pytest.fixture
def run(write):
    return syntope.induce(write("a.txt", 'the cat =1+1 "\nthe dog , nan\n'), classes=3, name="pets")


def test_a_run_is_found_by_id_prefix_name_and_last(command, run):
    for reference in (run.id, run.id[:-3], "pets", "last"):
        assert command("show", reference, "--json").json == run.to_dict()
    assert command("runs", "--json").json == [run.to_dict()]
    assert {"run", "kind", "status", "metrics", "warnings", "tables"} <= run.to_dict().keys()
    assert "did you mean pets?" in command("show", "pet").refusal


def test_a_name_is_taken_once_and_a_failed_run_gives_it_back(command, run):
    assert "is taken" in command("count", "a.txt", "--name", "pets").refusal
    assert command("induce", "a.txt", "--classes", 99, "--name", "again").status == 2
    assert command("count", "a.txt", "--name", "again").status == 0


def test_tables_are_plain_parquet_with_their_documented_schema(run):
    for table in run.tables:
        read = pl.read_parquet(f"syntope-store/runs/{run.id}/{table}/*.parquet")
        assert read.equals(run.table(table))
        assert read.columns == SCHEMAS[table].names


def test_a_query_sees_each_table_over_all_runs(command, run):
    other = syntope.induce("a.txt", classes=2)
    sql = """select run, name, count(distinct class) as k, sum(count) as tokens
             from classes join runs using (run) group by all order by k"""
    assert command("query", sql, "--json").json == [
        {"run": other.id, "name": None, "k": 2, "tokens": 8},
        {"run": run.id, "name": "pets", "k": 3, "tokens": 8},
    ]
    assert syntope.Store().query("select * from confusion").is_empty()


@pytest.mark.parametrize(
    "sql",
    [
        "select * from read_csv('a.txt')",
        "select * from 'a.txt'",
        "copy (select 1) to 'leak.csv'",
        "select 1; select 2",
        "import database '.'",
        "set enable_external_access = true",
        "select nothing from classes",
    ],
)
def test_a_query_is_one_select_that_reaches_only_the_store(command, run, sql):
    assert command("query", sql).refusal
    assert not Path("leak.csv").exists()


def test_exported_classes_score_like_the_run(command, run, write):
    exported = command("export", "pets", "--format", "mkcls").out
    assert exported.splitlines() == [f"{w}\t{k}" for w, k, *_ in run.table("classes").rows()]
    scored = syntope.score("a.txt", partition=write("classes.tsv", exported))
    assert scored.metrics["abstraction"] == run.metrics["abstraction"]


@pytest.mark.parametrize(("format", "separator"), [("csv", ","), ("tsv", "\t")])
def test_a_formula_stays_text_in_a_spreadsheet(command, run, format, separator):
    def cells(table, column):
        text = command("export", "pets", "--format", format, "--table", table).out
        return [row[column] for row in csv.DictReader(io.StringIO(text), delimiter=separator)]

    assert set(cells("classes", "word")) == {"the", "cat", "dog", "'=1+1", '"', ",", "nan"}
    patterns = list(map(json.loads, cells("patterns", "pattern")))
    assert patterns == run.table("patterns")["pattern"].to_list()


@pytest.mark.parametrize("options", [["--excel"], ["--format", "csv"], ["--format", "tsv"]])
def test_classes_come_back_from_a_spreadsheet_with_every_word_intact(command, write, options):
    corpus = write("a.txt", "the 04 2-4 90 '90 '04\na 4 -x '-x 'yan mar1\n" * 2)
    run = syntope.induce(corpus, classes=3, tokenize="spaces")
    name = "classes.tsv" if "tsv" in options else "classes.csv"
    command("export", "last", *options, "-o", name)
    cells = pl.read_csv(name, separator="\t" if "tsv" in options else ",")["word"]
    assert {"'04", "'2-4", "90", "''90", "'-x", "'yan", "'mar1"} <= set(cells)
    scored = syntope.score(corpus, partition=name, tokenize="spaces")
    assert scored.metrics["abstraction"] == run.metrics["abstraction"]


def test_a_table_is_exported_as_one_parquet_file(command, run):
    assert command("export", "last", "--format", "parquet", "-o", "out.parquet").status == 0
    assert pl.read_parquet("out.parquet").equals(run.table("classes"))


def test_a_newer_store_is_refused(command, write):
    write("syntope-store/store.json", '{"format": 99}')
    assert "upgrade syntope" in command("runs").refusal


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "Pacific/Honolulu"])
def test_a_querys_clock_is_in_utc_like_the_times_of_runs(write, zone):
    syntope.count(write("a.txt", "a b"))
    sql = (
        "select created between now() - interval 1 hour and now() as recent, "
        "created - current_date::timestamp between interval '-1 hour' and interval 1 day as today "
        "from runs"
    )
    done = subprocess.run(
        [sys.executable, "-m", "syntope", "query", sql, "--json"],
        env=os.environ | {"TZ": zone},
        capture_output=True,
        check=True,
    )
    assert json.loads(done.stdout) == [{"recent": True, "today": True}]


def test_an_error_names_a_value_in_memory_and_not_its_copy():
    with pytest.raises(syntope.InputError, match=r"^the given grid: .*\{b\}"):
        syntope.decompose({"template": "{a} x", "factors": {"a": ["1", "2"], "b": ["3", "4"]}})
