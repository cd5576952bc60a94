import json

import numpy as np
import polars as pl
import pytest
import torch
import transformers
from pytest import approx
from tokenizers.processors import TemplateProcessing

import syntope
from syntope_core.models import prefixes
from syntope_jobs.embeddings.steps import embedder, mean_vectors
from tests import tiny_models
from tests.conftest import ROOT
from tests.jobs.embeddings.test_decompose import matrix
from tests.models import BERT, GPT2, MINILM, PYTHIA, T5, need, shared_models  # noqa: F401

EXAMPLES = ROOT / "jobs/examples"
TEXTS = [
    "The cat sat on the mat all day long and then",
    "Hello",
    "The dog sat on the mat all day and then",
    "Unquestionably , she",
]


@pytest.fixture
def grid(write):
    def file(name="grid.json", **content):
        return write(name, json.dumps(content or {"factors": {"text": TEXTS}}))

    return file


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


def started(model, text):
    return f"<|endoftext|> {text}" if model.family == "causal" else text


def alone(model, text):
    """Each layer's states (T, d), from the library's own call on one text."""
    inputs = model.tokenizer(started(model, text), return_tensors="pt")
    network = model.network.get_encoder() if model.family == "encoder-decoder" else model.network
    output = network(inputs["input_ids"], output_hidden_states=True)
    return [state[0].numpy() for state in output.hidden_states]


def test_minilm_gives_the_known_shares_and_idioms():
    need(MINILM)
    run = syntope.run(EXAMPLES / "attributes.yaml")
    assert [round(share, 4) for share in run.metrics["shares"].values()] == [0.3553, 0.5591, 0.0856]
    top = run.table("cells").sort("interaction_norm", descending=True)[:4]
    assert top.select(
        pl.col("cell").list.join(" "), pl.col("interaction_norm").round(3)
    ).rows() == [
        ("white house", 0.527),
        ("cold war", 0.466),
        ("red herring", 0.463),
        ("black hole", 0.441),
    ]
    assert len(run.metrics["revision"]) == 40


def test_a_sentence_transformers_own_pooling_is_its_encode(grid):
    from sentence_transformers import SentenceTransformer

    need(MINILM)
    found = matrix(syntope.embed(grid(), model=MINILM).table("vectors"))
    assert found == approx(SentenceTransformer(MINILM, device="cpu").encode(TEXTS), abs=1e-6)


@pytest.mark.parametrize("name", [BERT, GPT2, PYTHIA, T5])
@pytest.mark.parametrize(
    ("side", "pooling"), [("left", "last"), ("right", "mean"), ("left", "first")]
)
def test_a_batch_of_unequal_lengths_equals_one_at_a_time(monkeypatch, grid, name, side, pooling):
    model = need(name)
    monkeypatch.setattr(model.tokenizer, "padding_side", side)
    run = syntope.embed(grid(), model=name, layers="all", pooling=pooling)
    last = -1 if model.family == "causal" else -2  # before the end token that is added
    first = int(model.family == "causal")  # after the start token
    pool = {
        "last": lambda s: s[last],
        "mean": lambda s: s[first:].mean(0),
        "first": lambda s: s[first],
    }[pooling]
    expected = np.array([list(map(pool, alone(model, text))) for text in TEXTS]).swapaxes(0, 1)
    found = matrix(run.table("vectors")).reshape(expected.shape)
    error = np.linalg.norm(found - expected, axis=-1) / np.linalg.norm(expected, axis=-1)
    assert error.max() < 1e-3


@pytest.mark.parametrize("name", [GPT2, PYTHIA])
def test_cells_that_share_prefixes_are_computed_once_and_keep_their_vectors(
    monkeypatch, grid, name
):
    model, seen = need(name), []
    factors = {
        "who": ["he", "the aardvark"],
        "verb": ["ran", "sat", "has gone"],
        "how": ["away", "down", "on and on"],
    }
    cells = grid(template="Once upon a time {who} {verb} {how}", factors=factors)
    monkeypatch.setattr(prefixes, "_TOKENS_IN_A_TREE", 100)
    syntope.embed(cells, model=name, pooling="mean", store="checked")  # the shortcut's check
    with model.network.get_input_embeddings().register_forward_pre_hook(
        lambda _, ids: seen.append(ids[0].numel())
    ):
        table = syntope.embed(cells, model=name, pooling="mean").table("vectors")
    assert sum(seen) < 0.6 * model.tokenise(table["text"].to_list()).lengths.sum()
    expected = np.array([alone(model, text)[-1][1:].mean(0) for text in table["text"]])
    assert np.linalg.norm(matrix(table) - expected) < 1e-3 * np.linalg.norm(expected)


