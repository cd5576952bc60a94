"""`tag --after`, and reading a series of runs together."""

import gzip
import json
import random
import shutil
from datetime import timedelta
from pathlib import Path

import polars as pl
import pytest

import syntope
from syntope_core.io import files
from syntope_core.store import input_copies, runs, series
from syntope_core.store.runs import RunStore
from syntope_jobs.runs import rehearsal
from syntope_jobs.tagging import after
from tests import s3
from tests.conftest import ROOT

TAGGER = ROOT / "tests/taggers/format-1.tagger"
PLAIN = ["document", "start", "end", "form", "tag"]


def tag(corpus="news", **options):
    source = {} if "partition" in options else {"tagger": TAGGER}
    return syntope.tag(corpus, **{"ray": "off", "progress": False, **source, **options})


def records(**texts):
    return "".join(json.dumps({"id": id, "text": text}) + "\n" for id, text in texts.items())


def ids(run, whole=True):
    return run.table("documents", series=whole)["document"].to_list()


def query(sql):
    return syntope.Store().query(sql)


@pytest.fixture
def day1(write):
    write("news/a.jsonl", records(a1="we book the book", a2="they book", a3=""))
    write("news/b.jsonl", records(b1="this book"))
    write("news/notes.txt", "a book\n")
    return tag(name="day1")


def test_only_new_files_are_tagged_and_sentences_are_numbered_on(day1, write, command):
    write("day1/c.jsonl", records(c1="you book"))  # a folder may have the name of the run
    words = "tag", "day1", "--tagger", TAGGER, "--ray", "off", "--after", "day1", "--name", "day2"
    assert command(*words).status == 0
    day2 = syntope.Store().run("day2")
    assert day2.table("tokens").select("sentence", "form").rows() == [(4, "you"), (4, "book")]
    assert (day2.metrics["after"], day2.metrics["tagged_files"]) == (day1.id, 1)
    assert ids(day2) == [*ids(day1), "c1"]
    whole = command("export", "day2", "--series", "--format", "conllu").out
    assert [line[-1] for line in whole.splitlines() if "sent_id" in line] == list("12345")
    assert ids(tag(["news", "day1"], after="last"), whole=False) == []


@pytest.mark.parametrize("source", [{}, {"partition": "classes.tsv"}])
def test_a_changed_file_supersedes_all_its_documents(write, source):
    write("classes.tsv", "we\tP\nbook\tV\n")
    write("news/a.jsonl", records(a1="we book", a2="they book"))
    write("news/b.jsonl", records(b1="this book"))
    write("news/c.jsonl", records(c1="a book"))
    day1 = tag(name="day1", **source)
    write("news/a.jsonl", records(a1="we read"))
    write("news/c.jsonl", "")
    day2 = tag(after=day1, name="day-2", **source)
    assert day2.table("replaced").rows() == [(day1.id, id) for id in ("a1", "a2", "c1")]
    forms = ["this", "book", "we", "read"]
    assert day2.table("tokens", series=True)["form"].to_list() == forms
    assert query('select form from "day-2".tokens')["form"].to_list() == forms
    assert query('select count(*) from "day-2".tokens').item() == 4
    assert query("select count(*) from last.documents where document <> 'b1'").item() == 1
    assert query("select count(*) from day1.tokens").item() == 8
    assert syntope.find(day2, '[word="book"]', ray="off").metrics["matches"] == 1

    write("news/a.jsonl", records(a1=""))
    day3 = tag(after=day2, **source)
    assert (day3.table("replaced").rows(), day3.metrics["tokens"]) == ([(day2.id, "a1")], 0)
    assert ids(day3) == ["b1", "a1"]
    nothing = tag(after=day3, **source)
    assert [len(nothing.table(name)) for name in ("tokens", "documents", "replaced")] == [0, 0, 0]
    assert nothing.table("tokens").schema == day1.table("tokens").schema


def test_a_touched_or_copied_file_is_read_once_and_never_tagged(day1, monkeypatch):
    Path("news/a.jsonl").touch()
    touched = tag(after=day1)
    shutil.copytree("news", "copy")
    copied = tag("copy", after=touched, tagger=shutil.copy(TAGGER, "same.tagger"))
    assert (touched.metrics["tagged_files"], copied.metrics["tagged_files"]) == (0, 0)

    read, digests_of = [], after.digests_of
    monkeypatch.setattr(after, "digests_of", lambda them: read.extend(them) or digests_of(them))
    Path("copy/b.jsonl").write_text(records(b2="that book"))
    assert ids(tag("copy", after=copied)) == [*(id for id in ids(day1) if id != "b1"), "b2"]
    assert {Path(source.uri).name for source in read} == {"b.jsonl"}


def test_a_copy_is_tagged_once_it_is_given_together_with_its_original(write):
    first = tag(write("t/b/a.txt", "we book\n"))
    second = tag(write("t/a/a.txt", "we book\n"), after=first)
    assert second.metrics["tagged_files"] == 0
    both = tag("t", after=second)
    assert sorted(ids(both)) == sorted(ids(tag("t")))
    shutil.move("t", "moved")
    assert ids(tag("moved", after=both)) == ids(both)


