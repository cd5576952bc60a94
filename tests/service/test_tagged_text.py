"""Tagged text for other programs: vertical files, Parquet and JSON Lines."""

import gzip
import json
import random
import shutil
from pathlib import Path
from xml.etree import ElementTree

import polars as pl
import pytest

import syntope
from syntope_core.corpus import shards
from syntope_core.store import runs
from tests.conftest import ROOT
from tests.jobs.tagging import awkward_text
from tests.languages import row

TAGGER = ROOT / "tests/taggers/format-1.tagger"
CLASSES = "we\tP\nbook\t<V>\n.\t&\n"


def vertical(run, name="out.vrt"):
    run.export(name)
    return Path(name).read_text()


@pytest.fixture
def corpus(write):
    """Records with awkward ids and attributes, some of them empty, and one long text."""
    rng = random.Random(0)
    marks = ['"', "<s>", "&amp;", "\n", "\t", "'", "\\", " ", "é", "\u2028", '" x="', ">"]
    records = [
        {
            "id": f"{number}{rng.choice(marks)}",
            "title": "".join(rng.choices(marks, k=3)),
            "text": awkward_text.text(rng, 12) if 1 < number < 58 else "",
        }
        for number in range(60)
    ]
    write("corpus/a.jsonl", "".join(json.dumps(record) + "\n" for record in records))
    write("corpus/b.txt", "We book the book, don't we?\n\n" * 80)
    return "corpus"


def test_a_vertical_file_has_documents_sentences_and_glue(write):
    kept = {"Année": 1848, "annee": ["a", "é"], "ID": 'a"b\\', "2nd": None, "год": "x\ny", "3": "<"}
    records = [{"id": "a&b", "text": "We book. A <b"}, {"id": "none", "text": ""}]
    write("a.jsonl", "\n".join(json.dumps(record | kept) for record in records))
    options = {"tokenize": "unicode", "id_column": "id", "keep_columns": list(kept), "ray": "off"}
    run = syntope.tag(
        "a.jsonl", partition=write("p.tsv", CLASSES + "a\tP\n<\tP\nb\tP\n"), **options
    )
    attributes = (
        'annee="1848" annee_2="[&quot;a&quot;, &quot;é&quot;]" id_2="a&quot;b&#92;" '
        'attribute="x&#10;y" attribute_3="&lt;"'
    )
    assert vertical(run).splitlines() == [
        f'<doc id="a&amp;b" {attributes}>',
        *("<s>", "We\tP", "book\t&lt;V&gt;", "<g/>", ".\t&amp;", "</s>"),
        *("<s>", "A\tP", "&lt;\tP", "<g/>", "b\tP", "</s>", "</doc>"),
        *(f'<doc id="none" {attributes}>', "</doc>"),
    ]


def test_a_treebanks_spaces_become_glue_also_after_a_token_of_several_words(write):
    def unspaced(line):
        return line[:-2] + "SpaceAfter=No\n"

    rows = [unspaced(row(1, "(")), unspaced(row("2-3", "du")), row(2, "de"), row(3, "le")]
    run = syntope.tag(write("a.conllu", "".join([*rows, row(4, ")"), row(5, "x")])), tagger=TAGGER)
    lines = [line.partition("\t")[0] for line in vertical(run).splitlines()[2:-2]]
    assert lines == ["(", "<g/>", "de", "le", "<g/>", ")", "x"]


def test_a_vertical_file_is_xml_and_reads_back_to_the_same_corpus(corpus):
    run = syntope.tag(corpus, tagger=TAGGER, keep_columns=["title"], tokenize="unicode", ray="off")
    parsed = ElementTree.fromstring(f"<corpus>{vertical(run)}</corpus>")
    documents = run.table("documents")
    assert [each.attrib for each in parsed] == [
        {"id": id} | json.loads(metadata)
        for id, metadata in documents["document", "metadata"].rows()
    ]
    again = syntope.tag("out.vrt", tagger=TAGGER, ray="off")
    columns = ["document", "sentence", "position", "form", "tag"]
    assert again.table("tokens")[columns].rows() == run.table("tokens")[columns].rows()
    assert vertical(again, "again.vrt") == vertical(run).replace("<g/>\n", "")
    assert syntope.evaluate(tagger=TAGGER, gold="out.vrt", ray="off").metrics["accuracy"] == 1


