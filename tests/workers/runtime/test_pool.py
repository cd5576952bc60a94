import gzip
import os
import pickle
import signal
import time
from contextlib import closing

import psutil
import pytest
import ray

import syntope
from syntope_core.corpus import shards
from syntope_workers.runtime import pending
from syntope_workers.runtime import pool as actor_pool
from syntope_workers.runtime.calls import ActorCall, Task
from syntope_workers.runtime.cluster import OnRay
from syntope_workers.runtime.devices import local_gpus
from syntope_workers.runtime.embedded import embedded
from syntope_workers.runtime.executor import call_on_pool
from syntope_workers.runtime.memory import MB, MemoryPlan
from syntope_workers.runtime.placement import Placement, Workload
from tests import models
from tests.clusters import asked_for
from tests.conftest import ROOT
from tests.s3 import wait_for


@pytest.mark.parametrize("workers", [1, 2])
def test_embedded_ray_finds_the_same_classes_as_one_process(prose, workers):
    alone = syntope.induce(prose, classes=12, ray="off", store="alone")
    on_ray = syntope.induce(prose, classes=12, ray="local", workers=workers)
    assert on_ray.table("classes").equals(alone.table("classes"))
    assert on_ray.metrics == alone.metrics


def test_auto_starts_ray_only_for_a_large_input(monkeypatch):
    def chosen(large):
        return Placement.choose(
            "auto", None, None, "auto", 0, Workload(text_bytes=large * 24 * MB)
        ).ray

    assert (chosen(False), chosen(True)) == ("off", "local")
    monkeypatch.setenv("RAY_ADDRESS", "127.0.0.1:6379")
    assert chosen(False) == "127.0.0.1:6379"


@pytest.mark.skipif(local_gpus() > 0, reason="this machine has a GPU")
def test_cuda_without_a_gpu_is_refused_at_once(command, toy):
    words = ["score", toy, "--partition", "gold:upos", "--device", "cuda", "--ray", "local"]
    assert "no GPU" in command(*words).refusal
    assert not syntope.Store().runs()


def test_a_task_that_the_memory_monitor_ends_is_not_retried_for_ever(monkeypatch):
    monkeypatch.setenv("RAY_memory_usage_threshold", "0.001")
    monkeypatch.setattr(pending, "MOST_DEATHS", 2)
    with embedded(1, 0, 200 * MB), pytest.raises(ChildProcessError, match="low on memory"):
        list(OnRay(MemoryPlan(None, 0), 0, print).run([Task(time.sleep, 600)]))


