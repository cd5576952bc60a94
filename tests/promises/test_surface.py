"""The first promise: a program written against a release keeps working, or has its upgrade step."""

import pytest

import syntope
from tests.conftest import ROOT
from tests.promises import documented, surface
from tests.promises.compatibility import breaks, unannounced


def test_nothing_that_was_released_is_gone_or_incompatible_without_its_upgrade_step(release, today):
    described = surface.describe(today.workplace, release.jobs, today.runs)
    changelog = (ROOT / "CHANGELOG.md").read_text()
    assert unannounced(breaks(release.surface, described), changelog, release.version) == []


def test_only_an_upgrade_step_of_a_later_release_announces_a_break():
    changelog = """
## 0.3.0
### Upgrading
Use `run.warnings` for `run.errata`, and give `--min-count 1`.
### New
`--pin` is faster.
## 0.2.0
### Upgrading
`--seed` is gone.
"""
    found = [
        "surface / python / Run / errata is gone",
        "surface / job_keys / induce / min_count / default was 1, and is 2",
        "surface / commands / induce / --pin is gone",
        "surface / commands / induce / --seed is gone",
    ]
    assert unannounced(found, changelog, "0.2.0") == found[2:]
    assert unannounced(found, changelog, "0.1.0") == found[2:3]


def test_only_the_names_that_the_docs_show_are_recorded(tmp_path):
    (tmp_path / "README.md").write_text("Call `run.table(name)`, or `tag --no-cache`, to hide it.")
    described = {
        "commands": {"tag": {"--no-cache": {}, "--hide": {}}, "hide": {}},
        "python": {"Run": {"table": {}, "hide": {}}},
    }
    assert documented.part_of(described, tmp_path) == {
        "commands": {"tag": {"--no-cache": {}}},
        "python": {"Run": {"table": {}}},
    }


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
        ("result_keys / show / keys", ["run"]),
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
        ("job_keys / induce / classes / required", GONE),
        ("job_keys / count / workers / maximum", GONE),
        ("python / Run / export / parameters / new", {"position": 3, "default": "None"}),
        ("jobs / induce / metrics / new", "number"),
        ("jobs / induce / tables / classes / new", "String"),
    ],
)
def test_an_addition_or_a_looser_limit_is_no_break(release, path, value):
    assert breaks(release.surface, edited(release, path, value)) == []
