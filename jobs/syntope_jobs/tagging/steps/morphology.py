"""What --lemmas and --features add to `train` and `ask`."""

import polars as pl

from syntope_core.errors import InputError
from syntope_core.tagging.joined_labels import CheckedLabels
from syntope_core.tagging.labels import Labels
from syntope_core.tagging.learning.profile import CorpusProfile
from syntope_core.tagging.model import TaggerModel
from syntope_core.tagging.morphology import questions, training
from syntope_core.tagging.morphology.analyser import COLUMNS, Analyser
from syntope_core.tagging.morphology.evidence import gather
from syntope_jobs.specs.tagging import LabelSpec

_WHERE = {
    "lemma": ("--lemmas", "a lemma", "LEMMA"),
    "features": ("--features", "features", "FEATS"),
}


def n_labels(labels: Labels, column: str) -> int:
    """The words, tokens and entries that have a lemma, or that have some features."""
    given = (labels.word_analyses, labels.token_analyses(), labels.dictionary)
    return sum(int((rows[column] != "").sum()) for rows in given)


def require_labels(checked: CheckedLabels, spec: LabelSpec) -> None:
    for column in checked.analyses:
        if not n_labels(checked.labels, column):
            option, what, field = _WHERE[column]
            raise InputError(
                f"{option} has nothing to learn from: no word in "
                f"{', '.join(spec.label_names()[:3])} has {what}; fill in the column {column} of a "
                f"table, such as the questions of `ask {option}`, or {field} of CoNLL-U, or leave "
                f"out {option}"
            )


def learn_analysers(
    model: TaggerModel, profile: CorpusProfile, checked: CheckedLabels, public: pl.Series
) -> tuple[Analyser, Analyser]:
    """The run's own analyser, and one that knows only the `public` words and a dictionary."""
    if not (columns := _learnable(checked)):
        return Analyser(), Analyser()
    evidence = gather(profile, checked.labels, model)
    return training.learn(evidence, columns, public, checked.public_entries())


def choose_words(
    profile: CorpusProfile,
    checked: CheckedLabels,
    model: TaggerModel | None,
    n: int,
    counts: pl.DataFrame,
) -> pl.DataFrame:
    """The questions, with what the `model` of the labels so far suggests."""
    known = None
    if model:
        columns = _learnable(checked)
        n_unlearnt = len(checked.analyses) - len(columns)
        known = questions.suggestions(profile, checked.labels, model, columns, n_unlearnt)
    return questions.choose_words(profile, checked.labels, n, counts, known)


def unasked_columns(checked: CheckedLabels) -> list[str]:
    """Those that the tables of `ask` do without."""
    unasked = [column for column in COLUMNS if column not in checked.analyses]
    return unasked + [f"suggested_{column}" for column in unasked]


def _learnable(checked: CheckedLabels) -> list[str]:
    return [column for column in checked.analyses if n_labels(checked.labels, column)]
