"""`intervene` and the scores of long outputs, against literal passes with plain hooks."""

from contextlib import ExitStack
from itertools import product

import numpy as np
import polars as pl
import pytest
import torch
from pytest import approx
from scipy.special import log_softmax, logit

import syntope
from tests import models, tiny_models
from tests.jobs.embeddings.test_architectures import READ
from tests.jobs.embeddings.test_decompose import matrix
from tests.models import shared_models  # noqa: F401

TEMPLATES = ["w0 {a} w1 {b}", "w2 w3 {a} {b} w4", "{a} w5 w5 {b}"]
FACTORS = {"a": ["w6", "w7", "w8 w9"], "b": ["w10", "w11 w12"]}
INPUTS = {"templates": TEMPLATES, "factors": FACTORS}
WORDS = ["w20", "w21 w22", "w21 w23 w24", "w25"]
OUTPUTS = {"factors": {"word": WORDS}}
ROWS = list(product(TEMPLATES, *FACTORS.values()))
TEXTS = [template.format(a=a, b=b) for template, a, b in ROWS]
TOKENIZER = tiny_models.tokenizer()

# Where each architecture keeps its blocks, its final norm, and what its sublayers add.
PATHS = {
    "gpt2": ("transformer.h", "transformer.ln_f", "attn", "mlp"),
    "llama": ("model.layers", "model.norm", "self_attn", "mlp"),
    "gpt_neox": ("gpt_neox.layers", "gpt_neox.final_layer_norm", "attention", "mlp"),
    "opt": ("model.decoder.layers", "model.decoder.final_layer_norm", "self_attn", "fc2"),
    "gemma2": (
        "model.layers", "model.norm", "post_attention_layernorm", "post_feedforward_layernorm"
    ),
    "bloom": ("transformer.h", "transformer.ln_f", "self_attention.dense", "mlp.dense_4h_to_h"),
}  # fmt: skip


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """The folder and the network of an architecture."""
    saved = {}

    def model(name):
        if name not in saved:
            folder, case = tmp_path_factory.mktemp(name), READ[name]
            saved[name] = folder, tiny_models.save(case.architecture, folder, **case.settings)
        return saved[name]

    return model


@torch.no_grad()
def run_with_hook(network, name, site, layer, ids, change):
    """The logits of a plain pass, in which `change` gets one site's vectors (T, d)."""
    blocks, norm, attention, mlp = PATHS[name]

    def changed(state):
        return change(state.reshape(len(ids), -1)).reshape(state.shape)

    def after(module, given, out):
        return (changed(out[0]), *out[1:]) if isinstance(out, tuple) else changed(out)

    with ExitStack() as hooks:
        if site != "residual":
            path = f"{blocks}.{layer - 1}.{attention if site == 'attention' else mlp}"
            hooks.enter_context(network.get_submodule(path).register_forward_hook(after))
        elif layer == 2:
            hooks.enter_context(network.get_submodule(norm).register_forward_hook(after))
        else:
            block = network.get_submodule(f"{blocks}.{layer}")
            hooks.enter_context(
                block.register_forward_pre_hook(lambda _, given: (changed(given[0]), *given[1:]))
            )
        return network(input_ids=torch.tensor([ids]), use_cache=False).logits[0]


def places(text, value):
    """The last token of a prompt, or with a value, that value's tokens."""
    ids = TOKENIZER.encode(text)
    if value is None:
        return [len(ids) - 1]
    return [ids.index(token) for token in TOKENIZER.encode(value, add_special_tokens=False)]


def literal_states(network, name, site, layer, span):
    states = []
    for text, (_, a, _) in zip(TEXTS, ROWS, strict=True):
        at = places(text, a if span else None)

        def keep(state, at=at):
            states.append(state[at].mean(0).numpy().copy())
            return state

        run_with_hook(network, name, site, layer, TOKENIZER.encode(text), keep)
    return np.array(states).reshape(3, 3, 2, -1)


def literal_scores(network, name, site, layer, edits, span=False):
    """(rows, outputs): one pass for each prompt and output."""
    scores = np.zeros((len(ROWS), len(WORDS)))
    for row, column in np.ndindex(scores.shape):
        prompt = TOKENIZER.encode(TEXTS[row])
        output = TOKENIZER.encode(WORDS[column], add_special_tokens=False)

        def add(state, row=row):
            state = state.clone()
            state[places(TEXTS[row], ROWS[row][1] if span else None)] += torch.tensor(edits[row])
            return state

        logits = run_with_hook(network, name, site, layer, prompt + output, add)
        predicted = logits[len(prompt) - 1 : -1].log_softmax(1)
        scores[row, column] = predicted[range(len(output)), output].sum()
    return scores


