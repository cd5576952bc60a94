"""Servers for tests, on loopback."""

import atexit
import json
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager

import uvicorn

import syntope
from syntope.server import app
from syntope.server.query_launcher import Launcher
from syntope.server.service import Service
from syntope.server.settings import Settings
from syntope_core.store.runs import RunStore
from syntope_workers.runtime.placement import Destination

TOKEN = "a secret"
LAUNCHER = Launcher()  # for all of these applications, since nothing shuts them down
atexit.register(LAUNCHER.close)


def application(token=None, writable=True, store="syntope-store", **options):
    destination = Destination("off", detached=True) if writable else None
    store, settings = RunStore(store), Settings(**options)
    return app.create(Service(store, settings, destination, query_launcher=LAUNCHER), token)


def read_only_application(token=None):
    return application(token, writable=False, read_only=True)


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


@contextmanager
def serve_command(*options):
    """Gives a client of `syntope serve`, with the server's `process`, `link` and `token`."""
    # With -P, as with the installed command, nothing is imported from the working folder.
    command = [sys.executable, "-P", "-m", "syntope", "serve", "--port", "0", "--ray", "off"]
    with subprocess.Popen([*command, "--json", *options], stdout=subprocess.PIPE) as process:
        try:
            printed = json.loads(process.stdout.readline())
            client = syntope.Client(printed["url"])
            client.process, client.link = process, printed.get("link")
            client.token = printed.get("token")
            yield client
        finally:
            process.terminate()
