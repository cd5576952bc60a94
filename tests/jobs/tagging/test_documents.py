import csv
import datetime
import gzip
import io
import json
import random
import uuid
import zipfile
from pathlib import Path
from xml.sax.saxutils import escape

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import syntope
from syntope_core.corpus import documents, shards
from syntope_core.errors import InputError
from tests.jobs.tagging import awkward_text
from tests.languages import row


@pytest.fixture
def tag(trained):
    def run(corpus, **options):
        found = syntope.tag(corpus, **{"tagger": trained.file, "progress": False} | options)
        return found.table("tokens"), found.table("documents")

    return run


def cut_into(monkeypatch, size):
    monkeypatch.setattr(shards, "shard_size", lambda total: size)


def comments(tokens, name):
    return tokens["conllu"].str.extract(f"# {name} = (.*)").drop_nulls().to_list()


def as_table(texts, delimiter, line_end):
    out = io.StringIO(newline="")
    writer = csv.writer(out, delimiter=delimiter, lineterminator="\r\n")
    for cells in [("id", "text"), *enumerate(texts)]:
        writer.writerow(cells)
        out.seek(out.tell() - 2)
        out.write(line_end)
        out.truncate()
    return out.getvalue().encode()


def as_parquet(texts):
    out = io.BytesIO()
    pl.DataFrame({"text": texts}).write_parquet(out, row_group_size=7)
    return out.getvalue()


def as_json_lines(texts, **options):
    return "".join(json.dumps({"text": text}, **options) + "\r\n" for text in texts).encode()


def as_articles(texts):
    start = '<doc id="{}" url="u" title="t">\r\n'
    return "".join(f"{start.format(n)}{escape(t)}\n</doc>\n" for n, t in enumerate(texts)).encode()


RECORDS = {
    "a.parquet": as_parquet,
    "a.jsonl": as_json_lines,
    "b.jsonl": lambda texts: "\ufeff".encode() + as_json_lines(texts, ensure_ascii=False),
    "a.csv": lambda texts: "\ufeff".encode() + as_table(texts, ",", "\r\n"),
    "a.tsv": lambda texts: as_table(texts, "\t", "\n"),
    "b.tsv": lambda texts: as_table(texts, "\t", "\r\n"),
    "wiki_00": as_articles,
}
WHOLE_FILES = {
    "a.txt": lambda text: text.encode(),
    "a.txt.gz": lambda text: gzip.compress(text.encode()),
    "b.txt": lambda text: text.encode("utf-16"),
}
READINGS = [
    {"tokenize": "unicode"},
    {"tokenize": "unicode", "sentence_ends": "stops", "language": "fr"},
    {"tokenize": "spaces"},
]


@pytest.mark.parametrize("seed", range(len(READINGS)))
def test_every_tokens_slice_of_its_document_is_that_token(monkeypatch, tag, seed):
    rng = random.Random(seed)
    cut_into(monkeypatch, 3000)
    given = {}
    for name, encode in RECORDS.items():
        given[name] = ["A start.", *(awkward_text.text(rng) for _ in range(40))]
        if name.endswith(".tsv"):  # where a cell of several lines with tabs may be several rows
            given[name] = [text.replace("\t", " ") for text in given[name]]
        Path(name).write_bytes(encode(given[name]))
    for name, encode in WHOLE_FILES.items():
        given[name] = ["\ufeffA start.\n" + "\n\n".join(awkward_text.text(rng) for _ in range(50))]
        Path(name).write_bytes(encode(given[name][0]))

    tokens, found = tag(list(given), id_column="none", **READINGS[seed])
    places = found.select("document", pl.col("file").str.extract("[^/]*$", 0), "row")
    assert places.drop("document").rows() == [
        (name, number) for name in sorted(given) for number in range(len(given[name]))
    ]
    placed = tokens.join(places, on="document", maintain_order="left")
    assert len(placed) > 5000
    for name, number, start, end, form in placed["file", "row", "start", "end", "form"].rows():
        typed = given[name][number][start:end]
        assert awkward_text.is_typed_as(form, typed), (name, number, start, form, typed)
    assert placed.select((pl.col("start") >= pl.col("end").shift()).over("document").all()).item()
    sizes = dict(tokens["document"].value_counts().rows())
    assert found["tokens"].to_list() == [sizes.get(name, 0) for name in found["document"]]


