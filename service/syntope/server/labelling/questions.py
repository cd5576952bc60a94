"""What the labelling page is told: its questions, its tags, and how the tagger is doing."""

import string
import threading
import time
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from syntope import labellings
from syntope.labellings import Labelling
from syntope.server.labelling.rounds import Progress
from syntope.server.service import Service
from syntope_core.store.runs import RunStore

_QUESTIONS_HELD = 5  # by one page, which can then go on without asking
_HELD_FOR = 10  # seconds after a page was last heard from
_ANSWERS_IN_A_ROUND = 20
_FEW_QUESTIONS = 15
_RECENT_ANSWERS = 8
_KEY_OF_TAG = {
    "NOUN": "n",
    "VERB": "v",
    "ADJ": "j",
    "ADV": "b",
    "PRON": "o",
    "PROPN": "p",
    "DET": "d",
    "ADP": "i",
    "AUX": "a",
    "NUM": "m",
    "CCONJ": "c",
    "SCONJ": "s",
    "PART": "t",
    "INTJ": "e",
    "PUNCT": "u",
    "SYM": "y",
    "X": "x",
}

Question = dict[str, Any]  # a row of the table `questions`


@dataclass
class QuestionQueue:
    """A labelling, and which page holds which questions, so that two people get different ones.

    Only that is in memory. After a restart, two pages may show one word, and both answers count.
    """

    labelling: Labelling
    _held: dict[str, tuple[float, list[str]]] = field(default_factory=dict)  # by labeller
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def state(self, labeller: str, service: Service) -> dict[str, Any]:
        history = self.labelling.history()
        answers = labellings.standing(history)
        progress = Progress.read(self.labelling, service)
        answered = {answer.word for answer in answers}
        asked = [_questions(service.store, run.run) for run in progress.succeeded("ask")]
        known = {question["word"]: question for questions in asked for question in questions}
        # The newest questions come first. Older ones remain, so nobody waits for a round.
        unanswered = dict.fromkeys(
            q["word"] for questions in asked[::-1] for q in questions if q["word"] not in answered
        )
        own = [answer for answer in answers if answer.labeller == labeller]
        undone = history[-1].undoes if history and history[-1].labeller == labeller else None
        again = [a.word for a in history if a.id == undone and a.word in unanswered]
        words = self._hold(labeller, again, list(unanswered))

        n_new = len(history) - (progress.rounds[-1].answers if progress.rounds else 0)
        runs_low = len(unanswered) < _FEW_QUESTIONS and (n_new > 0 or not progress.rounds)
        is_due = runs_low or n_new >= _ANSWERS_IN_A_ROUND or progress.was_cut_short
        taggers = progress.succeeded("train")
        labels = labellings.tags_by_word(answers)
        n_labelled = sum(map(bool, labels.values()))
        return {
            "questions": [known[word] for word in words],
            "tags": _with_keys(
                [*self.labelling.settings.tags, *(t for a in answers for t in a.tags)]
            ),
            "recent": [answer.model_dump() for answer in own[: -_RECENT_ANSWERS - 1 : -1]],
            "labels": list(labels.items()),
            "words": n_labelled,
            "skipped": len(labels) - n_labelled,
            "sentences": len({tuple(answer.sentence) for answer in answers if answer.sentence}),
            "new_answers": n_new,
            "estimates": [{"run": run.run} | run.metrics for run in taggers],
            "warnings": taggers[-1].warnings if taggers else [],
            "is_busy": progress.is_busy,
            "is_due": is_due and not progress.is_busy,
            "problem": progress.problem,
        }

    def _hold(self, labeller: str, first: list[Any], unanswered: list[str]) -> list[str]:
        """A page keeps the words that it has, for as long as it is heard from."""
        with self._lock:
            now = time.monotonic()
            self._held = {who: held for who, held in self._held.items() if held[0] > now}
            _, own = self._held.pop(labeller, (now, []))
            taken = {word for _, words in self._held.values() for word in words}
            kept = [word for word in own if word in unanswered]
            free = [word for word in unanswered if word not in taken]
            words = list(dict.fromkeys([*first, *kept, *free]))[:_QUESTIONS_HELD]
            self._held[labeller] = (now + _HELD_FOR, words)
            return words


def queue_of(service: Service, reference: str) -> QuestionQueue:
    if reference not in service.question_queues:
        reference = labellings.find_id(service.store, reference)
        service.question_queues.setdefault(
            reference, QuestionQueue(Labelling(service.store, reference))
        )
    queue: QuestionQueue = service.question_queues[reference]
    return queue


@lru_cache(256)
def _questions(store: RunStore, run: str) -> list[Question]:
    """A run never changes once it has succeeded, so its id is key enough."""
    manifest = store.load(run)  # None if it has just been deleted
    rows = store.table(manifest, "questions").drop("tag").to_dicts() if manifest else []
    return [
        row | {"examples": [e for e in (row["examples"] or "").split(" | ") if e]} for row in rows
    ]


def _with_keys(tags: list[str]) -> list[dict[str, str | None]]:
    """Each distinct tag with its key: one of its own letters if that is free, or else any."""
    tags = list(dict.fromkeys(tags))
    keys = {tag: _KEY_OF_TAG[tag] for tag in tags if tag in _KEY_OF_TAG}
    every_key = string.digits[1:] + string.ascii_lowercase + "0"
    for tag in tags:
        free = (k for k in tag.lower() + every_key if k in every_key and k not in keys.values())
        if tag not in keys and (key := next(free, None)):
            keys[tag] = key
    return [{"tag": tag, "key": keys.get(tag)} for tag in tags]
