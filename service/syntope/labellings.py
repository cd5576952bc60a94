"""Labels that people give on the server's pages.

    labels/<id>/labelling.json        the corpus and the tags. The id is that of the run it began at
    labels/<id>/answers/_<n>.json     one for each answer, or undoing of one, numbered from 0
    labels/<id>/answers/<id>.json     the same from 0.2.0, named by its own id. These come first
    labels/<id>/rounds/<n>.json       one for each retraining, with its jobs' input in rounds/<n>/

An answer's file is created once and never changed, so many people and servers can add at once.
Whoever creates the next number has it. A reader finds what is new by asking for that number, which
takes the same time however many came before.
"""

import io
import json
import threading
import time
from collections.abc import Iterable
from functools import partial
from itertools import chain, repeat
from typing import Annotated, Any, Literal, TypeVar

import polars as pl
from pydantic import BaseModel, Field

from syntope_core.errors import NotFound, excerpt
from syntope_core.io import files
from syntope_core.store import export
from syntope_core.store.runs import RunStore

Identifier = Annotated[str, Field(pattern=r"^[0-9a-zA-Z-]{8,64}$")]
Model = TypeVar("Model", bound=BaseModel)
_NO_TAG = "_"


class Annotation(BaseModel):
    """One thing that a person did: tagging a word or a token, or undoing that."""

    id: Identifier  # chosen by the page, so that sending an answer again adds nothing
    labeller: Identifier  # stands for one page
    kind: Literal["word", "token", "undo"]
    word: str | None = None
    sentence: list[str] | None = None  # of a token,
    position: int | None = None  # which counts from 0
    tags: list[str] = []  # none if the word was skipped
    undoes: Identifier | None = None
    overrides: bool = False  # whether it replaces everyone's earlier answers for the word
    time: float = Field(default_factory=time.time)


class Round(BaseModel):
    """One retraining, and the search for new questions that goes with it."""

    answers: int  # how many had been given, undoings too
    began: float = Field(default_factory=time.time)
    runs: dict[str, str] = {}  # by kind of job: "ask", and "train" once there are two tags
    error: str | None = None  # why a job could not be submitted


class Settings(BaseModel):
    """What a labelling is about. It outlives the run that it began at."""

    options: dict[str, Any]  # of that run, with every file as an absolute URI
    staged: list[str]  # the folders of the store's cache that hold any of those files
    tags: list[str]


class Labelling:
    """One set of answers in a store. Keep the object, and each answer is read only once."""

    def __init__(self, store: RunStore, id: str) -> None:
        self.id = id
        self.folder = f"{store.uri}/labels/{id}"
        self.settings = Settings.model_validate_json(files.read(f"{self.folder}/labelling.json"))
        self._answers: dict[str, Annotation] = {}  # by id, oldest first
        self._n_numbered: int | None = None  # None until the folder has been listed
        self._rounds: list[Round] = []
        self._lock = threading.Lock()

    @classmethod
    def create(cls, store: RunStore, id: str, settings: Settings) -> None:
        """Begin a labelling, unless there is one with this id."""
        files.create(f"{store.uri}/labels/{id}/labelling.json", settings.model_dump_json().encode())

    def add(self, answer: Annotation) -> None:
        """Returns once the answer is on the disk, or on S3. A repeated id adds nothing."""
        content = answer.model_dump_json().encode()
        with self._lock:
            number = self._catch_up()
            while answer.id not in self._answers:
                files.create(self._answer_file(number), content)  # or another server was first
                number = self._catch_up()

    def history(self) -> list[Annotation]:
        """Everything that was done, oldest first."""
        with self._lock:
            self._catch_up()
            return list(self._answers.values())

    def _catch_up(self) -> int:
        """Read the answers that are new, and return the number that the next one will have."""
        if self._n_numbered is None:
            self._n_numbered = self._read_listed()
        while answer := _read(Annotation, self._answer_file(self._n_numbered)):
            self._answers[answer.id] = answer
            self._n_numbered += 1
        return self._n_numbered

    def _read_listed(self) -> int:
        folder = f"{self.folder}/answers"
        names = [name for name in files.names_in(folder) if name.endswith(".json")]
        numbers = [int(name[1:-5]) for name in names if name.startswith("_")]
        n_numbered = max(numbers, default=-1) + 1  # a listing may miss what is added meanwhile

        def read_all(uris: list[str]) -> list[Annotation]:
            return list(filter(None, files.side_by_side(partial(_read, Annotation), uris, folder)))

        unnumbered = read_all([f"{folder}/{name}" for name in names if not name.startswith("_")])
        unnumbered.sort(key=lambda answer: (answer.time, answer.id))
        numbered = read_all(list(map(self._answer_file, range(n_numbered))))
        self._answers = {answer.id: answer for answer in [*unnumbered, *numbered]}
        return n_numbered

    def _answer_file(self, number: int) -> str:
        return f"{self.folder}/answers/_{number:08}.json"

    def rounds(self) -> list[Round]:
        """A round that has its runs or its error never changes, and is not read again."""
        rounds: list[Round] = []
        for number, known in enumerate(chain(self._rounds, repeat(None))):
            is_settled = known and (known.runs or known.error)
            round = known if is_settled else _read(Round, f"{self.round_folder(number)}.json")
            if round is None:
                break
            rounds.append(round)
        self._rounds = rounds
        return rounds

    def round_folder(self, number: int) -> str:
        return f"{self.folder}/rounds/{number:06}"

    def claim_round(self, number: int, round: Round) -> bool:
        """Of all who want to start this round, one gets True."""
        return files.create(f"{self.round_folder(number)}.json", round.model_dump_json().encode())

    def record_round(self, number: int, round: Round) -> None:
        content = round.model_dump_json().encode()
        files.write(f"{self.round_folder(number)}.json", content, durable=True)


