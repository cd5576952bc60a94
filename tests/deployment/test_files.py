"""The files of deploy/ are valid, and agree with each other, with the code and with the docs."""

import json
import re
import shlex
import tomllib
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import yaml

from syntope.cli import arguments
from syntope_workers.runtime import embedded
from tests.conftest import ROOT
from tests.deployment import compose
from tests.deployment.compose import SECRETS
from tests.deployment.image import DOCKERFILE

DEPLOY = ROOT / "deploy"
VERSION = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
PAGE = (ROOT / "docs/operations.md").read_text()


def load(name):
    return list(yaml.safe_load_all((DEPLOY / name).read_text()))


SERVICES = load("compose.yaml")[0]["services"]
[KUSTOMIZATION] = load("kubernetes/kustomization.yaml")
[CLUSTER] = load("kubernetes/cluster.yaml")
[API, SERVICE] = load("kubernetes/api.yaml")
[RAYJOB] = load("rayjob.yaml")


def container(owner):
    [only] = owner["template"]["spec"]["containers"]
    return only


HEAD, SERVER = container(CLUSTER["spec"]["headGroupSpec"]), container(API["spec"])
WORKERS = {group["groupName"]: container(group) for group in CLUSTER["spec"]["workerGroupSpecs"]}
CONTAINERS = [HEAD, SERVER, *WORKERS.values()]


def compose_config(secrets, **settings):
    return compose.config(dict.fromkeys(secrets, "only-a-test") | settings, profile="gpu")


def config_maps(container):
    """The variables that a container of Kubernetes takes from the kustomization."""
    names = [
        each["configMapRef"]["name"] for each in container["envFrom"] if "configMapRef" in each
    ]
    literals = {each["name"]: each["literals"] for each in KUSTOMIZATION["configMapGenerator"]}
    return dict(literal.split("=", 1) for name in names for literal in literals[name])


def flag(words, name):
    words = [part for word in words for part in word.split("=", 1)]
    return words[words.index(name) + 1]


def command_lines():
    texts = [
        *re.findall(r"(?:^RUN|&&) +(syntope [^&\n]+)", DOCKERFILE, re.MULTILINE),
        *re.findall(r"(?:^|exec api )(syntope [^#\n]+)", "".join(PAGE.split("```")[1::2]), re.M),
        SERVICES["api"]["command"],
        RAYJOB["spec"]["entrypoint"],
    ]
    return [*map(shlex.split, texts), SERVER["command"]]


@pytest.mark.parametrize("words", command_lines(), ids=lambda words: words[1])
def test_every_command_line_parses(words):
    assert words[0] == "syntope"
    assert arguments.parse(words[1:])[0] == words[1]


def test_the_search_for_command_lines_reaches_every_file():
    assert {words[1] for words in command_lines()} >= {"induce", "serve", "run", "runs"}


def test_compose_accepts_the_file_and_publishes_only_on_loopback():
    done = compose_config(SECRETS)
    assert (done.returncode, done.stderr) == (0, "")
    services = json.loads(done.stdout)["services"].values()
    assert {port["host_ip"] for s in services for port in s.get("ports", [])} == {"127.0.0.1"}


@pytest.mark.parametrize("missing", SECRETS)
def test_compose_has_no_default_for_a_secret(missing):
    done = compose_config(set(SECRETS) - {missing})
    assert done.returncode and missing in done.stderr
    assert missing in PAGE


def test_kustomize_builds_and_gives_every_container_the_registry():
    done = compose.tool("kustomize", "build", DEPLOY / "kubernetes")
    assert (done.returncode, done.stderr) == (0, "")
    images = re.findall(r"image: (\S+):", done.stdout)
    assert images == [KUSTOMIZATION["images"][0]["newName"]] * len(CONTAINERS)
    built = [each for each in yaml.safe_load_all(done.stdout) if each["kind"] == "ConfigMap"]
    named = set(re.findall(r"configMapRef:\s+name: (\S+)", done.stdout))
    assert {each["metadata"]["name"] for each in built} == named
    assert config_maps(SERVER).keys() >= set(re.findall(r"\$\((\w+)\)", done.stdout))
    for each in CONTAINERS:
        assert config_maps(each).items() >= config_maps(SERVER).items()


def test_versions_agree():
    assert f"ray=={CLUSTER['spec']['rayVersion']}\n" in (ROOT / "constraints.txt").read_text()
    ours = [service for name, service in SERVICES.items() if name != "minio"]
    images = {f"syntope:{VERSION}-{device}" for device in ("cpu", "cuda")}
    assert {each["image"] for each in ours} == {each["image"] for each in CONTAINERS} == images
    assert set(re.findall(r"syntope:\d[\w.-]+", PAGE)) == images
    [minio] = re.findall(r"minio-server=\S+", (ROOT / ".ci/tools").read_text())
    assert f" {minio} " in (ROOT / SERVICES["minio"]["build"]["dockerfile"]).read_text()