def scores_of(run, **where):
    table = run.table("probabilities").filter(**where)
    return table["log_probability"].to_numpy().reshape(-1, table["output"].n_unique())


def divergence(before, after):
    p, q = log_softmax(before, axis=1), log_softmax(after, axis=1)
    return (np.exp(p) * (p - q)).sum(1).mean()


def intervene(model, **options):
    given = {"inputs": INPUTS, "outputs": OUTPUTS, "component": "a", "edit": "remove"}
    folds = {} if "fit_items" in options else {"folds": 1}
    return syntope.intervene(model=model, **given | folds | options)


@pytest.mark.parametrize("site", ["residual", "attention", "mlp"])
@pytest.mark.parametrize("name", PATHS)
def test_a_removal_gives_what_plain_hooks_give_at_every_layer(tiny, name, site):
    folder, network = tiny(name)
    run = intervene(folder, layers="all", site=site)
    original = literal_scores(network, name, site, 1, np.zeros((len(ROWS), 16), np.float32))
    assert scores_of(run, edit="none") == approx(original, abs=1e-4)
    assert run.metrics["layers"] == ([0, 1, 2] if site == "residual" else [1, 2])
    for layer, found in run.table("interventions").select("layer", "kl_divergence").rows():
        w = literal_states(network, name, site, layer, span=False)
        component = w.mean((0, 2), keepdims=True) - w.mean((0, 1, 2))
        edits = -np.broadcast_to(component, w.shape).reshape(len(ROWS), -1)
        expected = literal_scores(network, name, site, layer, edits)
        assert scores_of(run, edit="remove", layer=layer) == approx(expected, abs=1e-4)
        assert found == approx(divergence(original, expected), abs=1e-5)
    assert run.metrics["kl_divergence"] == found > 1e-6


@pytest.mark.parametrize("name", ["gpt2", "llama"])
def test_a_swap_on_a_span_is_fitted_on_some_items_and_tested_on_the_others(tiny, name):
    folder, network = tiny(name)
    options = {"edit": "swap", "values": ["w6", "w8 w9"], "at": "factor:a", "layers": [1]}
    run = intervene(folder, fit_items=[1, 2], **options)
    means = literal_states(network, name, "residual", 1, span=True)[:2].mean((0, 2))
    by_value = {"w6": means[2] - means[0], "w7": 0 * means[0], "w8 w9": means[0] - means[2]}
    edits = [by_value[a] for _, a, _ in ROWS]
    expected = literal_scores(network, name, "residual", 1, edits, span=True)[[12, 13, 16, 17]]
    assert scores_of(run, edit="swap") == approx(expected, abs=1e-4)
    assert run.metrics["trials"] == 4
    original = literal_scores(network, name, "residual", 1, 0 * np.array(edits))[[12, 13, 16, 17]]
    assert run.metrics["kl_divergence"] == approx(divergence(original, expected), abs=1e-5)

    in_folds = intervene(folder, folds=3, **options)
    assert in_folds.metrics["trials"] == 12
    assert scores_of(in_folds, edit="swap", item="3") == approx(expected, abs=1e-4)


@pytest.mark.parametrize("has_items", [True, False])
def test_by_default_no_prompt_is_edited_with_a_component_that_was_fitted_to_it(tiny, has_items):
    folder, network = tiny("gpt2")
    cells = pl.DataFrame([row[1:] for row in ROWS], ["a", "b"], orient="row")
    inputs = INPUTS if has_items else cells.with_columns(text=pl.Series(TEXTS))
    run = intervene(folder, inputs=inputs, folds=None, layers=[1])
    w = literal_states(network, "gpt2", "residual", 1, span=False)
    others = (w.sum(0) - w) / 2
    component = others.mean(2, keepdims=True) - others.mean((1, 2), keepdims=True)
    edits = -np.broadcast_to(component, w.shape).reshape(len(ROWS), -1)
    expected = literal_scores(network, "gpt2", "residual", 1, edits)
    assert scores_of(run, edit="remove") == approx(expected, abs=1e-4)
    assert run.metrics["folds"] == 3


