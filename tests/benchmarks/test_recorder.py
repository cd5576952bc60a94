"""Recording a real job on Ray."""

import json
import subprocess

import pytest

import syntope
from benchmarks.measure import RECORD
from benchmarks.simulation.recording import DriverWork, Recording
from benchmarks.simulation.simulator import Cluster, replay


@pytest.fixture(scope="module")
def recorded(toy, tmp_path_factory):
    """The recording of `induce` on two workers, and the command's result."""
    folder = tmp_path_factory.mktemp("recorded")
    job = ["induce", toy, "--classes", "4", "--ray", "local", "--workers", "2", "--json"]
    done = subprocess.run([*RECORD, "recording.json", *job], cwd=folder, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return Recording.load(folder / "recording.json"), json.loads(done.stdout)


def test_recording_does_not_change_the_result(recorded, toy):
    _, result = recorded
    assert result["metrics"] == syntope.induce(toy, classes=4, ray="off").to_dict()["metrics"]


def test_the_replay_makes_every_call_that_ray_answered_in_the_step_that_sent_it(recorded):
    recording, result = recorded
    steps = replay(recording, Cluster(2)).steps
    assert sum(step.calls for step in steps.values()) == sum(result["nodes"].values())
    assert steps.keys() >= result["timings"].keys()
    assert steps["Reading"].calls > 0 == steps["Reading"].rounds
    assert steps["Reading"].requests > steps["Reading"].calls


def test_the_hooks_see_the_shards_of_the_search_and_the_sums_of_its_answers(recorded):
    """Without those, the replay could not share a round out among other actors."""
    recording, _ = recorded
    searching = [each for each in recording.rounds if each.calls[0].shards]
    assert len(searching) > len(recording.rounds) / 2
    assert all([len(call.shards) for call in each.calls] == [1, 1] for each in searching)
    assert any(isinstance(event, DriverWork) and event.adding_up for event in recording.events)