SPANNING = {
    "a.txt": "we book the book .\n" * 30,
    "b.conllu": "".join(
        f"# newdoc id = n{n}\n" + (row(1, "we") + row(2, "book") + "\n") * 9 for n in range(3)
    ),
    "c.csv": "doc_id,sent_id,word\n"
    + "".join(f"t{n // 20},{n},we\nt{n // 20},{n},book\n" for n in range(60)),
    "d.vrt": "".join(f'<doc n="{n}">\n' + "<s>\nwe\n</s>\n" * n * 9 + "</doc>\n" for n in range(4)),
    "e.xml": "<all>" + '<doc a="b"><p>We book.</p><p>A book.</p></doc>' * 20 + "</all>",
}


@pytest.mark.parametrize("size", [70, 400])
def test_documents_are_the_same_however_they_span_shards(monkeypatch, tag, write, size):
    names = [write(name, text) for name, text in SPANNING.items()]
    whole = tag(names)
    assert whole[1]["tokens"].to_list() == [150, *[18] * 3, *[40] * 3, 0, 9, 18, 27, *[6] * 20]
    cut_into(monkeypatch, size)
    for found, wanted in zip(tag(names), whole, strict=True):
        assert found.rows() == wanted.rows()


@pytest.mark.parametrize("source", ["tagger", "partition"])
def test_records_keep_their_ids_and_an_empty_one_has_a_row(tag, write, source):
    texts = {"doc-a": "The class has a name. It is new.", "doc-b": "", "doc-c": "It is used."}
    lines = (json.dumps({"id": name, "text": text}) + "\n" for name, text in texts.items())
    classes = {"tagger": None, "partition": write("p.tsv", "word\tclass\nit\tA\n.\tB\n")}
    tokens, found = tag(write("a.jsonl", "".join(lines)), **classes if source != "tagger" else {})
    assert tokens.filter(position=1)["document"].to_list() == ["doc-a", "doc-a", "doc-c"]
    assert tokens.filter(position=1)["start"].to_list() == [0, 22, 0]
    assert comments(tokens, "newdoc id") == ["doc-a", "doc-c"]
    file = str(Path("a.jsonl").absolute())
    assert found.rows() == [
        ("doc-a", file, 0, 10, "{}"),
        ("doc-b", file, 1, 0, "{}"),
        ("doc-c", file, 2, 4, "{}"),
    ]


@pytest.mark.parametrize("last", ["A book.", ' A "book.'])
def test_an_empty_cell_and_a_page_with_no_text_have_rows(tag, write, last):
    write("a.csv", f'text\nWe book.\n""\n{last}\n\n')
    tokens, found = tag(["a.csv", write("b.html", "<html><script>x</script></html>")])
    assert found.select("row", pl.col("tokens") > 0).rows() == [(0, 1), (1, 0), (2, 1), (0, 0)]
    assert tokens.filter(form="A")["start"].item() == last.index("A")


def test_a_stop_that_touches_the_next_sentence_has_no_space_after(tag, write):
    tokens, _ = tag(write("a.txt", "The class is used (see above).The list is empty.\n"))
    stops = tokens.filter(form=".")
    assert stops["sentence"].to_list() == [0, 1]
    assert stops["conllu"].str.contains("SpaceAfter=No").to_list() == [True, False]


def test_a_table_of_tokens_keeps_its_documents_and_its_sentences_ids(tag, write):
    rows = "A,a-1,The,x\nA,a-1,class,x\nA,a 2,.,x\nB,1,It,y\nB,1,is,y\n"
    tokens, found = tag(write("a.csv", "doc_id,sent_id,word,by\n" + rows), keep_columns="by")
    assert comments(tokens, "sent_id") == ["a-1", "a_2", "B-1"]
    assert tokens["document"].to_list() == list("AAABB")
    assert tokens["start"].null_count() == tokens["end"].null_count() == 5
    assert found["metadata"].to_list() == ['{"by":"x"}', '{"by":"y"}']


