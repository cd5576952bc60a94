"""What --memory bounds, and what it says when a job cannot fit."""

import math
import re
import sys

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import syntope
from benchmarks.measure import watch
from syntope_core.corpus import ranking
from syntope_core.errors import InputError
from syntope_jobs.corpus.text import Room
from syntope_jobs.wordclasses import count
from syntope_workers.runtime import memory
from syntope_workers.runtime.memory import MB, MemoryPlan


def many_words(write, rare):
    """Eight frequent words, and one that is seen only once in every sentence."""
    lines = (f"a{i % 2} b{i % 3} once{i} c{i % 3}\n" for i in range(rare))
    return write("many.txt", "".join(lines))


def test_every_word_has_a_class_and_the_job_keeps_to_its_bound(write):
    corpus = many_words(write, 400_000)
    job = ["induce", corpus, "--classes", 4, "--ray", "local", "--memory", "1500MB"]
    assert 0 < watch([sys.executable, "-m", "syntope", *job]).peak_bytes < 1500e6

    run = syntope.Store().run("last")
    assert (run.metrics["types"], run.metrics["tokens"]) == (400_008, 1_600_000)
    rare = run.table("classes").filter(count=1)
    assert (rare["word"].n_unique(), rare["class"].n_unique()) == (400_000, 1)


@pytest.mark.parametrize("kind", ["count", "space"])
def test_words_that_cannot_fit_are_refused_once_with_all_that_they_need(
    kind, monkeypatch, command, write
):
    monkeypatch.setattr(ranking, "HEAD_WORDS", 16)
    monkeypatch.setattr(memory, "WORKER_PER_WORD", MB)
    monkeypatch.setattr(memory, "DRIVER_PER_WORD", MB)
    monkeypatch.setattr(count, "_spellings", lambda layout: Room(in_worker=9 * MB))
    options = ["--points", 5] if kind == "space" else []
    job = [kind, many_words(write, 100), *options, "--json", "--memory"]
    refusal = command(*job, "650MB").refusal
    more = re.search(r"the corpus's 108 words need more --memory: add (\d+) MB", refusal)[1]
    assert "add 1 MB" in command(*job, f"{649 + int(more)}MB").refusal
    assert command(*job, f"{650 + int(more)}MB").json["metrics"]["counts_reused"]


def test_tables_that_cannot_fit_are_refused_with_the_remedy(command, write):
    numbers = pl.int_range(1_000_000, eager=True).shuffle(seed=0) % 3000
    lines = numbers.reshape((-1, 20)).arr.to_list().cast(pl.List(pl.String)).list.join(" ")
    corpus = write("noise.txt", "\n".join(lines))
    refusal = command("induce", corpus, "--classes", 1000, "--memory", "600MiB").refusal
    assert "the tables of 1,000 classes need more --memory" in refusal
    assert "fewer classes" in refusal


@given(st.integers(1500, 64_000), st.integers(1, 64), st.integers(0, 9000), st.integers(0, 9000))
def test_the_shares_fit_and_more_memory_or_cores_never_cost_an_actor(whole, cores, once, actor):
    def actors(whole, cores):
        more = (size * MB + memory._TABLES_INCLUDED for size in (once, actor))
        try:
            left = MemoryPlan.for_job(whole * MB, cores, with_ray=True).reserve(
                *more, "tables", "ask for less"
            )
        except InputError as error:
            advice = re.search(r"add ([\d,]+) MB", str(error))[1]
            return 0, math.ceil(int(advice.replace(",", "")) * 1e6 / MB)
        each = memory.WORKER + actor * MB + left.room_for_shards
        assert left.room_for_shards >= 0
        assert memory.RAY_AND_DRIVER + once * MB + left.workers * each <= whole * MB
        return left.workers, 1

    some, advised = actors(whole, cores)
    assert some <= cores
    assert actors(whole + advised, cores)[0] >= max(some, 1)
    assert actors(whole + 1, cores + 1)[0] >= some


def test_the_least_memory_that_a_refusal_names_is_enough(command, toy):
    named = re.search(r"needs (\d+ MB)", command("count", toy, "--memory", "600MB").refusal)[1]
    assert syntope.count(toy, memory=named).status == "succeeded"
