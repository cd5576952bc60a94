"""How the files of a corpus were read, as a job tells its user."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

from syntope_core.reading.pieces import Shard

_FILES_NAMED = 3


@dataclass(frozen=True)
class ReadAs:
    """Some files that were read alike."""

    description: str  # of their layout
    format: str
    is_raw: bool
    n_files: int
    first_files: list[str]

    def __str__(self) -> str:
        return f"{self.n_files:,} file(s) were read as {self.description}"


def of_shard(shard: Shard) -> list[ReadAs]:
    """How the files that start in a shard are read."""
    firsts = [(piece.name, piece.layout) for piece in shard if piece.start == 0]
    return added_up(ReadAs(str(how), how.format, how.raw, 1, [name]) for name, how in firsts)


def added_up(groups: Iterable[ReadAs]) -> list[ReadAs]:
    """One group for each description."""
    alike = defaultdict(list)
    for group in groups:
        alike[group.description].append(group)
    return [
        replace(
            parts[0],
            n_files=sum(part.n_files for part in parts),
            first_files=[name for part in parts for name in part.first_files][:_FILES_NAMED],
        )
        for parts in alike.values()
    ]


def mixed_formats(groups: list[ReadAs]) -> list[str]:
    """A warning that names the files of each format, if there are several. Some may be no text."""
    if len({group.format for group in groups}) < 2:
        return []
    named = (
        f"{group.description}: {', '.join(group.first_files)}"
        + (", …" if group.n_files > _FILES_NAMED else "")
        for group in groups
    )
    return [f"the files have different formats, so check that all belong; {'; '.join(named)}"]
