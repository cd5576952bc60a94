"""Raw text comes out cut as the tagger's treebanks were, by every way out."""

import io
import json
from pathlib import Path

import pytest

import syntope
from syntope.server.tagging import write_tags
from syntope_core.store.runs import RunStore
from tests.conftest import ROOT

INPUTS = ROOT / "tests/inputs"
WANTED = {
    "vi-raw.txt": "Học sinh|chuẩn bị|tài liệu|ở|thư viện|.",
    "zh-raw.txt": "老师|在|图书馆|看|了|一|本|书|。|我们|在|火车站|买|了|报纸|。",
    "es-contractions.txt": "El|niño|viene|de|el|parque|.|La|mujer|corre|a|el|mercado|.",
    "en-multiword.txt": "The|ice cream|in|New York|is|new|.",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """It has a store with the run `all`, and that run's file."""
    folder = tmp_path_factory.mktemp("cutting")
    treebanks = [INPUTS / f"{name}-treebank.conllu" for name in ("vi", "zh", "es")]
    labels = [*treebanks, INPUTS / "en-multiword-list.tsv"]
    run = syntope.train(treebanks, labels=labels, store=folder / "store", name="all", ray="off")
    run.export(folder / "all.tagger", "tagger")
    return folder


@pytest.mark.parametrize("name", WANTED)
def test_a_run_python_and_the_server_give_the_treebanks_words(folder, name):
    text = (INPUTS / name).read_text()
    run = syntope.tag(INPUTS / name, tagger=folder / "all.tagger", ray="off")
    tokens = run.table("tokens")["form", "start", "end"]
    assert "|".join(tokens["form"]) == WANTED[name]
    for form, start, end in tokens.rows():
        assert text[start:end] in {"de": ["del"], "a": ["al"], "el": ["del", "al"]}.get(
            form, [form]
        )

    in_python = syntope.Tagger.load(folder / "all.tagger").tag_texts([text])
    assert in_python[tokens.columns].rows() == tokens.rows()
    body = json.dumps({"text": text}).encode()
    write_tags(RunStore(str(folder / "store")), "all", body, answer := io.BytesIO())
    served = [it for sentence in json.loads(answer.getvalue())["sentences"] for it in sentence]
    assert [(it["form"], it["start"], it["end"]) for it in served] == tokens.rows()


def test_a_contraction_has_a_range_row_with_its_spacing(folder, command, write):
    path = write("a.txt", "Del río viene (al), DEL\n")
    for output in ("a.conllu", "a.vert"):
        assert command("tag", path, "--tagger", folder / "all.tagger", "-o", output).status == 0
    lines = Path("a.conllu").read_text().splitlines()
    assert lines[2] == "# text = Del río viene (al), DEL"
    rows = [line.split("\t") for line in lines[3:-1]]
    assert [f"{row[0]} {row[1]}{'+' * (row[9] != '_')}" for row in rows] == [
        "1-2 Del",
        "1 De",
        "2 el",
        "3 río",
        "4 viene",
        "5 (+",
        "6-7 al+",
        "6 a",
        "7 el",
        "8 )+",
        "9 ,",
        "10-11 DEL",
        "10 DE",
        "11 EL",
    ]
    assert rows[0][2:] == ["_"] * 8
    vertical = [line.split("\t")[0] for line in Path("a.vert").read_text().splitlines()]
    assert " ".join(vertical[2:-2]) == "De el río viene ( <g/> a el <g/> ) <g/> , DE EL"