def test_a_doc_keeps_its_id_and_its_attributes(tag, write):
    first = """<doc id="d1" year="2021" title='A &amp; "B"&#10;'>\n<s id="s7">\nYa\nzo\n</s>\n"""
    text = f"{first}<s>\n.\n</s>\n</doc>\n<doc id=d2>\n</doc>\n"
    tokens, found = tag(write("a.vrt", text))
    assert found["document", "tokens"].rows() == [("d1", 3), ("d2", 0)]
    assert json.loads(found["metadata"][0]) == {"year": "2021", "title": 'A & "B"\n'}
    assert comments(tokens, "sent_id") == ["s7", "2"]


def test_a_treebank_keeps_its_own_comments(tag, write):
    sentence = row(1, "we") + "\n"
    text = f"{sentence}# newdoc id = d 1\n# sent_id = x\n{sentence}{sentence}# newdoc\n{sentence}"
    tokens, found = tag(write("a.conllu", text))
    assert found["row", "tokens"].rows() == [(0, 1), (1, 2), (2, 1)]
    assert found["document"].str.extract("^[^@]*", 0).to_list() == [
        "a.conllu:0",
        "d 1",
        "a.conllu:2",
    ]
    assert (comments(tokens, "newdoc id"), comments(tokens, "sent_id")) == (["d 1"], ["x"])


@pytest.mark.parametrize(
    ("name", "content", "texts"),
    [
        ("a.html", "<p>We  <b>b</b>ook&nbsp;it.<p>A &lt;book", ["We book it.\n\nA <book"]),
        (
            "a.xml",
            "<a><doc><p>We book.</p></doc><doc>A &amp;lt; b</doc></a>",
            ["We book.", "A &lt; b"],
        ),
        ("a.txt", '<doc id="x">\nWe book.\n</doc>\n<doc>\n A b\n</doc>\n', ["We book.", " A b"]),
        ("a.srt", "1\n00:00:01,000 --> 00:00:02,000\n<i>We</i>\nbook.\n", ["We book."]),
        ("b.txt", "<s>\r\nwe/PRON 1/2/NUM\r\n</s>\r\n", ["<s>\r\nwe/PRON 1/2/NUM"]),
    ],
)
def test_offsets_count_in_the_text_within_markup(tag, write, name, content, texts):
    Path(name).write_bytes(content.encode())
    tokens, found = tag(name)
    text_of = dict(zip(found["document"], texts, strict=True))
    slices = [
        text_of[it][start:end] for it, start, end in tokens["document", "start", "end"].rows()
    ]
    assert slices == tokens["form"].to_list()


def test_offsets_count_the_lines_that_are_skipped(tag):
    Path("a.txt").write_bytes(b"we book\nbad \xff line\nthe book\n")
    assert tag("a.txt", skip_errors=True)[0]["start"].to_list() == [0, 3, 19, 23]


def test_kept_columns_keep_their_types(tag, write):
    kept = {"year": [2021, None], "by": ["é", "b"], "tags": [["a"], []], "more": [{"n": 1.5}] * 2}
    frame = pl.DataFrame({"key": [7, 8], "text": ["We book.", None], **kept})
    frame.write_ndjson("a.jsonl")
    frame.with_columns(day=datetime.date(2020, 1, 2)).write_parquet("a.parquet")
    for name, columns in [("a.jsonl", ["year", "by"]), ("a.jsonl", kept), ("a.parquet", kept)]:
        _, found = tag(name, id_column="key", keep_columns=list(columns))
        assert found["document"].to_list() == ["7", "8"]
        assert list(map(json.loads, found["metadata"])) == frame.select(*columns).to_dicts()
    assert tag("a.parquet", keep_columns="day")[1]["metadata"][0] == '{"day":"2020-01-02"}'


def test_an_id_is_found_after_a_long_text(tag, write):
    records = [{"text": "We book the book. " * 4000, "doc_id": "a", "year": 1}, {"text": "A book."}]
    path = write("a.jsonl", "".join(json.dumps(record) + "\n" for record in records))
    _, found = tag(path, keep_columns="year")
    assert found["document", "tokens", "metadata"].row(0) == ("a", 20_000, '{"year":1}')
    assert found["tokens"][1] == 3


