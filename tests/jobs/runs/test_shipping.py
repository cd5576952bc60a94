"""Jobs on a cluster whose head has no syntope, and whose other node has another version."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from contextlib import closing
from importlib import metadata
from pathlib import Path

import polars as pl
import pytest
import ray
from polars.testing import assert_frame_equal

import syntope
from syntope_core.io import files, parquet
from syntope_workers.runtime.calls import ActorCall
from syntope_workers.runtime.cluster import OnRay, joined
from syntope_workers.runtime.memory import MemoryPlan
from tests import s3
from tests.clusters import two_nodes
from tests.conftest import ROOT
from tests.service.server.serving import serve_command

PASSWORD = "correct-horse-battery"


def python_without_syntope(folder):
    """The interpreter of a new environment, which has all that this one has but syntope."""
    venv.create(folder, symlinks=True)
    [packages] = folder.glob("lib/*/site-packages")
    for package in Path(sysconfig.get_path("purelib")).iterdir():
        if "syntope" not in package.name:
            (packages / package.name).symlink_to(package)
    return folder / "bin/python"


def another_version(folder):
    """A syntope that fails whatever imports it."""
    for package in ("syntope", "syntope_jobs", "syntope_workers", "syntope_core"):
        (folder / package).mkdir()
        (folder / package / "__init__.py").write_text("raise SystemExit('the old version ran')")
    (folder / "syntope-0.0.1.dist-info").mkdir()
    (folder / "syntope-0.0.1.dist-info/METADATA").write_text("Name: syntope\nVersion: 0.0.1\n")
    return str(folder)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    python = python_without_syntope(tmp_path_factory.mktemp("bare"))
    old = another_version(tmp_path_factory.mktemp("old"))
    with s3.server(tmp_path_factory.mktemp("s3")), pytest.MonkeyPatch.context() as patch:
        patch.delenv("PYTHONPATH", raising=False)
        patch.setenv("NUMBA_OPT", "0")  # what the nodes have to compile, they compile sooner
        assert b"No module" in subprocess.run([python, "-msyntope"], capture_output=True).stderr
        with two_nodes(python, PYTHONPATH=old) as nodes:
            patch.undo()
            yield nodes


def everything_in(store):
    return b"".join(map(files.read, files.tree(files.absolute(store))))


def test_a_driver_on_a_node_gives_its_code_to_actors_on_both_nodes(cluster):
    has_kernels = any((ROOT / "core").rglob("*.nbi"))

    def whereabouts(actor):
        assert any(Path(files.__file__).parents[1].rglob("*.nbi")) == has_kernels
        return metadata.version("syntope"), sys.prefix, ray.get_runtime_context().get_node_id()

    with (
        joined(cluster.address),
        closing(OnRay(MemoryPlan(None, 0), 0, print)) as executor,
        executor.pool("cpu", most_actors=2) as pool,
    ):
        s3.wait_for(lambda: pool.grow() or pool.size == 2)
        answers = [pool.submit(number, ActorCall(whereabouts))() for number in range(2)]
    versions, prefixes, nodes = map(set, zip(*answers, strict=True))
    assert (versions, len(nodes)) == ({syntope.__version__}, 2)
    assert sys.prefix not in prefixes


def test_the_tutorial_runs_as_it_is_written(cluster, monkeypatch):
    page = (ROOT / "docs/pipeline.md").read_text()
    page = page.replace("http://head:8265", cluster.jobs_api).replace("head:6379", cluster.address)
    (_, export), *blocks = re.findall(r"^```(sh|python)\n(.*?)^```", page, re.M | re.S)
    monkeypatch.setenv(*export.split()[1].split("="))
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=":")
    shutil.copy(ROOT / "tests/taggers/format-3.tagger", "my.tagger")
    session, printed = {"__name__": "__main__"}, []
    try:
        for language, code in blocks:
            if language == "sh":
                printed.append(subprocess.check_output(["bash", "-ec", code], text=True))
            else:
                exec(code, session)
    finally:
        ray.shutdown()

    manual, store = session["manual"], syntope.Store()
    assert len(store.run("classes").to_dict()["nodes"]) == 2
    assert len(session["joined"]) == store.run("monday").metrics["tokens"]
    matches = pl.read_csv("concordance.csv").join(manual, left_on="document", right_on="id")
    assert len(matches) > 20
    for text, start, end in matches.select("text", "start", "end").rows():
        assert text[start:end].lower().startswith("is not")
    assert store.run("tuesday").table("documents")["document"].equals(session["tuesday"]["id"])
    assert printed[-1].split()[-1].replace(",", "") == str(len(manual))

    parts = map(parquet.read, files.tree("s3://bucket/tokens"))
    tagged = pl.concat(map(pl.DataFrame, parts)).sort("id", "start")
    alone = session["tagger"].tag_texts(manual["text"])
    alone = alone.with_columns(id=manual["id"].gather(alone["text"])).drop("text")
    assert_frame_equal(tagged, alone.sort("id", "start"))


def runtime_env(write, key, start_up):
    """A file whose `key` sends a module, by which each process of a job runs `start_up` first."""
    write("settings/mine/sitecustomize/__init__.py", f"import os, sys\n{start_up}\n")
    return write(
        "settings/env.yaml",
        f"{key}\n"
        "excludes: [runs/]\n"  # syntope has such a folder too
        f"env_vars: {{PASSWORD: {PASSWORD}, THREADS: 1}}\n"
        "config: {setup_timeout_seconds: 500, eager_install: false}\n",
    )


def test_the_server_of_a_new_install_sends_its_code_and_its_own_runtime_env(
    cluster, tmp_path, write, monkeypatch
):
    pip = [sys.executable, "-m", "pip", "--quiet", "install", "--no-deps", "--no-index"]
    subprocess.run([*pip, "--no-build-isolation", "-t", "site", ROOT], check=True)
    write("site/syntope_core/mark.py", "OF = 'wheel'")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    file = runtime_env(
        write,
        "py_modules: [mine/sitecustomize]",
        "from syntope_core import errors, mark\n"
        f"with open('{tmp_path}/seen', 'a') as seen:\n"
        "    password = os.environ['PASSWORD']\n"
        "    print(mark.OF, password, errors.redacted(password), file=seen)",
    )
    job = {"kind": "count", "corpus": str(write("a.txt", "a b a\n")), "workers": 1}
    with serve_command("--ray", cluster.jobs_api, "--runtime-env", file) as client:
        with pytest.raises(syntope.InputError, match="the server decides"):
            client.submit(job | {"runtime_env": str(file)})
        run = client.submit(job).wait()
    assert run.metrics.get("tokens") == 3, run.to_dict()["error"]
    sent = Path(cluster.head_node.get_session_dir_path()).rglob("syntope_core/mark.py")
    assert not any((tmp_path / "site").rglob("*.nbi"))
    assert any(any(mark.parent.rglob("*.nbi")) for mark in sent)  # so a worker has compiled it
    seen = Path("seen").read_text().splitlines()
    assert len(seen) >= 3  # Ray's supervisor, the driver and a worker
    assert set(seen) == {f"wheel {PASSWORD} <PASSWORD>"}
    assert PASSWORD.encode() not in everything_in("syntope-store")


def test_resume_reads_the_runtime_env_again_and_no_error_holds_a_value(
    cluster, command, write, monkeypatch
):
    url = "'https://me:token@host/a.zip?sig=abc'"
    told = f"os.environ['PASSWORD'], {url}, os.listdir()"
    failure = f"print({told}, flush=True); os._exit(1)"
    write("settings/mine/.env", "KEY=secret")
    start_up = f"if 'syntope_jobs.runs.detached' in sys.orig_argv: {failure}"
    runtime_env(write, "working_dir: mine", start_up)
    options = ["--ray", cluster.jobs_api, "--runtime-env", "settings/env.yaml"]
    first = command("count", write("a.txt", "a b\n"), *options)
    shown = "<PASSWORD> https://<secret>@host/a.zip?sig=<secret> ['sitecustomize']"
    assert f"dependencies on every node ({shown})" in first.refusal
    assert ".py" not in first.err  # Ray's notes on its uploads
    monkeypatch.chdir("settings/mine")
    assert command("resume", "last", "--store", "../../syntope-store").refusal == first.refusal
    assert PASSWORD.encode() not in everything_in("../../syntope-store")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("py_modules: [a.txt]", "py_modules entry must be"),
        ("working_dir: local:///no/such/folder", "/no/such/folder"),
    ],
)
def test_a_runtime_env_that_ray_cannot_use_fails_the_run(cluster, command, write, content, cause):
    options = ["--ray", cluster.jobs_api, "--runtime-env", write("env.yaml", content)]
    refusal = command("count", write("a.txt", "a b\n"), *options).refusal
    assert cause in refusal
    assert "install syntope" not in refusal
    assert syntope.Store().run("last").status == "failed"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "cannot be read"),
        ("", "maps keys"),
        (f"PASSWORD={PASSWORD}", "maps keys"),
        (f"env_var: {{PASSWORD: {PASSWORD}}}", "did you mean env_vars?"),
        (f"env_vars: [PASSWORD={PASSWORD}]", "must be of type Dict"),
        (f"env_vars: {{PASSWORD: [{PASSWORD}]}}", "the value of PASSWORD"),
        (f"env_vars:\n  PASSWORD: *{PASSWORD}", "line 2: found undefined alias; quote"),
        (f"env_vars:\n  PASSWORD: '{PASSWORD}", "line"),
        ("working_dir: nowhere", "nowhere"),
        ("pip: nowhere.txt", "nowhere.txt"),
        ("config: {setup_timeout_seconds: soon}", "setup_timeout_seconds"),
        ("image_uri: mine", "cannot send syntope's code"),
    ],
)
def test_a_bad_runtime_env_is_refused_before_anything_is_sent(command, write, content, cause):
    if content is not None:
        write("env.yaml", content)
    options = ["--ray", "http://127.0.0.1:1", "--runtime-env", "env.yaml"]
    refusal = command("count", write("a.txt", "a b\n"), *options).refusal
    assert cause in refusal
    assert "env.yaml" in refusal
    assert PASSWORD not in refusal
    assert not Path("syntope-store").exists()


@pytest.mark.parametrize("words", [["count", "a.txt"], ["serve", "--ray", "off"]], ids=str)
def test_a_runtime_env_that_would_have_no_effect_is_refused(command, write, words):
    write("a.txt", "a b\n")
    port = ["--port", 0] * (words[0] == "serve")
    assert "--ray http://" in command(*words, *port, "--runtime-env", write("e.yaml", "{}")).refusal
