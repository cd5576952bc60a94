"""Clusters that a job cannot use."""

import socket

import pytest

import syntope
from syntope_workers.runtime import cluster, jobs_api
from syntope_workers.runtime.embedded import confined


@pytest.fixture
def silent():
    """The address of a server that takes connections, and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield f"127.0.0.1:{server.getsockname()[1]}"


def test_a_jobs_api_that_never_answers_is_given_up(monkeypatch, silent):
    monkeypatch.setattr(jobs_api, "_TIMEOUT", 0.1)
    with confined(), pytest.raises(ConnectionError, match="timed out"):
        jobs_api.JobsApi(f"http://{silent}").check()


def test_a_machine_that_is_no_node_is_sent_to_the_jobs_api(monkeypatch, silent):
    monkeypatch.setattr(cluster, "_JOINING_TIME", 0.4)
    monkeypatch.setattr(cluster, "find_node_ids", set)  # this machine may be running another Ray
    with pytest.raises(syntope.InputError, match=r"--ray http://127\.0\.0\.1:8265"):
        cluster.joined(silent).__enter__()