def test_keys_that_only_late_records_have_are_read(tag, write):
    late = '{"id": "x", "year": 1, "text": "A book."}\n'
    path = write("a.jsonl", '{"text": "We book."}\n' * 250 + late)
    with pytest.raises(InputError, match="no column 'year', only text, in its first records"):
        tag(path, keep_columns="year")
    _, found = tag(path, keep_columns="year", skip_errors=True)
    assert found["document", "metadata"].row(-1) == ("x", '{"year":1}')


def test_an_attribute_that_no_doc_has_is_warned_of(trained, write):
    path = write("a.vrt", '<doc id="a">\n<s>\nwe\n</s>\n</doc>\n')
    [warning] = syntope.tag(path, tagger=trained.file, id_column="url").warnings
    assert "have no url for --id-column" in warning


def test_a_treebank_does_not_join_the_document_before_it(tag, write):
    tokens, found = tag([write(name, row(1, "we") + "\n") for name in ("a.conllu", "b c.conllu")])
    assert comments(tokens, "newdoc id") == [found["document"][1]]


def test_bytes_are_kept_as_text_or_refused(tag):
    key = uuid.UUID(int=5)
    columns = {"id": pa.array([key.bytes], pa.uuid()), "hash": [b"\xff"], "image": [{"b": b"a"}]}
    pq.write_table(pa.table({"text": ["We book."], **columns}), "a.parquet")
    _, found = tag("a.parquet", keep_columns="hash")
    assert found["document", "metadata"].rows() == [(str(key), '{"hash":"ff"}')]
    with pytest.raises(InputError, match="the column image holds bytes"):
        tag("a.parquet", keep_columns="image")
    with pytest.raises(InputError, match="the column image cannot be an id"):
        tag("a.parquet", id_column="image")


@pytest.mark.parametrize("option", ["id_column", "keep_columns"])
def test_a_column_that_is_not_there_is_refused(tag, write, option):
    with pytest.raises(InputError, match=r"a\.csv has no column 'yaer', only year, text"):
        tag(write("a.csv", "year,text\n1,We book.\n"), **{option: "yaer"})


def test_a_default_id_does_not_depend_on_other_files(tag):
    for day in ("day=1", "day=2"):
        Path("all", day).mkdir(parents=True)
        Path("all", day, "part-0.parquet").write_bytes(as_parquet(["We book.", "A book."]))
    with zipfile.ZipFile("all/a.zip", "w") as archive:
        archive.writestr("x/a.txt", "We book.")
        archive.writestr("y/a.txt", "We book.")
    ids = tag("all")[1]["document"]
    names = ["a.zip/x/a.txt:0", "a.zip/y/a.txt:0", *["part-0.parquet:0", "part-0.parquet:1"] * 2]
    assert ids.str.extract("^[^@]*", 0).to_list() == names
    assert ids.n_unique() == 6
    assert tag("all/day=2/part-0.parquet")[1]["document"].equals(ids[4:])


@pytest.mark.parametrize("size", [40, 10_000])
def test_two_documents_with_one_id_are_refused(monkeypatch, command, trained, tag, write, size):
    cut_into(monkeypatch, size)
    monkeypatch.setattr(documents, "count_buckets", lambda size: 3)
    write("a.csv", "id,text\n" + "".join(f"a{n},We book the book.\n" for n in range(5)))
    write("b.csv", "id,text\nb,We book the book.\nc,We book the book.\na3,We book.\n")
    message = r"the id 'a3': row 3 of \S*/a\.csv and row 2 of \S*/b\.csv"
    with pytest.raises(InputError, match=message):
        tag(["a.csv", "b.csv"])
    result = command("tag", "a.csv", "b.csv", "--tagger", trained.file, "-o", "out.conllu")
    assert result.status == 2 and "two documents have the id 'a3'" in result.err
    assert not Path("out.conllu").exists()
    assert len(tag(["a.csv", "b.csv"], id_column="none")[1]) == 8
