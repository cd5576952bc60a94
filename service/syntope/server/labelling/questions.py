"""What a labelling's pages are told: their questions, the tags, and how the tagger is doing.

This follows every answer, so nothing here takes longer as the answers or the rounds add up.
"""

import re
from itertools import islice
from typing import Any, Literal

from syntope.labellings.state import ANSWERS_IN_A_ROUND, State
from syntope.pages.wording import for_page
from syntope.server.bodies import Json
from syntope.server.labelling import advice, examples
from syntope.server.labelling.project import Project
from syntope.server.labelling.rounds import Progress, rows_of
from syntope_core.corpus.examples import examples_in_cell

Asking = Literal["words", "skipped", "nothing"]
_FEW_QUESTIONS = 15
_RECENT_ANSWERS = 8
_SKIPPED_OFFERED = 500  # at a time, to all pages together
_ROUND_FILE = r"\S*/labels/[^/]+/rounds/\w+/[\w-]+\.\w+"
_ROUND_FILES = re.compile(rf"{_ROUND_FILE}(?:, {_ROUND_FILE})*")

Question = dict[str, Any]  # a row of the table `questions`


def report(project: Project, labeller: str, asking: Asking, progress: Progress) -> Json:
    """`asking` says which words the labeller's page wants: new ones, skipped ones, or none."""
    asked: dict[str, tuple[Question, int]] = {}  # with the version of its tags
    for run in reversed(progress.asks(project.labelling)):
        version = progress.round_of(run).tags_version
        for row in rows_of(project.service.store, run.run, "questions"):
            asked.setdefault(row["word"], (row, version))
    taggers = progress.succeeded("train")
    newest = taggers[-1] if taggers else None

    with project.labelling.state() as state:
        unanswered = [w for w in asked if w not in state.labelled and w not in state.skipped]
        words = []
        if asking != "nothing":
            open = unanswered if asking == "words" else islice(state.skipped, _SKIPPED_OFFERED)
            words = project.words.take(labeller, open, [state.word_just_undone(labeller) or ""])
        n_new = state.work_since(progress.rounds[-1].answers if progress.rounds else 0)
        runs_low = len(unanswered) < _FEW_QUESTIONS and (n_new > 0 or not progress.rounds)
        is_due = runs_low or n_new >= ANSWERS_IN_A_ROUND or progress.was_cut_short
        return summary(state) | {
            "questions": [_shown(word, asked.get(word), state, project) for word in words],
            "recent": [answer.model_dump() for answer in state.recent(labeller, _RECENT_ANSWERS)],
            "new_answers": n_new,
            "estimates": [{"run": run.run} | run.metrics for run in taggers],
            "advice": advice.next_work(newest),
            "warnings": list(map(_worded, newest.warnings if newest else [])),
            "no_estimate": _worded(newest.metrics.get("no_estimate_reason") if newest else None),
            "is_busy": progress.is_busy,
            "is_due": is_due and not progress.is_busy,
            "problem": _worded(progress.problem),
        }


def _worded(message: str | None) -> str | None:
    """A job's message as a page words it. Nobody on a page has seen a round's files."""
    return for_page(_ROUND_FILES.sub("your labels", message)) if message else None


def summary(state: State) -> Json:
    """The labelling's name, its tags, and how much has been labelled."""
    return {
        "name": state.name,
        "tags": [
            {"tag": tag.name, "key": tag.key, "about": tag.explanation, "number": tag.number}
            for tag in state.tags.offered
        ],
        "tags_version": state.tags.version,
        "records": len(state.records),
        "lemmas": state.learns("lemmas"),
        "features": state.learns("features"),
        "is_put_away": state.is_put_away,
        "words": len(state.labelled),
        "skipped": len(state.skipped),
        "sentences": len(state.confirmed) + len(state.corrected),
        "confirmed": len(state.confirmed),
    }


def _shown(word: str, asked: tuple[Question, int] | None, state: State, project: Project) -> Json:
    """A word that was skipped long ago is no recent run's question, and has no examples here."""
    row, version = asked or ({"word": word, "suggested": None, "count": None, "examples": ""}, 0)
    sentences = examples_in_cell(row["examples"] or "")
    return {name: cell for name, cell in row.items() if name != "tag"} | {
        "examples": sentences,
        "suggested": row["suggested"] and state.tags.current_name(row["suggested"], version),
        "marked": [examples.marked(it, word, project.earlier.folding) for it in sentences],
    }
