"""The Compose deployment, run as a user would: over HTTP, with the inputs and the store on S3.

The tests share one deployment, and each leaves it with a worker for the next.
"""

import json
import re
import secrets
import shlex

import botocore.session
import httpx
import pytest

import syntope
from tests.conftest import ROOT
from tests.deployment import compose, namespaces
from tests.deployment.compose import PATIENCE
from tests.s3 import wait_for

SETTINGS = {name: secrets.token_hex(20) for name in compose.SECRETS} | {"WORKER_CPUS": "1"}
PAGE = (ROOT / "docs/operations.md").read_text()
EXAMPLE = ROOT / "jobs/examples/induce.yaml"


@pytest.fixture(scope="module")
def alone(prose, tmp_path_factory):
    """The classes from a plain local run, which also compiles the kernels for the containers."""
    namespaces.need()
    for name in ("minio", "docker-compose"):
        compose.program(name)
    store = tmp_path_factory.mktemp("alone")
    return syntope.induce(prose, classes=12, ray="off", store=store).table("classes")


@pytest.fixture(scope="module")
def running(alone, tmp_path_factory):
    folder = tmp_path_factory.mktemp("containers")
    with namespaces.Network(folder) as network:
        deployment = compose.Deployment(network, folder, SETTINGS)
        try:
            deployment.up()
            wait_for_workers(deployment, deployment.containers["worker"])
        except Exception:
            print(deployment.logs())
            raise
        yield deployment


@pytest.fixture
def deployment(running):
    yield running
    print(running.logs())  # pytest shows them if the test has failed


@pytest.fixture
def client(deployment):
    return syntope.Client(deployment.url("api"), SETTINGS["SYNTOPE_TOKEN"], timeout=PATIENCE)


def upload(deployment, key, content):
    s3 = botocore.session.get_session().create_client(
        "s3",
        region_name="us-east-1",
        endpoint_url=deployment.url("minio"),
        aws_access_key_id=SETTINGS["MINIO_ROOT_USER"],
        aws_secret_access_key=SETTINGS["MINIO_ROOT_PASSWORD"],
    )
    s3.put_object(Bucket="syntope", Key=key, Body=content)


def ray_nodes(deployment):
    """What Ray knows of each container that has ever joined, by the container's address."""
    headers = {"Authorization": f"Bearer {SETTINGS['RAY_AUTH_TOKEN']}"}
    answer = httpx.get(f"{deployment.url('head')}/api/v0/nodes", headers=headers, timeout=PATIENCE)
    nodes = answer.raise_for_status().json()["data"]["result"]["result"]
    return {node["node_ip"]: node for node in nodes}


def wait_for_workers(deployment, workers):
    addresses = {worker.address for worker in workers}
    deployment.wait_for(lambda: ray_nodes(deployment).keys() >= addresses)


def who_answered(deployment, record):
    """The containers that a run's record counts calls from."""
    nodes = ray_nodes(deployment)
    joined = [worker for worker in deployment.containers["worker"] if worker.address in nodes]
    return {worker for worker in joined if nodes[worker.address]["node_id"] in record["nodes"]}


def wait_for_search(workers):
    """Wait until an actor has answered a call and is busy with another. Returns its container."""

    def is_busy(worker):
        return "ray::_Actor.call" in worker.titles()

    [worker, *_] = wait_for(lambda: list(filter(is_busy, workers)), PATIENCE)
    wait_for(lambda: not is_busy(worker), PATIENCE)
    wait_for(lambda: is_busy(worker), PATIENCE)
    return worker


def test_a_job_outlives_a_node_and_gives_the_classes_of_a_local_run(
    deployment, client, prose, alone
):
    upload(deployment, "inputs/prose.txt", prose.read_bytes())

    run = client.submit({"kind": "induce", "corpus": ["s3://syntope/inputs/"], "classes": 12})
    killed = wait_for_search(deployment.containers["worker"])
    killed.cut_power()
    assert client.run(run.id).status == "running"
    deployment.add_container("worker")
    deployment.wait_for(lambda: client.run(run.id).status != "running")
    run = client.run(run.id)
    print(*run.logs(), run.to_dict()["nodes"], sep="\n")

    assert (run.status, run.to_dict()["attempt"]) == ("succeeded", 1), list(run.logs())
    assert run.table("classes").equals(alone)
    sizes = client.query("select class, count(*) as len from classes group by class order by class")
    assert sizes.rows() == alone.group_by("class").len().sort("class").rows()
    assert who_answered(deployment, run.to_dict()) > {killed}
    assert ray_nodes(deployment)[killed.address]["state"] == "DEAD"
    record = str([run.to_dict(), *run.logs()])
    assert not [name for name in compose.SECRETS if SETTINGS[name] in record]


def test_the_commands_in_the_docs_run_on_a_node_that_was_added_later(deployment):
    """The example's corpus lies on the API's own disk, so it has to travel through the store."""
    workers = deployment.containers["worker"]
    if len(workers) == 2:  # the test above has not run
        deployment.add_container("worker")
    *first_workers, added = workers
    wait_for_workers(deployment, [added])
    for worker in first_workers:
        if ray_nodes(deployment)[worker.address]["state"] == "ALIVE":
            worker.stop()
            assert ray_nodes(deployment)[worker.address]["state"] == "DEAD"

    [api] = deployment.containers["api"]
    submit, listing = map(shlex.split, re.findall(r"^docker compose exec api (.+)", PAGE, re.M))
    done = api.run([*submit, "--json"], PATIENCE)
    assert done.returncode == 0, done.stderr
    record = json.loads(done.stdout)
    assert record["metrics"] == syntope.run(EXAMPLE, ray="off").metrics
    assert who_answered(deployment, record) == {added}
    assert record["run"] in api.run(listing, PATIENCE).stdout


def test_the_api_and_ray_want_their_tokens_and_jobs_read_only_the_inputs(deployment, client):
    with pytest.raises(syntope.InputError, match="token"):
        syntope.Client(deployment.url("api"), "not the token").runs()
    assert httpx.get(f"{deployment.url('head')}/api/jobs/", timeout=PATIENCE).status_code == 401
    with pytest.raises(syntope.InputError, match="--allow"):
        client.submit({"kind": "count", "corpus": ["s3://syntope/store/"]})
