import json
import random
from collections import Counter
from pathlib import Path

import polars as pl
import pytest

import syntope
from syntope_core.finding import concordance
from syntope_core.store import parts
from syntope_jobs.finding import find as driver
from syntope_workers.tagging import token_tables
from tests.conftest import ROOT
from tests.core.finding.random_patterns import TAGS, random_pattern, spans_by_re
from tests.promises.release import every_release

TAGGER = ROOT / "tests/taggers/format-3.tagger"
TREEBANK = """\
# text = Dogs don't bark
1	Dogs	dog	NOUN	_	Number=Plur	0	root	_	_
2-3	don't	_	_	_	_	_	_	_	_
2	do	do	AUX	_	_	1	dep	_	_
3	n't	not	PART	_	Polarity=Neg	1	dep	_	_
4	bark	bark	VERB	_	_	1	dep	_	_
4.1	ghost	ghost	VERB	_	_	_	_	_	_

1	A	a	DET	_	_	0	root	_	_
2	dog	dog	NOUN	_	Number=Sing	1	dep	_	_
2.1	ghost	ghost	VERB	_	_	_	_	_	_

"""


def rows(run, table, *columns):
    return run.table(table).select(columns).rows()


@pytest.fixture
def tagged(write):
    text = write("a.txt", "We book the hotel .\nThe old hotel is the best hotel in Paris .\n")
    return syntope.tag(text, tagger=TAGGER, name="tagged")


def test_a_job_finds_what_pythons_re_finds_however_its_work_is_cut(write, monkeypatch):
    rng = random.Random(1)
    monkeypatch.setattr(parts, "_ROWS_PER_GROUP", 97)
    monkeypatch.setattr(concordance, "_SHOWN_AT_ONCE", 300)
    monkeypatch.setattr(driver, "_TOKENS_PER_BUCKET", 400)
    monkeypatch.setattr(driver, "_COUNTS_PER_PART", 9)
    classes = write("classes.tsv", "".join(f"{tag}{n}\t{tag}\n" for tag in TAGS for n in range(3)))
    corpora = {}
    for name in ("one", "two"):
        corpus = [
            [rng.choice(TAGS) + rng.choice("012") for _ in range(rng.randint(1, 8))]
            for _ in range(100)
        ]
        file = write(f"{name}.txt", "".join(" ".join(words) + "\n" for words in corpus))
        corpora[syntope.tag(file, partition=classes, tokenize="spaces").id] = corpus
    for _ in range(6):
        pattern, regex = random_pattern(rng, field="class")
        expected = []
        for run, corpus in corpora.items():
            tags = ["".join(word[0] for word in words) for words in corpus]
            for number, first, end in spans_by_re(regex, tags):
                words = corpus[number]
                pieces = words[max(first - 2, 0) : first], words[first:end], words[end : end + 2]
                expected.append((run, number, first + 1, end - first, *map(" ".join, pieces)))
        found = syntope.find(list(corpora), pattern, context=2)
        columns = "tag_run", "sentence", "position", "tokens", "left", "match", "right"
        assert rows(found, "matches", *columns) == expected, pattern
        counts = Counter(row[5] for row in expected)
        assert sorted(rows(found, "match_counts", "match", "count")) == sorted(counts.items())
        assert found.table("match_counts")["count"].is_sorted(descending=True)
        assert found.metrics["matches"] == len(expected)
        assert found.metrics["distinct_matches"] == len(counts)


def test_a_command_a_function_and_a_job_file_are_one_job(tagged, command, write):
    pattern = '"the" []? "hotel"'
    shown = command("find", "tagged", "last", "--context", "1", pattern).out
    assert "The old hotel" in shown
    job = write("job.json", json.dumps({"kind": "find", "runs": "tagged", "pattern": pattern}))
    for run in (syntope.Store().runs()[0], syntope.find(tagged, pattern), syntope.run(job)):
        assert run.metrics == {"matches": 3, "distinct_matches": 3, "tokens": 15}
    counted = command("query", "select count(*) as n from matches", "--json").json
    assert "9" in json.dumps(counted)


def test_matches_are_counted_by_word_form_or_tag(tagged):
    def counts(by):
        return rows(syntope.find(tagged, '"the"', by=by), "match_counts", "match", "count")

    assert counts("word") == [("the", 3)]
    assert counts("form") == [("the", 2), ("The", 1)]
    tags = tagged.table("tokens").filter(word="the")["tag"]
    assert dict(counts("tag")) == Counter(tags)


def test_lemmas_and_features_are_those_of_the_input(write):
    run = syntope.tag(write("a.conllu", TREEBANK), tagger=TAGGER)
    found = syntope.find(run, "[]+", by="lemma")
    assert found.table("match_counts")["match"].to_list() == ["a dog", "dog do not bark"]
    found = syntope.find(run, '[lemma="dog|ghost" & features!=".*Plur.*"]')
    assert rows(found, "matches", "sentence", "position", "match") == [(1, 2, "dog")]


def test_what_cannot_be_searched_is_refused_before_a_run_is_made(tagged, command, write):
    syntope.count("a.txt", name="counted")
    syntope.tag("a.txt", partition=write("classes.tsv", "the\t0\nhotel\t1\n"), name="classed")
    for *words, cause in [
        ("tagged", '[lemma="be"]', "no lemma: tag with a tagger from `train --lemmas`"),
        ("classed", '[features="x"]', "no features"),
        ("tagged", "[]", "--by", "lemma", "no lemma"),
        ("tagged", '[class="1"]', "search for a tag"),
        ("tagged", "classed", '[tag="X"]', "run classed have no tag"),
        ("tagged", "[]", "--group-by", "year", "run tagged"),
        ("counted", "[]", "counted is a run of count"),
        ("a.txt", "[]", "first make a run of it with tag"),
        ("[]", "find needs a run"),
        ("tagged", '[tag="X"', "at character 1"),
    ]:
        assert cause in command("find", *words).refusal
    assert len(syntope.Store().runs()) == 3


