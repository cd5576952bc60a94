"""What `induce` costs with its corpus and its store on S3.

    python benchmarks/s3.py [requests] [files] [novels] [--baseline COMMAND]

requests   how many it makes on a generated corpus and on ten times the text, and for what
files      how many each further small input file adds, and how many of those are the driver's
novels     its time on the novels when each request takes 20 ms, against a local disk

The server is MinIO on loopback, behind a proxy that counts and delays. A small job on one machine
works in a folder there. The rows "as on a cluster" send every file through S3.
"""

import argparse
import sys
import time
import uuid
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from generated import CLASSES, kept_corpus
from measure import SYNTOPE, Measured, add_baseline_option, corpora, row, syntope, verdicts, watch
from s3_proxy import BUCKET, Proxy, Request, proxied_s3, without_heartbeats

from syntope_core.io import files, s3

Commands = Mapping[str, Sequence[str]]  # syntope's two, and then any baseline's
PARTS = ["requests", "files", "novels"]
KINDS = ["GET", "HEAD", "LIST", "PUT", "POST", "COPY", "DELETE"]
FEW_FILES, MANY_FILES = 10, 110
TINY = 0.1  # million tokens
CLUSTER = "syntope, as on a cluster"
AS_ON_A_CLUSTER = (
    sys.executable,
    "-c",
    "from syntope_workers.runtime import placement; placement.LARGEST_SMALL_COUNT = 0; "
    "import syntope.__main__",
)


def upload(path: Path) -> str:
    uri = f"{BUCKET}/input/{path.name}"
    s3.filesystem().put_file(str(path), uri)
    return uri


def induce_on_s3(
    proxy: Proxy, command: Sequence[str], *arguments: object
) -> tuple[Measured, list[Request]]:
    """The whole command from an empty store, and its requests, heartbeats aside."""
    proxy.requests.clear()
    proxy.bytes_passed = 0
    store = f"{BUCKET}/{uuid.uuid4().hex}"
    measured = watch([*command, "induce", *arguments, "--ray", "local", "--store", store])
    return measured, without_heartbeats(proxy.requests)


def report_places(requests: Sequence[Request]) -> None:
    """A row for each place in the store, the busiest first."""
    row("Place", "Requests", "The driver's", *KINDS)
    places = [place for place, _ in Counter(r.place for r in requests).most_common()]
    for place in [*places, "All"]:
        there = [request for request in requests if place in (request.place, "All")]
        kinds = Counter(request.kind for request in there)
        drivers = sum(request.is_from_driver for request in there)
        row(place, len(there), drivers, *(kinds[kind] or "" for kind in KINDS))


def count_requests(proxy: Proxy, commands: Commands, sizes: Sequence[float]) -> None:
    counts = {}
    for millions in sizes:
        corpus = upload(kept_corpus(millions))
        for name, command in commands.items():
            _, requests = induce_on_s3(proxy, command, corpus, "--classes", CLASSES)
            counts[name, millions] = len(requests)
            print(
                f"{name}, {millions:g} million tokens: {len(requests):,} requests, "
                f"{len(proxy.requests) - len(requests):,} more for heartbeats, "
                f"{proxy.bytes_passed / 1e6:,.0f} MB"
            )
            report_places(requests)
    first, *others = sizes
    if first == 4:
        verdicts({"At most 400 requests": counts[CLUSTER, first] <= 400})
    for millions in others:
        growth, most = counts[CLUSTER, millions] / counts[CLUSTER, first], millions / first
        verdicts({f"{growth:.1f} times the requests, at most {most:g}": growth <= most})


def upload_in_pieces(text: Path, n_files: int) -> str:
    """Deal a text's lines to so many files, and return their folder."""
    lines = text.read_bytes().splitlines(keepends=True)
    folder = f"{BUCKET}/input/in-{n_files}-files"
    for number in range(n_files):
        files.write(f"{folder}/{number}.txt", b"".join(lines[number::n_files]))
    return folder


