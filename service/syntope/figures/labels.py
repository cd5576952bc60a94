"""Users' text as labels, which fit their room and tell apart all that they name."""

import math
import unicodedata
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import count

from syntope.terminal import plain

LETTER = 11  # pixels: the size of the smallest letters in a figure
TOOLTIP = 480  # pixels: the room for a name in a tooltip

# In ems, and rounded up from DejaVu Sans. A reader's browser chooses the font, and of those that it
# is likely to choose, that is the widest.
_WIDTHS = {
    character: width
    for characters, width in [
        (" ijlIJ'.,:;·|/\\", 0.33),
        ("ftr()[]-!", 0.41),
        ("cksvxyz–", 0.58),
        ("mwMW%@#&+<=>^~…—×æœÆŒжмфшщъыюљњДЖМФШЩЪЫЮЉЊ", 1),
    ]
    for character in characters
}
_FIRST_OF_OTHER_SCRIPTS = "\u0530"  # after Latin, Greek and Cyrillic
_TAMIL, _THAI = "\u0b80", "\u0e00"  # between them lie the broad letters of southern India


def width_of(text: str, size: float = LETTER) -> float:
    """The most pixels that a line of text is likely to take."""
    return size * sum(map(_ems, text))


def widest(texts: Iterable[str], size: float = LETTER) -> int:
    return math.floor(max((width_of(text, size) for text in texts), default=0)) + 1


@lru_cache(maxsize=4096)
def _ems(character: str) -> float:
    if unicodedata.category(character) in ("Mn", "Me", "Cf"):
        return 0
    if character in _WIDTHS:
        return _WIDTHS[character]
    if unicodedata.east_asian_width(character) in "WF":
        return 1.25 if unicodedata.category(character) == "So" else 1
    if _TAMIL <= character < _THAI:
        return 1.1
    is_wide = character.isupper() or character >= _FIRST_OF_OTHER_SCRIPTS
    return 0.78 if is_wide else 0.64


def labels(names: Sequence[str], room: float, size: float = LETTER) -> list[str]:
    """A label of at most `room` pixels for each name. Different names get different labels.

    A long name loses its end. Names that would then look alike keep the parts where they differ,
    and are numbered if there is no room for those. A label is on one line, is valid in XML, and
    cannot reorder the text around it.
    """
    ems = room / size
    lines = {name: _on_one_line(name) for name in names}
    shown = {name: _shortened(line, [], ems) for name, line in lines.items()}
    taken = Counter(shown.values())
    for name, line in lines.items():
        if taken[shown[name]] > 1:
            forks = {_fork(line, other) for other in lines.values() if other != line}
            shown[name] = _shortened(line, sorted(forks), ems)
    taken = Counter(shown.values())
    for name in lines:
        if taken[shown[name]] > 1:
            numbered = (f"{_shortened(lines[name], [], ems - 2.5)} ({n})" for n in count(1))
            shown[name] = next(each for each in numbered if each not in taken)
            taken[shown[name]] = 1
    return [_isolated(shown[name]) for name in names]


def label(name: str, room: float = TOOLTIP, size: float = LETTER) -> str:
    """The label of a name that stands alone. Names that stand together need `labels`."""
    return labels([name], room, size)[0]


def phrase(words: Sequence[str], room: float, size: float = LETTER) -> str:
    """As many of the words as fit in `room` pixels, and at least one."""
    dots = " …"
    room -= width_of(dots, size)
    shown = labels(words, min(room, 14 * size), size)
    n = len(shown)
    while n > 1 and width_of(" ".join(shown[:n]), size) > room:
        n -= 1
    return " ".join(shown[:n]) + (dots if n < len(shown) else "")


def wrapped(text: str, room: float, size: float = LETTER) -> list[str]:
    """The text as lines of at most `room` pixels."""
    lines: list[str] = []
    for word in labels(text.split(), room, size):
        if lines and width_of(f"{lines[-1]} {word}", size) <= room:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return lines


def last_parts(paths: Sequence[str]) -> list[str]:
    """Each path's last name, after as many of its folders as tell it from the other paths."""
    parts = {path: tuple(path.rstrip("/").split("/")) for path in paths}
    endings = Counter(own[start:] for own in set(parts.values()) for start in range(len(own)))

    def shortest(own: tuple[str, ...]) -> str:
        longer_and_longer = (own[start:] for start in reversed(range(len(own))))
        return "/".join(next((each for each in longer_and_longer if endings[each] == 1), own))

    return [shortest(parts[path]) for path in paths]


def _on_one_line(text: str) -> str:
    line = " ".join(plain(text).plain.split())
    return line.replace("\ufffe", "\ufffd").replace("\uffff", "\ufffd")


def _isolated(text: str) -> str:
    """Left-to-right marks keep Hebrew or Arabic from pulling its neighbours into its own order."""
    runs_leftwards = any(unicodedata.bidirectional(c) in ("R", "AL") for c in text)
    return f"\u200e{text}\u200e" if runs_leftwards else text


def _fork(line: str, other: str) -> int:
    """The index at which two lines part."""
    differing = (i for i, (a, b) in enumerate(zip(line, other, strict=False)) if a != b)
    return next(differing, min(len(line), len(other)))


def _shortened(line: str, forks: list[int], ems: float) -> str:
    """As much as fits of the line's start, and of its text around each index in `forks`."""
    most = int(4 * ems)  # characters that could fit
    if len(line) <= most and width_of(line, 1) <= ems:
        return line
    too_far = bisect_left(
        range(most), True, key=lambda reach: width_of(_excerpts(line, forks, reach), 1) > ems
    )
    return _excerpts(line, forks, too_far - 1) if too_far > 1 or not forks else "…"


def _excerpts(line: str, forks: list[int], reach: int) -> str:
    """`reach` characters from the start, and from the word of each fork, with … for the rest."""
    text, end = "", 0
    for fork in [0, *forks]:
        start = fork
        while start > max(fork - reach // 2, 0) and line[start - 1].isalnum():
            start -= 1
        if start > end + 1:
            text, end = text.rstrip() + "…", start
        stop = max(start + reach, end)
        while stop < min(len(line), start + reach + 3) and unicodedata.combining(line[stop]):
            stop += 1
        text, end = text + line[end:stop], stop
    return text if end >= len(line) else text.rstrip() + "…"
