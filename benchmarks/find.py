"""`find` on the French novels: its speed on one core, its memory, and the first matches over HTTP.

python benchmarks/find.py [FOLDER]

A FOLDER keeps the tagged runs for the next time.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

import duckdb
import httpx
from measure import SYNTOPE, row, verdicts
from novels_as_documents import PARAGRAPHS, train_tagger, write_documents

import syntope
from syntope_core.store.runs import new_id

PATTERN = '[tag="ADJ"] [tag="NOUN"]'
# It gives less than `find` does: no contexts, and no counts.
SELF_JOIN = """
    copy (
        select a.document, sentence, a.position, a.start, b."end", a.form || ' ' || b.form as match
        from read_parquet($parts) a join read_parquet($parts) b using (sentence)
        where b.position = a.position + 1 and a.tag = 'ADJ' and b.tag = 'NOUN'
    ) to '{output}' (compression zstd)
"""
N_TRIES = 3


def prepare(folder: Path) -> syntope.Store:
    """The runs tenth, whole and tenfold. The last lists each part of the whole ten times."""
    store = syntope.Store(folder / "store")
    if store.runs():
        return store
    tagger = train_tagger(folder)
    for name, n_documents in (("tenth", PARAGRAPHS // 10), ("whole", PARAGRAPHS)):
        write_documents(folder / name, n_documents)
        run = syntope.tag(folder / name, tagger=tagger, name=name, store=store, progress=False)
    whole = folder / "store/runs" / run.id
    tenfold = whole.with_name(new_id(datetime.now(UTC)))
    tenfold.mkdir()
    (tenfold / "tokens").symlink_to(whole / "tokens")
    manifest = json.loads((whole / "manifest.json").read_text())
    manifest |= {
        "run": tenfold.name,
        "name": None,
        "tables": {"tokens": manifest["tables"]["tokens"] * 10},
        "metrics": {"tokens": manifest["metrics"]["tokens"] * 10},
    }
    (tenfold / "manifest.json").write_text(json.dumps(manifest))
    return store


def find(run: str, store: syntope.Store) -> None:
    """Print the best of a few jobs, and the peak memory of this process."""
    times = []
    for _ in range(N_TRIES):
        began, cpu_began = time.perf_counter(), time.process_time()
        found = syntope.find(run, PATTERN, store=store, ray="off", progress=False)
        times.append((time.perf_counter() - began, time.process_time() - cpu_began))
        found.delete()
    [peak] = [line for line in Path("/proc/self/status").read_text().splitlines() if "HWM" in line]
    print(json.dumps(found.metrics | {"times": min(times), "kB": int(peak.split()[1])}))


def self_join(parts: list[Path], output: Path) -> tuple[float, float, int]:
    began, cpu_began = time.perf_counter(), time.process_time()
    connection = duckdb.connect(config={"threads": 1})
    query = connection.execute(SELF_JOIN.format(output=output), {"parts": list(map(str, parts))})
    return time.perf_counter() - began, time.process_time() - cpu_began, query.fetchall()[0][0]


def first_matches(run: str, store: syntope.Store) -> list[float]:
    """The seconds of each request to a server that has been idle since it started."""
    command = [*SYNTOPE, "serve", "--port", "0", "--read-only", "--json", "--store", store.uri]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout
            printed = json.loads(server.stdout.readline())
            client = httpx.Client(auth=("", printed["token"]), timeout=60)
            time.sleep(5)
            url = f"{printed['url']}/v1/runs/{run}/find"
            answers = [client.get(url, params={"pattern": PATTERN}) for _ in range(7)]
        finally:
            server.terminate()
    assert all(len(answer.json()["matches"]) == 20 for answer in answers)
    return [answer.elapsed.total_seconds() for answer in answers]


def main(folder: Path) -> None:
    store = prepare(folder)
    tenth, whole, tenfold = runs = [run.id for run in store.runs() if run.kind == "tag"][::-1]
    requests = first_matches(tenfold, store)
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    row("What", "Tokens", "Matches", "Seconds", "CPU seconds", "Million tokens a second", "MB")
    jobs = {}
    for run in runs:
        output = subprocess.check_output([sys.executable, __file__, "--find", run, store.uri])
        job = jobs[run] = json.loads(output)
        job["rate"] = job["tokens"] / job["times"][0] / 1e6
        times = (f"{seconds:.2f}" for seconds in job["times"])
        row("find", job["tokens"], job["matches"], *times, f"{job['rate']:.1f}", job["kB"] // 1000)
    parts = sorted(folder.glob(f"store/runs/{whole}/tokens/*.parquet"))
    seconds, cpu, n_rows = min(self_join(parts, folder / "joined.parquet") for _ in range(N_TRIES))
    assert n_rows == jobs[whole]["matches"]
    n_tokens = jobs[whole]["tokens"]
    row(
        "SQL",
        n_tokens,
        n_rows,
        f"{seconds:.2f}",
        f"{cpu:.2f}",
        f"{n_tokens / seconds / 1e6:.1f}",
        "",
    )
    print(
        f"Over HTTP: {requests[0]:.2f} s at first, and {statistics.median(requests):.2f} s usually"
    )
    growths = (
        jobs[more]["kB"] / jobs[less]["kB"] for less, more in ((tenth, whole), (whole, tenfold))
    )
    verdicts(
        {
            "20 million tokens a second": jobs[whole]["rate"] >= 20,
            "Faster than the self-join": jobs[whole]["times"][0] < seconds,
            "The first 20 matches in half a second": max(requests) < 0.5,
            "At most 1.5 times the memory for ten times the text": max(growths) <= 1.5,
        }
    )


if __name__ == "__main__":
    if sys.argv[1:2] == ["--find"]:
        find(sys.argv[2], syntope.Store(sys.argv[3]))
    else:
        with tempfile.TemporaryDirectory() as name:
            main(Path(sys.argv[1] if sys.argv[1:] else name).absolute())
