"""What can be checked about deploy/ without a container engine or a Kubernetes cluster."""

import json
import os
import re
import shlex
import shutil
import subprocess
import tomllib
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import yaml

from syntope.cli import arguments

ROOT = Path(__file__).parent.parent
DEPLOY = ROOT / "deploy"
VERSION = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
PAGE = (ROOT / "docs/operations.md").read_text()
DOCKERFILE = (DEPLOY / "Dockerfile").read_text().replace("\\\n", "")
SECRETS = ["MINIO_ROOT_USER", "MINIO_ROOT_PASSWORD", "RAY_AUTH_TOKEN", "SYNTOPE_TOKEN"]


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


def tool(name, *words, **environment):
    path = os.pathsep.join([str(ROOT / ".tools/bin"), os.environ["PATH"]])
    if not (program := shutil.which(name, path=path)):
        pytest.skip(f"{name} is not installed; .ci/tools installs it")
    environment |= {"PATH": path, "HOME": os.getcwd()}
    return subprocess.run(
        [program, *words], env=environment, capture_output=True, text=True, timeout=30
    )


def compose(secrets):
    files = ["--file", DEPLOY / "compose.yaml", "--env-file", os.devnull]
    words = [*files, "--profile", "gpu", "config", "--format", "json"]
    return tool("docker-compose", *words, **dict.fromkeys(secrets, "only-a-test"))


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
    done = compose(SECRETS)
    assert (done.returncode, done.stderr) == (0, "")
    services = json.loads(done.stdout)["services"].values()
    assert {port["host_ip"] for s in services for port in s.get("ports", [])} == {"127.0.0.1"}


@pytest.mark.parametrize("missing", SECRETS)
def test_compose_has_no_default_for_a_secret(missing):
    done = compose(set(SECRETS) - {missing})
    assert done.returncode and missing in done.stderr
    assert missing in PAGE


def test_kustomize_builds_and_gives_every_container_the_registry():
    done = tool("kustomize", "build", DEPLOY / "kubernetes")
    assert (done.returncode, done.stderr) == (0, "")
    images = re.findall(r"image: (\S+):", done.stdout)
    assert images == [KUSTOMIZATION["images"][0]["newName"]] * len(CONTAINERS)
    [settings] = [d for d in yaml.safe_load_all(done.stdout) if d["kind"] == "ConfigMap"]
    assert settings["data"].keys() >= set(re.findall(r"\$\((\w+)\)", done.stdout))
    for each in CONTAINERS:
        assert {"configMapRef": {"name": settings["metadata"]["name"]}} in each["envFrom"]


def test_versions_agree():
    assert f"ray=={CLUSTER['spec']['rayVersion']}\n" in (ROOT / "constraints.txt").read_text()
    ours = [service for name, service in SERVICES.items() if name != "minio"]
    images = {f"syntope:{VERSION}-{device}" for device in ("cpu", "cuda")}
    assert {each["image"] for each in ours} == {each["image"] for each in CONTAINERS} == images
    assert set(re.findall(r"syntope:\d[\w.-]+", PAGE)) == images
    release = re.findall(r"\d+", SERVICES["minio"]["image"])
    assert f"minio-server={'.'.join(release)} " in (ROOT / ".ci/tools").read_text()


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
        [s3] = [source["secretRef"]["name"] for source in each["envFrom"] if "secretRef" in source]
        assert created[s3] == ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"]


def test_exactly_the_workers_with_a_gpu_have_the_cuda_image():
    assert WORKERS.keys() == {"cpu", "gpu"}
    for each in CONTAINERS:
        assert each["image"].endswith("-cuda") == ("nvidia.com/gpu" in each["resources"]["limits"])
