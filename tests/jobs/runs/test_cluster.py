"""Two nodes of one CPU each, a Jobs API, and S3. The last tests kill a node, and add one."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import ray
import uvicorn
from ray.autoscaler.v2.scheduler import ResourceRequestSource, SchedulingNode

import syntope
from syntope.server import app
from syntope.server.service import Service
from syntope.server.settings import Settings
from syntope_core.errors import Ended, StorageError
from syntope_core.io import files
from syntope_core.store.runs import RunStore
from syntope_jobs import specs
from syntope_jobs.embeddings.steps import embedder
from syntope_jobs.runs import driving, rehearsal, submission
from syntope_jobs.runs.progress import Progress
from syntope_workers.runtime import capacity
from syntope_workers.runtime import cluster as on_ray
from syntope_workers.runtime import pool as actor_pool
from syntope_workers.runtime.calls import ActorCall, Task
from syntope_workers.runtime.cluster import OnRay
from syntope_workers.runtime.executor import call_on_pool
from syntope_workers.runtime.memory import MB, MemoryPlan
from syntope_workers.runtime.placement import Destination
from tests import models, s3, tiny_models
from tests.clusters import NODE, asked_for, autoscalers_view, two_nodes
from tests.conftest import ROOT
from tests.s3 import wait_for

STORE = "s3://bucket/store"
UNBOUNDED = MemoryPlan(None, 1024 * MB)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, classes):
    """`classes` comes first, so that the kernels that it compiles are sent to the nodes."""
    with (
        s3.server(tmp_path_factory.mktemp("s3")),
        two_nodes() as nodes,
        on_ray.joined(nodes.address),
    ):
        yield nodes


@pytest.fixture(scope="module")
def classes(prose, tmp_path_factory):
    store = tmp_path_factory.mktemp("alone")
    return syntope.induce(prose, classes=12, ray="off", store=store).table("classes")


@contextmanager
def serving(service):
    server = uvicorn.Server(uvicorn.Config(app.create(service, None), port=0, log_level="error"))
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        wait_for(lambda: server.started)
        yield syntope.Client(f"http://127.0.0.1:{server.servers[0].sockets[0].getsockname()[1]}")
    finally:
        server.should_exit = True
        thread.join()
        service.dispatcher.stop()  # else it would go on asking later tests' S3 servers


def test_a_job_sent_over_http_runs_on_both_nodes_from_s3(cluster, prose, classes):
    files.write("s3://bucket/text/prose.txt", prose.read_bytes())
    to = Destination(cluster.jobs_api, detached=True)
    with serving(Service(RunStore(STORE), Settings(allow=["s3://bucket/text"]), to)) as client:
        run = client.submit(
            {"kind": "induce", "corpus": ["s3://bucket/text/"], "classes": 12}
        ).wait()
        assert run.status == "succeeded", list(run.logs())
        assert run.table("classes").equals(classes)
        assert len(run.to_dict()["nodes"]) == 2
        assert client.query("select count(*) as n from classes").item() == len(classes)
        with pytest.raises(syntope.InputError, match="--allow"):
            client.submit({"kind": "count", "corpus": "s3://bucket/text/../store/store.json"})
    assert s3.SECRET not in str([run.to_dict(), *syntope.Store(STORE).run(run.id).logs()])


def test_a_local_input_is_staged_through_the_store(cluster, command, write):
    write("my texts/$(a).txt", "a b a\n")
    result = command(
        "count", "my texts", "--ray", cluster.jobs_api, "--store", STORE, "--json"
    ).json
    assert result["metrics"]["tokens"] == 3
    assert result["inputs"][0]["uri"].startswith(f"{STORE}/cache/inputs/")


def test_a_plain_ray_job_can_run_a_job_file(cluster, tmp_path):
    job = ["syntope", "run", ROOT / "jobs/examples/two-sentences.yaml", "--store", tmp_path]
    ray_command = Path(sys.executable).with_name("ray")
    subprocess.run(
        [ray_command, "job", "submit", "--address", cluster.jobs_api, "--", *job], check=True
    )
    run = syntope.Store(tmp_path).run("last")
    assert run.metrics["abstraction"] == 1
    assert run.to_dict()["nodes"]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("input", "put the input on S3 or in a shared folder"),
        ("store", "do not see the store"),
    ],
)
def test_a_cluster_that_does_not_fit_is_reported_with_the_remedy(cluster, write, fault, message):
    corpus, store = write("a.txt", "a b\n"), RunStore("syntope-store")
    manifest = rehearsal.draft(specs.build("count", {"corpus": corpus}), store)
    to = Destination(cluster.jobs_api, detached=True)
    attempt = submission.record(manifest, store, to)
    if fault == "input":
        corpus.unlink()
    if fault == "store":
        store.uri = "syntope-store"  # a path that only this process can follow
    with pytest.raises(syntope.InputError, match=message):
        submission.start(attempt, store, to, Progress())
    assert store.find(manifest.run).status == "failed"


def test_a_node_that_cannot_see_a_file_is_named(cluster):
    with pytest.raises(syntope.InputError, match="cannot see /no/such/store"):
        OnRay(UNBOUNDED, 0, print, shared=["/no/such/store"])


def test_a_store_that_fails_on_a_node_is_not_bad_input(cluster):
    with pytest.raises(StorageError, match="cannot read the store"):
        OnRay(UNBOUNDED, 0, print, shared=["s3://not a bucket/store.json"])


def free_cpus():
    return ray.available_resources().get("CPU", 0)


def test_a_job_says_what_it_waits_for_and_then_takes_what_is_free(cluster, monkeypatch, toy):
    monkeypatch.setattr(capacity, "PATIENCE", 0.2)
    squatters = [ray.util.placement_group([{"CPU": 1}]) for _ in range(2)]
    wait_for(lambda: all(squatter.wait(1) for squatter in squatters) and not free_cpus())
    with ThreadPoolExecutor() as threads:
        job = threads.submit(syntope.score, toy, partition="gold:upos")
        try:
            waiting = wait_for(
                lambda: [r for r in syntope.Store().runs() if r.to_dict()["waiting"]]
            )
        finally:
            ray.util.remove_placement_group(squatters[0])
        run = job.result()
    ray.util.remove_placement_group(squatters[1])
    reason = "Waiting for a free CPU: other work holds all 2 of the cluster's"
    assert waiting[0].to_dict()["waiting"] == reason
    assert any(line.endswith(reason) for line in run.logs())
    assert (run.metrics["classes"], run.to_dict()["waiting"]) == (6, None)


SQUATTER = """
import ray, sys
ray.init(sys.argv[1], log_to_driver=False)
actor = ray.remote(num_cpus=1)(type("Squatter", (), {"ping": lambda self: None}))
actors = [actor.remote() for _ in range(2)]
ray.get([each.ping.remote() for each in actors])
print("holding", flush=True)
sys.stdin.read()
"""


def test_a_job_says_when_anothers_actors_take_every_cpu_in_mid_step(cluster, monkeypatch):
    monkeypatch.setattr(capacity, "PATIENCE", 0.2)
    command = [sys.executable, "-c", SQUATTER, cluster.address]
    waits, others = [], []

    def tasks():
        others.append(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        assert b"holding\n" in iter(others[0].stdout.readline, b"")
        yield Task(int)

    def report_wait(reason):
        if others:
            waits.append(reason)
            others[0].stdin.close()

    assert list(OnRay(UNBOUNDED, 0, report_wait).run(tasks())) == [0]
    others[0].wait()
    assert waits == ["Waiting for a free CPU: other work holds all 2 of the cluster's", None]


def test_a_pool_takes_a_cpu_only_when_it_has_a_call_for_it(cluster):
    with closing(OnRay(UNBOUNDED, 0, print)) as executor, executor.pool("cpu") as pool:
        room = call_on_pool(pool, ActorCall(lambda actor: actor.room_for_shards))
        assert room == NODE["memory"] // 2
        assert len(list(executor.run([Task(os.getpid)]))) == 1  # on the pool, not behind it
        pool.grow()
        assert pool.size == 1
        wait_for(lambda: free_cpus() == 1)
        wait_for(lambda: len(set(pool.map([ActorCall(lambda _: os.getpid())] * 4))) == 2)
    wait_for(lambda: free_cpus() == 2)


def test_memory_per_node_keeps_workers_off_a_node_that_the_driver_fills(cluster):
    plan = MemoryPlan.for_job(None, None, with_ray=True, memory_per_node=1500 * MB)
    with closing(OnRay(plan, 0, print)) as executor:
        with executor.pool("cpu", plan.reserve(400 * MB, 0, "tables", ""), 2) as pool:
            rooms = pool.map([ActorCall(lambda actor: actor.room_for_shards)] * 4)
            assert (set(rooms), pool.size) == ({600 * MB}, 1)
        assert list(executor.nodes) == [cluster.second.node_id]
        wait_for(lambda: free_cpus() == 2)  # an idle job lets go of its actors


def test_a_job_that_loses_its_last_place_waits_for_another_and_can_be_resumed(cluster, monkeypatch):
    plan = MemoryPlan.for_job(None, None, with_ray=True, memory_per_node=1500 * MB)
    plan = plan.reserve(400 * MB, 0, "tables", "")
    is_gone, comes_back, nodes = False, False, capacity.Capacity.nodes

    def visible_nodes(self, fresh=False):
        return [node for node in nodes(self, fresh) if node.has_driver or not is_gone]

    def report_wait(reason):
        nonlocal is_gone
        if reason and "no node with room for a worker" in reason and comes_back:
            is_gone = False

    def work():
        with executor.pool("cpu", plan, 1) as pool:
            return call_on_pool(pool, ActorCall(lambda actor: "done"))

    monkeypatch.setattr(capacity.Capacity, "nodes", visible_nodes)
    with closing(OnRay(plan, 0, report_wait)) as executor:
        is_gone = True
        with pytest.raises(syntope.InputError, match="leaves no room"):
            work()
        comes_back = True
        assert work() == "done"
        is_gone, comes_back = True, False
        with pytest.raises(Ended, match="leaves no room"):
            work()
    wait_for(lambda: free_cpus() == 2)


@pytest.mark.parametrize("resource", ["CPU", "GPU"])
def test_a_job_asks_for_a_node_in_a_way_that_holds_nothing(cluster, resource):
    wait_for(lambda: free_cpus() == 2)
    groups = ray.util.placement_group_table()
    seen = []

    def is_asked_for():
        view = autoscalers_view()
        assert ray.util.placement_group_table() == groups
        assert free_cpus() == 2
        assert not view.cluster_resource_constraints  # which another user may have set
        seen.extend(view.pending_resource_requests)
        return bool(seen)

    wait_for(lambda: not autoscalers_view().pending_resource_requests)
    assert capacity.Capacity(60, print).wait_for_node(resource, resource, is_asked_for)
    wait_for(lambda: not autoscalers_view().pending_resource_requests)

    # Ray's autoscaler finds that none of the nodes will do, and that a new one would.
    def fits(labels):
        node = SchedulingNode("any", {resource: 1}, {resource: 1}, labels, status=None)
        return not node.try_schedule([seen[0].request], ResourceRequestSource.PENDING_DEMAND)[0]

    having = [node for node in autoscalers_view().node_states if resource in node.total_resources]
    assert [fits(dict(node.labels)) for node in having] == [False] * 2 * (resource == "CPU")
    assert fits({})


def test_a_missing_gpu_is_waited_for_and_then_refused(cluster):
    with pytest.raises(syntope.InputError, match="still has no GPU"):
        list(OnRay(UNBOUNDED, 0, print).run([Task(os.getpid)], "cuda"))


def test_a_long_job_does_not_wait_for_a_gpu_where_no_autoscaler_runs_the_nodes(cluster):
    waits = []
    assert list(OnRay(UNBOUNDED, 600, waits.append, is_worth_a_gpu_node=True).run([], "auto")) == []
    assert not any("GPU" in str(reason) for reason in waits)


def test_a_long_job_asks_for_a_gpu_and_waits_only_while_a_node_is_coming(cluster, monkeypatch):
    monkeypatch.setattr(capacity, "AUTOSCALER_ANSWERS_IN", 0)
    true_status, n_answers = capacity.get_cluster_status, 0

    def status(address):
        """An autoscaler that tries to start a node, and gives up."""
        nonlocal n_answers
        n_answers += 1
        if n_answers == 1:
            return replace(true_status(address), idle_nodes=[SimpleNamespace(instance_id="head")])
        wait_for(lambda: asked_for() == {"GPU": 1})
        return replace(true_status(address), **{"pending_nodes": ["one"]} if n_answers == 2 else {})

    monkeypatch.setattr(capacity, "get_cluster_status", status)
    for is_long in (False, True):
        executor = OnRay(UNBOUNDED, 600, print, is_worth_a_gpu_node=is_long)
        for _ in range(2):
            assert list(executor.run([], "auto")) == []
        assert n_answers == 3 * is_long
    wait_for(lambda: not asked_for())


def disturbed(kind, options, steps, harm):
    """Run a job, and do harm once in each of some steps, when its first results are in."""
    harmed = []

    class Saboteur(Progress):
        @contextmanager
        def step(self, label, total, unit):
            def advance(done):
                if done and label in steps and label not in harmed:
                    harmed.append(label)
                    harm()

            yield advance

    store, to = RunStore("syntope-store"), Destination("auto", detached=False)
    attempt = submission.record(rehearsal.draft(specs.build(kind, options), store), store, to)
    manifest = driving.carry_out(attempt, store, Saboteur())
    assert harmed == steps
    return syntope.Run(store, manifest)


def kill_the_workers():
    """Idle ones too, since all of a step's calls may end while the driver is doing this."""
    titles = ("ray::_run_task", "ray::_Actor", "ray::IDLE")
    killed = []
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error, IndexError):
            if process.cmdline()[0].startswith(titles):
                process.kill()
                killed.append(process)
    assert killed


