"""Reading only the start of each file, to show how a job would read it."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from syntope_core.corpus.shards import Corpus
from syntope_core.errors import InputError
from syntope_core.io.streams import CHUNK
from syntope_core.reading import doubts, formats
from syntope_core.reading.layout import FileLayout
from syntope_core.reading.opening import pieces_of_file
from syntope_core.reading.pieces import Piece
from syntope_core.reading.report import ReadingReport

_LONGEST_SENTENCE = 200  # tokens that are kept of one sentence


@dataclass(frozen=True)
class FilePreview:
    """How one file, or one member of an archive, would be read."""

    file: str
    format: str | None = None  # as --input-format names it, or "parquet"
    description: str | None = None
    columns: dict[str, str] = field(default_factory=dict)  # of "text", "upos", "xpos", "sentence"
    tokenize: str | None = None  # "spaces" or "unicode", or None where each token is given
    sentence_ends: str | None = None  # likewise, "lines" or "stops"
    sentences: list[list[str]] = field(default_factory=list)  # the first, as they are written
    tags: list[list[str]] = field(default_factory=list)  # their gold tags, if they have any
    changes: list[str] = field(default_factory=list)  # what would not be read as it is written
    doubts: list[str] = field(default_factory=list)
    error: str | None = None  # why a job would refuse the file


def previews(corpus: Corpus, n_sentences: int) -> Iterator[FilePreview]:
    """Open the files one by one, and read some 64 KB of each."""
    for source in corpus.sources:
        try:
            for piece in pieces_of_file(source, corpus.options, CHUNK, most_of_each=1):
                if piece.start == 0:
                    yield _preview(piece, n_sentences)
                else:
                    yield FilePreview(piece.name, changes=_described(piece.report))
        except InputError as error:
            yield FilePreview(source.uri, error=str(error))


def _preview(piece: Piece, n_sentences: int) -> FilePreview:
    layout = piece.layout
    tokens = formats.read(piece)
    ends = tokens.lengths[:n_sentences].cumsum().tolist()
    spans = [
        slice(a, min(b, a + _LONGEST_SENTENCE)) for a, b in zip([0, *ends], ends, strict=False)
    ]
    tags = next((tags for tags in tokens.tags.values() if (tags != "_").any()), None)
    is_running_text = layout.raw or not (
        layout.format in ("conllu", "columns")
        or layout.sentence_columns
        or layout.has_list_literals
    )
    is_tabbed = layout.format == "csv" and layout.dialect and layout.dialect.delimiter == "\t"
    return FilePreview(
        file=piece.name,
        format="tsv" if is_tabbed else "vertical" if layout.has_entities else layout.format,
        description=str(layout),
        columns=_columns(layout),
        tokenize=("unicode" if layout.raw else "spaces") if is_running_text else None,
        sentence_ends=("stops" if layout.wrapped else "lines") if is_running_text else None,
        sentences=[tokens.written[span].to_pylist() for span in spans],
        tags=[] if tags is None else [tags[span].to_list() for span in spans],
        changes=_described(tokens.report),
        doubts=[doubt.cause for doubt in doubts.check([piece], [tokens])],
    )


def _columns(layout: FileLayout) -> dict[str, str]:
    """The columns by their names, or by their numbers from 1, as the options take them."""
    if layout.text_column is None:
        return {}
    used = {"text": layout.text_column, **layout.tag_columns}
    if layout.sentence_columns:
        used["sentence"] = " and ".join(layout.sentence_columns)
    return {use: str(at + 1) if isinstance(at, int) else at for use, at in used.items()}


def _described(report: ReadingReport) -> list[str]:
    return [*report.log_lines(), *report.lost()]