def _read(model: type[Model], uri: str) -> Model | None:
    try:
        return model.model_validate_json(files.read(uri))
    except FileNotFoundError:
        return None


def ids_in(store: RunStore) -> list[str]:
    """The ids of a store's labellings, newest first."""
    names = files.names_in(f"{store.uri}/labels")[::-1]
    return [name for name in names if files.exists(f"{store.uri}/labels/{name}/labelling.json")]


def staged_folders(store: RunStore) -> set[str]:
    """The folders of the store's cache that hold a labelling's input, and so must be kept."""
    return {folder for id in ids_in(store) for folder in Labelling(store, id).settings.staged}


def find_id(store: RunStore, reference: str) -> str:
    """The labelling with this id, or the one that a run began or belongs to."""
    ids = ids_in(store)
    if reference in ids:
        return reference
    run = store.find(reference)
    if found := next(
        (id for id in ids if id in (run.run, id_of_round(run.resolved.values()))), None
    ):
        return found
    raise NotFound(f"nobody has labelled for the run {excerpt(reference)}")


def id_of_round(uris: Iterable[str]) -> str | None:
    """The labelling whose round has written one of a run's input files, if any has."""
    parts = (uri.split("/")[-5:] for uri in uris)
    return next((p[1] for p in parts if len(p) == 5 and (p[0], p[2]) == ("labels", "rounds")), None)


def standing(history: Iterable[Annotation]) -> list[Annotation]:
    """The answers that have not been undone."""
    undone = {answer.undoes for answer in history}
    return [answer for answer in history if answer.kind != "undo" and answer.id not in undone]


def tags_by_word(answers: Iterable[Annotation]) -> dict[str, list[str]]:
    """Each word that was answered or skipped, with the tags that anyone last gave it."""
    latest: dict[str, dict[str, list[str]]] = {}  # by word, and then by labeller
    for answer in answers:
        if answer.word is not None:
            earlier = {} if answer.overrides else latest.get(answer.word, {})
            latest[answer.word] = earlier | {answer.labeller: answer.tags}
    return {word: list(dict.fromkeys(chain(*given.values()))) for word, given in latest.items()}


def word_labels(answers: Iterable[Annotation]) -> pl.DataFrame:
    tags = tags_by_word(answers)
    columns = {"word": list(tags), "tag": list(tags.values())}
    return pl.DataFrame(columns, {"word": pl.String, "tag": pl.List(pl.String)})


def sentence_labels(answers: Iterable[Annotation]) -> pl.DataFrame:
    """Each sentence with a corrected token. Its other tokens have no tag."""
    tags: dict[tuple[str, ...], list[str]] = {}
    for answer in answers:
        if answer.sentence and answer.position is not None:
            own = tags.setdefault(tuple(answer.sentence), [_NO_TAG] * len(answer.sentence))
            own[answer.position] = answer.tags[0]
    columns = {"tokens": list(map(list, tags)), "upos": [*tags.values()], "xpos": [*tags.values()]}
    return pl.DataFrame(columns, dict.fromkeys(columns, pl.List(pl.String)))


def as_file(answers: Iterable[Annotation], sentences: bool) -> bytes:
    """The labels as `--labels` reads them: words as CSV for a spreadsheet, or else JSON Lines."""
    if sentences:
        rows = sentence_labels(answers).to_dicts()
        return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode()
    words = word_labels(answers).with_columns(pl.col("tag").list.join(", "))
    content = io.BytesIO()
    export.export(iter([words.to_arrow()]), "csv", content, excel=True)
    return content.getvalue()
