"""The replay of small recordings, whose times can be worked out on paper."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.simulation.recording import (
    Batch,
    Call,
    DriverWork,
    PoolEvent,
    RayCosts,
    Recording,
    Result,
    Round,
    RoundEvent,
    Work,
)
from benchmarks.simulation.simulator import Cluster, replay, shared_out


def call(cpu=0, shards=(), **others):
    return Call("function", Work(cpu=cpu), [Work(cpu=each) for each in shards], **others)


def own(cpu=0, **others):
    return DriverWork("step", Work(cpu=cpu), **others)


def results(n_calls, batch=0):
    return [Result("step", batch, number) for number in range(n_calls)]


def of_tasks(calls, **others):
    return Recording(events=results(len(calls)), batches=[Batch(calls, **others)])


def on_pool(recording, most_actors=None, seconds_to_start=0):
    opening = PoolEvent("open", most_actors, seconds_to_start)
    return replace(recording, events=[opening, *recording.events, PoolEvent("close")])


def of_round(*calls, then=(), **others):
    events = [RoundEvent("step", 0, "send"), RoundEvent("step", 0, "await"), *then]
    return on_pool(Recording(events=events, rounds=[Round(list(calls), **others)]))


def seconds(recording, workers, **others):
    return pytest.approx(replay(recording, Cluster(workers, **others)).seconds)


@pytest.mark.parametrize(("workers", "expected"), [(1, 12), (2, 6), (5, 3), (12, 1), (64, 1)])
def test_equal_tasks_go_in_waves(workers, expected):
    assert seconds(of_tasks([call(1)] * 12), workers) == expected


def test_short_tasks_go_on_beside_a_long_one_but_for_one_that_is_queued_behind_it():
    assert seconds(of_tasks([call(10), *[call(1)] * 10]), 2) == 11


def test_the_last_task_waits_for_a_free_worker():
    assert seconds(of_tasks([call(10), call(1), call(1)]), 2) == 10


def test_a_batch_waits_for_the_one_before_it_and_for_the_driver():
    events = [own(2), *results(2), own(3), *results(1, batch=1)]
    batches = [Batch([call(1), call(4)]), Batch([call(5)])]
    assert seconds(Recording(events=events, batches=batches), 64) == 2 + 4 + 3 + 5


def test_the_driver_makes_tasks_while_workers_run_them():
    recording = of_tasks([call(4)] * 8, making=[[own(1)]] * 8 + [[own(0.5)]])
    assert seconds(recording, 1) == 2 + 8 * 4  # it makes one task ahead for each worker
    assert seconds(recording, 64) == 8 * 1 + 0.5 + 4


def test_a_task_that_is_made_from_the_result_of_another_waits_for_it():
    first = Batch([call(1), call(6)])
    second = Batch([call(10), call(2)], making=[[result] for result in results(2)])
    assert seconds(Recording(events=results(2, batch=1), batches=[first, second]), 4) == 6 + 10


def test_the_driver_works_on_a_result_while_later_tasks_run():
    first, second = results(2)
    recording = Recording(events=[first, own(3), second], batches=[Batch([call(1), call(5)])])
    assert seconds(recording, 2) == 5


def test_the_driver_sends_one_call_at_a_time():
    costs = RayCosts(driver=0.1, worker=0.5, driver_per_byte=0.001, worker_per_byte=0.01)
    recording = of_tasks([call(20, sent=70, returned=30)] * 10)
    opening, sending = 10 * 0.1, 10 * 0.2
    assert seconds(recording, 10, ray_costs=costs) == opening + sending + 20 + 1.5


def test_s3_takes_the_place_of_the_disk():
    work = Work(cpu=1, blocked=2, disk=4, requests=64, round_trips=10, store_bytes=1000)
    recording = Recording(events=[DriverWork("step", work)])
    assert seconds(recording, 8) == 7
    assert seconds(recording, 8, s3_latency=0.02) == 3.2
    assert seconds(recording, 8, s3_latency=0.02, s3_bandwidth=100) == 13.2


def test_some_tasks_are_needed_only_on_s3():
    recording = of_tasks([Call("bundle", Work(round_trips=5))] * 4, is_for_s3_only=True)
    assert seconds(recording, 2) == 0
    assert seconds(recording, 2, s3_latency=0.1) == 1


def test_every_worker_loads_its_code_once():
    recording = of_tasks([call(1, loading=2)] * 4 + [call(1, loading=3)] * 4)
    assert seconds(recording, 1) == 3 + 8
    assert seconds(recording, 4) == 3 + 2
    assert seconds(recording, 8) == 3 + 1


def test_every_actor_builds_the_tables_that_its_calls_need_once():
    calls = [call(1, needs=["first"])] * 4 + [call(1, needs=["second"])] * 4
    preparations = {"first": Work(cpu=10), "second": Work(cpu=20)}
    recording = on_pool(replace(of_tasks(calls), preparations=preparations))
    assert seconds(recording, 1) == 10 + 20 + 8
    assert seconds(recording, 4) == 10 + 20 + 2


def test_a_pool_keeps_to_its_bound():
    assert seconds(on_pool(of_tasks([call(1)] * 8), 2, seconds_to_start=3), 64) == 3 + 4


def test_a_pool_grows_and_the_tasks_after_it_have_every_worker():
    growing, closing = PoolEvent("grow", most_actors=4), PoolEvent("close")
    events = [PoolEvent("open", 1), *results(8), growing, *results(8, 1), closing, *results(8, 2)]
    assert seconds(Recording(events=events, batches=[Batch([call(1)] * 8)] * 3), 64) == 8 + 2 + 1


def test_a_later_step_takes_over_the_actors_with_the_code_that_they_have_loaded():
    first, second = Batch([call(1, loading=5)] * 2, opening=3), Batch([call(1, loading=6)] * 2)
    events = [*results(2), PoolEvent("open"), *results(2, batch=1)]
    assert seconds(Recording(events=events, batches=[first, second]), 2) == 3 + 6 + 2


def test_calls_that_are_bound_to_a_shard_wait_for_its_actor():
    assert seconds(on_pool(of_tasks([call(1)] * 4, shards=[0, 2, 4, 1])), 2) == 3


def test_a_round_deals_out_its_shards_in_their_order():
    recorded = Round([call(1, shards=[10, 12, 14]), call(3, shards=[11, 13])])
    calls = shared_out(recorded, 3)
    assert [[work.cpu for work in each.shards] for each in calls] == [[10, 13], [11, 14], [12]]
    assert [each.work.cpu for each in calls] == [2, 2, 2]


@pytest.mark.parametrize(("workers", "expected"), [(1, 12), (2, 8), (4, 7), (64, 7)])
def test_a_round_takes_what_every_actor_repeats_and_the_largest_share(workers, expected):
    assert seconds(of_round(call(2, shards=[5, 1]), call(2, shards=[2, 2])), workers) == expected


@pytest.mark.parametrize(("workers", "expected"), [(1, 0), (2, 1), (4, 3), (64, 7)])
def test_more_answers_take_the_driver_longer_to_add_up(workers, expected):
    calls = [call(shards=[0] * 4)] * 2
    assert seconds(of_round(*calls, then=[own(adding_up=1)]), workers) == expected


def test_a_call_to_one_actor_is_not_repeated_by_the_others():
    outcome = replay(of_round(call(2), is_for_all=False), Cluster(16))
    assert (outcome.seconds, outcome.steps["step"].calls) == (2, 1)


def test_time_is_booked_to_the_step_and_to_its_cause():
    saving = DriverWork("saving", Work(cpu=1, requests=3, round_trips=2))
    recording = of_tasks([call(5), call(2)])
    recording.events.append(saving)
    steps = replay(recording, Cluster(2, RayCosts(driver=1), s3_latency=0.25)).steps
    assert (steps["step"].ray, steps["step"].waiting, steps["step"].busy) == (2, 4, 7)
    assert (steps["saving"].own, steps["saving"].store, steps["saving"].requests) == (1, 0.5, 3)


@given(st.lists(st.integers(0, 50), min_size=1, max_size=40), st.integers(1, 9))
def test_a_batch_takes_a_workers_share_and_at_most_two_of_its_longest_calls_more(times, workers):
    outcome = replay(of_tasks(list(map(call, times))), Cluster(workers))
    share = sum(times) / workers
    assert max(share, *times) <= outcome.seconds <= share + 2 * max(times)
    assert outcome.steps["step"].busy == sum(times)


def test_a_recording_is_read_back_as_it_was_saved(tmp_path):
    recording = of_round(call(1, shards=[2], needs=["tables"]), then=[own(1, adding_up=2)])
    recording.batches.append(Batch([call(3)], making=[[own(4), *results(1)]]))
    recording.save(tmp_path / "recording.json")
    assert Recording.load(tmp_path / "recording.json") == recording
