"""The usual tagger for few labels: CRFsuite, with spelling, neighbours and Brown clusters."""

import importlib
import importlib.util
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

from measure import watch
from simulated_labels import Sentences, Treebank, word_of

BROWN_CLUSTERS = 64
PATH_PREFIXES = (2, 4, 6, 20)
TRAINING = {"c1": 0.0, "c2": 0.1, "max_iterations": 60}  # L-BFGS with an L2 penalty


def is_installed() -> bool:
    return bool(importlib.util.find_spec("pycrfsuite") and shutil.which("wcluster"))


def brown_paths(sentences: Sentences, folder: Path) -> dict[str, str]:
    """Each word's path of bits in brown-cluster's tree, which `folder` keeps for the next time."""
    paths = folder / "paths"
    if not paths.exists():
        folder.mkdir(parents=True, exist_ok=True)
        text, output = folder / "text", folder / "output"  # wcluster empties its output folder
        lines = (" ".join(word_of(form).replace(" ", "_") for form in forms) for forms in sentences)
        text.write_text("\n".join(lines) + "\n", encoding="utf-8")
        options = f"--c {BROWN_CLUSTERS} --min-occur 1 --threads 1 --rand 1".split()
        watch(["wcluster", *options, "--text", text, "--output_dir", output])
        (output / "paths").rename(paths)
    rows = (line.split("\t") for line in paths.read_text(encoding="utf-8").split("\n") if line)
    return {word: path for path, word, _ in rows}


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
