"""What a module in `formats/` provides."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from syntope_core.io.streams import Chunks
from syntope_core.reading.layout import FileLayout, Sample
from syntope_core.reading.pieces import Piece
from syntope_core.reading.report import ReadingReport
from syntope_core.reading.tokens import Tokens


@dataclass(frozen=True)
class Reader:
    """The functions that read one format. `text.WIKIEXTRACTOR` is a small example."""

    recognises: Callable[[Sample], bool]  # by the file's suffix, or by its first lines
    layout: Callable[[Sample], FileLayout]
    read: Callable[[Piece, ReadingReport], Tokens]
    # For text within markup: from the whole file to its text, which the two above then get.
    to_text: Callable[[Sample, Chunks, ReadingReport], Chunks] | None = None
    # For a format that `cutting` cannot cut: from an empty piece, the file and a size to pieces.
    cut: Callable[[Piece, Chunks, int], Iterator[Piece]] | None = None
