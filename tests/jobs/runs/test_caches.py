"""A warm store gives what an empty one does, whatever was run before and whatever became of it."""

import os
import random
import shutil
import threading
from pathlib import Path

import pytest
import torch
import transformers

import syntope
from syntope_core.io import buckets
from syntope_core.models import loading
from syntope_core.store.runs import RunStore
from syntope_jobs import specs
from syntope_jobs.runs import driving, rehearsal, submission
from syntope_jobs.runs.progress import Lines
from syntope_workers.runtime.placement import Destination
from tests import languages
from tests.s3 import wait_for

# Two texts of one size, with as many distinct words. Every option below changes how they are read.
TEXTS = [
    "The cat sat 12 .\nthe dog, ran 34 .\nthe dog, ran 34 .\nIt é sat\n",
    "The cow ate 12 .\nthe pig, fed 34 .\nthe pig, fed 34 .\nIt é ate\n",
]
GRIDS = [
    'template: "{a} {b}"\nfactors: {a: [cat, dog], b: [sat, ran]}\n',
    'template: "{a} {b}"\nfactors: {a: [cow, dog], b: [sat, ran]}\n',
    'template: "{b} {a}"\nfactors: {a: [cat, dog], b: [sat, ran]}\n',
]
READING = {
    "case": ["fold", "keep"],
    "digits": ["keep", "fold"],
    "language": [None, "tr"],
    "tokenize": ["spaces", "unicode"],
}
COUNTING = READING | {
    "corpus": ["0.txt", "1.txt", "link.txt"],
    "unit": ["window:2", "window:3"],
    "dedupe": [False, True],
    "max_vocabulary": [None, 6],
    "vocabulary": [None, "words-0.txt", "words-1.txt"],
}
MODEL = {"model": ["m0", "m1"], "layers": [0, 1, "all"], "dtype": ["float32", "bfloat16"]}
# For each job, the values that each of its inputs and options may take.
JOBS = {
    "count": ("count", COUNTING),
    "induce": ("induce", COUNTING | {"classes": [2, 3], "seed": [0, 1]}),
    "words": ("embed", READING | MODEL | {"source": ["0.txt", "1.txt"], "min_count": [1, 2]}),
    "grid": (
        "embed",
        MODEL
        | {"source": ["0.yaml", "1.yaml", "2.yaml"]}
        | {"pooling": ["model", "first", "factor:a", "factor:b"]},
    ),
}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """Two tiny encoders that differ only in their weights, and read text letter by letter."""
    folder, letters = tmp_path_factory.mktemp("models"), sorted(set("".join(TEXTS)) - set(" \n"))
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *letters, *(f"##{c}" for c in letters)]
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1}
    config = transformers.BertConfig(vocab_size=len(tokens), num_hidden_layers=1, **sizes)
    vocabulary = {token: number for number, token in enumerate(tokens)}
    for seed in (0, 1):
        torch.manual_seed(seed)
        transformers.BertModel(config).save_pretrained(folder / f"m{seed}")
        tokenizer = transformers.BertTokenizer(vocab=vocabulary, do_lower_case=False)
        tokenizer.save_pretrained(folder / f"m{seed}")
    return folder


@pytest.fixture(autouse=True)
def inputs(write, models):
    for number, text in enumerate(TEXTS):
        write(f"{number}.txt", text)
    for number, grid in enumerate(GRIDS):
        write(f"{number}.yaml", grid)
    write("words-0.txt", "the\nsat\nate\n.\n")
    write("words-1.txt", "the\nran\nfed\n.\n")
    os.symlink("1.txt", "link.txt")
    shutil.copytree(models, ".", dirs_exist_ok=True)


def result(job, store):
    """All that a user gets, but for the metrics that say what was reused."""
    run = syntope.run(job, store=store, progress=False, name=None)
    tables = {name: run.table(name).to_dicts() for name in run.tables}
    for rows in tables.values():
        for row in rows:
            row.pop("partition", None)  # the run's own id
    metrics = {name: value for name, value in run.metrics.items() if not name.endswith("_reused")}
    return tables, metrics, run.warnings


