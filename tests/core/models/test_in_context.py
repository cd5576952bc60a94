"""A form's vector in context, against one plain call of the model for each sentence."""

import numpy as np
import polars as pl
import pytest
import torch

from syntope_core.models.in_context import form_vectors
from syntope_core.tensors import on_one_thread
from tests import models

SENTENCES = [
    ["They", "unhesitatingly", "book", "a", "100 000", "e-mails", "."],
    ["Yes"],
    ["The", "book", "is", "mine", "."],
    ["We", "book", "it", "now", "."],
]


def read(model, sentences, layer=2, **options):
    """Each form's vector and whether it holds the unknown token, by the form's place."""
    forms = [form for sentence in sentences for form in sentence]
    lengths = np.array([len(sentence) for sentence in sentences])
    pieces = model.cutter.cut(pl.Series(forms), lengths)
    return {
        int(place): (vector, bool(pieces.has_unknown[place]))
        for batch in form_vectors(model, layer, pieces, **options)
        for place, vector in zip(batch.forms, batch.vectors, strict=True)
    }


@torch.inference_mode()
def literal_vectors(model, sentence, before, after):
    pieces = [model.tokenizer.encode(f" {form}", add_special_tokens=False) for form in sentence]
    ids = torch.tensor([[*before, *(piece for form in pieces for piece in form), *after]])
    states = model.network(input_ids=ids, output_hidden_states=True).hidden_states[2][0]
    states = states[len(before) : len(states) - len(after)]
    by_form = (states / states.norm(dim=1, keepdim=True)).split([len(form) for form in pieces])
    return [states.mean(0) for states in by_form]


@pytest.mark.parametrize(
    ("name", "before", "after"), [(models.MINILM, [101], [102]), (models.GPT2, [50256], [])]
)
def test_a_forms_vector_is_the_mean_of_its_pieces_at_unit_length(name, before, after):
    model = models.need(name)
    wanted = [v for sentence in SENTENCES for v in literal_vectors(model, sentence, before, after)]
    found = read(model, SENTENCES)
    assert sorted(found) == list(range(len(wanted)))
    for place, vector in enumerate(wanted):
        assert torch.allclose(found[place][0], vector, atol=1e-5)


def test_forms_that_the_model_lacks_or_drops_shift_no_other():
    model = models.need(models.MINILM)
    found = read(model, [["\u200b"], ["a", "\u00ad", "", "🐶", "book"], []])
    assert {place: is_unknown for place, (_, is_unknown) in found.items()} == {
        1: False,
        4: True,
        5: False,
    }
    assert torch.allclose(found[5][0], read(model, [["a", "🐶", "book"]])[2][0], atol=1e-5)


def test_every_form_of_a_sentence_longer_than_the_window_has_a_vector():
    model = models.need(models.MINILM)
    sentence = ["a", "x.y.z.w.v"] * 150 + ["x." * 400, "end"]
    assert sorted(read(model, [sentence], layer=1)) == list(range(len(sentence)))


def test_threads_change_no_bit():
    model = models.need(models.MINILM)
    sentences = [*SENTENCES * 60, ["so", "on"] * 20]
    with on_one_thread():
        alone, together = (read(model, sentences, n_threads=n) for n in (1, 3))
    assert list(alone) == list(together)
    assert all(torch.equal(alone[place][0], together[place][0]) for place in alone)
