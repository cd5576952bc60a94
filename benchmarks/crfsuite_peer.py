"""The usual tagger for few labels: CRFsuite, with spelling, neighbours and Brown clusters."""

import importlib
import importlib.util
import tempfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from scipy.cluster.hierarchy import linkage
from simulated_labels import Sentences, Treebank, word_of

BROWN_CLUSTERS = 64
PATH_PREFIXES = (2, 4, 6, 20)
TRAINING = {"c1": 0.0, "c2": 0.1, "max_iterations": 60}  # L-BFGS with an L2 penalty


def is_installed() -> bool:
    return importlib.util.find_spec("pycrfsuite") is not None


def brown_paths(class_of_word: Mapping[str, int], sentences: Sentences) -> dict[str, str]:
    """Each word's path of bits in a tree that merges classes with similar neighbours."""
    boundary = BROWN_CLUSTERS
    stream = [boundary]
    for sentence in sentences:
        stream += [*(class_of_word[word_of(form)] for form in sentence), boundary]
    bigrams = np.zeros((boundary + 1, boundary + 1))
    np.add.at(bigrams, (stream[:-1], stream[1:]), 1)
    neighbours = np.hstack([bigrams, bigrams.T])[:boundary]
    merges = linkage(np.sqrt(neighbours / neighbours.sum(axis=1, keepdims=True)), "ward")

    # Merge i makes the node BROWN_CLUSTERS + i, so the last merge makes the root.
    path_of_node = {BROWN_CLUSTERS + len(merges) - 1: ""}
    for step in reversed(range(len(merges))):
        for bit in (0, 1):
            path_of_node[int(merges[step, bit])] = f"{path_of_node[BROWN_CLUSTERS + step]}{bit}"
    return {word: path_of_node[number] for word, number in class_of_word.items()}


class CrfTagger:
    """A linear-chain CRF, trained on tagged sentences."""

    def __init__(self, labelled: Treebank, path_of_word: Mapping[str, str]) -> None:
        pycrfsuite = importlib.import_module("pycrfsuite")
        self._path_of_word = path_of_word
        trainer = pycrfsuite.Trainer(params=TRAINING, verbose=False)
        for forms, tags in zip(labelled.sentences, labelled.tags, strict=True):
            trainer.append(self._features(forms), tags)
        self._tagger = pycrfsuite.Tagger()
        with tempfile.TemporaryDirectory() as folder:
            model = str(Path(folder, "model.crfsuite"))
            trainer.train(model)
            self._tagger.open(model)

    def tag_sentences(self, sentences: Sentences) -> Sentences:
        return [self._tagger.tag(self._features(forms)) for forms in sentences]

    def _features(self, forms: list[str]) -> list[list[str]]:
        """Each token's shape and affixes, and the words and paths of it and its two neighbours."""
        words = ["<s>", *map(word_of, forms), "</s>"]
        paths = [self._path_of_word.get(word, "") for word in words]
        return [
            [
                "bias",
                f"title={form.istitle()}",
                f"upper={form.isupper()}",
                f"digit={any(map(str.isdigit, form))}",
                f"alpha={form.isalpha()}",
                *(f"s{n}={words[i][-n:]}" for n in (1, 2, 3, 4)),
                *(f"p{n}={words[i][:n]}" for n in (1, 2, 3)),
                *(f"w{offset}={words[i + offset]}" for offset in (-1, 0, 1)),
                *(
                    f"b{offset},{n}={paths[i + offset][:n]}"
                    for offset in (-1, 0, 1)
                    for n in PATH_PREFIXES
                ),
            ]
            for i, form in enumerate(forms, 1)
        ]
