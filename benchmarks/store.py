"""The server's answers with 20 runs in the store and with 2,000, and under load.

python benchmarks/store.py
"""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from statistics import median

import syntope
from syntope import demo
from syntope_core.store.runs import new_id

READERS = 32


def copy_until(count: int, run: syntope.Run, store: Path) -> None:
    for _ in range(count - len(list((store / "runs").iterdir()))):
        copy = store / "runs" / new_id(datetime.now(UTC))
        shutil.copytree(store / "runs" / run.id, copy, ignore=shutil.ignore_patterns("attempts"))
        manifest = copy / "manifest.json"
        manifest.write_text(manifest.read_text().replace(run.id, copy.name))


@contextmanager
def served(folder: Path, *options: str) -> Iterator[syntope.Client]:
    command = [sys.executable, "-m", "syntope", "serve", "--port", "0", "--ray", "off", "--json"]
    with subprocess.Popen([*command, *options], cwd=folder, stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout
            yield syntope.Client(json.loads(server.stdout.readline())["url"])
        finally:
            server.terminate()


def requests(client: syntope.Client, run: str) -> dict[str, Callable[[], object]]:
    sql = f"select class, sum(count) from classes where run = '{run}' group by class"
    return {
        "List a page": lambda: client.request("GET", "/runs", params={"limit": 10}),
        "Look up a word": lambda: client.request("GET", f"/runs/{run}/words?word=the"),
        "Query one run": lambda: client.query(sql),
    }


def milliseconds(request: Callable[[], object]) -> float:
    def once() -> float:
        began = time.perf_counter()
        request()
        return 1000 * (time.perf_counter() - began)

    return median(once() for _ in range(50))


def under_load(client: syntope.Client, run: str) -> None:
    job = client.submit({"kind": "induce", "corpus": "corpus.txt", "classes": 40})

    def read(_: int) -> int:
        """An error is raised, and ends the benchmark."""
        mine, answers = syntope.Client(client.url), 0
        while mine.run(job.id).status in ("queued", "running"):
            answers += 1 + len([request() for request in requests(mine, run).values()])
        return answers

    with ThreadPoolExecutor(READERS) as threads:
        answers = sum(threads.map(read, range(READERS)))
    print(f"{READERS} readers got {answers:,} answers and no error; the job {job.wait().status}")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, store = Path(name), Path(name, "syntope-store")
        (folder / "corpus.txt").write_text("\n".join(demo.sentences()), encoding="utf-8")
        run = syntope.induce(folder / "corpus.txt", classes=12, store=store, progress=False)
        times = []
        with served(folder) as client:
            for count in (20, 2000):
                copy_until(count, run, store)
                times.append({k: milliseconds(r) for k, r in requests(client, run.id).items()})
            print("| | 20 runs | 2,000 runs | Ratio |")
            for (task, few), many in zip(times[0].items(), times[1].values(), strict=True):
                print(f"| {task} | {few:.1f} ms | {many:.1f} ms | {many / few:.1f} |")
            under_load(client, run.id)


if __name__ == "__main__":
    main()