@pytest.mark.parametrize("text", ["word", "1 2 3 4", '"""" # -DOCSTART- &amp; <g/>', "# text = x"])
def test_tokens_that_look_like_a_header_or_markup_read_back_as_tokens(write, text):
    partition = write("p.tsv", "".join(f"{word}\ttag\n" for word in ("we", "book")))
    file = write("a.jsonl", json.dumps({"tokens": text.split()}))
    vertical(syntope.tag(file, partition=partition, ray="off"))
    again = syntope.tag("out.vrt", partition=partition, ray="off")
    assert again.table("tokens")["form"].to_list() == text.split()


def test_tags_with_marks_in_them_read_back(write):
    partition = write("p.tsv", CLASSES)
    vertical(syntope.tag(write("a.txt", "we book .\n"), partition=partition, ray="off"))
    again = syntope.tag("a.txt", partition="gold:upos:out.vrt", ray="off")
    assert again.table("tokens")["class"].to_list() == ["P", "<V>", "&"]


def test_tagging_into_a_file_gives_what_export_does(corpus, command, monkeypatch):
    monkeypatch.setattr(shards, "shard_size", lambda total: 1800)
    monkeypatch.setattr(runs, "_ROWS_AT_ONCE", 97)
    words = "tag", corpus, "--tagger", TAGGER, "--keep-columns", "title", "--ray", "off"
    assert command(*words).status == 0
    for name in ("a.vrt.gz", "a.jsonl", "a.conllu", "a.parquet", "a.tsv"):
        assert command(*words, "-o", name).status == 0
        assert command("export", "last", "-o", f"exported/{name}").status == 0
        read = pl.read_parquet if name == "a.parquet" else Path.read_bytes
        first, second = read(Path(name)), read(Path("exported", name))
        assert first.equals(second) if name == "a.parquet" else first == second
    assert gzip.decompress(Path("a.vrt.gz").read_bytes()).startswith(b"<doc ")
    assert command(*words, "-o", "a.out").status == 0
    assert Path("a.out").read_bytes() == Path("a.conllu").read_bytes()

    run = syntope.Store().run("last")
    documents = run.table("documents").select("document", "metadata")
    joined = run.table("tokens").join(documents, on="document", maintain_order="left")
    assert pl.read_parquet("a.parquet").equals(joined)
    assert list(map(json.loads, Path("a.jsonl").read_bytes().splitlines())) == [
        token | {"metadata": json.loads(token["metadata"])} for token in joined.to_dicts()
    ]


def test_a_condition_can_choose_documents_by_an_attribute(write, command):
    write("a.csv", "id,year,text\na,1848,we book\nb,1849,they book\nc,1848,\n")
    syntope.tag("a.csv", tagger=TAGGER, keep_columns=["year"], ray="off")
    where = "metadata->>'year' = '1848'"
    written = command("export", "last", "--format", "vertical", "--where", where).out
    assert [each.get("id") for each in ElementTree.fromstring(f"<c>{written}</c>")] == ["a", "c"]


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_a_run_with_no_documents_is_exported_as_one(release):
    store = syntope.Store(shutil.copytree(ROOT / f"tests/promises/releases/{release}/store", "old"))
    old_runs = [run for run in store.runs() if "tokens" in run.tables]
    assert old_runs
    for run in old_runs:
        [document] = ElementTree.fromstring(f"<corpus>{vertical(run)}</corpus>")
        lines = ["".join(each.itertext()).split("\n") for each in document.findall("s")]
        forms = [[line.split("\t")[0] for line in sentence if line] for sentence in lines]
        tokens = run.table("tokens")
        assert (
            forms == tokens.group_by("sentence", maintain_order=True).agg("form")["form"].to_list()
        )
        run.export("out.jsonl")
        assert pl.read_ndjson("out.jsonl")["form"].equals(tokens["form"])
