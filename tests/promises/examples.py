"""Tiny inputs, and jobs on them that between them write every table and draw every figure.

Only `record.py` reads this. The tests use the copies in a release's folder, which never change.
"""

import itertools
import json
import random

import numpy as np

WORDS = {
    "DET": ["the", "a", "this"],
    "ADJ": ["old", "red", "small"],
    "NOUN": ["cat", "dog", "bird", "horse"],
    "VERB": ["sees", "likes", "follows"],
}
# As many distinct words as WORDS, which is what 0.1.0 needs to confuse two corpora's vectors.
OTHER_WORDS = {
    "DET": ["one", "each", "that"],
    "ADJ": ["new", "blue", "large"],
    "NOUN": ["ship", "car", "train", "boat"],
    "VERB": ["pulls", "passes", "meets"],
}
PATTERNS = ["DET NOUN VERB DET NOUN", "DET ADJ NOUN VERB", "DET NOUN VERB DET ADJ NOUN"]

_CORPUS = {"corpus": ["inputs/animals.conllu"]}
_PARTITIONED = _CORPUS | {"partition": "induce"}
_MODEL = {"model": "inputs/model"}
_LABELS = {"labels": ["inputs/words.tsv", "inputs/sentences.conllu"]}
_SIDES = {"inputs": "inputs/inputs.npy", "outputs": "inputs/outputs.npy"}

# By the name of the run, in the order in which they run.
JOBS = {
    "count": {"kind": "count", **_CORPUS},
    "induce": {"kind": "induce", **_CORPUS, "classes": 4, "gold": _CORPUS["corpus"]},
    "induce-several": {"kind": "induce", **_CORPUS, "classes": [3, 4], "no_spelling": True},
    "induce-pinned": {"kind": "induce", **_CORPUS, "classes": 4, "pin": "inputs/pins.tsv"},
    "induce-started": {"kind": "induce", **_CORPUS, "classes": 4, "start": "induce"},
    "score": {"kind": "score", **_CORPUS, "partition": ["induce"]},
    "evaluate": {"kind": "evaluate", "partition": "induce", "gold": _CORPUS["corpus"]},
    "tag": {"kind": "tag", **_PARTITIONED},
    "space": {"kind": "space", **_PARTITIONED, "points": 10},
    "criteria": {"kind": "criteria", **_PARTITIONED, "test_min_count": 1},
    "grammar": {"kind": "grammar", **_PARTITIONED, "judge": "inputs/judged.txt"},
    "embed-corpus": {"kind": "embed", "source": _CORPUS["corpus"], **_MODEL},
    "embed-other-corpus": {"kind": "embed", "source": ["inputs/vehicles.conllu"], **_MODEL},
    "embed-grid": {
        "kind": "embed",
        "source": ["inputs/phrases.json"],
        "outputs": "inputs/verbs.json",
        "layers": ["all"],
        **_MODEL,
    },
    "induce-vectors": {"kind": "induce", **_CORPUS, "classes": 4, "vectors": "embed-corpus"},
    "induce-several-vectors": {
        "kind": "induce",
        **_CORPUS,
        "classes": [3, 4],
        "vectors": "embed-corpus",
    },
    "probe": {"kind": "probe", **_PARTITIONED, **_MODEL, "layers": ["all"], "words": 2},
    "decompose": {
        "kind": "decompose",
        "source": "embed-grid",
        "layers": ["all"],
        "reconstruct": ["determiner", "noun"],
        "permutations": 9,
    },
    "decompose-missing": {
        "kind": "decompose",
        "source": "inputs/incomplete.csv",
        "missing": "fit",
        "max_order": 1,
        "permutations": 0,
        **_MODEL,
    },
    "independence": {
        "kind": "independence",
        "inputs": "inputs/phrases.json",
        "outputs": "inputs/verbs.json",
        "resamples": 10,
        **_MODEL,
    },
    "independence-imposed": {
        "kind": "independence",
        **_SIDES,
        "a": ["y1"],
        "b": ["y2"],
        "impose": True,
    },
    "independence-paired": {"kind": "independence", **_SIDES, "proposition": 6},
    "intervene": {
        "kind": "intervene",
        "inputs": "inputs/phrases.json",
        "outputs": "inputs/verbs.json",
        "component": "determiner",
        "edit": "swap",
        "layers": [0],
        "resamples": 10,
        **_MODEL,
    },
    "ask": {"kind": "ask", **_CORPUS, "words": 5},
    "train": {"kind": "train", **_CORPUS, **_LABELS},
    "train-model": {"kind": "train", **_CORPUS, "labels": ["inputs/places.conllu"], **_MODEL},
    "induce-model": {"kind": "induce", **_CORPUS, "classes": 4, **_MODEL},
    "tag-tagger": {"kind": "tag", "corpus": ["inputs/judged.txt"], "tagger": "train"},
    "evaluate-tagger": {"kind": "evaluate", "tagger": "train", "gold": ["inputs/vehicles.conllu"]},
    "emergence": {"kind": "emergence", "conditions": ["aligned"], "steps": 2, "every": 1},
}

