"""`train --teacher`, with a tiny model that knows what no context or spelling shows."""

import random
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest

import syntope
from tests.jobs.tagging.test_sharing import SECRETS, exported, leaks, with_secrets

TAGS = ["NOUN", "VERB", "ADJ"]
_rng = random.Random(0)
TAG_OF = {"".join(_rng.choices("abcdefghij", k=6)): _rng.choice(TAGS) for _ in range(300)}
FIXED = next(word for word, tag in TAG_OF.items() if tag == "VERB")


def sentences(count, seed):
    rng = random.Random(seed)
    return [[(it, TAG_OF[it]) for it in rng.choices(list(TAG_OF), k=6)] for _ in range(count)]


def save_model(folder):
    """Its embeddings of the words of one tag lie together."""
    import torch
    import transformers
    from tokenizers import Tokenizer, models, pre_tokenizers

    vocabulary = {word: number for number, word in enumerate(["[PAD]", "[UNK]", *TAG_OF])}
    tokenizer = Tokenizer(models.WordLevel(vocabulary, unk_token="[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, unk_token="[UNK]", pad_token="[PAD]"
    ).save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 1}
    config = transformers.BertConfig(vocab_size=len(vocabulary), num_hidden_layers=1, **sizes)
    model = transformers.BertModel(config)
    for word, tag in TAG_OF.items():
        model.embeddings.word_embeddings.weight.data[vocabulary[word], TAGS.index(tag)] += 0.3
    model.save_pretrained(folder)


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    """The model is gone once it has taught."""
    folder = tmp_path_factory.mktemp("teacher")
    save_model(folder / "model")
    (folder / "fixed.tsv").write_text(f"{FIXED}\tNOUN\n")
    tagged = sentences(400, 1)
    corpus = with_secrets([[word for word, _ in tokens] for tokens in tagged])
    options = {"labels": tagged[:25], "fixed": folder / "fixed.tsv", "store": folder / "store"}
    plain = syntope.train(corpus, **options, ray="off")
    run = syntope.train(corpus, teacher=folder / "model", layers=0, **options, ray="off")
    shutil.rmtree(folder / "model")
    return SimpleNamespace(plain=plain, run=run, store=folder / "store")


def test_a_student_learns_what_the_model_knows_and_its_estimate_holds(taught):
    plain, student = (
        syntope.evaluate(tagger=run, gold=sentences(100, 2), store=taught.store).metrics["accuracy"]
        for run in (taught.plain, taught.run)
    )
    assert plain < 0.8 and student > 0.95
    metrics = taught.run.metrics
    assert metrics["model_weight"] > 0.4
    assert metrics["estimated_accuracy_low"] < student <= metrics["estimated_accuracy_high"]
    assert metrics["estimated_accuracy_low"] > taught.plain.metrics["estimated_accuracy_high"]
    assert taught.run.tagger().tag([FIXED]) == ["NOUN"]


def test_its_file_needs_no_model_or_torch_and_has_no_rare_word(taught):
    assert leaks(exported(taught.run)) == []
    assert leaks(taught.run.table("tagger")["full_file"][0]) == SECRETS
    taught.run.export("my.tagger", "tagger")
    program = (
        "import sys, syntope; tagger = syntope.Tagger.load('my.tagger'); "
        f"print(tagger.model, *tagger.tag(['{FIXED}']), 'torch' in sys.modules)"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", program], text=True) == "None NOUN False\n"
    )


def test_a_model_is_either_kept_or_a_teacher():
    with pytest.raises(syntope.InputError, match="only one of --model"):
        syntope.train([["a", "b"]], labels={"a": "A", "b": "B"}, model="m", teacher="m")
