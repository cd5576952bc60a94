"""The sentences that a labelling's page gives a person to correct, and words with a second tag.

`ask` chooses the sentences, and the newest tagger tags them. A page gets each tag as its number,
which no renaming or merging changes while the sentence is on screen.
"""

import hashlib
import json
import re
from functools import lru_cache
from itertools import islice

import polars as pl

from syntope.labellings.records import Annotation
from syntope.labellings.state import State, Tokens
from syntope.server import tagging
from syntope.server.bodies import Json
from syntope.server.labelling.project import Project
from syntope.server.labelling.rounds import Progress, rows_of
from syntope.tagger import Token
from syntope_core.corpus.examples import examples_in_cell
from syntope_core.errors import NotFound
from syntope_core.limits import LONGEST_TOKEN
from syntope_core.store.manifest import Manifest
from syntope_core.store.runs import RunStore

_FEW_SENTENCES = 10
_DONE_A_PAGE = 10
_MARKED = re.compile(r"((?:.*? )?)\[(\S.*?)\]((?: .*)?)")  # an example, with its word in brackets


def offer(project: Project, labeller: str, showing: str) -> Json:
    """A labeller's next sentences. `showing` is the id of the one on their screen, if any."""
    store, progress = project.service.store, Progress.read(project.labelling, project.service)
    asks, has_tagger = progress.asks(project.labelling), bool(progress.succeeded("train"))
    asked: dict[str, Tokens] = {}
    for run in reversed(asks):
        asked |= _asked(store, run.run)
    with project.labelling.state() as state:
        unanswered = [id for id, tokens in asked.items() if _is_open(tokens, state)]
        is_due = len(unanswered) < _FEW_SENTENCES and _would_bring_more(progress, state)
        report = {
            "records": len(state.records),
            "is_answered": showing in asked and showing not in unanswered,
            "has_tagger": has_tagger,
            "is_due": is_due and not progress.is_busy,
        }
    held = project.sentences.take(labeller, unanswered, [showing]) if has_tagger else []
    sentences = [_shown(asked[id], project, progress) for id in held]
    with project.labelling.state() as state:
        second_tags = _second_tags(asks[-1], project, progress, state) if asks else []
        return report | _names(state) | {"sentences": sentences, "second_tags": second_tags}


def _would_bring_more(progress: Progress, state: State) -> bool:
    """Whether another round would. Those of 0.2.0 trained a tagger, but asked for no sentences."""
    if not progress.rounds or state.work_since(progress.rounds[-1].answers):
        return True
    runs = progress.rounds[-1].runs
    asks = (run for run in progress.succeeded("ask") if run.run == runs.get("ask"))
    return "train" in runs and any(not run.spec.get("sentences") for run in asks)


def reopened(project: Project, answer: str) -> Json:
    """The sentence that an answer was about, with the labels that it has now."""
    with project.labelling.state() as state:
        record = state.records.get(answer)
    if not isinstance(record, Annotation) or not record.sentence:
        raise NotFound("there is no such sentence in this labelling")
    progress = Progress.read(project.labelling, project.service)
    sentence = _shown(tuple(record.sentence), project, progress)
    with project.labelling.state() as state:
        return _names(state) | {"sentence": sentence}


def done(state: State, only_skipped: bool, offset: int) -> Json:
    """A page of the sentences that were confirmed, corrected in part or skipped, newest first."""
    answered = (tokens for tokens, answers in state.of_sentence.items() if answers)
    kinds = {tokens: kind for tokens in answered if (kind := _kind(tokens, state))}
    skipped = [tokens for tokens, kind in kinds.items() if kind == "skipped"]
    wanted = sorted(
        skipped if only_skipped else kinds, key=lambda it: -state.of_sentence[it][-1].time
    )
    rows = [
        {"sentence": tokens, "kind": kinds[tokens], "answer": state.of_sentence[tokens][-1].id}
        for tokens in wanted[offset : offset + _DONE_A_PAGE]
    ]
    following = offset + _DONE_A_PAGE if offset + _DONE_A_PAGE < len(wanted) else None
    return {"sentences": rows, "next": following, "skipped": len(skipped)}


