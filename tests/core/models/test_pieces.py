"""The pieces of forms that are each tokenised once, against tokenising every stretch whole."""

import pickle
import random
from itertools import chain

import numpy as np
import polars as pl
import pytest
import transformers
from tokenizers import AddedToken, Regex, Tokenizer, normalizers, pre_tokenizers, processors
from tokenizers.models import BPE
from tokenizers.trainers import BpeTrainer

from syntope_core.models import tokens
from syntope_core.models.pieces import FormCutter

PLAIN = [
    "The",
    "the",
    "book",
    "books",
    ",",
    ".",
    "'s",
    "1",
    "23",
    "e-mails",
    "漢字",
    "é",
    "🐶",
    "<s>",
]
ODD = ["", " ", "100 000", "a ", " a", "\u200b", "\u0301", "a\ufffd", "▁", "´", "<mask>", "x." * 20]
rng = random.Random(0)
SENTENCES = [
    rng.choices(PLAIN + ODD * (n % 2), k=rng.choice([0, 1, 2, 3, 5, 20])) for n in range(300)
]
BYTES = pre_tokenizers.ByteLevel(add_prefix_space=False)
# The normaliser and pre-tokeniser of each family, and whether those keep forms apart.
FAMILIES = {
    "BERT": (normalizers.BertNormalizer(), pre_tokenizers.BertPreTokenizer(), True),
    "GPT-2": (None, BYTES, True),
    "SentencePiece": (normalizers.NFKC(), pre_tokenizers.Metaspace(), True),
    "Llama 2": (None, pre_tokenizers.Metaspace(prepend_scheme="first", split=False), False),
    "marks together": (None, pre_tokenizers.Split(Regex(r" ?[^\s.,]+"), "isolated"), False),
    "spaces last": (None, pre_tokenizers.Split(" ", "merged_with_previous"), False),
}


def tokenizer_of(family, template):
    """It learns its pieces from the test's own text, so they cross spaces wherever they can."""
    backend = Tokenizer(BPE(unk_token="<unk>"))
    backend.normalizer, backend.pre_tokenizer, _ = FAMILIES[family]
    special = ["<s>", "</s>", "<unk>", AddedToken("<mask>", lstrip=True, rstrip=True)]
    trainer = BpeTrainer(vocab_size=120, special_tokens=special, show_progress=False)
    backend.train_from_iterator([" ".join(s).replace("🐶", "") for s in SENTENCES], trainer)
    backend.post_processor = processors.TemplateProcessing(
        template, special_tokens=[("<s>", 0), ("</s>", 1)]
    )
    return transformers.PreTrainedTokenizerFast(tokenizer_object=backend, bos_token="<s>")


def literal_stretches(tokenizer, start_token, forms, first):
    """(piece, form) for each piece of each stretch. A stretch that does not fit is halved."""
    found = tokens.tokenise(tokenizer, [" ".join(forms)], 24, start_token)
    if found.cut and len(forms) > 1:
        half = len(forms) // 2
        yield from literal_stretches(tokenizer, start_token, forms[:half], first)
        yield from literal_stretches(tokenizer, start_token, forms[half:], first + half)
    elif len(found.ids):
        form_at = [first + n for n, form in enumerate(forms) for _ in f" {form}"]
        owners = [form_at[end] if end else -1 for end in found.characters[:, 1]]
        yield list(zip(found.ids.tolist(), owners, found.unknown.tolist(), strict=True))


def assert_cuts_as_whole_stretches(cutter, tokenizer, start_token):
    forms, wanted = [], []
    for sentence in SENTENCES:
        for start in range(0, len(sentence), 6):
            wanted += literal_stretches(tokenizer, start_token, sentence[start:][:6], len(forms))
            forms += sentence[start:][:6]
    pieces = cutter.cut(pl.Series(forms), np.array(list(map(len, SENTENCES))))
    found = np.split(np.column_stack([pieces.ids, pieces.owners]), pieces.offsets[1:-1])
    assert sorted(s.tolist() for s in found) == sorted([[i, f] for i, f, _ in s] for s in wanted)
    read = {form for _, form, _ in chain(*wanted)} - {-1}
    assert set(np.flatnonzero(pieces.is_read)) == read
    assert set(np.flatnonzero(pieces.has_unknown)) == {f for _, f, lost in chain(*wanted) if lost}


@pytest.mark.parametrize(("template", "start"), [("<s> $A </s>", None), ("$A", "<s>")])
@pytest.mark.parametrize("family", FAMILIES)
def test_forms_get_the_pieces_that_they_have_in_their_stretch(family, template, start):
    tokenizer = tokenizer_of(family, template)
    cutter = pickle.loads(pickle.dumps(FormCutter(tokenizer, 24, start)))  # as a feeder gets it
    assert cutter.cuts_forms_alone == FAMILIES[family][2]
    assert_cuts_as_whole_stretches(cutter, tokenizer, start)


def test_a_token_of_two_words_is_kept():
    tokenizer = tokenizer_of("BERT", "$A")
    tokenizer.add_tokens("the book")
    assert_cuts_as_whole_stretches(FormCutter(tokenizer, 24, None), tokenizer, None)


def test_each_distinct_form_is_tokenised_once_inside_a_stretch_and_once_at_a_start(monkeypatch):
    cutter = FormCutter(tokenizer_of("BERT", "<s> $A"), 512, None)
    texts, tokenise = [], tokens.tokenise
    monkeypatch.setattr(
        tokens, "tokenise", lambda t, some, *rest: texts.extend(some) or tokenise(t, some, *rest)
    )
    for _ in range(2):
        cutter.cut(pl.Series(["book", "books", "book"] * 50), np.full(25, 6))
    assert texts == ["a book books", "book"]