def test_a_text_that_starts_with_the_bos_token_does_not_get_two(monkeypatch):
    model = need(GPT2)
    bos = model.tokenizer.bos_token, model.tokenizer.bos_token_id
    adds_one = TemplateProcessing(single=f"{bos[0]} $A", special_tokens=[bos])
    monkeypatch.setattr(model.tokenizer.backend_tokenizer, "post_processor", adds_one)
    monkeypatch.setattr(model, "start_token", None)
    hello = model.tokenizer.convert_tokens_to_ids("Hello")
    assert model.tokenise(["Hello", f"{bos[0]}Hello"]).ids.tolist() == [bos[1], hello] * 2


@pytest.mark.parametrize("name", [BERT, GPT2])
def test_a_factors_span_is_right_when_the_template_repeats_its_word(grid, name):
    model = need(name)
    cells = grid(
        template="the dog saw a {animal} and a dog", factors={"animal": ["dog", "aardvark"]}
    )
    found = matrix(syntope.embed(cells, model=name, pooling="factor:animal").table("vectors"))
    start = 5
    for vector, animal in zip(found, ["dog", "aardvark"], strict=True):
        pieces = len(model.tokenizer.tokenize(f" {animal}"))
        states = alone(model, f"the dog saw a {animal} and a dog")[-1]
        assert vector == approx(states[start : start + pieces].mean(0), abs=1e-3)


@pytest.fixture
def biased(tmp_path):
    """A tiny random language model whose output layer has a bias."""
    tokenizer = need(GPT2).tokenizer
    torch.manual_seed(0)
    config = transformers.GPTJConfig(n_embd=16, n_layer=2, n_head=2, rotary_dim=4)
    network = transformers.GPTJForCausalLM(config)
    torch.nn.init.normal_(network.lm_head.bias)
    for part in (network, tokenizer):
        part.save_pretrained(tmp_path / "biased")
    return str(tmp_path / "biased")


@pytest.mark.parametrize("name", [GPT2, PYTHIA, T5, "biased"])
def test_inner_products_reproduce_the_models_own_logits(request, grid, name):
    name = request.getfixturevalue(name) if name == "biased" else name
    model, words = need(name), ["the", "played", *["."] * (name != T5)]
    run = syntope.embed(grid(), model=name, outputs=grid("v.json", factors={"word": words}))
    outputs = run.table("output_vectors")
    assert [token.lstrip("Ġ▁") for token in outputs["token"]] == words
    assert [token[0] in "Ġ▁" for token in outputs["token"]] == [True, True, False][: len(words)]

    start = {"decoder_input_ids": torch.zeros(1, 1, dtype=int)} if name == T5 else {}
    for text, u in zip(TEXTS, matrix(run.table("vectors")), strict=True):
        ids = model.tokenizer(started(model, text), return_tensors="pt")["input_ids"]
        logits = model.network(ids, **start).logits[0, -1, outputs["token_id"].to_list()]
        assert matrix(outputs) @ u == approx(logits.numpy(), rel=1e-4, abs=1e-4)


def test_an_earlier_layer_gets_the_final_norm_once(grid):
    model = need(GPT2)
    run = syntope.embed(grid(), model=GPT2, layers=[3], outputs=grid("v.json", factors={"w": "a"}))
    lens = model.network.transformer.ln_f(torch.tensor(alone(model, TEXTS[0])[3][-1]))
    assert matrix(run.table("vectors"))[0] == approx(lens.numpy(), abs=1e-3)
    assert not run.warnings


def test_a_language_model_ties_the_verbs_form_to_its_subject():
    need(GPT2)
    run = syntope.run(EXAMPLES / "next-word.yaml", model=GPT2, layers=[1, 6], resamples=40)
    statements = run.table("statements")
    assert statements.filter(layer=6)["statement"][0] == "subject ⫫ form"
    assert statements.group_by("layer").len()["len"].to_list() == [10, 10]
    assert (statements["rms_logit_low"] < statements["rms_logit_high"]).all()

    options = {"model": GPT2, "outputs": EXAMPLES / "grids/verbs.yaml"}
    embedded = syntope.embed(EXAMPLES / "grids/prompts.yaml", **options)
    again = syntope.independence(inputs=embedded, outputs=embedded, resamples=40)
    assert again.table("statements").equals(statements.filter(layer=6))
    plain = syntope.embed(EXAMPLES / "grids/prompts.yaml", model=GPT2)
    with pytest.raises(syntope.InputError, match="embed with --outputs"):
        syntope.independence(inputs=plain, outputs=embedded)


def test_an_output_of_several_tokens_needs_the_option_first_token(command, grid):
    need(GPT2)
    outputs = grid("v.json", factors={"word": ["the", "aardvark"]})
    words = ["embed", grid(), "--model", GPT2, "--outputs", outputs, "--json"]
    assert "'aardvark' is Ġa + ard + v + ark" in command(*words).refusal
    assert not command(*words, "--first-token").json["warnings"]
    assert syntope.Store().run("last").table("output_vectors")["token"][1] == "Ġa"