def _kind(tokens: Tokens, state: State) -> str | None:
    if tokens in state.confirmed:
        return "confirmed"
    if state.sentence(tokens).is_skipped:
        return "skipped"
    return "corrected in part" if tokens in state.corrected else None


def _is_open(tokens: Tokens, state: State) -> bool:
    return _kind(tokens, state) not in ("confirmed", "skipped")


def _names(state: State) -> Json:
    """The present name of the tag with each number."""
    names = [tag.current.name for tag in state.tags.all]
    return {"names": names, "tags_version": state.tags.version}


def _id_of(tokens: Tokens) -> str:
    return hashlib.sha256(json.dumps(tokens).encode()).hexdigest()[:16]


def _shown(tokens: Tokens, project: Project, progress: Progress) -> Json:
    """Each token with what people have given it, and else with the tagger's guess.

    A word's label that the tagger has not learnt yet overrules a guess that is none of its tags.
    """
    guesses: list[Token | None] = [None] * len(tokens)
    version, n_learnt = 0, 0
    for tagger in progress.succeeded("train")[-1:]:
        guesses = [*_guesses(project.service.store, tagger.run, tokens)]
        round = progress.round_of(tagger)
        version, n_learnt = round.tags_version, round.answers
    words = project.earlier.folding.words(pl.Series(tokens))
    shown = []
    with project.labelling.state() as state:
        label = state.sentence(tokens)
        new_records = islice(reversed(state.records.values()), len(state.records) - n_learnt)
        new_words = {it.word for it in new_records if isinstance(it, Annotation)}
        for form, word, guess, name, lemma, features in zip(
            tokens, words, guesses, label.tags, label.lemmas, label.features, strict=True
        ):
            guessed = state.tags.find(guess.tag, version) if guess else None
            listed = state.word(word) if word in new_words else None
            if listed and not (name or (guessed and guessed.current.name in listed)):
                name = listed[0]
            tag = state.tags.find(name) if name else guessed
            if guess and lemma is None:
                lemma = guess.lemma
            if guess and features is None and tag and guessed and tag.current is guessed.current:
                features = guess.features
            features = "_" if features == "" else features
            shown.append(
                {"form": form, "number": tag and tag.number, "lemma": lemma, "features": features}
            )
    return {"id": _id_of(tokens), "tokens": shown}


def _second_tags(ask: Manifest, project: Project, progress: Progress, state: State) -> list[Json]:
    """The words that still have one tag, and about which nobody has said that it is enough."""
    version, rows = progress.round_of(ask).tags_version, []
    for row in rows_of(project.service.store, ask.run, "second_tags"):
        word = row["word"]
        tag, second = (state.tags.current_name(row[it], version) for it in ("tag", "suggested"))
        is_settled = any(answer.overrides for answer in state.of_word.get(word, []))
        if tag != second and not is_settled and state.word(word) in (None, [tag]):
            uses = map(_MARKED.fullmatch, examples_in_cell(row["second_examples"] or ""))
            marked = [use.groups() for use in uses if use]
            rows.append({"word": word, "tag": tag, "second": second, "marked": marked})
    return rows


# A run never changes once it has succeeded, so its id is key enough for these.


@lru_cache(64)
def _asked(store: RunStore, run: str) -> dict[str, Tokens]:
    """By id, the most useful first. One with a token that no answer can hold is left out."""
    forms: dict[int, list[str]] = {}
    for row in rows_of(store, run, "sentences"):
        forms.setdefault(row["sentence"], []).append(row["word"])
    fitting = (tuple(it) for it in forms.values() if max(map(len, it)) <= LONGEST_TOKEN)
    return {_id_of(tokens): tokens for tokens in fitting}


@lru_cache(1024)
def _guesses(store: RunStore, run: str, tokens: Tokens) -> list[Token]:
    def tag() -> list[Token]:
        _, tagger = tagging.tagger_of_run(store, run)
        return tagger.tag_with_probabilities([list(tokens)])[0]

    return tagging.THREAD.submit(tag).result()
