"""How --memory and --memory-per-node are shared out on a cluster."""

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import syntope
from syntope_jobs.embeddings.steps.memory import coordinates_per_slab, plan_layers
from syntope_workers.runtime import memory
from syntope_workers.runtime.memory import MB, MemoryPlan
from syntope_workers.runtime.placement import Placement, Workload

SIZES = st.integers(1400, 200_000)  # in MB
CPUS = st.integers(1, 64)


@given(SIZES, st.integers(1, 60_000), st.none() | CPUS, CPUS)
@example(7630, 53_400, None, 64)
def test_more_memory_never_means_fewer_actors_or_less_room(size, more, workers, n_cpus):
    small, large = (MemoryPlan.for_job(n * MB, workers, with_ray=True) for n in (size, size + more))
    assert large.workers >= small.workers
    assert large.room_for_shards >= small.room_for_shards
    rooms = [p.room_on(n_cpus, 0, True, n_cpus) for p in (small, large)]
    assert rooms[1] >= rooms[0] >= small.room_for_shards
    n_actors = min(n_cpus, small.workers)
    assert memory.RAY_AND_DRIVER + n_actors * (memory.WORKER + rooms[0]) <= size * MB


@given(SIZES, st.none() | SIZES, CPUS, st.booleans())
def test_a_node_keeps_to_memory_per_node(per_node, total, n_cpus, has_driver):
    plan = MemoryPlan.for_job(total and total * MB, None, True, per_node * MB)
    n_actors = plan.workers_on(n_cpus, has_driver)
    assert 1 <= n_actors <= n_cpus
    room = plan.room_on(n_cpus, 0, has_driver, n_actors)
    fixed = memory.RAY_AND_DRIVER if has_driver else memory.RAY_ON_A_NODE
    assert fixed + n_actors * (memory.WORKER + room) <= per_node * MB


def test_a_large_layer_gets_fewer_actors_and_is_not_refused():
    plan = MemoryPlan.for_job(64_000 * MB, None, with_ray=True)
    assert 1 < plan_layers(plan, 100_000_000).workers < plan.workers
    with pytest.raises(syntope.InputError, match="need more --memory"):
        plan_layers(plan, 2_000_000_000)


def test_on_one_machine_the_tighter_bound_holds(command, toy):
    def plan(total, per_node):
        return Placement.choose("local", 8, total, "cpu", 0, Workload(), per_node).memory

    assert plan(8000 * MB, 3000 * MB).workers == plan(3000 * MB, None).workers == 3
    refusal = command("count", toy, "--memory", "8GB", "--memory-per-node", "500MB").refusal
    assert "--memory-per-node is too small" in refusal


@given(SIZES, st.none() | SIZES, st.none() | CPUS, CPUS, st.booleans())
def test_every_node_has_the_room_that_the_plan_counts_on(size, total, workers, n_cpus, has_driver):
    plan = MemoryPlan.for_job(total and total * MB, workers, True, size * MB)
    n_places = plan.workers_on(n_cpus, has_driver)
    room = plan.room_on(n_cpus, 0, has_driver, n_places)
    assert room >= plan.room_for_shards
    fixed = memory.RAY_AND_DRIVER if has_driver else memory.RAY_ON_A_NODE
    assert fixed + min(n_places, plan.workers or n_places) * (memory.WORKER + room) <= size * MB


def test_fewer_workers_make_room_on_a_node_and_a_refusal_names_the_binding_option():
    def slab(total, workers, rows):
        plan = MemoryPlan.for_job(total, workers, True, 64_000 * MB)
        return coordinates_per_slab(plan, rows)

    with pytest.raises(syntope.InputError, match=r"raise --memory-per-node, or lower --workers$"):
        slab(None, None, 10**8)
    assert slab(None, 1, 10**8) == 1
    with pytest.raises(syntope.InputError, match=r"raise --memory-per-node$"):
        slab(500_000 * MB, 1, 10**9)
    with pytest.raises(syntope.InputError, match=r"raise --memory$"):
        slab(8000 * MB, 1, 10**8)
