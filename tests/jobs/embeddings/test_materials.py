"""UniMorph tables, SyntaxGym suites, empty texts, and grids that a program holds."""

import json
import os
from pathlib import Path

import pytest
import torch
from pytest import approx

import syntope
from syntope_core.embeddings.cells import columns, gridfile, syntaxgym, table, unimorph
from syntope_core.io import sources
from syntope_core.reading.tables import tabular
from tests import models, tiny_models
from tests.core.embeddings.test_interactions import noise
from tests.jobs.embeddings.test_decompose import array, frame
from tests.models import shared_models  # noqa: F401

PARADIGMS = "".join(
    f"{lemma}\t{lemma}{ending}\t{features}\n"
    for lemma in ("cant", "habl")
    for ending, features in [
        ("o", "V;IND;PRS;1;SG"), ("amos", "V;IND;PRS;1;PL"), ("a", "V;IND;PRS;3;SG"),
        ("an", "V;IND;PRS;3;PL"), ("aba", "V;IND;PST;1;SG"), ("ábamos", "V;IND;PST;1;PL"),
        ("aba", "V;IND;PST;3;SG"), ("aban", "V;IND;PST;3;PL"), ("ar", "V;NFIN"),
    ]
)  # fmt: skip


def cells_of(stimuli):
    layout = stimuli.layout
    cells = layout.grid.cells(layout.positions()).to_pylist()
    return [(*cell, text) for cell, text in zip(cells, stimuli.items, strict=True)]


def test_unimorphs_features_become_factors():
    found = unimorph.read(PARADIGMS, "es", [], [], [])
    assert found.layout.grid.factors == ("lemma", "features", "person", "number")
    assert cells_of(found)[5] == ("cant", "V;IND;PST", "1", "PL", "cantábamos")
    assert found.log == ("es: 2 form(s) have no person or number, and were left out",)

    nouns = "".join(
        f"{n}\t{n}{e}\tN;{g};{k}\n"
        for n, g in [("a", "FEM"), ("b", "MASC")]
        for e, k in [("", "SG"), ("s", "PL")]
    )
    assert unimorph.read(nouns, "de", [], [], []).layout.grid.factors == ("lemma", "number")

    chosen = unimorph.read(PARADIGMS, "es", ["tense", "lemma"], ["SG"], ["3"])
    assert cells_of(chosen)[:2] == [("PRS", "cant", "canto"), ("PST", "cant", "cantaba")]
    assert len(chosen.items) == 4


@pytest.mark.parametrize("bundle", ["N;{case};{number}", "N;{number};{case}", "N;{case}({number})"])
def test_compound_and_grouped_cases_are_cases(bundle):
    cases = ["NOM", "GEN", "PRT", "IN+ALL", "AT+ESS", "NOM/ACC", "non{NOM}", "{DAT/GEN}", "PROL"]
    cells = [(w, n, c) for w in ("talo", "kala") for n in ("SG", "PL") for c in cases]
    lines = [f"{w}\tform\t{bundle.format(case=c, number=n)}\n" for w, n, c in cells]
    found = unimorph.read("".join(lines), "fi", [], [], [])
    assert found.layout.grid.factors == ("lemma", "number", "case")
    assert [cell[:3] for cell in cells_of(found)] == cells


def test_a_subjects_group_is_the_verbs_own_and_the_order_of_features_means_nothing():
    lines = "a\tx\tV;PRS;NOM(1,SG);ACC(3,PL)\nb\ty\tV;ACC(3,PL);NOM(1,SG);PRS\n"
    found = unimorph.read(lines, "ka", ["person", "number", "features"], [], [])
    assert found.layout.grid.levels == (["1"], ["SG"], ["V;PRS;ACC(3,PL)"])
    nouns = "a\tx\tN;ACC(PL;PSS(1,SG));BANTU1-2\nb\ty\tN;ACC;PL;PSS3S;BANTU7\n"
    found = unimorph.read(nouns, "sw", ["number", "possession", "gender"], [], [])
    assert found.layout.grid.levels == (["PL"], ["PSS(1,SG)", "PSS3S"], ["BANTU1-2", "BANTU7"])


@pytest.mark.parametrize(
    ("content", "words", "message"),
    [
        (PARADIGMS, "--with-features SBJV", "has no feature 'SBJV'"),
        (PARADIGMS, "--factors lemma tens", "UniMorph has no 'tens'"),
        (PARADIGMS, "--factors lemma case", "no form that was chosen has all of"),
        (PARADIGMS + "ir voy V\n", "", "line 19: expected lemma⇥form⇥features"),
    ],
    ids=range(4),
)
def test_a_mistake_about_unimorph_is_named(command, write, content, words, message):
    given = [write("spa", content), "--grid-format", "unimorph", "--model", "m", *words.split()]
    assert message in command("decompose", *given).refusal


def suite():
    def item(number, subject, attractor, verbs):
        conditions = []
        for plural, mismatch in [(0, 0), (0, 1), (1, 1), (1, 0)]:
            regions = [
                "The",
                subject[plural],
                ", by",
                attractor[1 - plural],
                verbs[plural ^ mismatch],
            ]
            conditions.append(
                {
                    "condition_name": f"{'mis' * mismatch}match_{'sp'[plural]}",
                    "regions": [
                        {"region_number": n, "content": c} for n, c in enumerate(regions, 1)
                    ],
                }
            )
        return {"item_number": number, "conditions": conditions[:: 1 if number == 1 else -1]}

    formula = "[(5;%match_s%) < (5;%mismatch_s%)] & [(5;%mismatch_p%) > (5;%match_p%)]"
    return {
        "region_meta": dict(enumerate(["intro", "subject", "prep", "attractor", "verb"], 1)),
        "predictions": [{"type": "formula", "formula": formula}],
        "items": [
            item(1, ["key", "keys"], ["door", "doors"], ["is", "are"]),
            item(2, ["man", "men"], ["car", "cars"], ["has been", "have been"]),
        ],
    }


