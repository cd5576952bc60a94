"""The time to store an answer over HTTP, with 100 answers before it and with 10,000.

python benchmarks/answers.py [--store s3://bucket/empty-prefix]

Two labellings on one server take turns, so that both meet the same load. Each has a round for every
20 answers, as if it had been retrained all along.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median, quantiles
from typing import Any
from uuid import uuid4

import httpx

from syntope import demo
from syntope.labellings.records import Annotation
from syntope.labellings.state import ANSWERS_IN_A_ROUND
from syntope.labellings.storage import Labelling
from syntope_core.store.runs import RunStore

SIZES = (100, 10_000)
TIMED = 100  # answers to each labelling


def answer(word: str, tag: str = "NOUN") -> dict[str, Any]:
    return {"id": uuid4().hex, "labeller": "labeller", "word": word, "tags": [tag]}


def labelling_with(n_answers: int, http: httpx.Client, store: str) -> str:
    """Only its first round is carried out. The others name that round's runs."""
    begun = http.post("/v1/labels", json={"corpus": "corpus.txt"}).raise_for_status()
    labelling = Labelling(RunStore(store), begun.json()["labelling"])
    path = f"/v1/labels/{labelling.id}"
    for word, tag in [("the", "DET"), ("cat", "NOUN")]:
        http.post(f"{path}/answers", json=answer(word, tag)).raise_for_status()
    http.post(f"{path}/rounds").raise_for_status()
    while (state := http.get(path).json())["is_busy"]:
        time.sleep(0.5)
    assert state["estimates"] and state["questions"], state["problem"]
    [first] = labelling.rounds()
    for number in range(2, n_answers):
        labelling.add(Annotation(kind="word", **answer(f"word{number}")))
        if number % ANSWERS_IN_A_ROUND == 0:
            round = first.model_copy(update={"answers": number})
            labelling.claim_round(number // ANSWERS_IN_A_ROUND, round)
    assert http.get(path).json()["words"] == n_answers
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--store", help="By default a temporary folder.")
    with tempfile.TemporaryDirectory() as folder:
        store = parser.parse_args().store or f"{folder}/store"
        Path(folder, "corpus.txt").write_text("\n".join(demo.sentences()), encoding="utf-8")
        command = [sys.executable, "-m", "syntope", "serve", "--port=0", "--ray=off", "--json"]
        command += ["--store", store]
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as server:
            try:
                assert server.stdout
                printed = json.loads(server.stdout.readline())
                http = httpx.Client(base_url=printed["url"], auth=("", printed["token"]))
                http.timeout = httpx.Timeout(600)
                paths = {size: labelling_with(size, http, store) for size in SIZES}
                times: dict[int, list[float]] = {size: [] for size in SIZES}
                for number in range(TIMED):
                    for size, path in paths.items():
                        reply = http.post(f"{path}/answers", json=answer(f"new{number}"))
                        times[size].append(1000 * reply.raise_for_status().elapsed.total_seconds())
            finally:
                server.terminate()
    for size, taken in times.items():
        slow = quantiles(taken, n=10)[-1]
        print(f"after {size:,} answers: median {median(taken):.1f} ms, 90% within {slow:.1f} ms")


if __name__ == "__main__":
    main()