def test_a_value_that_no_token_can_have_is_pointed_out(tagged):
    found = syntope.find(tagged, '[tag="NUON|noun"] | [word="Paris"]')
    assert found.metrics["matches"] == 0
    assert found.table("matches").is_empty() and found.table("match_counts").is_empty()
    capital, misspelt, lower = found.warnings
    assert "test form" in capital
    assert misspelt == "no token has the tag 'NUON'; did you mean NOUN?"
    assert lower == "no token has the tag 'noun'; did you mean NOUN?"
    assert not syntope.find(tagged, '[tag="noun"%c] | "Paris" | [word="Paris"%c]').warnings


@pytest.mark.parametrize("release", every_release(), ids=lambda release: release.version)
def test_the_runs_of_each_release_can_be_searched(release, tmp_path):
    release.copy_store(tmp_path)
    store = syntope.Store(tmp_path / "store")
    for run in [run for run in store.runs() if run.kind == "tag"]:
        field = "tag" if run.spec.get("tagger") else "class"
        tokens = run.table("tokens")
        wanted = tokens.filter(pl.col(field) == tokens[field][0])
        found = syntope.find(run, f'[{field}="{tokens[field][0]}"]', by="tag", store=store)
        expected = wanted.select("sentence", "position", "form").rows()
        assert rows(found, "matches", "sentence", "position", "match") == expected
        assert found.table("matches")["document"].is_null().all()
        assert rows(found, "match_counts", "match", "count") == [(tokens[field][0], len(wanted))]


def write_documents(path, **texts):
    rows = [{"id": id, "year": 2000 + len(id), "text": text} for id, text in texts.items()]
    pl.DataFrame(rows).write_parquet(path)


def test_matches_lead_back_to_their_documents_and_are_counted_by_a_kept_column(monkeypatch, write):
    monkeypatch.setattr(token_tables, "_USUAL_SHARD", 150)
    monkeypatch.setattr(driver, "_TOKENS_PER_TASK", 1)
    texts = {"d" * n: "We book the  ho\u00adtel. " * (n % 4) for n in range(1, 12)}
    for n, (id, text) in enumerate(texts.items()):
        write_documents(f"{n:02}.parquet", **{id: text})
    texts["long.txt"] = "We book the hotel.\n\n" * 30  # one document, in several parts
    write("long.txt", texts["long.txt"])
    run = syntope.tag("*.parquet", tagger=TAGGER, keep_columns="year")
    found = syntope.find(run, '"the" []', group_by="year")
    matches = rows(found, "matches", "document", "start", "end")
    assert {texts[id][start:end] for id, start, end in matches} == {"the  ho\u00adtel"}
    expected = [("the hotel", str(2000 + n), n % 4) for n in range(1, 12) if n % 4]
    assert sorted(found.table("match_counts").rows()) == expected
    with pytest.raises(syntope.InputError, match=r"no column 'yaer'.*did you mean year"):
        syntope.find(run, "[]", group_by="yaer")

    run = syntope.tag(["02.parquet", "long.txt"], tagger=TAGGER)
    assert len(run.table("documents")) < len(list(Path().glob(f"*/runs/{run.id}/tokens/*")))
    counts = rows(syntope.find(run, '"the"', group_by="document"), "match_counts", "group", "count")
    assert dict(counts) == dict(zip(run.table("documents")["document"], [3, 30], strict=True))


def test_a_series_of_runs_is_searched_with_no_document_twice():
    write_documents("a.parquet", a="We book the hotel.", b="They book the hotel.")
    write_documents("b.parquet", c="We book the room.")
    first = syntope.tag("*.parquet", tagger=TAGGER, keep_columns="year")
    write_documents("a.parquet", a="We book the flight.")
    write_documents("c.parquet", dd="We book the flight.")
    second = syntope.tag("*.parquet", tagger=TAGGER, keep_columns="year", after=first)
    idle = syntope.tag("*.parquet", tagger=TAGGER, keep_columns="year", after=second)
    for runs in ([idle], [second, first]):
        found = syntope.find(runs, '"the" [tag=".*"]', group_by="year")
        assert rows(found, "matches", "tag_run", "document", "match") == [
            (first.id, "c", "the room"),
            (second.id, "a", "the flight"),
            (second.id, "dd", "the flight"),
        ]
        assert found.metrics == {"matches": 3, "distinct_matches": 3, "tokens": 15}


def test_matches_are_counted_as_the_words_that_the_run_has(write):
    text = write("a.txt", "ISI Ali 12\nIsı ali 34\n")
    classes = write("classes.tsv", "ali\t0\n")
    for options in ({"language": "tr", "digits": "fold"}, {"case": "keep"}):
        tagger = syntope.train(text, labels={"ali": "A", "12": "B"}, **options)
        for source in ({"partition": classes, **options}, {"tagger": tagger}):
            run = syntope.tag(text, **source)
            counts = rows(syntope.find(run, "[]"), "match_counts", "match", "count")
            assert dict(counts) == Counter(run.table("tokens")["word"])


def test_counted_words_are_the_tokens_own_if_the_tagger_lacks_the_runs_language(write):
    run = syntope.tag(write("a.txt", "IRMAK\n"), tagger=TAGGER, language="tr", ray="off")
    counts = rows(syntope.find(run, "[]", ray="off"), "match_counts", "match")
    assert counts == rows(run, "tokens", "word") == [("irmak",)]
