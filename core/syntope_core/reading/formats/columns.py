"""One token a line, in plain columns, or between lines of markup as in a vertical file."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import partial
from statistics import median

import polars as pl

from syntope_core.errors import InputError, excerpt
from syntope_core.reading import analyses, tracing
from syntope_core.reading.formats import tagged, text
from syntope_core.reading.layout import MARKUP_LINE, FileLayout, Sample
from syntope_core.reading.pieces import Piece
from syntope_core.reading.reader import Reader
from syntope_core.reading.report import ReadingReport
from syntope_core.reading.tables import column_names as names
from syntope_core.reading.tables.dialect import Dialect
from syntope_core.reading.tags import TAG, UNIVERSAL_TAGS, are_mostly_universal
from syntope_core.reading.tokens import Tokens, sentence_lengths

LINE = pl.col("line")
_NOT_A_ROW = re.compile(r"#|-DOCSTART-|\s*<[^\t]*>\s*$")
_CONLL_2012_START = "#begin document"
_REPEATS_IN_TEXT = 0.05  # a list has each row once, and even a short text repeats more than this


def _split_rows(lines: list[str]) -> tuple[str, list[list[str]]]:
    """The separator (a tab, or "" for spaces), and each line's fields. Comments are left out."""
    lines = [line for line in lines if not _NOT_A_ROW.match(line)] or lines
    separator = "\t" if 2 * sum("\t" in line.strip() for line in lines) > len(lines) else ""
    return separator, [line.strip().split(separator or None) for line in lines]


def has_token_lines(sample: Sample) -> bool:
    """Whether nearly all lines have the same number of short fields.

    Beyond that, the file needs a column of tags, blank lines between sentences, or a suffix such as
    `.conll`.
    """
    head, lines = sample.text, sample.lines
    if head.startswith(_CONLL_2012_START):
        return True
    separator, rows = _split_rows(lines)
    has_markup_in_rows = any(row[0].startswith("<") and row[0] != "<" for row in rows)
    if sample.is_xml and (not separator or has_markup_in_rows):
        return False
    if not rows or 4 * sum(any(" " in field for field in row[:2]) for row in rows) > len(rows):
        return False
    width, n_rows_of_width = Counter(map(len, rows)).most_common(1)[0]
    if n_rows_of_width < 0.9 * len(rows) or max(max(map(len, row)) for row in rows) >= 200:
        return False
    n_blocks = len(re.findall(r"\n\s*\n", head.strip())) + 1
    in_sentences = n_blocks >= 3 and len(lines) >= 3 * n_blocks
    if width == 1:
        return in_sentences and median(len(row[0]) for row in rows) < 12
    has_tags = bool(tag_positions([row for row in rows if len(row) == width], word_position(rows)))
    # A few short sentences of one length, with a word in capitals, are still sentences.
    has_tags &= not head.isupper() and (bool(separator) or len(rows) >= (4 if n_blocks > 1 else 10))
    return has_tags or (bool(separator) and in_sentences) or sample.suffix.startswith("conll")


def is_tagged_text(sample: Sample) -> bool:
    """Whether lines are the tokens of tagged sentences in even columns, and so hardly a list.

    Such text numbers its tokens, has markup, or repeats some lines.
    """
    if not has_token_lines(sample):
        return False
    layout, rows = _layout(sample, "columns"), _split_rows(sample.lines)[1]
    if not layout.tag_columns or (layout.n_columns and len({*map(len, rows)}) > 1):
        return False
    n_repeats = len(sample.lines) - len(set(sample.lines))
    most_in_a_list = 0 if sample.has_blank_lines else _REPEATS_IN_TEXT * len(rows)
    return not layout.may_be_list or n_repeats > most_in_a_list


def look_like_tags(values: Sequence[str]) -> bool:
    in_capitals = sum(bool(TAG.fullmatch(value)) and value[0].isalpha() for value in values)
    return 2 * in_capitals > len(values) or are_mostly_universal(values)


def tag_positions(rows: list[list[str]], word: int, in_any_form: bool = False) -> list[int]:
    """The columns after the word that could hold parts of speech, and not lemmas or chunks.

    Universal tags come first. `in_any_form`, it is enough that a column has few distinct values.
    """

    def could_be_tags(values: Sequence[str]) -> bool:
        if any(re.match("[BI]-[A-Z]", value) for value in values) or {*values} <= {"O", "_", "-X-"}:
            return False
        has_few = len({*values}) <= max(len(values) / 10, 20)
        return has_few if in_any_form else look_like_tags(values)

    columns = list(zip(*rows, strict=True))
    found = [at for at in range(word + 1, len(columns)) if could_be_tags(columns[at])]
    return sorted(found, key=lambda at: not are_mostly_universal(columns[at]))


