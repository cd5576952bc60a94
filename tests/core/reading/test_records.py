"""The bulk readers of CSV and JSON Lines agree with those that take a row at a time."""

import csv
import json
from collections import Counter
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from syntope_core.corpus.shards import Corpus
from syntope_core.io import sources
from syntope_core.reading import formats
from syntope_core.reading.formats import json_lines
from syntope_core.reading.options import ReadingOptions
from syntope_core.reading.tables import blocks
from syntope_core.reading.tables.dialect import Dialect

texts = st.text('ab \n",\t\0\x1c\xa0é\\', max_size=4)
quoted = texts.map(lambda text: '"' + text.replace('"', '""') + '"')
fields = quoted | st.sampled_from(["", "a", "b", " a", "NA"])
regular = st.lists(st.tuples(fields, fields).map(",".join), max_size=6).map("\n".join)
any_blocks = regular | st.lists(regular | texts, max_size=4).map("".join)
dialects = st.builds(Dialect, st.just(","), st.just(("a", "b")), st.integers(0, 1), st.booleans())


@settings(max_examples=500)
@given(any_blocks, dialects, st.integers(1, 3))
def test_a_blocks_columns_hold_the_rows_of_its_dialect(block, dialect, first_line):
    block = "a,b\n" * (first_line <= dialect.header_line) + block
    rejected, expected_rejected = [], []
    lines = block.removesuffix("\n").split("\n")
    expected = dialect.rows(lines, lambda *why: expected_rejected.append(why), first_line)
    columns = blocks.columns(block.encode(), dialect, first_line, lambda *why: rejected.append(why))
    rows = zip(*(column.to_pylist() for column in columns), strict=True)
    assert list(map(list, rows)) == [row[:2] for _, row in expected]
    assert rejected == expected_rejected


@settings(max_examples=500)
@given(any_blocks)
def test_a_blocks_rows_end_where_pythons_reader_is_between_rows(block):
    lines = [line + "\n" for line in block.split("\n")[:-1]]
    reader = csv.reader(lines, skipinitialspace=True, strict=True)
    n_whole_lines = 0
    while n_whole_lines < len(lines):
        try:
            next(reader)
        except csv.Error as error:
            if "end of data" in str(error):
                break
        n_whole_lines = reader.line_num
    end = blocks.end_of_rows(block.encode(), Dialect(",", ("a", "b"), 0))
    assert block.encode()[:end].decode() == "".join(lines[:n_whole_lines])


def read(name, size):
    """A file's tokens, tags, sentence lengths and changes, when it is cut at every `size` bytes."""
    options = ReadingOptions(tokenize="spaces", skip_errors=True)
    shards = Corpus((sources.describe(name),), options).shards(size)
    pieces = [formats.read(piece) for shard in shards for piece in shard]
    return (
        [form for piece in pieces for form in piece.forms.to_pylist()],
        [tag for piece in pieces for tag in piece.tags.get("upos", [])],
        [length for piece in pieces for length in piece.lengths],
        sum((piece.report.notes + piece.report.losses for piece in pieces), Counter()),
    )


@settings(max_examples=40)
@given(st.lists(st.tuples(st.sampled_from(["", "1", "2"]), fields | texts), max_size=12))
def test_a_table_of_one_token_a_row_is_cut_only_between_sentences(rows):
    start = "sent_id,word\n" + "0,a\n" * 30
    Path("a.csv").write_text(start + "".join(f"{id},{word}\n" for id, word in rows))
    assert read("a.csv", 7) == read("a.csv", 10_000)


words = st.text('ab é"\\\n\ud83d\ude00', max_size=3)
odd_lines = ['{"text": "a"} {"text": "b"}', '{"text":', '"c"}', '{"text": "a", "text": "b"}', " "]


@pytest.mark.parametrize("usual", [words, st.lists(words, max_size=3)], ids=["texts", "lists"])
@settings(max_examples=60)
@given(st.data())
def test_json_lines_read_the_same_in_bulk_as_one_at_a_time(usual, data):
    odd = st.sampled_from([None, 1, True, "x y", ["x", None], [["x"]], {}])
    lines = st.builds(lambda text, id: json.dumps({"text": text, "id": id}), usual, odd)
    odd_line = st.builds(lambda text: json.dumps({"text": text}), odd) | st.sampled_from(odd_lines)
    content = ['{"text": null}'] * data.draw(st.booleans()) + data.draw(st.lists(lines, min_size=1))
    Path("a.jsonl").write_text("\n".join(content + data.draw(st.lists(odd_line, max_size=3))))
    in_bulk = read("a.jsonl", 10_000)
    with patch.object(json_lines, "_regular_json_records", lambda *_: None):
        assert in_bulk == read("a.jsonl", 10_000)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'Title\nid,text\n1,"a ""b"", c\nd"\n2,e\n'),
        ("a.jsonl", '{"text": "a \\"b\\", c\\nd", "id": [1]}\n\n{"id": "x", "text": "e"}\n'),
    ],
    ids=["csv", "jsonl"],
)
def test_ordinary_records_are_not_read_one_at_a_time(monkeypatch, write, name, content):
    [shard] = Corpus((sources.describe(str(write(name, content))),), ReadingOptions()).shards()
    monkeypatch.delattr(Dialect, "rows")
    monkeypatch.delattr(json_lines, "_json_records")
    assert formats.read(shard[0]).forms.to_pylist() == ["a", '"b",', "c", "d", "e"]