def test_a_file_that_is_edited_as_its_folder_moves_is_not_counted_twice(day1):
    shutil.move("news", "archive")
    Path("archive/notes.txt").write_text("two books\n")
    day2 = tag("archive", after=day1)
    assert (day2.metrics["tagged_files"], len(ids(day2))) == (1, len(ids(day1)))


def test_the_next_days_file_of_the_same_name_leaves_a_deleted_one_its_documents(write):
    day1 = tag(write("monday/part.txt", "we book\n"))
    shutil.rmtree("monday")
    assert len(ids(tag(write("tuesday/part.txt", "they book\n"), after=day1))) == 2


def test_an_earlier_id_is_refused_until_its_file_is_gone(day1, write, command):
    write("more/c.jsonl", records(a2="you book"))
    words = "tag", "more", "--tagger", TAGGER, "--ray", "off", "--after", "day1"
    for to in ([], ["-o", "out.vrt"]):
        refusal = command(*words, *to).refusal
        assert all(part in refusal for part in ("a2", "news/a.jsonl", "more/c.jsonl"))
    assert not Path("out.vrt").exists()
    Path("news/a.jsonl").unlink()
    assert tag("more", after=day1).table("replaced").rows() == [(day1.id, "a2")]


def test_ids_that_start_again_do_not_supersede_a_deleted_files_documents(day1, write):
    Path("news/a.jsonl").unlink()
    write("news/c.jsonl", records(a1="they read", a2="you book the book"))
    with pytest.raises(syntope.InputError, match=r"id.*a1.*--id-column none"):
        tag(after=day1)
    write("news/c.jsonl", records(a1="we book the book", a2="they book it", a3=""))
    assert tag(after=day1).metrics["replaced_documents"] == 3


def test_a_file_that_cannot_be_looked_at_is_not_taken_for_gone(day1, write):
    shutil.move("news", "elsewhere")
    Path("news").symlink_to("news")
    with pytest.raises(syntope.InputError, match=r"news/a.jsonl: cannot be read"):
        tag(write("more/c.jsonl", records(a2="you book")), after=day1)


def test_a_file_that_was_compressed_since_is_not_counted_twice(day1):
    Path("news/notes.txt.gz").write_bytes(gzip.compress(Path("news/notes.txt").read_bytes()))
    Path("news/notes.txt").unlink()
    assert len(tag(after=day1).table("tokens", series=True)) == day1.metrics["tokens"]


def test_a_series_keeps_its_order_when_a_machines_clock_is_behind(day1, write, monkeypatch):
    write("news/b.jsonl", records(b2="that book"))
    monkeypatch.setattr(rehearsal, "new_id", lambda now: runs.new_id(now - timedelta(minutes=5)))
    day2 = tag(after=day1)
    assert day2.id < day1.id
    assert ids(day2) == [*(id for id in ids(day1) if id != "b1"), "b2"]


def test_a_series_equals_one_run_over_the_files_as_they_end_up(write):
    rng, run, fresh = random.Random(3), None, iter(range(1000))

    def fill(name):
        words = [" ".join(rng.choices(["we", "book", "the"], k=rng.randint(1, 4))) for _ in "abc"]
        own = {f"{next(fresh)}": text for text in words[: rng.randint(1, 3)]}
        write(name, records(**own) if name.endswith("jsonl") else f"{words[0]} {next(fresh)}\n")

    def add(suffix):
        fill(f"news/{next(fresh)}.{suffix}")

    add("txt"), add("jsonl")
    for _ in range(5):
        for path in sorted(Path("news").iterdir()):
            match rng.randrange(7):
                case 0:
                    fill(str(path))
                case 1:
                    path.rename(path.with_stem(str(next(fresh))))
                case 2:
                    path.write_bytes(path.read_bytes())
                case 3:  # as a log is rotated
                    path.rename(path.with_stem(str(next(fresh))))
                    fill(str(path))
        add(rng.choice(["txt", "jsonl"]))
        run = tag(after=run)
    whole = tag().table("tokens").select(PLAIN).sort(pl.all())
    assert run.table("tokens", series=True).select(PLAIN).sort(pl.all()).equals(whole)
    assert query(f'from "{run.id}".tokens').select(PLAIN).sort(pl.all()).equals(whole)


def test_two_runs_after_the_same_one_count_no_document_twice(day1, write):
    write("news/c.jsonl", records(c1="you book"))
    store = RunStore(syntope.Store().uri)
    both = [store.find(tag(after=day1).id) for _ in range(2)]
    assert [ids.to_list() for _, ids in series.together(store, both)] == [[], ["c1"], []]


