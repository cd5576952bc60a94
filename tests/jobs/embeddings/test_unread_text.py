"""A run says what of its texts the model did not read, and says the same from the cache."""

import json

import pytest
from pytest import approx

import syntope
from tests import tiny_models
from tests.jobs.embeddings.test_decompose import matrix
from tests.models import GPT2, MINILM, T5, need, shared_models  # noqa: F401

ANIMALS = {"template": "{a} {b}", "factors": {"a": ["🐶", "🐱", "dog"], "b": ["runs", "sleeps"]}}


@pytest.fixture
def grid(write):
    return lambda name, **factors: write(name, json.dumps({"factors": factors}))


def warnings_of(job, *sources, **options):
    """A job's warnings, which must be the same when it runs again on the cached vectors."""
    first, second = job(*sources, **options), job(*sources, **options)
    assert second.metrics["vectors_reused"]
    assert second.warnings == first.warnings
    return first.warnings


def test_texts_with_the_unknown_token_are_counted(write):
    need(MINILM)
    [warning] = warnings_of(syntope.embed, write("a.json", json.dumps(ANIMALS)), model=MINILM)
    assert warning.startswith("4 of 6 texts hold [UNK], such as '🐶 runs'")
    assert warning.endswith("get the same vectors")


def test_words_of_a_corpus_with_the_unknown_token_are_counted(write):
    need(MINILM)
    corpus = write("a.txt", "the dog saw the 🐶\nthe 🐶 saw the 🐱\n")
    [warning] = warnings_of(syntope.embed, corpus, model=MINILM)
    assert warning.startswith("2 of 5 words hold [UNK], such as '🐶'")


def test_outputs_with_the_unknown_token_are_counted_or_refused(grid):
    need(MINILM)
    inputs, outputs = grid("u.json", a=["one", "two"]), grid("v.json", b=["🐶", "cat", "dog"])
    found = warnings_of(syntope.embed, inputs, outputs=outputs, model=MINILM)
    assert any(warning.startswith("1 of 3 texts hold [UNK]") for warning in found)

    need(T5)  # it reads the dog as a space and then <unk>
    outputs = grid("v.json", b=["🐶", "dog"])
    with pytest.raises(syntope.InputError, match="'🐶' is not in the model's vocabulary"):
        syntope.embed(inputs, outputs=outputs, model=T5, first_token=True)


def test_a_text_that_spells_out_the_unknown_token_loses_nothing(grid):
    unknown = need(GPT2).tokenizer.unk_token
    assert not syntope.embed(grid("a.json", a=[f"{unknown}The dog", "🐶"]), model=GPT2).warnings


def test_a_default_prompt_is_reported_and_can_be_written_into_the_texts(grid):
    settings = {"prompts": {"query": "w9 "}, "default_prompt_name": "query"}
    pipeline = tiny_models.save_sentence_encoder("tiny", **settings)
    cells = grid("a.json", a=["w9 w1", "w9 w2"])
    [warning] = warnings_of(syntope.embed, cells, model="tiny")
    assert "default prompt, 'w9 ', is not added" in warning
    found = matrix(syntope.embed(cells, model="tiny").table("vectors"))
    assert found == approx(pipeline.encode(["w1", "w2"]), abs=1e-6)


def test_an_encode_that_does_more_than_its_modules_is_reported(grid):
    tiny_models.save_sentence_encoder("tiny", truncate_dim=3)
    [warning] = syntope.embed(grid("a.json", a=["w1", "w2"]), model="tiny").warnings
    assert "differ from those of the model's own encode()" in warning
