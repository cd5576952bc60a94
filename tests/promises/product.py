"""The installed syntope, run as a user runs it.

A workplace is a folder that holds `inputs` and `store`.
"""

import json
import subprocess
import sys
from contextlib import chdir, contextmanager

import httpx

import syntope

PROGRAM = [sys.executable, "-m", "syntope"]


def run_job(workplace, job, **options):
    """Run a job in this process. Its paths are relative to the workplace."""
    with chdir(workplace):
        return syntope.run(job, store=workplace / "store", ray="off", progress=False, **options)


def run_jobs(workplace, jobs):
    """Run each job under its name, and return the runs by name."""
    return {name: run_job(workplace, job, name=name) for name, job in jobs.items()}


@contextmanager
def serving(workplace):
    """An HTTP client of `syntope serve`, which listens on loopback."""
    words = ["serve", "--store", "store", "--port", "0", "--ray", "off", "--json"]
    with subprocess.Popen([*PROGRAM, *words], cwd=workplace, stdout=subprocess.PIPE) as server:
        try:
            printed = json.loads(server.stdout.readline())
            password = ("", printed.get("token", ""))  # releases before 0.3.0 have none
            with httpx.Client(base_url=printed["url"], auth=password, timeout=120) as http:
                yield http
        finally:
            server.terminate()