def test_workers_are_tuned_as_the_embedded_ray_is():
    tuning = {
        name: value
        for name, value in embedded._ENVIRONMENT.items()
        if name.endswith(("_THREADS", "_THRESHOLD_", "_lease_timeout_milliseconds"))
    }
    assert len(tuning) == 5
    in_compose = [SERVICES[name]["environment"] for name in ("worker", "gpu-worker")]
    for environment in [*in_compose, *map(config_maps, WORKERS.values())]:
        assert environment.items() >= tuning.items()


def test_both_deployments_give_ray_the_settings_that_the_docs_list():
    listed = dict(re.findall(r"`(RAY_\w+)=(\d+)`", PAGE))
    assert len(listed) == 4
    for environment in (SERVICES["head"]["environment"], config_maps(HEAD)):
        assert environment.items() >= listed.items()


def test_compose_passes_on_the_hubs_token_and_the_choice_of_minio():
    done = compose_config(SECRETS, HF_TOKEN="hub", MINIO_IMAGE="another/minio")
    services = json.loads(done.stdout)["services"]
    assert services.pop("minio")["build"]["args"] == {"IMAGE": "another/minio"}
    assert {service["environment"]["HF_TOKEN"] for service in services.values()} == {"hub"}


def test_the_image_is_not_root_and_sends_no_usage_reports():
    assert re.findall(r"^USER (.+)", DOCKERFILE, re.MULTILINE) == ["1000"]
    for setting in ("ENABLED=0", "REPORT_URL=off"):
        assert f"RAY_USAGE_STATS_{setting}" in DOCKERFILE


def test_the_build_context_holds_what_the_image_needs():
    ignored = (ROOT / ".dockerignore").read_text().splitlines()
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    needed = [
        "pyproject.toml",
        project["project"]["readme"],
        *project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"],
        *re.findall(r"^COPY (\S+)", DOCKERFILE, re.MULTILINE),
    ]
    for path in needed:
        assert (ROOT / path).exists()
        assert f"!{Path(path).parts[0]}" in ignored
    assert "*" in ignored and "!deploy" not in ignored


def test_compose_services_find_each_other():
    head, api, minio = (shlex.split(SERVICES[name]["command"]) for name in ("head", "api", "minio"))
    assert flag(api, "--ray") == f"http://head:{flag(head, '--dashboard-port')}"
    for name in ("worker", "gpu-worker"):
        assert f"--address head:{flag(head, '--port')} " in SERVICES[name]["command"]
    for name, port in (("api", flag(api, "--port")), ("head", flag(head, "--dashboard-port"))):
        assert SERVICES[name]["ports"] == [f"127.0.0.1:{port}:{port}"]
        assert f"localhost:{port}/" in SERVICES[name]["healthcheck"]["test"][-1]

    shared = SERVICES["head"]["environment"]
    for name in SERVICES.keys() - {"minio"}:
        assert SERVICES[name]["environment"].items() >= shared.items()
    assert shared["AWS_ENDPOINT_URL"] == f"http://minio{flag(minio, '--address')}"
    for uri in (shared["SYNTOPE_STORE"], flag(api, "--allow")):
        assert f'makedirs("{urlsplit(uri).netloc}"' in SERVICES["bucket"]["command"][-1]


def test_kubernetes_objects_find_each_other():
    name, words = CLUSTER["metadata"]["name"], SERVER["command"]
    ports = {port["name"]: port["containerPort"] for port in HEAD["ports"] + SERVER["ports"]}
    assert flag(words, "--ray") == f"http://{name}-head-svc:{ports['dashboard']}"
    assert int(flag(words, "--port")) == ports[SERVICE["spec"]["ports"][0]["targetPort"]]
    assert SERVICE["spec"]["selector"] == API["spec"]["template"]["metadata"]["labels"]
    host = f"{SERVICE['metadata']['name']}.{KUSTOMIZATION['namespace']}.svc"
    assert f"--allowed-host={host}" in words
    assert RAYJOB["spec"]["clusterSelector"] == {"ray.io/cluster": name}


def test_the_page_creates_the_secrets_that_kubernetes_reads():
    lines = re.findall(r"create secret generic (\S+) (.+)", PAGE.replace("\\\n", ""))
    created = {name: re.findall(r"--from-literal=(\w+)=", rest) for name, rest in lines}
    keys = {e["name"]: e["valueFrom"]["secretKeyRef"] for e in SERVER["env"] if "valueFrom" in e}
    assert keys.keys() == {"SYNTOPE_TOKEN", "RAY_AUTH_TOKEN"}
    for reference in keys.values():
        assert reference["key"] in created[reference["name"]]
    # KubeRay reads the key auth_token, and no other.
    cluster = {"name": CLUSTER["spec"]["authOptions"]["secretName"], "key": "auth_token"}
    assert keys["RAY_AUTH_TOKEN"] == cluster
    for each in CONTAINERS:
        s3, hub = [source["secretRef"] for source in each["envFrom"] if "secretRef" in source]
        assert created[s3["name"]] == ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"]
        assert created[hub["name"]] == ["HF_TOKEN"] and hub["optional"]


def test_exactly_the_workers_with_a_gpu_have_the_cuda_image():
    assert WORKERS.keys() == {"cpu", "gpu"}
    for each in CONTAINERS:
        assert each["image"].endswith("-cuda") == ("nvidia.com/gpu" in each["resources"]["limits"])
