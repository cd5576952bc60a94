"""A corpus of many files: who opens them, in how many requests, and that nothing else changes."""

import bz2
import gzip
import json
import uuid
from collections import Counter
from pathlib import Path

import polars as pl
import pytest

import syntope
from syntope_core.corpus import shards, words
from syntope_core.errors import StorageError
from syntope_core.io import files, s3, sources
from syntope_core.reading.options import ReadingOptions
from syntope_workers.runtime.calls import Task
from tests import faulty_s3, languages
from tests import s3 as s3_server

SENTENCES = languages.sentences(240)
LINES = list(map(" ".join, SENTENCES))
PACKERS = {"": bytes, ".gz": gzip.compress, ".bz2": bz2.compress}
WRITERS = {
    ".txt": "\n".join,
    ".csv": lambda lines: pl.DataFrame({"id": range(len(lines)), "text": lines}).write_csv(),
    ".jsonl": lambda lines: "\n".join(json.dumps({"text": line}) for line in lines),
}
KINDS = [(format, packing) for format in WRITERS for packing in PACKERS]


@pytest.fixture(scope="module")
def proxy(tmp_path_factory):
    with s3_server.server(tmp_path_factory.mktemp("s3")), faulty_s3.proxy() as proxy:
        yield proxy


@pytest.fixture
def folder(proxy):
    return f"s3://bucket/{uuid.uuid4().hex}"


def deal(n_files, folder):
    """Write the sentences to so many files of every kind. Returns their URIs."""
    uris = []
    for number in range(n_files):
        format, packing = KINDS[number % len(KINDS)]
        uris.append(f"{folder}/{number:03}{format}{packing}")
        files.write(uris[-1], PACKERS[packing](WRITERS[format](LINES[number::n_files]).encode()))
    return uris


def requests_of(job, proxy, monkeypatch):
    """A job's requests, heartbeats aside: all of them, and those that no task made."""
    in_tasks, run = set(), Task.run

    def run_and_note(task):
        start = len(proxy.requests)
        try:
            return run(task)
        finally:
            in_tasks.update(range(start, len(proxy.requests)))

    proxy.requests.clear()
    with monkeypatch.context() as patch:
        patch.setattr(Task, "run", run_and_note)
        job()
    counted = {
        number: request
        for number, request in enumerate(proxy.requests)
        if "/attempts/" not in request.path + request.prefix and "manifest" not in request.path
    }
    # The driver uploads a small job's cache in the background, whatever task runs at the time.
    in_tasks -= {n for n, r in counted.items() if r.kind == "put" and "/cache/" in r.path}
    return list(counted.values()), [counted[number] for number in counted.keys() - in_tasks]


@pytest.mark.parametrize("named_by", ["folder", "glob", "list"])
def test_a_further_small_file_takes_one_request_and_none_of_the_drivers(
    proxy, folder, monkeypatch, named_by
):
    def requests(n_files):
        place = f"{folder}/{n_files}"
        uris = deal(n_files, place)
        corpus = {"folder": place, "glob": f"{place}/0*", "list": uris}[named_by]

        def job():
            run = syntope.count(corpus, dedupe=named_by == "list", store=f"{place}-store")
            assert run.metrics["types"] == len({word for line in SENTENCES for word in line})

        return map(len, requests_of(job, proxy, monkeypatch))

    (all_for_few, drivers_for_few), (all_for_many, drivers_for_many) = requests(9), requests(30)
    assert all_for_many - all_for_few == 30 - 9
    assert drivers_for_many == drivers_for_few


def test_an_induction_in_eight_shards_takes_few_requests_and_no_upload_in_parts(
    proxy, folder, monkeypatch
):
    monkeypatch.setattr(shards, "SMALLEST_SHARD", 100)
    [uri] = deal(1, folder)
    requests, drivers = requests_of(
        lambda: syntope.induce(uri, classes=6, store=f"{folder}/store"), proxy, monkeypatch
    )
    shards_written = [r for r in requests if r.kind == "put" and "/text/" in r.path]
    assert len(shards_written) > shards.FEWEST_SHARDS
    assert (len(requests) <= 300, len(drivers) <= 120) == (True, True), (
        len(requests),
        len(drivers),
    )
    assert "begin" not in {request.kind for request in requests}


def test_a_file_of_many_megabytes_is_written_with_one_request(proxy, folder):
    proxy.requests.clear()
    with files.writer(f"{folder}/a") as stream:
        for _ in range(12):
            stream.write(bytes(1 << 20))
    assert [request.kind for request in proxy.requests] == ["put"]


def test_any_split_into_files_gives_the_same_classes(monkeypatch):
    monkeypatch.setattr(shards, "SMALLEST_SHARD", 100)
    whole, split = (syntope.induce(deal(n, f"in-{n}"), classes=6) for n in (1, 20))
    assert whole.table("classes").equals(split.table("classes"))
    assert ["Opening files" in "".join(run.logs()) for run in (whole, split)] == [False, True]


