"""The processes that run the server's queries."""

import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

import syntope
from tests import s3
from tests.processes import is_gone
from tests.s3 import wait_for
from tests.service.pictured import induction
from tests.service.server.serving import serve_command

ENDLESS = "select sum(i) from range(10000000000000) t(i)"
S3_STORE = "s3://bucket/store"


@pytest.fixture
def served(write):
    """A server's process and a client of it, in a folder whose files must not be imported."""
    induction(20, 2)
    write("duckdb.py", "raise SystemExit('the working folder was imported')")
    with serve_command("--read-only", "--query-seconds", "600") as client:
        yield psutil.Process(client.process.pid), client


def test_queries_at_once_each_get_their_own_answer_and_leave_no_process(served):
    server, client = served

    def ask(number):
        sql = f"select {number} n, count(*) words, random() r from classes"
        return syntope.Client(client.url).query(sql).row(0)

    with ThreadPoolExecutor(8) as threads:
        numbers, words, randoms = zip(*threads.map(ask, range(24)), strict=True)
    assert (numbers, set(words), len(set(randoms))) == (tuple(range(24)), {20}, 24)
    [launcher] = server.children()
    wait_for(lambda: not launcher.children())


def test_a_launcher_that_was_killed_is_replaced(served):
    server, client = served
    client.query("select 1")
    [launcher] = server.children()
    launcher.kill()
    wait_for(lambda: is_gone(launcher) and launcher.num_threads() == 1)
    assert client.query("select 2").item() == 2


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_no_query_outlives_its_server(served, ending):
    server, client = served
    with ThreadPoolExecutor() as threads:
        query = threads.submit(client.query, ENDLESS)
        wait_for(lambda: len(server.children(recursive=True)) == 2)
        processes = server.children(recursive=True)
        server.send_signal(ending)
        wait_for(lambda: all(map(is_gone, [server, *processes])))
        assert query.exception()


def test_queries_stop_with_the_server_at_ctrl_z(served):
    """The terminal stops a process group, and a query must not go on unwatched."""
    server, client = served
    client.query("select 1")
    assert {os.getpgid(each.pid) for each in server.children()} == {os.getpgid(server.pid)}


def test_a_query_reads_s3_with_keys_from_a_credential_process(write, tmp_path_factory):
    keys = {"Version": 1, "AccessKeyId": s3.KEY, "SecretAccessKey": s3.SECRET}
    write("keys.json", json.dumps(keys))
    config = write("aws.ini", "[default]\ncredential_process = cat keys.json\n")
    with s3.server(tmp_path_factory.mktemp("s3")):  # which also restores the environment
        syntope.induce(write("a.txt", "the cat runs\nthe dog runs\n"), classes=3, store=S3_STORE)
        del os.environ["AWS_ACCESS_KEY_ID"], os.environ["AWS_SECRET_ACCESS_KEY"]
        os.environ["AWS_CONFIG_FILE"] = str(config)
        with serve_command("--store", S3_STORE, "--read-only") as server:
            client = syntope.Client(server.url)
            assert client.query("select sum(count) from classes").item() == 6
            assert client.query("select count(*) from classes").item() == 4
