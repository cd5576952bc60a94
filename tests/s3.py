"""A real S3 server on loopback: MinIO where there is one, and else moto's."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from unittest.mock import patch

from syntope_core.io import s3
from tests.conftest import ROOT

KEY, SECRET = "test-access-key", "test-secret-key"


def wait_for(condition, seconds=180):
    """The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError
        time.sleep(0.02)
    return result


def _answers(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def server(folder):
    """Within this, s3://bucket exists. Gives the server's process."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)]
    if minio := shutil.which("minio", path=f"{ROOT}/.tools/bin:{os.environ['PATH']}"):
        command = [minio, "server", "--address", f"127.0.0.1:{port}", str(folder)]
    quiet = dict.fromkeys(["MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE"], "off")
    own = (
        os.environ
        | quiet
        | {"MINIO_ROOT_USER": KEY, "MINIO_ROOT_PASSWORD": SECRET, "HOME": str(folder)}
    )
    settings = {
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_MAX_ATTEMPTS": "1",
    }
    output = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=own, **output) as process, patch.dict(os.environ, settings):
        try:
            wait_for(lambda: _answers(port))
            s3.S3.clear_instance_cache()
            wait_for(_make_bucket)
            yield process
        finally:
            process.kill()
            s3.S3.clear_instance_cache()


def _make_bucket():
    try:
        s3.filesystem().mkdir("bucket")
    except OSError:  # it listens a moment before it is ready
        return False
    return True