def test_a_span_is_edited_only_at_layers_that_reach_the_outputs(tiny):
    folder = tiny("gpt2")[0]
    run = intervene(folder, at="factor:a")
    assert (run.metrics["layers"], run.warnings) == ([1], [])
    assert run.metrics["kl_divergence"] > 1e-6
    assert intervene(folder, at="factor:a", layers="all").metrics["layers"] == [0, 1]
    with pytest.raises(syntope.InputError, match="reaches no later token"):
        intervene(folder, at="factor:a", layers=[1, 2])
    at_the_end = {"template": "{b} {a}", "factors": FACTORS}
    assert intervene(folder, inputs=at_the_end, at="factor:a").metrics["layers"] == [2]


def test_an_edit_of_zero_changes_nothing(tiny):
    inputs = pl.DataFrame({"same": ["p", "q"] * 2, "b": [*"xxyy"], "text": sorted(TEXTS[:2] * 2)})
    run = intervene(tiny("gpt2")[0], inputs=inputs, component="same", edit="swap", layers="all")
    table = run.table("interventions").select("edit_norm", "^(random_)?(kl_divergence|changed)$")
    assert not table.to_numpy().any()


def test_after_the_final_norm_a_removal_gives_the_logits_of_the_algebra(tiny):
    folder, outputs = tiny("llama")[0], {"factors": {"word": ["w20", "w21", "w22"]}}
    embedded = syntope.embed(INPUTS, outputs=outputs, model=folder)
    u, v = (matrix(embedded.table(name)) for name in ("vectors", "output_vectors"))
    u_ab = matrix(syntope.decompose(embedded).table("components").filter(component="a:b"))
    expected = log_softmax((u - np.tile(u_ab, (3, 1))) @ v.T, axis=1)
    table = intervene(folder, outputs=outputs, component="b:a").table("probabilities")
    found = table.filter(edit="remove")["probability"].to_numpy().reshape(-1, 3)
    assert np.log(found) == approx(expected, abs=1e-5)


def test_a_random_edit_has_the_size_of_the_true_one(tiny):
    """With every word as an output, the change of the logits gives the last state's change."""
    folder, network = tiny("llama")
    run = intervene(folder, outputs={"factors": {"word": tiny_models.WORDS}})
    v = network.lm_head.weight[TOKENIZER.convert_tokens_to_ids(tiny_models.WORDS)].detach().numpy()

    def edits(name):
        change = scores_of(run, edit=name) - scores_of(run, edit="none")
        return np.linalg.lstsq(np.c_[v, np.ones(len(v))], change.T)[0][:-1].T

    true, random = edits("remove"), edits("random")
    assert random @ random.T == approx(true @ true.T, abs=1e-3)
    assert np.linalg.norm(true, axis=1).mean() == approx(run.metrics["edit_norm"], abs=1e-3)
    assert not np.allclose(true, random, atol=0.05)


def test_accuracy_is_by_each_items_own_outputs(tiny):
    folder = tiny("gpt2")[0]
    inputs = pl.DataFrame({"set": [1, 1, 2, 2], "number": [*"spsp"], "text": TEXTS[:4]})
    outputs = pl.DataFrame({"set": [2, 2, 1, 1], "number": [*"pssp"], "text": WORDS})
    run = intervene(
        folder, inputs=inputs, outputs=outputs, item="set", component="number", edit="swap"
    )
    table = run.table("probabilities")
    assert set(table.filter(item="2")["continuation"]) == set(WORDS[:2])
    log_odds = {}
    for edit, metric in [("none", "accuracy_before"), ("swap", "accuracy")]:
        right = table.filter(pl.col("input") == pl.col("output"), edit=edit)
        assert run.metrics[metric] == (right["probability"] > 0.5).mean()
        log_odds[edit] = logit(right["probability"].to_numpy()).mean()
    assert run.metrics["log_odds_change"] == approx(log_odds["swap"] - log_odds["none"])


