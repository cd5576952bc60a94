"""Whether the advice of `train` is right, and whether the sentences of `ask` beat random ones.

    python benchmarks/next_work.py [--languages NAME ...] [--keep FOLDER]

From each of six sets of labels, half an hour of each kind of work is simulated, and the rise in
accuracy on new text is measured. Each cell has that rise, and in brackets the expected one.
"""

import argparse
import tempfile
from pathlib import Path
from statistics import fmean

import polars as pl
from measure import row
from simulated_labels import MASAKHANE, Tagged
from simulated_loop import Language, Words, load

from syntope_core.tagging.asking import advice
from syntope_core.tagging.asking.second_tags import find_second_tags
from syntope_core.tagging.learning.training import Training

LANGUAGES = [*MASAKHANE, "fr_gsd", "fi_tdt", "ru_taiga", "ko_kaist"]
STARTS = [(50, 0), (200, 0), (600, 0), (0, 1000), (200, 1000), (600, 2000)]  # words, tokens
KINDS: list[advice.Work] = ["words", "sentences", "second_tags"]


def expected(language: Language, training: Training) -> dict[advice.Work, float]:
    profile = language.profile
    _, probability = training.model.tag(profile.sample_forms, profile.sample_lengths)
    sample = pl.DataFrame({"form": profile.sample_forms, "probability": probability})
    gains = advice.expected_gains(profile, training.labels, sample)
    return {work: 100 * gain for work, gain in gains.items()}


def measured(
    language: Language, training: Training, words: Words, tagged: Tagged
) -> dict[str, float]:
    before = language.accuracy(training)

    def gain(words: Words, tagged: Tagged) -> float:
        return language.accuracy(language.train(words, tagged)) - before

    asked = find_second_tags(language.profile, training.labels, training.model, advice.SECOND_TAGS)
    second_tags = language.other_tags(asked["word"].to_list())
    corrected = language.corrected(training, advice.TOKENS)
    drawn = language.known.draw(advice.TOKENS, seed=1 + len(words) + len(tagged))[0].as_labels()
    return {
        "words": gain(language.more_words(words, tagged, advice.WORDS), tagged),
        "sentences": gain(words, tagged + corrected),
        "second_tags": gain(words + second_tags, tagged) if second_tags else 0.0,
        "random": gain(words, tagged + drawn),
        "number of sentences": len(corrected),
        "number of random ones": len(drawn),
    }


def report(names: list[str], stores: Path) -> None:
    row("", "Words", "Tokens", "More words", "Sentences", "Second tags", "Random sentences")
    cases, of_text = [], []
    for name in names:
        language = load(name, stores)
        answers: Words = []
        for n in (50, 50, 100, 400):
            answers = language.more_words(answers, [], n)
        for n_words, n_tokens in STARTS:
            words, tagged = answers[:n_words], language.known.draw(n_tokens, 0)[0].as_labels()
            training = language.train(words, tagged)
            hoped, found = expected(language, training), measured(language, training, words, tagged)
            cells = (f"{found[kind]:.2f} ({hoped[kind]:.2f})" for kind in KINDS)
            row(name, n_words, n_tokens, *cells, f"{found['random']:.2f}")
            found["advised"] = found[max(KINDS, key=hoped.__getitem__)]
            cases.append(found | {"best": max(found[kind] for kind in KINDS)})

        half = load(name, stores, share=0.5)
        on_half, on_all = (it.train(answers[:200], []) for it in (half, language))
        of_text.append(language.accuracy(on_all) - half.accuracy(on_half))
        row(
            name, "Twice the text", f"{of_text[-1]:.2f} ({expected(half, on_half)['raw_text']:.2f})"
        )

    print()
    for figure in cases[0]:
        row(f"Mean: {figure}", f"{fmean(case[figure] for case in cases):.2f}")
    row("Mean: twice the text", f"{fmean(of_text):.2f}")
    row("The advice was best", f"{fmean(it['advised'] == it['best'] for it in cases):.0%}")
    row("Or within 0.3", f"{fmean(it['advised'] > it['best'] - 0.3 for it in cases):.0%}")
    row("ask beat random sentences", f"{fmean(it['sentences'] > it['random'] for it in cases):.0%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--languages", nargs="+", default=LANGUAGES)
    parser.add_argument("--keep", help="a folder that keeps the word classes for the next run")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        report(arguments.languages, Path(arguments.keep or scratch))