def word_position(rows: list[list[str]]) -> int:
    """The word is in the second column if the first numbers the tokens."""
    return int(len(rows[0]) > 1 and sum(row[0].isdigit() for row in rows) >= 0.9 * len(rows))


def given_positions(
    sample: Sample, width: int, header: Sequence[str] = ()
) -> tuple[int | None, int | None]:
    """The positions of --text-column and --tag-column, from 0."""
    columns = list(header) or [str(number + 1) for number in range(width)]

    def position(given: str | None) -> int | None:
        # A name may be meant for another file, and two columns leave no choice.
        if not given or (width <= 2 and not header and not given.isdecimal()):
            return None
        return columns.index(names.given_column(given, columns, sample.name))

    word, tag = position(sample.options.text_column), position(sample.options.tag_column)
    if word == tag and word is not None:
        raise InputError(f"{sample.name}: --text-column and --tag-column are the same column")
    return word, tag


def _layout(sample: Sample, format: str) -> FileLayout:
    """The columns are chosen by the options, or else by a header, or else by their values."""
    separator, rows = _split_rows(sample.lines)
    width = Counter(map(len, rows)).most_common(1)[0][0]
    # Within the markup of a vertical file, every row is a token, and two columns begin with it.
    is_marked_up = format == "vertical" and sample.lines[0].lstrip().startswith("<")
    header = rows[0] if names.is_header(rows[0], sample.options) and not is_marked_up else []
    word, tag = given_positions(sample, width, header)
    if sample.text.startswith(_CONLL_2012_START) and width > 4:  # each predicate adds a column
        word, tag, width = word or 3, tag or 4, 0
    if word is None:
        named = names.usual_column(names.WORD_COLUMNS, header)
        usual = 0 if is_marked_up and width == 2 else word_position(rows)
        word = header.index(named) if named else int(tag == 0) or usual

    full_rows = [row for row in rows if len(row) == width]
    found = tag_positions(full_rows, word) or tag_positions(full_rows, word, in_any_form=True)
    joined_by = tagged.separator_throughout(sample) if width == 1 else None
    if joined_by or tag is not None:
        found = [tag or 0]
    # Label Studio writes a tag as the start of a span, in the last column.
    codes = {"O": "_"} | {f"{part}-{name}": name for part in "BI" for name in UNIVERSAL_TAGS}
    lasts = {row[-1] for row in full_rows}
    has_spans = width > 1 and found in ([], [width - 1]) and {"O"} != lasts <= codes.keys()
    found = [width - 1] if has_spans else found
    # A single column of tags serves as both kinds.
    tags = {"upos": found[0], "xpos": found[:2][-1]} if found else {}
    if header and tag is None:
        named_tags = names.find_tag_columns(header, sample.options, sample.name)
        tags = {kind: header.index(name) for kind, name in named_tags.items()}
    analysed = analyses.positions(full_rows, word, found[:1], sample.options)
    if header:
        named_analyses = names.find_analysis_columns(header, sample.options)
        analysed = {kind: header.index(name) for kind, name in named_analyses.items()}

    ends = re.findall(r"(?m)^\s*</(\w+)>\s*$", sample.text.lower())
    markup = min({*ends} & {"s", "sentence"}, default="any" if ends or format == "vertical" else "")
    # A list may be numbered too, but only once through, and it does not end in a stop.
    is_one_list = len({row[0] for row in rows}) == len(rows) and sample.options.expects != "classes"
    is_one_list &= any(map(str.isalnum, "".join(rows[-1][word : word + 1])))
    is_text = (
        markup
        or (word_position(rows) and not is_one_list)
        or "-DOCSTART-" in sample.text
        or not width
    )
    return FileLayout(
        format,
        text_column=word,
        tag_columns=tags,
        analysis_columns=analysed,
        tag_names=dict.fromkeys(tags, codes) if has_spans else {},
        tag_separator=joined_by or "",
        has_token_lines=True,
        separator=separator if width else "",
        n_columns=width,
        sentence_element=markup,
        may_be_list=sample.options.may_be_list and not is_text,
        dialect=Dialect(separator, tuple(header), 0) if header else None,
    )


