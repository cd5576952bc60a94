"""A corpus, and its division into shards of whole sentences that can be read independently.

What is known of a file before it is opened is its name and size. By those, the files are put in
*batches*: a large file by itself, or many small ones together. Each batch is opened and cut into
shards without regard to the others, so a corpus has the same shards wherever that is done.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import TypeVar

from syntope_core.io import files
from syntope_core.io.sources import Source
from syntope_core.io.streams import estimated_size
from syntope_core.reading.opening import first_layouts, pieces_of_file
from syntope_core.reading.options import Expected, ReadingOptions
from syntope_core.reading.pieces import Piece, Shard

T = TypeVar("T")

# About 8 MB at most, which keeps a counting task to a few hundred MB. Smaller for a small corpus,
# so that it still reaches every worker.
LARGEST_SHARD = 8 << 20
SMALLEST_SHARD = 256 << 10
FEWEST_SHARDS = 8
_OVERFILL = 1.25  # a shard may exceed its size by so much, since no piece is exactly as aimed
_MOST_FILES_IN_A_BATCH = 1024  # seconds of work, on S3
_FILES_CHECKED_FOR_TAGS = 16


def shard_size(total: int) -> int:
    """The size in bytes that shards aim at, for a corpus of `total` bytes."""
    return min(max(total // FEWEST_SHARDS, SMALLEST_SHARD), LARGEST_SHARD)


@dataclass(frozen=True)
class Corpus:
    """The files of a corpus, and the user's options for reading them. Nothing has been read yet."""

    sources: tuple[Source, ...]
    options: ReadingOptions

    @cached_property
    def size(self) -> int:
        """An estimate of the corpus's size in bytes, once it is unpacked."""
        return estimated_size(self.sources)

    def batches(self, size: int | None = None) -> list["Batch"]:
        """The files in batches, for shards of about `size` bytes."""
        size = size or shard_size(self.size)
        groups = _groups(self.sources, lambda source: estimated_size([source]), size)
        return [
            Batch(group[start : start + _MOST_FILES_IN_A_BATCH], self.options, size)
            for group in groups
            for start in range(0, len(group), _MOST_FILES_IN_A_BATCH)
        ]

    def shards(self, size: int | None = None) -> Iterator[Shard]:
        """Open the files in this process, and cut them into shards of about `size` bytes."""
        for batch in self.batches(size):
            yield from batch.shards()

    def tagged(self) -> "Corpus":
        """The corpus without the files that are seen to have no gold tags.

        Once a few have been seen to have tags, the rest are not opened. Any of those that has none
        is later read as tokens with no tag.
        """
        unopened = iter(self.sources)
        with_tags = tuple(islice(filter(self._has_tags, unopened), _FILES_CHECKED_FOR_TAGS))
        return Corpus((*with_tags, *unopened), self.options)

    def _has_tags(self, source: Source) -> bool:
        return any(layout.tag_columns for layout in first_layouts(source, self.options))

    def options_beside(self, expects: Expected, tag_column: str | None = None) -> ReadingOptions:
        """The options for other files of the same job, such as its labels.

        --input-format describes the corpus, and so does --text-column if the corpus has columns.
        """
        firsts = self.sources[:_FILES_CHECKED_FOR_TAGS]
        layouts = (layout for source in firsts for layout in first_layouts(source, self.options))
        is_used = self.options.text_column and any(it.text_column is not None for it in layouts)
        return replace(
            self.options,
            format="auto" if self.sources else self.options.format,
            tokenize="spaces",
            text_column=None if is_used else self.options.text_column,
            tag_column=tag_column,
            expects=expects,
        )


@dataclass(frozen=True)
class Batch:
    """Files that one task opens: a large one, or many small ones."""

    sources: tuple[Source, ...]
    options: ReadingOptions
    shard_size: int

    def shards(self) -> Iterator[Shard]:
        return _groups(self._pieces(), lambda piece: piece.size, self.shard_size)

    def _pieces(self) -> Iterator[Piece]:
        remote = [
            source
            for source in self.sources
            if source.size <= self.shard_size and not files.is_local(source.uri)
        ]
        downloads = files.side_by_side(Source.downloaded, remote, "s3://")
        downloaded = dict(zip(remote, downloads, strict=True))
        for source in self.sources:
            pieces = pieces_of_file(downloaded.get(source, source), self.options, self.shard_size)
            yield from (replace(piece, source=source) for piece in pieces)


def _groups(items: Iterable[T], size_of: Callable[[T], int], size: int) -> Iterator[tuple[T, ...]]:
    """Consecutive items in groups of about `size`. A larger item is a group by itself."""
    group: list[T] = []
    filled = 0
    for item in items:
        item_size = size_of(item)
        if item_size and filled and filled + item_size > _OVERFILL * size:
            yield tuple(group)
            group = []
            filled = 0
        group.append(item)
        filled += item_size
    if group:
        yield tuple(group)