def test_a_task_whose_worker_dies_is_repeated_and_the_job_says_so(cluster, tmp_path, capsys):
    def die_once():
        if not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return "done"

    said = []
    assert list(OnRay(UNBOUNDED, 0, said.append).run([Task(die_once)])) == ["done"]
    assert str(said).count("A worker died") == 1
    assert said[-1] is None  # so its status shows no wait
    assert not capsys.readouterr().out  # where --json and `tag -o -` write


def test_killing_a_worker_while_counting_and_an_actor_while_searching_changes_nothing(
    cluster, prose, write
):
    options = {"corpus": write("big.txt", prose.read_bytes() * 30), "classes": 12}
    run = disturbed("induce", options, ["Reading", "Searching: ci, 29 classes"], kill_the_workers)
    deaths = sum("A worker died" in line for line in run.logs())
    assert run.to_dict()["worker_deaths"] == deaths > 0
    assert run.table("classes").equals(
        syntope.induce(**options, ray="off", store="b").table("classes")
    )


def test_killing_an_actor_while_embedding_changes_nothing(cluster, monkeypatch):
    models.need(models.BERT)
    monkeypatch.setitem(embedder._ROWS_IN_A_SHARD, "text", 4)
    options = {"source": ROOT / "jobs/examples/grids/phrases.yaml", "model": models.BERT}
    run = disturbed("decompose", options | {"workers": 1}, ["Embedding"], kill_the_workers)
    alone = syntope.decompose(**options, ray="off", store="b")
    assert run.metrics["shares"] == pytest.approx(alone.metrics["shares"])