def field(position: int) -> pl.Expr:
    """The trimmed field at a position of the column "fields", or null if the row is too short."""
    return pl.col("fields").list.get(position, null_on_oob=True).str.strip_chars()


def numbered_lines(data: bytes) -> pl.DataFrame:
    """A frame of the piece's lines: each one's `number`, from 0, and the `line` itself."""
    return pl.DataFrame({"line": pl.Series(text.lines_of(data))}).with_row_index("number")


def without_broken_rows(
    rows: pl.DataFrame, cause: pl.Expr, piece: Piece, report: ReadingReport
) -> pl.DataFrame:
    """Reject the rows for which `cause` gives a reason, and return those for which it is null."""
    rows = rows.with_columns(cause=cause)
    broken = rows.drop_nulls("cause")
    if len(broken):
        number, line, reason = broken.select("number", "line", "cause").row(0)
        piece.reject(number, f"{reason}: {excerpt(line)}", report, times=len(broken))
    return rows.filter(pl.col("cause").is_null())


def _read(piece: Piece, report: ReadingReport) -> Tokens:
    """Read one token a line, with its word and tags in the columns that the layout gives.

    A blank line or a repeated header ends a sentence, and so does markup other than that of words
    and phrases. A line that starts with # is a comment, unless it has as many columns as a token.
    """
    layout = piece.layout
    line = LINE.str.strip_chars()
    fields = line.str.split("\t") if layout.separator else line.str.extract_all(r"\S+")
    width = pl.col("fields").list.len()
    is_ragged = width != layout.n_columns
    is_comment = LINE.str.starts_with("#") & (
        is_ragged | LINE.str.contains(r"^# (?:[\w. ]+ =|id \S)")
    )
    is_markup = line.str.contains(r"^<[^\t]*>$") & is_ragged
    breaks_text = ~line.str.ends_with("/>")
    if layout.sentence_element:
        is_markup |= line.str.contains(MARKUP_LINE)
    if layout.sentence_element not in ("", "any"):
        breaks_text = line.str.contains(rf"(?i)^</?(?:{layout.sentence_element}|p|doc|text)[ >]")
    starts_document = line.str.starts_with("-DOCSTART-") & (layout.format != "vertical")
    header = layout.separator.join(layout.dialect.header) if layout.dialect else ""
    is_header = pl.col("fields").list.join(layout.separator) == header
    data = piece.read(report)
    lines = numbered_lines(data)
    rows = lines.with_columns(fields=fields)
    n_markup_lines = rows.filter(is_markup | starts_document).height
    report.notes["line(s) of markup, such as -DOCSTART- or <s>, were left out"] += n_markup_lines
    ends_sentence = (line == "") | (is_markup & breaks_text) | starts_document | is_header
    rows = rows.with_columns(block=ends_sentence.cum_sum())
    rows = rows.filter(~ends_sentence & ~is_markup & ~is_comment)
    may_lack_tag = layout.n_columns == 2 and piece.options.expects not in ("text", "gold")
    cause = (
        pl.when(is_ragged & (layout.n_columns > 0) & ~((width == 1) & may_lack_tag))
        .then(pl.format(f"this row has {{}} column(s), and the others {layout.n_columns}", width))
        .when(field(layout.text_column).fill_null("") == "")
        .then(pl.lit("this row's word is empty"))
    )
    rows = without_broken_rows(rows, cause, piece, report)
    tags = {
        kind: rows.select(field(position).fill_null("_")).to_series()
        for kind, position in layout.label_columns.items()
    }
    forms = rows.select(field(layout.text_column)).to_series()
    if layout.format == "vertical":
        forms = forms.str.replace_many(tracing.CHARACTER_OF_ENTITY)
        tags = {kind: it.str.replace_many(tracing.CHARACTER_OF_ENTITY) for kind, it in tags.items()}
    elif layout.separator:  # as a spreadsheet saves these marks
        forms = forms.replace({'""""': '"', '","': ",", '";"': ";"})
    options = piece.options.tracing
    trace = tracing.of_lines(lines, rows["number"], options) if options else None
    tokens = Tokens(forms.to_arrow(), sentence_lengths(rows["block"]), report, tags, trace=trace)
    return tagged.with_tags_split_off(tokens, data, piece) if layout.tag_separator else tokens


COLUMNS = Reader(has_token_lines, partial(_layout, format="columns"), _read)
VERTICAL = Reader(
    lambda sample: sample.suffix in ("vrt", "vert"), partial(_layout, format="vertical"), _read
)
