"""The server's peak memory and the delay of /health, under requests at and past its limits.

python benchmarks/server_limits.py
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import repeat
from pathlib import Path

import httpx

import syntope
from syntope import demo
from syntope.server import limits

CLIENTS = 80  # more than a route holds


def filled(size: int, start: str, item: str, end: str) -> bytes:
    return (start + item * ((size - len(start + end)) // len(item.encode())) + end).encode()


def bad_bodies(size: int) -> list[bytes]:
    return [
        b"!" * size,
        b"[" * size,
        filled(size, '{"sentences": [[', "1,", "1]]}"),
        filled(size, '{"kind": "count", "corpus": [', "{},", "{}]}"),
        b" " * 6 * size,
    ]


def heavy_texts(size: int) -> list[bytes]:
    return [
        filled(size, '{"text": "', "!", '"}'),
        filled(size, '{"text": "', "!" * 9000 + r"\n\n", '"}'),
        filled(size, '{"text": "', "The cat runs. ", '"}'),
        filled(size, '{"text": "', "ж " * 9000 + r"\n\n", '"}'),
        json.dumps({"text": "\n".join(map(str, range(size // 8)))}).encode(),
        filled(size, '{"sentences": [', "[],", "[]]}"),
    ]


def flood(http: httpx.Client, path: str, bodies: list[bytes]) -> str:
    """Send the bodies at once, in chunks, and ask /health until all are answered."""
    slowest = 0.0
    with ThreadPoolExecutor(len(bodies)) as threads:
        posts = [threads.submit(http.post, path, content=iter([body])) for body in bodies]
        while wait(posts, 0.05).not_done:
            began = time.perf_counter()
            http.get("/health").raise_for_status()
            slowest = max(slowest, time.perf_counter() - began)
    statuses = Counter(post.result().status_code for post in posts)
    return f"{dict(statuses)}, /health within {slowest:.2f} s"


def uploads(http: httpx.Client) -> str:
    """Send eight files of 250 MB at once."""

    def send(name: str) -> int:
        chunks = repeat(b"The cat runs.\n" * 71_429, 250)
        return http.post("/v1/uploads", params={"name": name}, content=chunks).status_code

    with ThreadPoolExecutor(8) as threads:
        return str(dict(Counter(threads.map(send, [f"{number}.txt" for number in range(8)]))))


def peak_megabytes(pid: int) -> int:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 // 10**6


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        Path("corpus.txt").write_text("\n".join(demo.sentences()), encoding="utf-8")
        labels = {"the": "DET", "cat": "NOUN", "runs": "VERB"}
        run = syntope.train("corpus.txt", labels=labels, ray="off", progress=False).id
        routes = {
            "/v1/jobs": limits.JOB,
            "/v1/query": limits.QUERY,
            "/v1/labels": limits.LABEL,
            f"/v1/labels/{run}/answers": limits.LABEL,
            f"/v1/runs/{run}/tag": limits.TEXT,
        }
        command = [sys.executable, "-m", "syntope", "serve", "--port=0", "--json"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
            try:
                assert server.stdout
                printed = json.loads(server.stdout.readline())
                http = httpx.Client(base_url=printed["url"], auth=("", printed["token"]))
                http.timeout = httpx.Timeout(600)
                http.post("/v1/labels", json={"run": run}).raise_for_status()
                print(f"at rest: {peak_megabytes(server.pid)} MB")
                floods = [
                    (path, bad_bodies(1024 * limit.kilobytes) * (CLIENTS // 5))
                    for path, limit in routes.items()
                ]
                floods.append(
                    (f"/v1/runs/{run}/tag", heavy_texts(1024 * limits.TEXT.kilobytes) * 2)
                )
                for path, bodies in floods:
                    print(f"{path}: {flood(http, path, bodies)}, {peak_megabytes(server.pid)} MB")
                print(f"/v1/uploads: {uploads(http)}, {peak_megabytes(server.pid)} MB")
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
