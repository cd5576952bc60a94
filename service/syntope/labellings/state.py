"""What a labelling's records add up to. A new record updates it, with no pass over the others."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any

from syntope.labellings.records import (
    Annotation,
    Deletion,
    FilesChange,
    Record,
    Settings,
    SettingsChange,
    TagChange,
)
from syntope.labellings.tagset import Tag, TagSet
from syntope_core.errors import Conflict, Deleted, InputError

ANSWERS_IN_A_ROUND = 20
EARLIER_FILES = ("labels", "word_labels", "sentence_labels", "fixed", "dictionary")  # options
IS_DELETED = "This labelling has been deleted"
Tokens = tuple[str, ...]


@dataclass(frozen=True)
class SentenceLabel:
    """For each token its tag, lemma and features, or None where it has not been given them."""

    tags: list[str | None]
    lemmas: list[str | None]
    features: list[str | None]
    is_confirmed: bool = False  # whether a person has vouched for every tag
    is_skipped: bool = False  # whether a person did not want to correct it

    @classmethod
    def empty(cls, length: int) -> "SentenceLabel":
        return cls([None] * length, [None] * length, [None] * length)


class State:
    """The labels that stand, under the present names of their tags.

    The labels of a labelling's earlier files are not here. An answer replaces those.
    """

    def __init__(self, settings: Settings) -> None:
        files = (uri.rstrip("/").rpartition("/")[2] for uri in settings.options["corpus"])
        self.name = settings.name or ", ".join(files)
        self.options: dict[str, Any] = settings.options  # of its jobs; a change makes a new dict
        self.is_put_away = False
        self.is_deleted = False
        self.n_records_at_files = 0  # how many there were once the earlier files last changed
        self.tags = TagSet(settings.tags)
        self.records: dict[str, Record] = {}  # by id, oldest first
        # These four are sets that keep their order, which is that of the last answers.
        self.labelled: dict[str, None] = {}
        self.skipped: dict[str, None] = {}
        self.confirmed: dict[Tokens, None] = {}
        self.corrected: dict[Tokens, None] = {}  # sentences that have only some tags
        self.n_answers = 0  # that have not been undone
        self.of_word: dict[str, list[Annotation]] = {}  # the answers that have not been undone
        self.of_sentence: dict[Tokens, list[Annotation]] = {}
        self._of_labeller: dict[str, dict[str, Annotation]] = defaultdict(dict)
        self._last_undone: dict[str, str | None] = {}  # by labeller, until they answer again
        self._undone: set[str] = set()
        self._tags_of: dict[str, list[Tag]] = {}  # by the id of an answer
        self._work = [0]  # after each number of records, counted in answers about words

    @property
    def earlier_files(self) -> dict[str, list[str]]:
        """The labels and dictionaries that it has now, by the options that name them."""
        return {option: self.options.get(option) or [] for option in EARLIER_FILES}

    def learns(self, analysis: str) -> bool:
        """Whether it learns "lemmas", or "features"."""
        return bool(self.options.get(analysis))

    def check(self, record: Record) -> None:
        """Refuse a record that cannot be the next one."""
        if self.is_deleted:
            raise Deleted(IS_DELETED)
        if (record.tags_version or 0) > self.tags.version:
            raise InputError(f"the tags have no version {record.tags_version}")
        if isinstance(record, TagChange):
            self.tags.check(record)
        elif isinstance(record, Deletion):
            if not self.is_put_away:
                raise Conflict("a labelling must be put away before it is deleted")
            if record.records != len(self.records):
                raise Conflict("somebody has changed the labelling just now, so it was not deleted")
        elif isinstance(record, Annotation):
            version = record.tags_version
            self.tags.check_room(tag for tag in record.tags if not self.tags.find(tag, version))

    def apply(self, record: Record) -> None:
        if record.id in self.records:
            return
        self.records[record.id] = record
        self._work.append(self._work[-1] + _work_of(record))
        if isinstance(record, TagChange):
            self._change_tags(record)
        elif isinstance(record, SettingsChange):
            self._change_settings(record)
        elif isinstance(record, FilesChange):
            self._change_files(record)
        elif isinstance(record, Deletion):
            self.is_deleted = True
        elif record.undoes:
            self._undo(record.undoes, record.labeller)
        elif record.id not in self._undone:
            self._answer(record)

    def work_since(self, n_records: int) -> int:
        """What has been done after so many records. It is 0 only if no label has changed."""
        return self._work[-1] - self._work[min(n_records, len(self.records))]

    def tags_of(self, answer: Annotation) -> list[str]:
        return [tag.current.name for tag in self._tags_of[answer.id]]

    def recent(self, labeller: str, most: int) -> list[Annotation]:
        """A labeller's last answers that stand, newest first."""
        own = islice(reversed(self._of_labeller.get(labeller, {}).values()), most)
        return [
            answer.model_copy(
                update={"tags": self.tags_of(answer), "tags_version": self.tags.version}
            )
            for answer in own
        ]

    def word_just_undone(self, labeller: str) -> str | None:
        return self._last_undone.get(labeller)

    def word(self, word: str) -> list[str] | None:
        """The tags that each labeller last gave a word: none if skipped, and None if unanswered."""
        latest: dict[str, Annotation] = {}  # by labeller
        for answer in self.of_word.get(word, []):
            if answer.overrides or answer.removes:
                latest.clear()
            if not answer.removes:
                latest[answer.labeller] = answer
        return list(dict.fromkeys(chain(*map(self.tags_of, latest.values())))) if latest else None

    def replaces_earlier(self, word: str) -> bool:
        """Whether the answers count in the place of a label that an earlier file gives the word."""
        return any(it.tags or it.overrides or it.removes for it in self.of_word.get(word, []))

    def words(self) -> dict[str, list[str]]:
        """Each word that was labelled or skipped."""
        return {word: tags for word in self.of_word if (tags := self.word(word)) is not None}

    def sentence(self, tokens: Tokens, earlier: SentenceLabel | None = None) -> SentenceLabel:
        """A sentence's labels, on top of `earlier` ones. For each token the last answer holds."""
        label = earlier or SentenceLabel.empty(len(tokens))
        for answer in self.of_sentence.get(tokens, []):
            label = self._after(answer, label)
        return label

    def as_typed(self, tokens: Tokens) -> list[str | None]:
        """A sentence's contractions, as `Annotation.typed` has them."""
        given = (answer.typed for answer in reversed(self.of_sentence.get(tokens, [])))
        return next(filter(None, given), [None] * len(tokens))

    def sentences(self) -> dict[Tokens, SentenceLabel]:
        """Each sentence that was confirmed, corrected or skipped."""
        labels = {tokens: self.sentence(tokens) for tokens in self.of_sentence}
        return {tokens: it for tokens, it in labels.items() if it.is_skipped or any(it.tags)}

    def _after(self, answer: Annotation, label: SentenceLabel) -> SentenceLabel:
        at, is_whole = answer.position or 0, answer.kind == "sentence"

        def with_cells(old: list[str | None], new: Iterable[str | None] | None) -> list[str | None]:
            cells = [None] if answer.removes else list(new or [])
            return [*old[:at], *cells, *old[at + len(cells) :]]

        if is_whole and answer.removes:
            return SentenceLabel.empty(len(label.tags))
        if is_whole and not answer.tags:
            return replace(label, is_skipped=not label.is_confirmed)
        tags = with_cells(label.tags, self.tags_of(answer))
        pairs = zip(label.tags, tags, label.features, strict=True)
        kept = [features if old == new else None for old, new, features in pairs]  # with their tag
        return SentenceLabel(
            tags,
            with_cells(label.lemmas, answer.lemmas),
            with_cells(kept, answer.features),
            is_confirmed=is_whole or (label.is_confirmed and not answer.removes),
            is_skipped=label.is_skipped and not is_whole,
        )

    def _change_tags(self, change: TagChange) -> None:
        self.tags.apply(change)
        if change.kind == "remove":  # an answer may have come since the tag was found unused
            for answers in chain(self.of_word.values(), self.of_sentence.values()):
                self._keep_tags(answers)

    def _change_settings(self, change: SettingsChange) -> None:
        self.name = change.name or self.name
        self.is_put_away = self.is_put_away if change.put_away is None else change.put_away
        analyses = change.model_dump(include={"lemmas", "features"}, exclude_none=True)
        self.options = self.options | analyses

    def _change_files(self, change: FilesChange) -> None:
        self.tags.take_from_files(change.tags, change.tags_version)
        for option, uris in self.earlier_files.items():
            now = dict.fromkeys([*uris, *change.added.get(option, [])])
            if (kept := [uri for uri in now if uri not in change.dropped]) != uris:
                self.options = self.options | {option: kept}
                self.n_records_at_files = len(self.records)

    def _answer(self, answer: Annotation) -> None:
        self._tags_of[answer.id] = [self.tags.use(tag, answer.tags_version) for tag in answer.tags]
        self._of_labeller[answer.labeller][answer.id] = answer
        self._last_undone.pop(answer.labeller, None)
        self._about_the_same(answer).append(answer)
        self.n_answers += 1
        self._recount(answer)

    def _undo(self, id: str, labeller: str) -> None:
        answer = self.records.get(id)
        if isinstance(answer, Annotation) and not answer.undoes and id not in self._undone:
            del self._of_labeller[answer.labeller][id]
            self._last_undone[labeller] = answer.word
            self._about_the_same(answer).remove(answer)
            self.n_answers -= 1
            self._recount(answer)
        self._undone.add(id)

    def _about_the_same(self, answer: Annotation) -> list[Annotation]:
        if answer.word is not None:
            return self.of_word.setdefault(answer.word, [])
        return self.of_sentence.setdefault(tuple(answer.sentence or ()), [])

    def _recount(self, answer: Annotation) -> None:
        """Move the answer's word or sentence to the end of the set that it now belongs in."""
        if answer.word is not None:
            self.labelled.pop(answer.word, None)
            self.skipped.pop(answer.word, None)
            if (tags := self.word(answer.word)) is not None:
                (self.labelled if tags else self.skipped)[answer.word] = None
        else:
            tokens = tuple(answer.sentence or ())
            self.confirmed.pop(tokens, None)
            self.corrected.pop(tokens, None)
            if any((label := self.sentence(tokens)).tags):
                (self.confirmed if label.is_confirmed else self.corrected)[tokens] = None
        self._keep_tags(self._about_the_same(answer))  # an undoing may uncover older answers

    def _keep_tags(self, answers: list[Annotation]) -> None:
        """Bring back any removed tag that the label of one word or sentence has."""
        removed = [tag for it in answers for tag in self._tags_of[it.id] if tag.current.is_removed]
        for tag in removed:
            word, tokens = answers[0].word, tuple(answers[0].sentence or ())
            standing = self.sentence(tokens).tags if word is None else self.word(word) or []
            if tag.current.name in standing:
                self.tags.keep(tag)


def _work_of(record: Record) -> int:
    """A change that makes the tagger out of date calls for a retraining at once."""
    if isinstance(record, Annotation):
        return max(len(record.tags) // 2, 1) if record.kind == "sentence" else 1
    if isinstance(record, TagChange):
        return ANSWERS_IN_A_ROUND * (record.kind in ("rename", "merge", "unmerge"))
    if isinstance(record, FilesChange):
        return ANSWERS_IN_A_ROUND * bool(record.added or record.dropped)
    if isinstance(record, SettingsChange):
        return ANSWERS_IN_A_ROUND * (record.lemmas is not None or record.features is not None)
    return 0
