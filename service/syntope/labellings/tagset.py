"""A labelling's tags, which can be added to, renamed and merged at any time.

No stored label is ever rewritten. Each change makes a new *version* of the names. Whatever holds a
tag's name also says of which version: an answer, a retraining, or the record that added an earlier
file. So an answer from a page that has missed some changes still reaches the tag that its author
meant, even if another tag has taken the name since.
"""

import re
import string
from collections.abc import Iterable
from dataclasses import dataclass

from syntope.labellings.records import TagChange
from syntope_core.errors import Conflict, InputError, excerpt
from syntope_core.limits import MOST_TAGS
from syntope_core.reading.tags import NO_ANSWER

# Each Universal tag's key, and what it is for.
UNIVERSAL = {
    "NOUN": ("n", "noun: a thing, person or idea"),
    "VERB": ("v", "verb: an action or event"),
    "ADJ": ("j", "adjective: describes a noun"),
    "ADV": ("b", "adverb: how, when or where"),
    "PRON": ("o", "pronoun: she, it, who"),
    "PROPN": ("p", "proper noun: a name"),
    "DET": ("d", "determiner: the, this, every"),
    "ADP": ("i", "preposition or postposition"),
    "AUX": ("a", "auxiliary or copula: is, will"),
    "NUM": ("m", "numeral: two, 1984"),
    "CCONJ": ("c", "coordinator: and, or, but"),
    "SCONJ": ("s", "subordinator: if, because"),
    "PART": ("t", "particle: not, the 's of Ann's"),
    "INTJ": ("e", "interjection: oh, yes"),
    "PUNCT": ("u", "punctuation mark"),
    "SYM": ("y", "symbol: $, %, an emoji"),
    "X": ("x", "other: foreign or broken"),
}
_KEYS = string.digits[1:] + string.ascii_lowercase + "0"


@dataclass(eq=False)
class Tag:
    """One tag, under whatever name. It keeps its key, so that no key changes under a hand."""

    number: int
    name: str
    key: str | None
    about: str | None = None  # as a person has described it
    merged_into: "Tag | None" = None
    merged_after: int = 0  # the last version in which it was a tag of its own
    is_removed: bool = False  # a label that arrives for it brings it back

    @property
    def current(self) -> "Tag":
        """The tag that has this one's labels now."""
        return self.merged_into.current if self.merged_into else self

    @property
    def explanation(self) -> str:
        return self.about or UNIVERSAL.get(self.name, ("", ""))[1]


def check_name(name: str) -> None:
    """A tag must come back from a file of labels as one tag."""
    if re.search(r"[\s,;|/\x00-\x1f]|^[=+@'-]", name) or re.fullmatch(f"_|{NO_ANSWER}", name):
        raise InputError(
            f"{excerpt(name)} cannot be a tag, which has no space or , ; | / and does not start "
            "with a sign; join two words as in proper_noun"
        )


