"""The wrong results of releases: which runs warn, and that cached vectors are not used."""

import hashlib

import pytest

import syntope
from tests.promises import product
from tests.promises.release import WRITTEN_IN, Release, rewrite_runs

OF_WORD_VECTORS = {
    "embed-corpus",
    "embed-other-corpus",
    "probe",
    "induce-vectors",
    "induce-several-vectors",
    "induce-several-vectors@3",
    "induce-several-vectors@4",
}
# The runs that read a causal model's vectors, themselves or through another run.
WITHOUT_START_TOKEN = OF_WORD_VECTORS | {
    "embed-grid",
    "decompose",
    "decompose-missing",
    "independence",
    "intervene",
}
OF_BOTH_RELEASES = {"no start token": WITHOUT_START_TOKEN, "the noise between": {"decompose"}}
ERRATA = {
    "0.1.0": OF_BOTH_RELEASES
    | {
        "word vectors of another corpus": OF_WORD_VECTORS,
        "looks more additive than it is": {"decompose-missing"},
    },
    "0.2.0": OF_BOTH_RELEASES,
}


@pytest.fixture
def assert_warns_if_it_should(release):
    def check(name, text):
        errata = ERRATA[release.version]
        expected = {fault for fault, names in errata.items() if name in names}
        assert {fault for fault in ERRATA["0.1.0"] if fault in text} == expected, name
        assert ("may be wrong; repeat" in text) == bool(expected), name

    return check


def test_show_warns_on_exactly_the_runs_that_may_be_wrong(
    store, command, assert_warns_if_it_should
):
    for run in store.runs():
        words = ["show", run.id, "--store", "store"]
        assert_warns_if_it_should(run.name, command(*words).err)
        assert_warns_if_it_should(run.name, " ".join(command(*words, "--json").json["warnings"]))
        assert_warns_if_it_should(run.name, " ".join(run.warnings))


@pytest.mark.parametrize("name", ["probe", "decompose-missing", "score"])
@pytest.mark.parametrize("release", [Release("0.1.0")])
def test_reports_exports_and_comparisons_warn_and_change_no_file(
    store, command, tmp_path, name, assert_warns_if_it_should
):
    def contents():
        return {path: path.read_bytes() for path in tmp_path.glob("store/**/*") if path.is_file()}

    before = contents()
    for verb, *options in [
        ["report", "-o", "page.html"],
        ["report", "-o", "figure.svg"],
        ["export", "--format", "csv"],
        ["compare", "count"],
    ]:
        outcome = command(verb, name, *options, "--store", "store")
        assert outcome.status == 0, outcome.err
        assert_warns_if_it_should(name, outcome.err)
    assert_warns_if_it_should(name, (tmp_path / "page.html").read_text())
    assert contents() == before


@pytest.mark.parametrize("release", [Release("0.2.0")])
def test_the_server_warns_in_its_answers_and_on_its_pages(
    store, tmp_path, assert_warns_if_it_should
):
    with product.serving(tmp_path) as http:
        for run in syntope.Client(str(http.base_url)).runs():
            assert_warns_if_it_should(run.name, " ".join(run.warnings))
        for name in ("embed-corpus", "count"):
            assert_warns_if_it_should(name, http.get(f"/v1/runs/{name}").text)
            assert_warns_if_it_should(name, http.get(f"/runs/{name}").text)
        assert http.get("/runs").text.count("may be wrong; repeat") == len(WITHOUT_START_TOKEN)


def test_the_same_jobs_do_not_warn_today(today):
    for name, run in today.runs.items():
        assert "may be wrong" not in " ".join(run.warnings), name


@pytest.mark.parametrize(
    ("job", "doubtful"),
    [
        ({"kind": "induce", "classes": 4, "vectors": "embed-corpus"}, "embed-corpus"),
        ({"kind": "decompose", "source": "embed-other-corpus"}, "embed-other-corpus"),
        ({"kind": "tag", "partition": "induce-several-vectors@3"}, "induce-several-vectors@3"),
        ({"kind": "tag", "partition": "induce"}, None),
        ({"kind": "decompose", "source": "embed-grid"}, "embed-grid"),
    ],
)
@pytest.mark.parametrize("release", [Release("0.1.0")])
def test_a_new_job_warns_if_it_reads_a_run_that_may_be_wrong(store, tmp_path, job, doubtful):
    corpus = {} if "source" in job else {"corpus": "inputs/animals.conllu"}
    run = product.run_job(tmp_path, job | corpus)
    found = [warning for warning in run.warnings if "repeat that run" in warning]
    assert [warning.split()[1] for warning in found[:1]] == ([doubtful] if doubtful else [])


def vector_cache(store_folder, model, revision):
    """Where 0.1.0 kept a model's vectors."""
    choice = f"name='{model}', revision='{revision}', dtype='float32', trust_remote_code=False"
    key = hashlib.sha256(f"(1, Choice({choice}))".encode()).hexdigest()[:32]
    return store_folder / "cache/vectors" / key


@pytest.mark.parametrize("release", [Release("0.1.0")])
def test_vectors_that_the_release_cached_are_never_reused(release, store, today, tmp_path):
    def vectors(run):
        return run.table("vectors")["vector"].to_list()

    # The release gave the second corpus the vectors of the first.
    poisoned = store.run("embed-other-corpus")
    assert vectors(poisoned) == vectors(store.run("embed-corpus"))
    # The cache's key holds the model's path, so the cache has to move with the model to be found.
    written, moved = (
        vector_cache(tmp_path / "store", folder / "inputs/model", poisoned.metrics["revision"])
        for folder in (WRITTEN_IN, tmp_path)
    )
    written.rename(moved)

    for name in ("embed-other-corpus", "embed-grid"):
        run = product.run_job(tmp_path, release.jobs[name])
        assert vectors(run) == vectors(today.runs[name])
        assert not run.metrics["vectors_reused"]
    assert vectors(today.runs["embed-other-corpus"]) != vectors(poisoned)


@pytest.mark.parametrize("release", [Release("0.2.0")])
def test_a_verdict_on_a_model_with_no_softmax_is_marked(store, tmp_path):
    def with_an_encoder(manifest):
        if manifest.get("name") == "independence":
            manifest["metrics"]["family"] = "sentence-transformers"

    rewrite_runs(tmp_path / "store", with_an_encoder)
    assert "cosines of a model with no softmax" in store.run("independence").warnings[0]


@pytest.mark.parametrize("release", [Release("0.2.0")])
def test_exporting_a_tagger_that_holds_rare_words_says_so(store, command):
    exported = command("export", "train", "--format", "tagger", "-o", "t", "--store", "store")
    assert exported.status == 0 and "rare words and numbers" in exported.err