def test_a_swap_that_cancels_over_all_trials_shows_by_condition(tiny):
    """After the final norm, the swap adds to one value's logits what it takes from the other's."""
    inputs = {"templates": TEMPLATES, "factors": {"a": ["w6", "w7"], "b": FACTORS["b"]}}
    outputs = {"factors": {"word": ["w20", "w25"]}}
    options = {"inputs": inputs, "outputs": outputs, "correct": ["w10=w20", "w11 w12=w25"]}
    run = intervene(tiny("gpt2")[0], edit="swap", layers=[1, 2], **options)
    conditions = run.table("conditions")
    assert conditions["layer"].to_list() == [1] * 4 + [2] * 4
    assert run.metrics["log_odds_change"] == approx(0, abs=1e-5)
    assert conditions["log_odds_change"][4:].abs().min() > 1e-3

    is_right = (pl.col("input").list.last() == "w10") == (pl.col("continuation") == "w20")
    right = run.table("probabilities").filter(is_right)
    for row in conditions.iter_rows(named=True):
        own = right.filter(pl.col("input") == row["input"])
        before = own.filter(edit="none")["probability"].to_numpy()
        after = own.filter(edit="swap", layer=row["layer"])["probability"].to_numpy()
        assert row["trials"] == len(after) == 3
        assert row["accuracy_before"] == approx((before > 0.5).mean())
        assert row["accuracy"] == approx((after > 0.5).mean())
        assert row["log_odds_change"] == approx((logit(after) - logit(before)).mean())
        assert row["log_odds_change_low"] <= row["log_odds_change"] <= row["log_odds_change_high"]


def test_outputs_with_one_text_share_the_credit_and_the_factor_can_be_named(tiny):
    inputs = pl.DataFrame({"subject": [*"sspp"], "attractor": [*"spsp"], "text": TEXTS[:4]})
    outputs = pl.DataFrame({"verb": ["is", "are"], "text": ["w21 w22"] * 2})
    given = {"inputs": inputs, "outputs": outputs, "component": "attractor"}
    run = intervene(tiny("gpt2")[0], correct=["subject:s=is"], **given)
    assert run.metrics["accuracy_before"] == 0.5
    with pytest.raises(syntope.InputError, match="name the input factor"):
        intervene(tiny("gpt2")[0], correct=["s=is"], **given)


def test_a_pool_of_actors_finds_the_same(tiny):
    options = {"layers": "all", "control": "random-weights", "correct": ["w10=w20", "w11 w12=w25"]}
    here = intervene(tiny("gpt2")[0], ray="off", **options)
    there = intervene(tiny("gpt2")[0], ray="local", store="other", **options)
    found = there.table("interventions").to_numpy()
    assert found == approx(here.table("interventions").to_numpy(), abs=1e-5)
    assert here.metrics["control_kl_divergence"] != approx(here.metrics["kl_divergence"], rel=0.1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"component": "c"}, "no factor 'c' among a, b"),
        ({"edit": "swap"}, "needs --values with two of a's"),
        ({"edit": "swap", "values": ["w6", "w9"]}, "a has no value 'w9'"),
        ({"edit": "swap", "component": "a:b"}, "two values of one factor"),
        ({"values": ["w6", "w7"]}, "--values is for --edit swap"),
        ({"folds": 4}, "only 3 items"),
        ({"fit_items": [1, 2, 3]}, "none to test"),
        ({"correct": ["w6=w99"]}, "--correct needs exactly one"),
        ({"item": "set"}, "no column or factor 'set'"),
        ({"inputs": np.zeros((2, 3))}, "must be texts"),
    ],
)
def test_a_senseless_edit_is_refused_before_a_run_is_recorded(options, message):
    with pytest.raises(syntope.InputError, match=message):
        intervene("no/model", **options)
    assert not syntope.Store().runs()


def test_only_a_causal_model_is_edited_and_layer_0_has_no_sublayers(tiny):
    with pytest.raises(syntope.InputError, match="needs a causal language model"):
        intervene(tiny("bert")[0])
    with pytest.raises(syntope.InputError, match=r"mlp of .* has no layer 0"):
        intervene(tiny("gpt2")[0], site="mlp", layers=[0])
    with pytest.raises(syntope.InputError, match="do not add an attention's"):
        intervene(tiny("mamba")[0], site="mlp", layers=[1])


@torch.no_grad()
def test_an_encoders_sublayers_are_read(tiny):
    folder, network = tiny("bert")
    block, found = network.bert.encoder.layer[1], {}
    for site, module in [("attention", block.attention.output.dense), ("mlp", block.output.dense)]:
        with module.register_forward_hook(lambda _, x, out, site=site: found.update({site: out})):
            network(input_ids=torch.tensor([TOKENIZER.encode(TEXTS[0])]))
        vectors = syntope.embed(INPUTS, model=folder, site=site).table("vectors")
        assert matrix(vectors)[0] == approx(found[site][0].mean(0).numpy(), abs=1e-5)