# What two people do in a labelling that begins at the run "ask", in order.
ANSWERS = [
    {"labeller": "labeller-1", "word": "the", "tags": ["DET"]},
    {"labeller": "labeller-1", "word": "cat", "tags": ["NOUN"]},
    {"labeller": "labeller-2", "word": "cat", "tags": ["VERB"]},
    {"labeller": "labeller-2", "word": "likes", "tags": ["VERB", "NOUN"]},
    {"labeller": "labeller-2", "word": "old", "tags": []},
    {"labeller": "labeller-1", "word": "dog", "tags": ["ADJ"]},
    {"labeller": "labeller-1", "undoes": "answer-5"},
    {"labeller": "labeller-1", "word": "red", "tags": ["NOUN"]},
    {"labeller": "labeller-2", "word": "red", "tags": ["ADJ"], "overrides": True},
    {"labeller": "labeller-1", "sentence": ["a", "bird", "sees"], "position": 1, "tags": ["NOUN"]},
]


def write_inputs(folder):
    """Write every file that the jobs name."""
    folder.mkdir()
    (folder / "animals.conllu").write_text(_treebank(WORDS))
    (folder / "vehicles.conllu").write_text(_treebank(OTHER_WORDS))
    (folder / "sentences.conllu").write_text(_treebank(WORDS, n_sentences=4, seed=1))
    (folder / "places.conllu").write_text(_tagged_by_place())
    answers = [f"{words[0]}\t{tag}\n" for tag, words in WORDS.items()]
    (folder / "words.tsv").write_text("word\ttag\n" + "".join(answers))
    (folder / "pins.tsv").write_text("cat\tnoun\ndog\tnoun\nfollows\tnoun\n")
    (folder / "judged.txt").write_text("the cat sees a dog\ncat the a sees\n")

    phrases = {
        "templates": ["{determiner} {noun}", "{determiner} old {noun}"],
        "factors": {"determiner": WORDS["DET"][:2], "noun": WORDS["NOUN"][:3]},
    }
    verbs = {"templates": ["{verb}"], "factors": {"verb": WORDS["VERB"]}}
    (folder / "phrases.json").write_text(json.dumps(phrases))
    (folder / "verbs.json").write_text(json.dumps(verbs))

    cells = itertools.product(WORDS["ADJ"], WORDS["NOUN"])
    rows = [f"{adjective},{noun},{adjective} {noun}\n" for adjective, noun in cells]
    (folder / "incomplete.csv").write_text("adjective,noun,text\n" + "".join(rows[1:]))

    rng = np.random.default_rng(0)
    np.save(folder / "inputs.npy", rng.normal(size=(2, 3, 4)))
    np.save(folder / "outputs.npy", rng.normal(size=(2, 3, 4)))
    _write_model(folder / "model")


def _treebank(words, n_sentences=30, seed=0):
    rng = random.Random(seed)
    lines = []
    for _ in range(n_sentences):
        for number, tag in enumerate(rng.choice(PATTERNS).split(), 1):
            lines.append(f"{number}\t{rng.choice(words[tag])}\t_\t{tag}\t_\t_\t_\t_\t_\t_\n")
        lines.append("\n")
    return "".join(lines)


def _tagged_by_place():
    """Random words whose tag is their place, which a model's vectors tell and the words do not."""
    rng, words = random.Random(0), list(itertools.chain(*WORDS.values()))
    rows = (
        f"{place}\t{rng.choice(words)}\t_\t_\tP{place}\t_\t_\t_\t_\t_\n" + "\n" * (place == 8)
        for _ in range(60)
        for place in range(1, 9)
    )
    return "".join(rows)


def _write_model(folder):
    """A GPT-2 with random weights, and a token for each word."""
    import tokenizers
    import torch
    import transformers

    words = ["<unk>", "<end>", *itertools.chain(*WORDS.values(), *OTHER_WORDS.values())]
    vocabulary = {word: number for number, word in enumerate(words)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, "<unk>"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, unk_token="<unk>", bos_token="<end>", eos_token="<end>"
    ).save_pretrained(folder)

    torch.manual_seed(0)
    config = transformers.GPT2Config(
        vocab_size=len(words),
        n_positions=64,
        n_embd=8,
        n_layer=1,
        n_head=2,
        bos_token_id=1,
        eos_token_id=1,
        initializer_range=0.3,
    )
    transformers.GPT2LMHeadModel(config).save_pretrained(folder)