class TagSet:
    """The tags now, and those that each version's names stand for."""

    def __init__(self, names: Iterable[str]) -> None:
        self.all: list[Tag] = []  # merged and removed ones too
        self._meanings: list[dict[str, Tag]] = [{}]  # by version; a name keeps its last meaning
        self._versions_in_files: dict[str, int] = {}  # by name; the first files have version 0
        names = list(dict.fromkeys(names))
        reserved = {UNIVERSAL[name][0] for name in names if name in UNIVERSAL}
        for name in names:
            self._add(name, reserved)

    @property
    def version(self) -> int:
        return len(self._meanings) - 1

    @property
    def offered(self) -> list[Tag]:
        return [tag for tag in self.all if not (tag.merged_into or tag.is_removed)]

    @property
    def names(self) -> list[str]:
        return [tag.name for tag in self.offered]

    def find(self, name: str, version: int | None = None) -> Tag | None:
        """The tag that had this name in a version, or else the first that has had it since."""
        first = self.version if version is None else min(version, self.version)
        later = (self._meanings[at] for at in range(first, self.version + 1))
        return next((meanings[name] for meanings in later if name in meanings), None)

    def current_name(self, name: str, version: int | None = None) -> str:
        """What the tag that had this name in a version is called now."""
        tag = self.find(name, version)
        return tag.current.name if tag else name

    def name_from_file(self, name: str) -> str:
        """What the tag that has this name in the earlier files is called now."""
        return self.current_name(name, self._versions_in_files.get(name, 0))

    def lacks(self, name: str) -> bool:
        """Whether a tag of the earlier files is not offered, under any name."""
        tag = self.find(name, self._versions_in_files.get(name, 0))
        return not tag or tag.current.is_removed

    def take_from_files(self, names: Iterable[str], version: int | None) -> None:
        """Offer the tags that files bring, whose names are those of a version."""
        for name in names:
            self._versions_in_files[name] = self.version if version is None else version
            self.use(name, version)

    def use(self, name: str, version: int | None = None) -> Tag:
        """The tag for a label. One that is unknown is added."""
        tag = self.find(name, version) or self._add(name)
        self.keep(tag)
        return tag

    def keep(self, tag: Tag) -> None:
        """A tag that has a label cannot stay removed."""
        if tag.current.is_removed:
            self._bring_back(tag.current)

    def check_room(self, new_names: Iterable[str]) -> None:
        """Refuse names that cannot be added."""
        new = {*new_names}
        for name in sorted(new):
            check_name(name)
        self.check_count(len(new))

    def check_count(self, n_new: int) -> None:
        if n_new and len(self.offered) + n_new > MOST_TAGS:
            raise InputError(f"a labelling has at most {MOST_TAGS} tags")

    def check(self, change: TagChange) -> None:
        """Refuse a change that cannot be made, as when somebody else has been first."""
        if change.kind == "add":
            self._require_free(change.tag)
            return self.check_room([change.tag])
        tag = self._require(change.tag, change.tags_version)
        if change.kind == "unmerge":
            if not tag.merged_into:
                raise Conflict(f"{excerpt(tag.name)} is not merged into another tag")
            return self._require_free(tag.name)
        if tag not in self.offered:
            raise Conflict(f"{excerpt(change.tag)} has been merged or removed meanwhile")
        if change.kind == "rename":
            check_name(change.to or "_")
            self._require_free(change.to or "")
        elif change.kind == "merge":
            into = self._require(change.to or "", change.tags_version).current
            if into is tag or into.is_removed:
                raise Conflict(f"{excerpt(tag.name)} can be merged only into another of the tags")
        return None

    def apply(self, change: TagChange) -> None:
        """Make a change that has passed `check`."""
        if change.kind == "add":
            self._meanings.append(dict(self._meanings[-1]))
            self._add(change.tag).about = change.about
            return
        tag = self.use(change.tag, change.tags_version)
        into = self.use(change.to or "", change.tags_version) if change.kind == "merge" else None
        self._meanings.append(dict(self._meanings[-1]))
        if change.kind == "rename":
            tag.name = change.to or tag.name
            self._meanings[-1][tag.name] = tag
        elif into:
            tag.merged_into, tag.merged_after = into.current, self.version - 1
        elif change.kind == "unmerge":
            self._bring_back(tag)
        elif change.kind == "remove":
            tag.is_removed = True
        else:
            tag.about = change.about

    def _require(self, name: str, version: int | None) -> Tag:
        if tag := self.find(name, version):
            return tag
        raise Conflict(f"there is no tag {excerpt(name)}")

    def _require_free(self, name: str) -> None:
        if name in self.names:
            raise Conflict(f"there is already a tag {excerpt(name)}")

    def _add(self, name: str, reserved: Iterable[str] = ()) -> Tag:
        tag = Tag(len(self.all), name, self._free_key(name, reserved))
        self.all.append(tag)
        self._meanings[-1][name] = tag
        return tag

    def _bring_back(self, tag: Tag) -> None:
        """A removed tag whose name has been taken meanwhile is one with the tag of that name."""
        namesake = next((other for other in self.offered if other.name == tag.name), None)
        if tag.key in (other.key for other in self.offered):
            tag.key = self._free_key(tag.name)
        tag.merged_into, tag.is_removed = namesake, False
        self._meanings[-1][tag.name] = namesake or tag

    def _free_key(self, name: str, reserved: Iterable[str] = ()) -> str | None:
        """A Universal tag's usual key, or one of the name's own letters, or else any."""
        taken = {tag.key for tag in self.offered}
        if name in UNIVERSAL and UNIVERSAL[name][0] not in taken:
            return UNIVERSAL[name][0]
        free = {*_KEYS} - taken - {*reserved}
        return next((key for key in name.lower() + _KEYS if key in free), None)
