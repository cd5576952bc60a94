"""Servers for tests, on loopback."""

import json
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager

import uvicorn

import syntope
from syntope.server import app
from syntope.server.service import Service
from syntope.server.settings import Settings
from syntope_core.store.runs import RunStore

TOKEN = "a secret"


def read_only_application(**options):
    return app.create(
        Service(RunStore("syntope-store"), Settings(read_only=True, **options), None), None
    )


@contextmanager
def serving(application):
    """Gives the URL of a server in this process."""
    server = uvicorn.Server(uvicorn.Config(application, log_level="warning"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()
            application.state.service.query_launcher.close()


@contextmanager
def serve_command(*options):
    """Gives a client of `syntope serve`, with the server's `process`."""
    command = [sys.executable, "-m", "syntope", "serve", "--port", "0", "--ray", "off", "--json"]
    with subprocess.Popen([*command, *options], stdout=subprocess.PIPE) as process:
        try:
            client = syntope.Client(json.loads(process.stdout.readline())["url"])
            client.process = process
            yield client
        finally:
            process.terminate()