def test_find_refuses_runs_of_one_file_that_are_not_in_one_series(day1, write):
    with pytest.raises(syntope.InputError, match=r"both tagged .*news/b\.jsonl"):
        syntope.find([day1, tag("news/b.jsonl")], "[]", ray="off")
    write("news/b.jsonl", records(b2="that book"))
    found = syntope.find([day1, tag("news/b.jsonl")], "[]", ray="off")
    assert found.metrics["matches"] == day1.metrics["tokens"] + 2


def test_with_a_file_to_write_only_the_new_documents_go_there(day1, write, command):
    words = "tag", "news", "--tagger", TAGGER, "--ray", "off", "--after", "day1", "-o"
    assert command(*words, "none.parquet").status == 0
    write("news/c.jsonl", records(c1="you book"))
    assert command(*words, "new.parquet").status == 0
    tag(after=day1).export("exported.parquet")
    new = pl.read_parquet("new.parquet")
    assert new["document"].to_list() == ["c1", "c1"]
    assert new.equals(pl.read_parquet("exported.parquet"))
    assert pl.read_parquet("none.parquet").equals(new.clear())
    assert command(*words, "new.csv").status == 0
    syntope.Store().run("last").export("exported.csv")
    assert Path("new.csv").read_text() == Path("exported.csv").read_text()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"tagger": "other.tagger"}, "another tagger"),
        ({"partition": "classes.tsv"}, "another tagger"),
        ({"tokenize": "unicode"}, "with --tokenize auto.*with --tokenize unicode"),
        ({"keep_columns": ["text"]}, "without --keep-columns.*with --keep-columns text"),
        ({"after": "nothing"}, "no run.*nothing"),
    ],
)
def test_a_series_has_one_tagger_and_one_way_of_reading(day1, trained, write, options, cause):
    write("classes.tsv", "we\tP\nbook\tV\n")
    shutil.copy(trained.file, "other.tagger")
    with pytest.raises(syntope.InputError, match=cause):
        tag(**{"after": day1} | options)
    assert len(syntope.Store().runs()) == 1


def test_only_a_finished_tag_run_with_documents_can_be_gone_on_from(write):
    write("news/a.txt", "we book\n")
    with pytest.raises(syntope.InputError, match="empty"):
        tag(write("blank.txt", "\n"), name="failed")
    with pytest.raises(syntope.InputError, match="its status is failed"):
        tag(after="failed")
    with pytest.raises(syntope.InputError, match="a run of count"):
        tag(after=syntope.count("news", ray="off"))
    old = syntope.Store(shutil.copytree(ROOT / "tests/promises/releases/0.2.0/store", "old"))
    with pytest.raises(syntope.InputError, match="no documents"):
        tag(after=next(run for run in old.runs() if "tokens" in run.tables), store=old)


def test_a_run_is_deleted_only_after_those_that_came_after_it(day1, command):
    tag(after=day1, name="day2")
    assert "run day2 came after run day1" in command("delete", "day1").refusal
    assert [command("delete", name).status for name in ("day2", "day1")] == [0, 0]


def test_a_resumed_run_comes_after_the_same_run(day1, write, monkeypatch):
    write("news/b.jsonl", records(b2="that book"))
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(after.Sequel, "record", lambda *_: 1 / 0)
        tag(after="last", name="day2")
    tag(name="newer")
    assert syntope.Store().run("day2").resume().table("replaced").rows() == [(day1.id, "b1")]


def test_a_query_refuses_a_run_that_it_cannot_name(day1, command):
    assert "day1" in command("query", "from day11.tokens").refusal
    assert query("select count(*) from main.tokens").item() == day1.metrics["tokens"]
    tag(name="main")
    assert "id" in command("query", "from main.tokens").refusal


def test_files_on_s3_and_files_that_are_staged_again_are_known(write, tmp_path_factory):
    with s3.server(tmp_path_factory.mktemp("s3")):
        store = "s3://bucket/store"

        def staged(key, name="", **options):
            folder = input_copies.folder_for(store, key * 32, "run") + f"/files{Path.cwd()}/news"
            for path in Path("news").iterdir():
                files.write(f"{folder}/{path.name}", path.read_bytes())
            return tag(folder + name, store=store, **options)

        write("news/a.jsonl", records(a1="we book"))
        write("news/b.txt", "they book\n")
        day1 = tag(store=store)
        write("news/c.jsonl", records(c1="you book"))
        day2 = staged("a", after=day1)
        write("news/b.txt", "they read\n")
        day3 = staged("b", after=day2)
        assert [run.metrics["tagged_files"] for run in (day2, day3)] == [1, 1]
        forms = syntope.Store(store).query("select form from last.tokens")["form"]
        assert " ".join(forms) == "we book you book they read"

        write("news/d.jsonl", records(a1="you read"))
        with pytest.raises(syntope.InputError, match=r"two documents.*news/a.jsonl"):
            staged("c", "/d.jsonl", after=day3)  # a.jsonl is not named, but it is still there
        Path("news/a.jsonl").unlink()
        assert staged("d", after=day3).table("replaced").rows() == [(day1.id, "a1")]