@pytest.mark.parametrize(
    ("name", "option"),
    [(name, option) for name, (_, options) in JOBS.items() for option in options],
)
def test_after_a_job_that_differs_in_one_thing_a_store_gives_what_an_empty_one_does(name, option):
    kind, options = JOBS[name]
    rng = random.Random(f"{name} {option}")
    for draw in range(2):
        first = {"kind": kind} | {key: rng.choice(values) for key, values in options.items()}
        second = first | {option: rng.choice([v for v in options[option] if v != first[option]])}
        result(first, "warm")
        assert result(second, "warm") == result(second, f"empty-{draw}"), (first, second)


@pytest.mark.parametrize(
    ("job", "changed", "content"),
    [
        ({"kind": "count", "corpus": "0.txt"}, "0.txt", "1.txt"),
        (
            {"kind": "count", "corpus": "0.txt", "vocabulary": "words-0.txt"},
            "words-0.txt",
            "words-1.txt",
        ),
        ({"kind": "embed", "source": "0.txt", "model": "m0"}, "0.txt", "1.txt"),
        ({"kind": "embed", "source": "0.yaml", "model": "m0"}, "0.yaml", "1.yaml"),
        (
            {"kind": "embed", "source": "0.txt", "model": "m0"},
            "m0/model.safetensors",
            "m1/model.safetensors",
        ),
    ],
)
def test_an_input_that_is_rewritten_under_its_name_is_read_anew(job, changed, content):
    before, times = result(job, "warm"), os.stat(changed)
    shutil.copyfile(content, changed)
    os.utime(changed, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert before != result(job, "warm") == result(job, "empty")


def test_a_corpus_never_gets_the_word_vectors_of_another():
    first, second = (syntope.embed(f"{number}.txt", model="m0") for number in (0, 1))
    assert first.metrics["types"] == second.metrics["types"]
    assert not second.metrics["vectors_reused"]
    alone = syntope.embed("1.txt", model="m0", store="empty")
    assert second.table("vectors").equals(alone.table("vectors"))
    assert syntope.embed("1.txt", model="m0").metrics["vectors_reused"]


def test_a_corpus_that_is_rewritten_while_the_model_loads_fails_the_job(monkeypatch, command):
    load = loading.load

    def rewrite_and_load(*arguments):
        Path("0.txt").write_text(" ".join(reversed(TEXTS[0].split(" "))))
        return load(*arguments)

    monkeypatch.setattr(loading, "load", rewrite_and_load)
    assert "0.txt changed while" in command("embed", "0.txt", "--model", "m0").refusal


def zero_the_middle(path):
    content = bytearray(path.read_bytes())
    third = len(content) // 3
    content[third : 2 * third] = bytes(third)
    path.write_bytes(content)


DAMAGES = {
    "deleted": Path.unlink,
    "halved": lambda path: os.truncate(path, path.stat().st_size // 2),
    "zeroed": lambda path: path.write_bytes(bytes(path.stat().st_size)),
    "partly zeroed": zero_the_middle,
}


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize(
    "job",
    [
        {"kind": "induce", "corpus": "0.txt", "classes": 2, "objective": "brown"},
        {"kind": "embed", "source": "0.txt", "model": "m0", "layers": "all"},
        {"kind": "embed", "source": "0.yaml", "model": "m0", "layers": "all"},
    ],
    ids=["induce", "words", "grid"],
)
def test_damage_to_any_one_cache_file_changes_no_result(job, damage):
    expected = result(job, "store")
    cached = sorted(path for path in Path("store/cache").rglob("*") if path.is_file())
    assert len(cached) >= 4
    for path in cached:
        whole = path.read_bytes()
        DAMAGES[damage](path)
        assert result(job, "store") == expected, path
        path.write_bytes(whole)


def test_the_files_that_only_other_jobs_read_are_verified_too():
    """The shards' text and the vocabulary serve a new unit."""
    job = {"kind": "count", "corpus": "0.txt", "unit": "sentence"}
    expected = result(job, "empty")
    syntope.count("0.txt", store="store")
    for path in Path("store/cache").rglob("*.arrow"):
        zero_the_middle(path)
    assert result(job, "store") == expected
    log = list(syntope.Store("store").run("last").logs())
    assert any("is damaged or missing; rebuilding it" in line for line in log)
    assert any("/text/" in line or "/vocabulary/" in line for line in log)


def test_a_sound_file_in_the_wrong_place_is_not_used_but_a_store_can_be_moved():
    jobs = [{"kind": "embed", "source": f"{number}.txt", "model": "m0"} for number in (0, 1)]
    expected = [result(job, "store") for job in jobs]
    shutil.copytree("store", "moved")
    assert syntope.run(jobs[0], store="moved").metrics["vectors_reused"]
    first, second = Path("store/cache/vectors").rglob("*.npy")
    shutil.copyfile(first, second)
    assert [result(job, "store") for job in jobs] == expected


def test_damage_that_a_ray_worker_meets_is_mended(toy):
    expected = syntope.induce(toy, classes=6).table("classes")
    [path] = Path("syntope-store/cache").rglob("window-3/1.arrow")
    zero_the_middle(path)
    run = syntope.induce(toy, classes=6, ray="local")
    assert run.table("classes").equals(expected)
    assert sum("rebuilding" in line for line in run.logs()) == 1


def test_a_file_that_is_damaged_whenever_it_is_written_fails_the_job(monkeypatch, command):
    write = buckets.write

    def write_badly(uri, batches, **options):
        write(uri, batches, **options)
        if uri.endswith("page-0.arrow"):
            zero_the_middle(Path(uri))

    monkeypatch.setattr(buckets, "write", write_badly)
    outcome = command("count", "0.txt")
    assert outcome.status == 1
    assert "also after it was written anew" in outcome.err


@pytest.mark.parametrize("moment", ["Reading:", "Merging:", "Indexing", "Searching", "Scoring"])
def test_a_cache_that_is_removed_under_a_job_is_built_again(toy, moment):
    store, to = RunStore("store"), Destination("off", detached=False)
    removed = []

    def remove_once(line):
        if line.startswith(moment) and not removed:
            removed.append(line)
            shutil.rmtree("store/cache")

    spec = specs.build("induce", {"corpus": toy, "classes": 6, "gold": toy})
    attempt = submission.record(rehearsal.draft(spec, store), store, to)
    assert driving.carry_out(attempt, store, Lines(remove_once)).metrics["v_measure"] > 0.9999
    assert removed


def test_the_lock_of_a_clean_up_by_an_older_version_holds_up_nothing(write):
    syntope.count("0.txt")
    write("syntope-store/cache/cleaning", "9e9")  # its time, so it would never expire
    runs = []
    threading.Thread(target=lambda: runs.append(syntope.count("0.txt")), daemon=True).start()
    assert wait_for(lambda: runs)[0].metrics["counts_reused"]
    assert syntope.Store().clean(days=0) > 0


def test_clean_ups_at_once_remove_everything_and_none_fails():
    for unit in ("window:2", "window:3"):
        for case in ("fold", "keep"):
            syntope.count("0.txt", unit=unit, case=case)
    freed = []
    threads = [
        threading.Thread(target=lambda: freed.append(syntope.Store().clean(days=0)))
        for _ in range(4)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(freed) == 4
    assert not [path for path in Path("syntope-store/cache").rglob("*") if path.is_file()]


def test_clean_frees_a_full_disk(disk):
    syntope.count("0.txt", store=disk)
    with pytest.raises(OSError, match="No space"):
        (disk / "filler").write_bytes(bytes(2 << 20))
    assert syntope.Store(disk).clean(days=0) > 0
    assert shutil.disk_usage(disk).free > 0


def test_several_sizes_that_failed_can_be_run_again_under_their_name(command, write):
    corpus = write("toy.txt", languages.text(languages.sentences(100)))
    assert "more classes than words" in (
        command("induce", corpus, "--classes", "3,500", "--name", "x").refusal
    )
    store = syntope.Store()  # as a server keeps one
    assert len(store.query("select run from runs where name = 'x@3'")) == 1
    mended = command("induce", corpus, "--classes", "3,5", "--name", "x", "--json").json
    assert syntope.Store().run("x@3").id == mended["metrics"]["runs"]["3"]
    named = store.query("select run from runs where name = 'x@3'")
    assert named["run"].to_list() == [mended["metrics"]["runs"]["3"]]
    assert "is taken" in command("induce", corpus, "--classes", 3, "--name", "x@3").refusal
