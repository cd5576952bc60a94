"""What a read tells its user: how the files were read, what was changed or lost, and any doubts."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Protocol

from syntope_core.io.sources import Source
from syntope_core.reading import decoding


class Listener(Protocol):
    """Has a log, and keeps warnings, as a job's `report` does."""

    def say(self, message: str) -> None: ...

    def warn(self, *messages: str) -> None: ...


@dataclass(frozen=True)
class Doubt:
    """A sign that a file was not read as its owner meant."""

    file: str
    cause: str  # with the option that settles it
    start: str  # the first sentence, as it was read


@dataclass(frozen=True)
class BrokenLines:
    """The lines of one file that `--skip-errors` left out, with the place of the first."""

    number: int
    cause: str
    source: Source
    offset: int  # in bytes; the lines before it are counted only when they are to be shown
    line: int  # from 1, at that offset

    def __str__(self) -> str:
        return f"line {decoding.lines_before(self.source, self.offset) + self.line}: {self.cause}"


@dataclass
class ReadingReport:
    """Every read returns one with its tokens. Those of a corpus's shards are added up.

    The keys of the counters are shown after their counts, as in "3 empty token(s) were left out".
    """

    notes: Counter[str] = field(default_factory=Counter)  # what was done, for the log
    losses: Counter[str] = field(default_factory=Counter)  # what may be lost: warnings
    skipped: dict[str, BrokenLines] = field(default_factory=dict)  # by file
    doubts: list[Doubt] = field(default_factory=list)
    first_file_of_format: dict[str, str] = field(default_factory=dict)

    @classmethod
    def total(cls, reports: Iterable["ReadingReport"]) -> "ReadingReport":
        total = cls()
        for report in reports:
            total.add(report)
        return total

    def add(self, later: "ReadingReport") -> None:
        self.notes += later.notes
        self.losses += later.losses
        self.doubts += later.doubts
        self.first_file_of_format = later.first_file_of_format | self.first_file_of_format
        for file, lines in later.skipped.items():
            self.skip(file, lines)

    def skip(self, file: str, lines: BrokenLines) -> None:
        if earlier := self.skipped.get(file):
            lines = replace(earlier, number=earlier.number + lines.number)
        self.skipped[file] = lines

    def take(self) -> "ReadingReport":
        """All that has been reported so far. This report goes on empty."""
        taken = replace(self)
        vars(self).update(vars(ReadingReport()))
        return taken

    def tell(self, listener: Listener) -> None:
        for line in self.log_lines():
            listener.say(line)
        listener.warn(*self.lost(), *self.doubted())

    def log_lines(self) -> list[str]:
        return [f"{times:,} {note}" for note, times in self.notes.items() if times]

    def lost(self) -> Iterator[str]:
        yield from (f"{times:,} {loss}" for loss, times in self.losses.items() if times)
        for file, lines in self.skipped.items():
            yield f"{lines.number:,} broken line(s) of {file} were skipped, from {lines}"

    def doubted(self) -> Iterator[str]:
        """One warning for each cause, which shows the first file that has it."""
        by_cause = defaultdict(list)
        for doubt in self.doubts:
            by_cause[doubt.cause].append(doubt)
        for cause, alike in by_cause.items():
            n_others = len({doubt.file for doubt in alike}) - 1
            files = alike[0].file + (f" and {n_others:,} more file(s)" if n_others else "")
            yield f"{files} may be misread: {cause}. As read: {alike[0].start}"
        if len(self.first_file_of_format) > 1:
            firsts = "; ".join(map(": ".join, sorted(self.first_file_of_format.items())))
            yield f"the files have different formats, so check that all belong; {firsts}"