def test_killing_the_actors_of_a_model_changes_no_class_in_context(cluster, tmp_path, write):
    tiny_models.save("BertModel", tmp_path / "bert")
    corpus = write("w.txt", tiny_models.text(6000))
    options = {"corpus": corpus, "classes": 4, "model": tmp_path / "bert", "sample_tokens": 20_000}
    run = disturbed("induce", options, ["Reading vectors"], kill_the_workers)
    alone = syntope.induce(**options, ray="off", store="b")
    assert run.table("word_classes").equals(alone.table("word_classes"))
    assert run.table("tagger").equals(alone.table("tagger"))


def test_killing_a_node_changes_nothing(cluster, prose, classes):
    def kill_the_node():
        cluster.remove_node(cluster.second, allow_graceful=False)

    options = {"corpus": prose, "classes": 12}
    run = disturbed("induce", options, ["Searching: brown, 29 classes"], kill_the_node)
    assert run.table("classes").equals(classes)


def test_a_pool_asks_for_nodes_and_takes_up_and_inspects_one_that_joins(
    cluster, write, monkeypatch
):
    monkeypatch.setattr(actor_pool, "WORTH_A_NODE", 0)
    shared = write("shared", "")
    executor = OnRay(UNBOUNDED, 0, print, shared=[str(shared)])
    n_nodes = int(ray.cluster_resources()["CPU"])
    with closing(executor), executor.pool("cpu", most_actors=8) as pool:
        wait_for(lambda: pool.grow() or pool.size == n_nodes)
        wait_for(lambda: pool.grow() or asked_for() == {"CPU": 8 - n_nodes})
        joined = cluster.add_node(**NODE, dashboard_agent_listen_port=0)
        wait_for(lambda: pool.grow() or pool.size == n_nodes + 1)
        wait_for(lambda: pool.grow() or asked_for() == {"CPU": 7 - n_nodes})
        answer = pool.submit(n_nodes, ActorCall(lambda actor: None))
        shared.unlink()
        with pytest.raises(Ended, match="cannot see"):  # so the run keeps its checkpoints
            answer()
        shared.touch()
        pool.submit(n_nodes, ActorCall(lambda actor: None))()
    assert list(executor.nodes) == [joined.node_id]
    wait_for(lambda: not asked_for())