@torch.no_grad()
@pytest.mark.parametrize("name", ["gpt2", "gemma2", "mamba", "t5", "bart"])
def test_independence_sums_the_log_probabilities_of_long_outputs(tiny, name):
    folder, network = tiny(name)
    expected = np.zeros((len(TEXTS), len(WORDS)))
    for row, column in np.ndindex(expected.shape):
        prompt = torch.tensor([TOKENIZER.encode(TEXTS[row])])
        output = torch.tensor([TOKENIZER.encode(WORDS[column], add_special_tokens=False)])
        if network.config.is_encoder_decoder:
            labels = torch.tensor([TOKENIZER.encode(WORDS[column])])  # they begin with <s>
            logits = network(input_ids=prompt, labels=labels).logits[0, 1:]
        else:
            logits = network(torch.cat([prompt, output], 1)).logits[0, prompt.shape[1] - 1 : -1]
        expected[row, column] = logits.log_softmax(1).gather(1, output.T).sum()
    run = syntope.independence(inputs=INPUTS, outputs=OUTPUTS, model=folder, a="a", b="word")
    assert scores_of(run, layer=2) == approx(expected, abs=1e-4)

    w = expected.reshape(3, 3, 2, 4).mean(0)
    w = w - w.mean(0)
    forbidden = w - w.mean(2, keepdims=True)
    assert run.metrics["rms_logit"] == approx(np.sqrt((forbidden**2).mean()), rel=1e-3)


def test_long_outputs_have_no_vector_to_edit_or_project_onto(tiny):
    given = {"model": tiny("gpt2")[0]}
    with pytest.raises(syntope.InputError, match=r"--impose edits each output's v\(y\)"):
        syntope.independence(inputs=INPUTS, outputs=OUTPUTS, a="a", b="b", impose=True, **given)
    with pytest.raises(syntope.InputError, match=r"have no vector v\(y\)"):
        syntope.decompose(INPUTS, project=OUTPUTS, **given)


@torch.no_grad()
@pytest.mark.parametrize("name", [models.GPT2, models.PYTHIA])
def test_a_trained_model_gives_its_own_probabilities_to_words_of_several_pieces(name):
    model = models.need(name)
    prompts, words = ["The key", "The keys to it"], ["swims", "has been", "aardvark"]
    run = syntope.independence(
        inputs={"factors": {"x": prompts}}, outputs={"factors": {"y": words}}, model=name
    )
    for prompt, word, found in run.table("probabilities")[
        "text", "continuation", "log_probability"
    ].rows():
        prompt = f"<|endoftext|> {prompt}"
        start, ids = len(model.tokenizer.encode(prompt)), model.tokenizer.encode(f"{prompt} {word}")
        predicted = model.network(torch.tensor([ids])).logits[0, start - 1 : -1].log_softmax(1)
        assert found == approx(float(predicted[range(len(predicted)), ids[start:]].sum()), abs=0.01)


@pytest.mark.parametrize("item", ["noun", None])
def test_neither_the_order_of_a_tables_rows_nor_copies_of_them_change_a_result(tiny, item):
    rows = [(f"w{noun} {a} w1", f"noun {noun}", a) for noun in range(10, 16) for a in ("w6", "w7")]
    clean = pl.DataFrame(rows, ["text", "noun", "a"], orient="row")
    clean = clean if item else clean.drop("noun")
    untidy = pl.concat([clean[-1], clean.sample(fraction=1, shuffle=True, seed=1), clean[:5]])
    given = {"outputs": OUTPUTS, "model": tiny("gpt2")[0], "item": item, "resamples": 50}

    def results(inputs):
        run = syntope.intervene(inputs=inputs, component="a", edit="remove", folds=2, **given)
        row = run.table("interventions").select("^(random_)?kl_divergence.*$").row(0)
        return [value for value in row if value is not None]

    assert untidy["a"][0] != clean["a"][0]
    assert results(untidy) == approx(results(clean), rel=1e-3)
    if item:
        runs = (syntope.independence(inputs=inputs, **given) for inputs in (untidy, clean))
        one, other = (run.table("statements")["rms_logit"].to_list() for run in runs)
        assert one == approx(other, rel=1e-3)