def test_a_suites_regions_become_factors_and_can_be_crossed():
    found = syntaxgym.Suite.from_document(suite(), "s")
    plain, crossed = found.prompts(None, cross=False), found.prompts(None, cross=True)
    assert cells_of(plain)[2:] == [
        ("key+doors", "The man, by cars"),
        ("keys+door", "The men, by car"),
    ]
    assert "subject and attractor always change together" in plain.log[0]
    assert plain.expected == {"key+doors": "is", "keys+door": "are"}

    assert crossed.layout.grid.factors == ("subject", "attractor")
    assert cells_of(crossed)[4:] == [
        ("key", "doors", "The man, by cars"),
        ("key", "door", "The man, by car"),
        ("keys", "doors", "The men, by cars"),
        ("keys", "door", "The men, by car"),
    ]
    batch = crossed.batch(range(4, 6), axis=1)
    assert [text[a:b] for text, (a, b) in zip(batch.items, batch.spans, strict=True)] == [
        "cars",
        "car",
    ]
    assert (crossed.log, crossed.expected) == ((), {})
    assert cells_of(found.outputs(None))[2:] == [("is", "has been"), ("are", "have been")]


def test_a_suite_must_be_named_as_one(command, write):
    path = write("s.json", json.dumps(suite()))
    assert "add --grid-format syntaxgym" in command("decompose", path, "--model", "m").refusal
    other = write("g.json", '{"factors": {"a": ["b"]}}')
    given = ["decompose", other, "--model", "m", "--grid-format", "syntaxgym"]
    assert "is not a SyntaxGym suite" in command(*given).refusal


def test_swapping_the_subjects_number_reverses_agreement_and_the_attractors_does_not():
    if not (corpora := os.environ.get("SYNTOPE_CORPORA")):
        pytest.skip("SYNTOPE_CORPORA is not set, so there is no SyntaxGym suite")
    models.need(models.GPT2)
    path = Path(corpora).parent / "grids/number_prep.json"
    subject, attractor = (
        syntope.intervene(
            inputs=path, outputs=path, grid_format="syntaxgym", cross=True, model=models.GPT2,
            component=component, edit="swap", correct=["author=is", "authors=are"],
            folds=5, layers=[5],
        ).metrics
        for component in ("np_sing", "prep_np")
    )  # fmt: skip
    assert subject["trials"] == 19 * 4
    assert subject["accuracy_high"] < 0.5 < 0.8 < subject["accuracy_before"]
    assert min(subject["random_accuracy"], attractor["accuracy"]) > 0.75


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "a,b,text\nx,p,w1\nx,q,w2\nx,r,w3\ny,p, \ny,q,w4\ny,r,w5\n"),
        ("a.yaml", 'template: "{a}{b}"\nfactors: {a: ["w1 ", ""], b: ["", w2, w3]}'),
        ("cells.yaml", "cells:\n" + "".join(
            f"- {{a: {n // 3}, b: {n % 3}, text: {'' if n == 3 else f'w{n}'}}}\n" for n in range(6)
        )),
    ],
    ids=range(3),
)  # fmt: skip
def test_an_empty_text_is_a_missing_cell(command, write, name, content):
    tiny_models.save("BertModel", "bert")
    given = ["decompose", write(name, content), "--model", "bert"]
    assert "--missing fit" in command(*given).refusal
    run = syntope.decompose(name, model="bert", missing="fit")
    assert run.table("predictions")["position"].to_list() == [3]


def test_a_table_can_say_which_words_are_a_factors_span(write):
    tiny_models.save("BertModel", "bert")
    write("a.csv", "number,number_span,text\nsg,w1,w0 w1 w5\npl,w2 w3,w0 w2 w3 w5\n")
    grid = {"template": "w0 {number} w5", "factors": {"number": ["w1", "w2 w3"]}}
    runs = [
        syntope.embed(source, model="bert", pooling="factor:number") for source in ("a.csv", grid)
    ]
    assert runs[0].table("vectors")["vector"].equals(runs[1].table("vectors")["vector"])


def test_other_columns_are_no_spans_and_a_line_end_is_a_text(write):
    birds = write("b.csv", "kind,wing,wing_span\nx,1.5,2.5\ny,0.5,3.5\n")
    assert syntope.decompose(birds).metrics["dimension"] == 2
    cells = table.read(
        tabular.open_table(
            sources.describe(str(write("t.csv", "a,a_span,text\nx,p,w1\nx,q,w2\n")))
        ),
        columns.Named(),
        None,
    )
    assert cells.layout.grid.factors == ("a", "a_span")
    stops = gridfile.read(str(write("g.json", '{"factors": {"next": [".", "\\n"]}}')))
    assert stops.layout.rows == 2


def test_an_item_is_refused_for_a_source_that_has_other_items(command, write):
    given = ["decompose", write("s.json", json.dumps(suite())), "--grid-format", "syntaxgym"]
    assert (
        "its own items" in command(*given, "--cross", "--item", "subject", "--model", "m").refusal
    )


def test_frames_arrays_and_tensors_serve_as_grids():
    w = noise(3, 2, 4)
    expected = syntope.decompose(array(w)).metrics["shares"]
    for source in (w, torch.tensor(w, requires_grad=True), frame(w)):
        assert syntope.decompose(source).metrics["shares"] == approx(expected)
    with pytest.raises(syntope.InputError, match="no grid of texts or numbers"):
        syntope.decompose(w.astype(object))