@pytest.mark.parametrize("name", [BERT, GPT2])
def test_a_word_of_a_corpus_gets_its_mean_vector_in_context(monkeypatch, write, name):
    model = need(name)
    monkeypatch.setattr(mean_vectors, "_BYTES_IN_A_SHARD", 5)
    monkeypatch.setattr(mean_vectors, "_WORDS_IN_A_BUCKET", 2)
    corpus = write("a.txt", "Dogs chase an aardvark\nsee dogs run\n")
    run = syntope.embed(corpus, model=name, layers=[2, -1])
    first, second = (alone(model, text)[2] for text in corpus.read_text().splitlines())
    dogs = len(model.tokenizer.tokenize(" Dogs"))
    found = dict(run.table("vectors").filter(layer=2).select("text", "vector").rows())
    assert found["dogs"] == approx((first[1 : 1 + dogs].mean(0) + second[2]) / 2, abs=1e-3)
    assert found["aardvark"] == approx(
        first[dogs + 3 : len(first) - (name == BERT)].mean(0), abs=1e-3
    )
    assert syntope.embed(corpus, model=name).metrics["vectors_reused"]


def test_shards_replicates_and_reuse_change_no_share(monkeypatch, grid):
    need(MINILM)
    factors = {"colour": ["red", "green"], "thing": ["car", "apple", "idea"]}
    cells = grid(templates=["{colour} {thing}", "a {thing} that is {colour}"], factors=factors)
    direct = syntope.decompose(cells, model=MINILM, layers=[0, 6], store="other")
    monkeypatch.setitem(embedder._ROWS_IN_A_SHARD, "text", 5)
    embedded = syntope.embed(cells, model=MINILM, layers=[0, 6])
    assert embedded.table("vectors")["text"][6] == "a car that is red"
    later = syntope.decompose(embedded, layers="all")
    for column in ("share", "share_high", "noise"):
        assert later.table("energies")[column].to_list() == approx(
            direct.table("energies")[column].to_list(), abs=1e-5
        )
    assert syntope.decompose(cells, model=MINILM).metrics["vectors_reused"]


def test_a_smaller_batch_follows_an_out_of_memory_error(monkeypatch, grid):
    model = need(MINILM)
    cells = grid(factors={"number": [f"number {n}" for n in range(30)]})
    expected, states = (
        matrix(syntope.embed(cells, model=MINILM, store="b").table("vectors")),
        model.states,
    )

    def cramped(batch, *rest):
        if len(batch.ids) > 4:
            raise torch.OutOfMemoryError
        return states(batch, *rest)

    monkeypatch.setattr(model, "states", cramped)
    monkeypatch.setattr(model, "tokens_at_once", 1024)
    assert matrix(syntope.embed(cells, model=MINILM).table("vectors")) == approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    "options", [{"dtype": "bfloat16"}, pytest.param({"device": "cuda"}, marks=pytest.mark.cuda)]
)
def test_another_precision_or_device_changes_only_the_rounding(grid, options):
    need(MINILM)
    runs = [syntope.embed(grid(), model=MINILM, **given) for given in ({"device": "cpu"}, options)]
    assert 0 < np.abs(np.subtract(*(matrix(run.table("vectors")) for run in runs))).max() < 0.01


def test_both_towers_of_clip_reproduce_its_logits(tmp_path, grid):
    network, processor, cells, images, table = tiny_models.save_clip_with_images(
        tmp_path / "clip", tmp_path / "pictures"
    )
    captions = grid(
        template="{size} {colour}", factors={"colour": ["red", "blue"], "size": ["small", "big"]}
    )

    run = syntope.embed(table, model="clip", outputs=captions)
    inputs = processor(
        text=[f"{s} {c}" for c, s in cells], images=images, padding=True, return_tensors="pt"
    )
    logits = matrix(run.table("vectors")) @ matrix(run.table("output_vectors")).T
    assert logits == approx(network(**inputs).logits_per_image.numpy(), abs=1e-4)
    aligned = syntope.independence(inputs=table, outputs=captions, model="clip", proposition=6)
    assert aligned.table("alignment")["paired"].to_list() == [True, False, False, True]


def test_a_models_own_code_runs_only_on_the_flag(command, write, grid):
    write("custom/config.json", '{"model_type": "mine", "auto_map": {"AutoConfig": "mine.Config"}}')
    write("custom/mine.py", "raise ValueError('the code ran')")
    assert "--trust-remote-code" in command("embed", grid(), "--model", "custom").refusal
    trusting = command("embed", grid(), "--model", "custom", "--trust-remote-code")
    assert "the code ran" in trusting.refusal


def test_an_unknown_model_is_refused(command, grid):
    assert "the model ./nowhere is not" in command("embed", grid(), "--model", "./nowhere").refusal