class TestWithTwoFakedGPUs:
    @pytest.fixture(scope="class", autouse=True)
    @classmethod
    def cluster(cls):
        with embedded(cpus=2, gpus=2, object_store=200 * MB):
            yield

    @pytest.fixture
    def executor(self):
        with closing(OnRay(MemoryPlan(None, 0), 0, print, is_private=True)) as executor:
            yield executor

    @pytest.mark.parametrize(("device", "gpus"), [("auto", [[0], [1]]), ("cpu", [[], []])])
    def test_the_pool_has_an_actor_on_each(self, executor, device, gpus):
        with executor.pool(device, most_actors=8) as pool:
            wait_for(lambda: pool.grow() or pool.size == 2)
            asked = [
                pool.submit(i, ActorCall(lambda actor: ray.get_gpu_ids())) for i in range(pool.size)
            ]
            assert sorted(list(map(int, answer())) for answer in asked) == gpus

    def test_steps_share_their_processes_as_far_as_memory_allows(self, executor):
        def pids(pool):
            return set(pool.map([ActorCall(lambda actor: os.getpid())] * pool.size))

        with executor.pool("cpu", most_actors=1) as pool:
            assert pool.size == 1
            call_on_pool(pool, ActorCall(lambda actor: actor.models.update(left="behind")))
            wait_for(lambda: pool.grow(2) or pool.size == 2)
            both = pids(pool)
        assert len(both) == 2
        assert set(executor.run([Task(os.getpid)] * 2)) <= both
        with executor.pool("cpu", MemoryPlan(1, 0)) as pool:
            assert call_on_pool(pool, ActorCall(lambda actor: actor.models)) == {}
            [ended] = both - pids(pool)
            wait_for(lambda: not psutil.pid_exists(ended))

    def test_calls_go_to_whichever_actor_is_free(self, executor, tmp_path):
        def wait_for_the_last(actor):
            while not (tmp_path / "last").exists():
                time.sleep(0.01)

        calls = [wait_for_the_last, lambda _: None, lambda _: (tmp_path / "last").touch()]
        with executor.pool("cpu", most_actors=2) as pool:
            wait_for(lambda: pool.grow() or pool.size == 2)
            assert list(pool.map(map(ActorCall, calls))) == [None] * 3

    def test_cpus_feed_the_gpus_through_a_death_and_ask_for_more_gpus(self, monkeypatch, tmp_path):
        monkeypatch.setattr(actor_pool, "WORTH_A_NODE", 0)

        def on_gpu(actor, is_fatal):
            if is_fatal and not (tmp_path / "died").exists():
                (tmp_path / "died").touch()
                os._exit(1)
            return len(ray.get_gpu_ids())

        def feed(feeder, number):
            return len(ray.get_gpu_ids()), feeder.on_device(ActorCall(on_gpu, number == 8))

        said, sent, asked = [], [], set()

        def calls():
            """The pool asks for a GPU only while calls wait, so they go on until that is seen."""
            while len(sent) < (12 if 1 in asked else 5000):
                sent.append(ActorCall(feed, len(sent)))
                yield sent[-1]

        executor, results = OnRay(MemoryPlan(3, 0), 0, said.append), []
        with closing(executor), executor.pool("auto") as pool:
            for result in pool.feed(calls()):
                results.append(result)
                asked.add(asked_for()["GPU"])
        assert 1 in asked  # the third of its three workers
        assert results == [(0, 1)] * len(sent)
        assert str(said).count("A worker died") == 1
        wait_for(lambda: not asked_for())

    def test_a_shared_value_reaches_every_call_and_is_part_of_none(self, executor):
        with executor.pool("cpu") as pool:
            shared = pool.share(bytes(MB))
            calls = [ActorCall(lambda actor, value: len(value()), shared)] * 3
            assert list(pool.map(calls)) == [MB] * 3
            assert len(pickle.dumps(shared)) < 1000

    def test_the_tests_time_limit_ends_a_wait_in_ray(self):
        never = ray.remote(num_cpus=3)(lambda: None).remote()
        signal.setitimer(signal.ITIMER_REAL, 0.5, 600)  # brings the limit forward
        with pytest.raises(SystemExit):
            ray.get(never, timeout=60)
        ray.cancel(never)

    def test_a_death_is_not_blamed_on_memory(self, executor, monkeypatch):
        monkeypatch.setattr(pending, "MOST_DEATHS", 1)
        with pytest.raises(ChildProcessError, match="a worker died") as raised:
            list(executor.run([Task(os._exit, 1)]))
        assert "low on memory" not in str(raised.value)

    @pytest.mark.skipif(local_gpus() > 0, reason="this machine has a GPU")
    def test_cuda_is_refused_where_torch_sees_no_gpu(self, executor):
        with pytest.raises(syntope.InputError, match="torch can use no GPU"), executor.pool("cuda"):
            pass

    def test_scores_equal_those_of_one_process(self, toy):
        on_ray = syntope.score(toy, partition="gold:upos")
        assert (
            on_ray.metrics
            == syntope.score(toy, partition="gold:upos", ray="off", store="b").metrics
        )

    def test_a_process_ends_with_its_task_on_a_gpu_and_so_frees_its_memory(self):
        pids = list(OnRay(MemoryPlan(1, 0), 0, print).run([Task(os.getpid)] * 2, "auto"))
        assert len(set(pids)) == 2
        wait_for(lambda: not any(map(psutil.pid_exists, pids)))

    def test_tasks_that_want_a_gpu_get_one_each(self):
        assert [
            len(gpus)
            for gpus in OnRay(MemoryPlan(None, 0), 0, print).run(
                [Task(ray.get_gpu_ids)] * 2, "auto"
            )
        ] == [1, 1]

    def test_a_grid_is_embedded_and_decomposed_as_in_one_process(self):
        models.need(models.MINILM)
        on_ray = syntope.run(ROOT / "jobs/examples/attributes.yaml")
        alone = syntope.run(ROOT / "jobs/examples/attributes.yaml", ray="off", store="b")
        assert on_ray.metrics["shares"] == pytest.approx(alone.metrics["shares"])

    def test_a_workers_error_reaches_the_user_plainly(self, command, write):
        assert "line 2: byte 0xff" in command("count", write("a.txt", b"a\n\xff\n")).refusal

    @pytest.mark.parametrize("pack", [bytes, gzip.compress])
    def test_one_big_file_is_cut_for_all_workers(self, prose, write, pack):
        corpus = write("big", pack(prose.read_bytes() * 12))
        store = syntope.Store()
        syntope.count(corpus, store=store)
        [text] = (entry for entry in os.walk(store.uri) if entry[0].endswith("/text"))
        assert len(text[2]) >= shards.FEWEST_SHARDS
