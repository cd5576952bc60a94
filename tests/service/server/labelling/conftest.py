"""Labellings on the shared server."""

import random
from contextlib import suppress
from dataclasses import dataclass
from uuid import uuid4

import httpx
import pytest

import syntope
from syntope_core.errors import Ended
from syntope_jobs.runs import driving, submission
from syntope_jobs.runs.progress import Progress
from tests.s3 import wait_for

WORDS = {
    "DET": ["the", "这个", "את", "<b>"],
    "NOUN": ["שלום", "كتاب", "猫", "été", "=1+1", *(f"noun{n}" for n in range(20))],
    "VERB": ["吃", "يكتب", *(f"verb{n}" for n in range(20))],
    "PUNCT": ["|"],
}
TAG_OF = {word: tag for tag, words in WORDS.items() for word in words}


@dataclass
class Labelling:
    """A labelling as a program sees it over HTTP."""

    http: httpx.Client
    store: str
    id: str

    @property
    def url(self):
        return str(self.http.base_url.join(f"/labels/{self.id}"))

    def get(self, route="", **query):
        return self.http.get(f"/v1/labels/{self.id}{route}", params=query).raise_for_status()

    def attempt(self, route, **fields):
        record = {"id": uuid4().hex, "labeller": "a-program"} | fields
        return self.http.post(f"/v1/labels/{self.id}{route}?asking=nothing", json=record)

    def answer(self, **fields):
        return self.attempt("/answers", **fields).raise_for_status().json()

    def change(self, kind, tag, to=None):
        return self.attempt("/tags", kind=kind, tag=tag, to=to).raise_for_status().json()

    def words(self, of="words"):
        return {row["word"]: row["tags"] for row in self.get("/labels", of=of).json()["labels"]}

    def tags(self):
        return [each["tag"] for each in self.get().json()["tags"]]

    def retrain(self):
        """Gives the new tagger's run, if there are labels enough for one."""
        self.http.post(f"/v1/labels/{self.id}/rounds").raise_for_status()
        state = wait_for(lambda: (now := self.get().json()) and not now["is_busy"] and now)
        assert state["problem"] is None
        return state["estimates"] and syntope.Store(self.store).run(state["estimates"][-1]["run"])

    def tag_the_text(self):
        self.http.post(f"/v1/labels/{self.id}/corpus").raise_for_status()
        return wait_for(lambda: (now := self.get("/corpus").json()) and not now["step"] and now)


def launch_here(attempt, store, to):
    """In the place of `submission.launch`, this saves the seconds that a job's imports take."""
    with suppress(Ended):  # as by deleting its labelling
        driving.carry_out(attempt, store, Progress(), "off")


@pytest.fixture(scope="module")
def jobs_in_this_process():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(submission, "launch", launch_here)
        yield


@pytest.fixture(scope="module")
def text(site):
    choice = random.Random(0).choice
    pattern = ["DET", "NOUN", "PUNCT", "VERB", "DET", "NOUN"]
    lines = (" ".join(choice(WORDS[tag]) for tag in pattern) + "\n" for _ in range(300))
    (site.folder / "mixed.txt").write_text("".join(lines))
    return str(site.folder / "mixed.txt")


@pytest.fixture
def begin(site, text, jobs_in_this_process):
    """Begins a labelling of the text. A file is given as its name and its content."""

    def saved(name, content):
        path = site.folder / uuid4().hex / name
        path.parent.mkdir()
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return str(path)

    def begun(**options):
        given = {name: saved(*it) if isinstance(it, tuple) else it for name, it in options.items()}
        usual = {} if "run" in given else {"corpus": [text], "tokenize": "spaces"}
        reply = site.http.post("/v1/labels", json=usual | given)
        assert reply.status_code == 200, reply.text
        return Labelling(site.http, site.store, reply.json()["labelling"])

    return begun