def count_for_each_file(proxy: Proxy, commands: Commands) -> None:
    """The same text is given in few files and in many, so only the files can add requests."""
    folders = [upload_in_pieces(kept_corpus(TINY), n) for n in (FEW_FILES, MANY_FILES)]
    row("", f"{FEW_FILES} files", f"{MANY_FILES} files", "Each further file", "In the driver")
    for name, command in commands.items():
        few, many = (induce_on_s3(proxy, command, f, "--classes", 8)[1] for f in folders)
        each = (len(many) - len(few)) / (MANY_FILES - FEW_FILES)
        in_driver = sum(r.is_from_driver for r in many) - sum(r.is_from_driver for r in few)
        each_in_driver = in_driver / (MANY_FILES - FEW_FILES)
        row(name, len(few), len(many), f"{each:.1f}", f"{each_in_driver:.1f}")
        if name == "syntope":
            verdicts(
                {
                    "At most 2 requests a file": round(each, 1) <= 2,
                    "None of them in the driver": round(each_in_driver, 1) <= 0,
                }
            )


def time_novels(proxy: Proxy, commands: Commands, delay: float, repeats: int) -> None:
    ewt, novels = corpora() / "en_ewt.conllu.xz", corpora() / "novels.txt.xz"
    ewt_uri, novels_uri = upload(ewt), upload(novels)
    proxy.finds_senders = False
    proxy.delay = delay

    def cpu_of_s3() -> float:
        """MinIO and the proxy take this from the job's own cores, as a real S3 would not."""
        return sum(proxy.server.cpu_times()[:2]) + time.process_time()

    def once(command: Sequence[str]) -> list[float]:
        local_job = ["induce", ewt, novels, "--classes", CLASSES, "--gold", ewt, "--ray", "local"]
        local, _ = syntope(*local_job, command=command)
        cpu_before = cpu_of_s3()
        remote, requests = induce_on_s3(
            proxy, command, ewt_uri, novels_uri, "--classes", CLASSES, "--gold", ewt_uri
        )
        cpu = cpu_of_s3() - cpu_before
        return [local.seconds, remote.seconds, len(requests), proxy.bytes_passed, cpu]

    rounds = [list(map(once, commands.values())) for _ in range(repeats)]  # since times drift
    row("", "Local", "On S3", "Ratio", "Requests", "MB", "CPU time of MinIO and the proxy")
    for name, medians in zip(commands, np.median(rounds, axis=0), strict=True):
        local, remote, n_requests, n_bytes, cpu = medians
        times = f"{local:.1f} s", f"{remote:.1f} s", f"{remote / local:.2f}"
        row(name, *times, round(n_requests), f"{n_bytes / 1e6:,.0f}", f"{cpu:.1f} s")
        if name == "syntope":
            verdicts({"At most 1.3 times the local time": remote / local <= 1.3})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=PARTS, metavar="|".join(PARTS))
    parser.add_argument("--millions", nargs="+", type=float, default=[4, 40], help="of tokens")
    parser.add_argument("--latency", type=float, default=20, help="of a request, in ms")
    parser.add_argument("--repeats", type=int, default=3, help="of the novels; the median counts")
    add_baseline_option(parser)
    chosen = parser.parse_args()
    if unknown := set(chosen.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}")
    commands: dict[str, Sequence[str]] = {"syntope": SYNTOPE, CLUSTER: AS_ON_A_CLUSTER}
    if chosen.baseline:
        commands["baseline"] = chosen.baseline

    with proxied_s3() as proxy:
        proxy.finds_senders = True
        if "requests" in chosen.parts:
            count_requests(proxy, commands, chosen.millions)
        if "files" in chosen.parts:
            count_for_each_file(proxy, commands)
        if "novels" in chosen.parts:
            for command in commands.values():  # compiles, as an install does once
                syntope("induce", kept_corpus(TINY), "--classes", 2, command=command)
            time_novels(proxy, commands, chosen.latency / 1000, chosen.repeats)


if __name__ == "__main__":
    main()
