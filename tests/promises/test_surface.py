"""The first promise: a program written against a release keeps working."""

import pytest

import syntope
from tests.promises import surface
from tests.promises.compatibility import breaks


def test_nothing_that_was_released_is_gone_or_incompatible(release, today):
    described = surface.describe(today.workplace, release.jobs, today.runs)
    assert breaks(release.surface, described) == []


def test_the_recorded_jobs_are_of_every_released_kind(release):
    assert {job["kind"] for job in release.jobs.values()} == set(release.surface["job_keys"])


def test_a_method_that_is_removed_from_the_product_is_noticed(release, monkeypatch):
    released = release.surface["python"]["Store"]
    assert breaks(released, surface.members(syntope.Store()), "Store") == []
    monkeypatch.delattr(syntope.Store, "clean")
    assert breaks(released, surface.members(syntope.Store()), "Store") == ["Store / clean is gone"]


GONE = object()


def edited(release, path, value):
    """The release's surface with one value set or removed."""
    whole = parent = release.surface
    *parents, last = path.split(" / ")
    for key in parents:
        parent = parent[key]
    if value is GONE:
        del parent[last]
    else:
        parent[last] = value
    return whole


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("commands / tag", GONE),
        ("commands / induce / --pin", GONE),
        ("commands / induce / --gold / maximum", 1),
        ("commands / induce / --seed / default", "1"),
        ("commands / induce / --device / choices", ["cpu", "cuda"]),
        ("commands / induce / --new", {"required": True}),
        ("job_keys / count / unit", GONE),
        ("job_keys / count / unit / required", True),
        ("job_keys / count / workers / minimum", 2),
        ("python / syntope / information", GONE),
        ("python / Run / export / parameters / table / position", 3),
        ("python / Run / export / parameters / new", {"required": True}),
        ("routes / GET /v1/runs / parameters / limit in query", GONE),
        ("result_keys / delete / keys", ["run"]),
        ("jobs / induce / metrics / abstraction", GONE),
        ("jobs / induce / tables / classes / class", "String"),
        ("jobs / induce / export_formats", ["csv"]),
        ("jobs / induce / figures", []),
    ],
)
def test_each_kind_of_break_is_noticed(release, path, value):
    found = breaks(release.surface, edited(release, path, value))
    assert found
    assert all(line.startswith(f"surface / {path} ") for line in found)


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("commands / new", {"argument 1": {"required": True}}),
        ("commands / induce / --new", {"minimum": 1}),
        ("commands / induce / --device / choices", ["auto", "cpu", "cuda", "new"]),
        ("commands / export / --format / required", GONE),
        ("job_keys / count / workers / maximum", GONE),
        ("python / Run / export / parameters / new", {"position": 3, "default": "None"}),
        ("jobs / induce / metrics / new", "number"),
        ("jobs / induce / tables / classes / new", "String"),
    ],
)
def test_an_addition_or_a_looser_limit_is_no_break(release, path, value):
    assert breaks(release.surface, edited(release, path, value)) == []