def test_gold_tags_and_the_order_of_sentences_survive_many_files(write, monkeypatch):
    monkeypatch.setattr(shards, "shard_size", lambda total: 2000)
    for number in range(20):
        treebank = languages.conllu(SENTENCES[3 * number : 3 * number + 3])
        write(f"data/{number:02}.conllu.gz", gzip.compress(treebank.encode()))
    write("data/untagged.txt", LINES[60])  # too far in to be opened before the run starts
    gold = syntope.evaluate(partition="gold:upos", gold="data")
    assert gold.table("confusion")["count"].sum() == sum(map(len, SENTENCES[:60]))
    assert f"{len(SENTENCES[60])} gold token(s) have no UPOS tag" in "".join(gold.warnings)

    tokens = syntope.tag("data", partition="gold:upos").table("tokens").sort("sentence", "position")
    sentences = tokens.group_by("sentence", maintain_order=True).agg(pl.col("form").str.join(" "))
    assert sentences["form"].to_list() == LINES[:61]


def test_a_run_opens_each_file_once_for_each_reading_whatever_its_attempts(write, monkeypatch):
    monkeypatch.setattr(shards, "shard_size", lambda total: 2000)
    for number in range(6):  # the plain ones are read in place, and the others are stored
        packing = ["", ".gz"][number % 2]
        treebank = languages.conllu(SENTENCES[40 * number : 40 * number + 40])
        write(f"data/{number}.conllu{packing}", PACKERS[packing](treebank.encode()))
    opened, open_batch = Counter(), shards.Batch.shards

    def failing_once(batch):
        opened.update(Path(source.uri).name[0] for source in batch.sources)
        if opened["4"] == 1:
            raise StorageError("down")
        return open_batch(batch)

    with monkeypatch.context() as patch:
        patch.setattr(shards.Batch, "shards", failing_once)
        with pytest.raises(StorageError):
            syntope.tag("data", partition="gold:upos", ray="off")
        resumed = syntope.Store().run("last").resume()
    # Gold tags, counts and traced tokens are each read with options of their own.
    assert opened == Counter("0123445") + Counter("012345") + Counter("012345")
    whole = syntope.tag("data", partition="gold:upos", ray="off", store="other")
    assert resumed.table("tokens").equals(whole.table("tokens"))


def test_a_file_that_unpacks_to_far_more_than_expected_still_gives_small_shards(write, monkeypatch):
    sizes, encode = [], words.encode

    def note_size(shard, *rest):
        sizes.append(sum(piece.size for piece in shard))
        return encode(shard, *rest)

    monkeypatch.setattr(words, "encode", note_size)
    for name in "ab":
        write(f"data/{name}", gzip.compress(b"a_very_long_word and_another_one\n" * 20_000))
    assert syntope.count("data").metrics["tokens"] == 80_000
    assert max(sizes) < 1.3 * shards.SMALLEST_SHARD < sum(sizes) / 3


@pytest.mark.parametrize(
    ("name", "content", "place"),
    [
        ("x.txt.gz", gzip.compress(b"a b\n" * 70 + b"\xff\n"), "x.txt.gz, line 71: byte 0xff"),
        (
            "x.csv",
            b"id,text\n" + b'1,"a\nb"\n' * 70 + b"2,c,d\n",
            "x.csv, line 142: this row has 3",
        ),
        ("x.jsonl", b'{"text": "a b"}\n' * 70 + b"{\n", "x.jsonl, line 71: this is not JSON"),
    ],
    ids=["text", "csv", "jsonl"],
)
def test_a_broken_line_among_many_files_is_named_or_skipped(
    command, folder, monkeypatch, name, content, place
):
    monkeypatch.setattr(shards, "shard_size", lambda total: 400)
    for other in "abcd":
        files.write(f"{folder}/{other}.txt", b"c\n")
    files.write(f"{folder}/{name}", content)
    assert f"{folder}/{place}" in command("count", folder).refusal
    run = syntope.count(folder, skip_errors=True)
    assert dict(run.table("vocabulary").rows()) == Counter(a=70, b=70, c=4)
    assert f"1 broken line(s) of {folder}/{name} were skipped" in run.warnings[0]
    assert place.partition(", ")[2] in run.warnings[0]


@pytest.mark.parametrize("content", [b"b a\n", b"", None], ids=["rewritten", "emptied", "removed"])
def test_a_file_that_changes_after_it_was_listed_is_not_read(folder, content):
    for uri in (f"{folder}/a.txt", str(Path("a.txt").absolute())):
        files.write(uri, b"a b\n")
        corpus = shards.Corpus(tuple(sources.find([uri])[0]), ReadingOptions())
        files.remove(uri) if content is None else files.write(uri, content)
        with pytest.raises(syntope.InputError, match=r"a\.txt( changed while|: no such file)"):
            list(corpus.shards())


def test_a_file_on_s3_is_still_known_by_the_stamp_that_the_first_release_gave_it(folder):
    [uri] = deal(1, folder)
    recorded = [sources.Source(uri, sources.describe(uri).size, s3.filesystem().ukey(uri))]
    assert sources.first_changed(recorded, [sources.describe(uri)]) is None
    files.write(uri, files.read(uri)[::-1])
    assert sources.first_changed(recorded, [sources.describe(uri)]) == recorded[0]
