"""Memory of exports and queries, how well a query's limits hold, and the wait for a question.

python benchmarks/taking_away.py
"""

import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from statistics import median

import psutil
from measure import SYNTOPE, row, verdicts
from store import served

import syntope
from syntope import demo
from syntope_core.errors import InputError

HUNGRY = "select sum(len(range(1000000+i))) from range(170) t(i)"
SLOW = "select sum(i) from range(10000000000000) t(i)"


def peak_while(work: Callable[[], object], processes: Callable[[], list[psutil.Process]]) -> int:
    """The most that any one of the processes has resident during the work."""
    peak = 0
    with ThreadPoolExecutor() as thread:
        working = thread.submit(work)
        while not working.done():
            with suppress(psutil.Error):
                peak = max([peak, *(process.memory_info().rss for process in processes())])
            time.sleep(0.004)
        working.result()
    return peak


def peak_of_command(*words: str) -> int:
    command = partial(subprocess.run, [*SYNTOPE, *words], stdout=subprocess.DEVNULL, check=True)
    return peak_while(command, psutil.Process().children)


def peaks_for(run: str) -> dict[str, int]:
    sql = f"select * from tokens where run = '{run}'"
    export = ("export", run, "-o", "out", "--format")
    peaks = {f"export --format {f}": peak_of_command(*export, f) for f in ("csv", "parquet", "npz")}
    peaks["export --where"] = peak_of_command(*export, "csv", "--where", "class = '3'")
    peaks["query --format csv"] = peak_of_command("query", sql, "--format", "csv")
    peaks["query --json"] = peak_of_command("query", sql, "--json")
    with served(Path()) as client:
        download = partial(client.request, "GET", f"/runs/{run}/export", timeout=600)
        peaks["The server, for a download"] = peak_while(download, psutil.Process().children)
    return peaks


def compare_memory(sentences: list[str]) -> dict[str, bool]:
    copies = 1 + 400_000 // len(" ".join(sentences).split())
    sizes, peaks = [], []
    for factor in (1, 10):
        Path("long.txt").write_text("\n".join(sentences * copies * factor), encoding="utf-8")
        run = syntope.tag("long.txt", partition="induced", ray="off", progress=False)
        sizes.append(f"{run.metrics['tokens']:,} rows")
        peaks.append(peaks_for(run.id))
    row("", *sizes, "Ratio")
    few, many = peaks
    for task in few:
        row(task, *(f"{p[task] / 1e6:.0f} MB" for p in peaks), f"{many[task] / few[task]:.2f}")
    return {"Ten times the rows in 1.5 times the memory": all(many[t] <= 1.5 * few[t] for t in few)}


def check_limits() -> dict[str, bool]:
    met = {}
    for sql, seconds in [(HUNGRY, 1), (HUNGRY, 10), (SLOW, 1)]:
        with served(Path(), "--query-seconds", str(seconds)) as client:

            def refused(sql: str = sql, client: syntope.Client = client) -> None:
                with suppress(InputError):
                    client.query(sql)

            server = psutil.Process().children()[-1]
            began = time.perf_counter()
            peak = peak_while(refused, partial(server.children, recursive=True))
            took = time.perf_counter() - began
        row(sql, f"limits of {seconds} s and 1 GB", f"{took:.2f} s", f"{peak / 1e9:.2f} GB")
        met[f"{sql}, in {seconds} s"] = took <= 2 * seconds and peak <= 1.2e9
    return met


def time_questions() -> dict[str, bool]:
    """Answer as fast as can be while a retraining goes on. Tags are arbitrary."""
    run = syntope.ask("corpus.txt", words=200, ray="off", progress=False)
    waits: list[float] = []
    with served(Path()) as client:
        client.request("POST", "/labels", json={"run": run.id})
        path = f"/labels/{run.id}"
        for number, word in enumerate(run.table("questions")["word"]):
            if number == 20:
                client.request("POST", f"{path}/rounds")
            tags = [("NOUN", "VERB")[number % 2]]
            answer = {"id": f"answer-{number}", "labeller": "labeller", "word": word, "tags": tags}
            began = time.perf_counter()
            state = client.request("POST", f"{path}/answers", json=answer).json()
            if state["is_busy"] and state["questions"]:
                waits.append(1000 * (time.perf_counter() - began))
    print(
        f"{len(waits)} next questions came during one retraining, in a median of "
        f"{median(waits):.0f} ms and at most {max(waits):.0f} ms"
    )
    return {"The next question does not wait for retraining": len(waits) > 1}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        sentences = list(demo.sentences())
        Path("corpus.txt").write_text("\n".join(sentences), encoding="utf-8")
        syntope.induce("corpus.txt", classes=12, name="induced", ray="off", progress=False)
        verdicts(compare_memory(sentences) | check_limits() | time_questions())


if __name__ == "__main__":
    main()
