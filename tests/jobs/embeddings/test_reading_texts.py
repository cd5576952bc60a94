"""A model gets each text and output as it should, or the job is refused with the cause."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from pytest import approx

import syntope
from tests import tiny_models
from tests.jobs.embeddings.test_decompose import matrix
from tests.models import GPT2, MINILM, T5, need, shared_models  # noqa: F401

START = "<|endoftext|>"
ROYALTY = {
    "cells": [
        {"gender": "male", "rank": "royal", "text": "king"},
        {"gender": "female", "rank": "royal", "text": "queen"},
        {"gender": "male", "rank": "plain", "text": "man"},
        {"gender": "female", "rank": "plain", "text": "woman"},
    ]
}


def listing(*texts, factor="x"):
    return {"factors": {factor: list(texts)}}


def vectors(*texts, **options):
    return matrix(syntope.embed(listing(*texts), **options).table("vectors"))


def independence(prompts, outputs, **options):
    sides = {"inputs": listing(*prompts), "outputs": listing(*outputs, factor="y")}
    return syntope.independence(a="x", b="y", **sides, **options)


def test_gpt2_gets_its_start_token_unless_that_is_turned_off():
    need(GPT2)
    run = syntope.decompose(ROYALTY, model=GPT2)
    assert run.metrics["shares"]["gender:rank"] == approx(0.100, abs=0.002)
    assert run.metrics["start_token"] == START
    without = syntope.decompose(ROYALTY, model=GPT2, start_token=False)
    assert without.metrics["shares"]["gender:rank"] == approx(0.338, abs=0.002)
    assert without.metrics["start_token"] is None


@pytest.mark.parametrize("pooling", ["last", "mean", "first"])
def test_a_text_that_begins_with_the_start_token_gets_no_second_and_it_is_not_pooled(pooling):
    need(GPT2)
    options = {"model": GPT2, "layers": [3], "pooling": pooling}
    found = vectors("the king", "a queen", **options)
    assert vectors(f"{START} the king", " a queen", **options) == approx(found, abs=1e-3)
    assert np.linalg.norm(found, axis=1).max() < 150  # the first token's is over 1,500


@pytest.mark.parametrize(
    "job",
    [
        lambda texts, **model: syntope.embed(listing(*texts), **model),
        lambda texts, **model: independence(texts, ["w1", "w2"], **model),
        lambda texts, **model: independence(texts, ["w1", "w2 w3"], **model),
        lambda texts, **model: syntope.intervene(
            inputs=listing(*texts),
            outputs=listing("w1", "w2"),
            component="x",
            edit="swap",
            **model,
        ),
    ],
    ids=["embed", "independence", "long outputs", "intervene"],
)
def test_a_text_that_is_too_long_and_texts_with_the_same_tokens_are_refused(job):
    tiny_models.save("GPT2LMHeadModel", "tiny", n_positions=8)
    with pytest.raises(syntope.InputError, match="over the model's 8 tokens"):
        job(["w0 " * 7 + "w1", "w0 " * 7 + "w2"], model="tiny")
    with pytest.raises(syntope.InputError, match="'w0 🐶' and 'w0 🐱' have the same tokens"):
        job(["w0 🐶", "w0 🐱"], model="tiny")


def test_texts_that_differ_only_in_what_the_model_ignores_may_be_few_and_get_no_test():
    need(MINILM)
    for texts in (["hablo", "habló"], ["Apple", "apple"]):
        with pytest.raises(syntope.InputError, match="have the same tokens"):
            syntope.decompose(listing(*texts, "pear"), model=MINILM)
    few = ["Apple", "apple", "pear", "plum", "fig"]
    assert not syntope.decompose(listing(*few), model=MINILM).warnings
    with pytest.raises(syntope.InputError, match="'Apple' and 'apple' have the same tokens"):
        independence(few, ["is", "are"], model=MINILM)
    assert not syntope.embed(listing("a  dog", "a dog", "🐶"), model=MINILM).warnings


@pytest.mark.parametrize(
    ("value", "pooling", "message"),
    [
        ("🐶", "model", "every text with a='🐶'"),
        ("w1", "first", "first token sees none of the rest"),
    ],
)
def test_a_grid_is_refused_if_the_vectors_cannot_hold_a_factor(value, pooling, message):
    tiny_models.save("GPT2LMHeadModel", "tiny")
    grid = {"template": "{a} {b}", "factors": {"a": ["w0", value], "b": ["w2", "w3"]}}
    with pytest.raises(syntope.InputError, match=message):
        syntope.decompose(grid, model="tiny", pooling=pooling)


def test_a_corpus_in_a_script_that_the_model_lacks_is_refused(write):
    need(MINILM)
    assert not syntope.embed(write("a.txt", "the dog saw the cat and 🐶\n"), model=MINILM).warnings
    with pytest.raises(syntope.InputError, match="lacks characters of 100% of the corpus"):
        syntope.embed(write("b.txt", "ሰላም ለዓለም\n"), model=MINILM)


def test_outputs_that_the_model_lacks_or_cannot_tell_apart_are_refused():
    need(T5)  # it reads the dog as a space and then <unk>
    with pytest.raises(syntope.InputError, match="'🐶' is not in the model's vocabulary"):
        independence(["one", "two"], ["🐶", "dog"], model=T5, first_token=True)
    need(GPT2)
    with pytest.raises(syntope.InputError, match="begin with the same token"):
        independence(["one", "two"], ["has gone", "has been"], model=GPT2, first_token=True)


def test_a_space_at_the_end_of_a_prompt_moves_to_the_outputs():
    need(GPT2)
    clean, spaced, mixed = (
        independence(prompts, ["is", "are"], model=GPT2)
        for prompts in (
            ["The key", "The keys"],
            ["The key ", "The keys "],
            ["The key ", "The keys"],
        )
    )
    assert clean.metrics["rms_logit"] > 0.5
    for run in (spaced, mixed):
        assert run.metrics["rms_logit"] == approx(clean.metrics["rms_logit"], abs=1e-4)
        assert not run.warnings
    for end, tokens in [(" ", ["Ġis", "Ġ!"]), ("\n", ["is", "!"]), (' "', ["is", "!"])]:
        run = independence([f"One{end}", f"Two{end}"], ["is", "!"], model=GPT2)
        assert run.metrics["output_tokens"] == tokens


@torch.no_grad()
def test_each_prompt_decides_whether_a_space_follows_it():
    model = need(GPT2)
    gaps = {"Say\n": "", "Say": " ", "Voici l'": "", "It costs $": "", "a well-": "", "答：": ""}
    gaps |= {"the dogs'": " ", "It costs 5 €": " "}
    found = independence(gaps, ["is", "are"], model=GPT2).table("probabilities")
    for prompt, gap in gaps.items():
        ids = model.tokenizer.encode(f"{START} {prompt}")
        outputs = [model.tokenizer.encode(gap + word)[0] for word in ("is", "are")]
        expected = model.network(torch.tensor([ids])).logits[0, -1].log_softmax(0)[outputs]
        assert found.filter(text=prompt)["log_probability"].to_list() == approx(expected, abs=1e-3)
    with pytest.raises(syntope.InputError, match="end all prompts alike"):
        syntope.embed(listing(*gaps), outputs=listing("is", "are", factor="y"), model=GPT2)


def test_an_output_begins_with_a_space_as_its_script_has_it():
    tokenizer = need(GPT2).tokenizer
    spaced = ["학교", "$5", "¿Qué", "(so", "“Yes", "-5", "🐶", "école", "книга"]
    joined = [".", "'s", "’ll", ")", "%", "-like", "学校", "です", "。", "「は", "โรงเรียน", START]
    run = independence(["One", "Two"], spaced + joined, model=GPT2)
    found = [tokenizer.convert_tokens_to_string(t.split()) for t in run.metrics["output_tokens"]]
    assert found == [f" {text}" for text in spaced] + joined


@torch.no_grad()
def test_an_output_does_not_include_the_probability_of_others_that_begin_with_it():
    network, tokenizer = tiny_models.save("GPT2LMHeadModel", "tiny"), tiny_models.tokenizer()
    ids = tokenizer.encode("w0 w1 w2 w3")
    steps = network(torch.tensor([ids])).logits[0].softmax(1)[[1, 2, 3], ids[2:]]
    one, two, three = steps.cumprod(0).tolist()
    run = independence(["w0", "w4"], ["w1", "w1 w2", "w1 w2 w3"], model="tiny")
    found = run.table("probabilities").filter(text="w0")["log_probability"].exp()
    assert found.to_list() == approx([one - two, two - three, three], rel=1e-4)


def test_a_model_with_no_softmax_gets_no_verdict():
    tiny_models.save_sentence_encoder("tiny")
    embedded = syntope.embed(
        listing("w1", "w2"), outputs=listing("w3", "w4", factor="y"), model="tiny"
    )
    for run in (
        independence(["w1", "w2"], ["w3", "w4"], model="tiny"),
        syntope.independence(inputs=embedded, outputs=embedded, a="x", b="y"),
    ):
        assert run.table("statements").select("verdict", "holds").rows() == [(None, None)]
        assert run.metrics["rms_logit"] > 0


@pytest.mark.parametrize("pools_prompt", [True, False])
def test_a_default_prompt_and_a_smaller_dimension_are_applied(pools_prompt):
    settings = {"prompts": {"query": "w9 "}, "default_prompt_name": "query", "truncate_dim": 3}
    pipeline = tiny_models.save_sentence_encoder("tiny", **settings)
    pipeline.set_pooling_include_prompt(pools_prompt)
    pipeline.save("tiny", create_model_card=False)
    expected = pipeline.encode(["w1", "w2 w3"])
    run = syntope.embed(listing("w1", "w9 w2 w3"), model="tiny")
    assert matrix(run.table("vectors")) == approx(expected, abs=1e-6)
    assert (run.metrics["prompt"], run.warnings) == ("w9 ", [])


def test_a_sparse_encoder_is_not_taken_for_a_mean():
    from sentence_transformers import SparseEncoder

    tiny_models.save("BertForMaskedLM", "masked")
    SparseEncoder("masked", device="cpu").save("tiny", create_model_card=False)
    with pytest.raises(syntope.InputError, match=r"this is a SparseEncoder.*--pooling"):
        vectors("w1", "w2", model="tiny")
    found, plain = (vectors("w1", "w2", model=name, pooling="mean") for name in ("tiny", "masked"))
    assert found == approx(plain)


def test_a_model_whose_encode_applies_a_chat_template_is_refused():
    tiny_models.save_sentence_encoder("tiny")
    Path("tiny/chat_template.jinja").write_text("{% for m in messages %}w5 w6{% endfor %}")
    settings = Path("tiny/sentence_bert_config.json")
    config = json.loads(settings.read_text())
    config["modality_config"]["message"] = config["modality_config"]["text"] | {"format": "flat"}
    settings.write_text(json.dumps(config))
    with pytest.raises(syntope.InputError, match=r"its encode\(\) does more"):
        vectors("w1", "w2", model="tiny")


def test_a_folder_has_no_revision_but_its_own():
    tiny_models.save("BertModel", "tiny")
    own = syntope.embed(listing("w1", "w2"), model="tiny").metrics["revision"]
    assert syntope.embed(listing("w1", "w2"), model="tiny", revision=own).metrics["vectors_reused"]
    with pytest.raises(syntope.InputError, match="--revision: tiny is a folder"):
        vectors("w1", "w2", model="tiny", revision="v2")
