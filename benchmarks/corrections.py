"""What tagging only some tokens does to a tagger's accuracy on other text.

    python benchmarks/corrections.py [--treebanks NAME ...] [--model M] [--keep FOLDER]

A tagger begins from 200 answers or from 1,000 tagged tokens. Only its mistakes, or only the
function words, are then tagged in 5, 40 or 200 further sentences. All labels are simulated, and
all sentences are in one file, which makes the two kinds hardest to tell apart.
"""

import argparse
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl
from measure import TREEBANKS, row, verdicts
from simulated_labels import Treebank, read_treebank
from tagger import ROUNDS, WORDS_A_ROUND

import syntope
from syntope_core.tagging import storage
from syntope_core.tagging.asking.questions import choose_words
from syntope_core.tagging.labels import WORD_LABELS, Labels
from syntope_core.tagging.learning import corrections, training
from syntope_core.tagging.learning.profile import CorpusProfile
from syntope_core.tagging.tagger import PortableTagger
from syntope_core.tagging.tokenising import Tokenising

Sentence = Sequence[tuple[str, str | None]]
Learner = Callable[[dict[str, str], list[Sentence]], syntope.Tagger]

ALL_TREEBANKS = [*TREEBANKS, "sw_masakhane", "yo_masakhane", "zu_masakhane"]
FUNCTION_TAGS = {"ADP", "AUX", "CCONJ", "DET", "PART", "PRON", "PUNCT", "SCONJ"}
PICKS: dict[str, Callable[[str, str], bool]] = {
    "mistakes": lambda gold, given: gold != given,
    "function words": lambda gold, given: gold in FUNCTION_TAGS,
}
SIZES = (5, 40, 200)
MOST_LOSS = 0.3
JUDGED_SENTENCES = 1000


def load_profile(gold: Treebank, store: Path) -> CorpusProfile:
    """The profile that `ask` leaves in a store of the treebank's own."""
    if not store.exists():
        syntope.ask(gold.sentences, words=1, store=store, ray="off", progress=False)
    file = next(store.glob("cache/counts/*/profile-*/profile.arrow"))
    return storage.read(str(file), CorpusProfile)


def as_labels(words: dict[str, str], sentences: list[Sentence]) -> Labels:
    tokens = list(chain.from_iterable(sentences))
    return Labels(
        pl.DataFrame([(*label, False) for label in words.items()], WORD_LABELS, orient="row"),
        forms=pl.Series([form for form, _ in tokens], dtype=pl.String),
        tags=pl.Series([tag for _, tag in tokens], dtype=pl.String),
        lengths=np.array(list(map(len, sentences)), np.int64),
    )


def plain_tagger(
    profile: CorpusProfile, words: dict[str, str], sentences: list[Sentence]
) -> syntope.Tagger:
    """The tagger of `train`, without the job's reports, which take most of its time."""
    labels = as_labels(words, sentences)
    are_whole = corrections.whole_sentences(labels, pl.Series(["file"] * len(sentences)))
    are_learnt = corrections.sentences_to_learn(labels, are_whole, profile.folding)
    first = training.train(profile, labels.with_sentences(are_learnt))
    model = first.model
    if not are_learnt.all():
        corrected = labels.with_sentences(~are_learnt)
        model = corrections.learn_from_corrections(profile, first, corrected)[0].model
    model = corrections.with_corrections(model, labels, are_whole)
    return syntope.Tagger(PortableTagger(model, Tokenising([], [], [])))


def tagger_with_model(
    gold: Treebank, store: Path, model: str, words: dict[str, str], sentences: list[Sentence]
) -> syntope.Tagger:
    return syntope.train(
        gold.sentences,
        labels=[words, *sentences],
        model=model,
        sample_tokens=10_000,
        store=store,
        ray="off",
        progress=False,
    ).tagger()


def changes(gold: Treebank, profile: CorpusProfile, learn: Learner) -> dict[str, list[float]]:
    """For each beginning and each way to pick tokens, the change in points at each size."""
    answers: dict[str, str] = {}
    for _ in range(ROUNDS):
        asked = choose_words(profile, as_labels(answers, []), WORDS_A_ROUND)["word"]
        answers |= {word: gold.commonest_tags[word] for word in asked}
    whole, rest = gold.draw(1000, seed=0)
    order = np.random.default_rng(1).permutation(len(rest.sentences)).tolist()
    other_text, _ = rest.split(order[max(SIZES) :][:JUDGED_SENTENCES])
    beginnings: dict[str, tuple[dict[str, str], list[Sentence]]] = {
        "Words": (answers, []),
        "Sentences": ({}, [*whole.as_labels()]),
    }

    def accuracy(tagger: syntope.Tagger) -> float:
        return other_text.accuracy(tagger.tag_sentences(other_text.sentences))

    found: dict[str, list[float]] = {}
    for beginning, (words, sentences) in beginnings.items():
        tagger = learn(words, sentences)
        before = accuracy(tagger)
        for size in SIZES:
            batch, _ = rest.split(order[:size])
            for pick, is_picked in PICKS.items():
                after = accuracy(learn(words, sentences + picked(batch, tagger, is_picked)))
                found.setdefault(f"{beginning}, then {pick}", []).append(after - before)
    return found


def picked(
    batch: Treebank, tagger: syntope.Tagger, is_picked: Callable[[str, str], bool]
) -> list[Sentence]:
    """The sentences with the gold tags of only some tokens."""
    return [
        [
            (form, gold if is_picked(gold, tag) else None)
            for (form, gold), tag in zip(sentence, tags, strict=True)
        ]
        for sentence, tags in zip(
            batch.as_labels(), tagger.tag_sentences(batch.sentences), strict=True
        )
    ]


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--treebanks", nargs="+", choices=ALL_TREEBANKS, default=ALL_TREEBANKS)
    parser.add_argument("--model", help="a pretrained model for train --model")
    parser.add_argument("--keep", help="a folder that keeps the profiles for the next run")
    arguments = parser.parse_args()
    worst = 0.0
    row("Treebank", "Labels", *(f"{size} sentences" for size in SIZES))
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.treebanks:
            gold, store = read_treebank(name), Path(arguments.keep or scratch, name)
            profile = load_profile(gold, store)
            learn: Learner = partial(plain_tagger, profile)
            if arguments.model:
                learn = partial(tagger_with_model, gold, store, arguments.model)
            for labels, by_size in changes(gold, profile, learn).items():
                row(name, labels, *(f"{change:+.2f}" for change in by_size))
                worst = min(worst, *by_size)
    verdicts(
        {f"No loss of over {MOST_LOSS} points (the worst is {worst:+.2f})": worst >= -MOST_LOSS}
    )


if __name__ == "__main__":
    main()
