"""The one reader of word lists: labels, partitions and vocabularies.

Such files come from clustering programs, from editors and from spreadsheets. A row is a word with
its tags or its class. Blank rows part the rows into blocks, which may be sentences.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import dropwhile

import polars as pl

from syntope_core.errors import InputError, excerpt
from syntope_core.io import spreadsheets
from syntope_core.reading import analyses
from syntope_core.reading.formats import columns, record_layout, tagged
from syntope_core.reading.layout import FileLayout, Sample
from syntope_core.reading.pieces import LINE_BREAKERS, Piece, controls_to_spaces
from syntope_core.reading.reader import Reader
from syntope_core.reading.report import ReadingReport
from syntope_core.reading.tables import dialect
from syntope_core.reading.tables.column_names import TAG_COLUMNS, WORD_COLUMNS, usual_column
from syntope_core.reading.tags import UNIVERSAL_TAGS, are_mostly_universal
from syntope_core.reading.tokens import Tokens, sentence_lengths

LINE, BLOCK = "(line)", "(block)"  # the columns that say where each row is
_COMMENT = re.compile(r"#+ +(?![A-Z]+$|[\d .e-]+$)[^\t]+$")  # but "# SYM" and "# 7" are rows
# Brown clustering writes a word's path in the tree as bits, then the word, then its count.
_BROWN_PATH = re.compile(r"[01]+\t[^\t]+\t[0-9]+")
# Clark's program writes "word class probability", and takes a blank line for a word too.
_CLARKS_BLANK = re.compile(r" \d+ [\d.]*\.[\d.e-]+ *")
# ClusterCat cuts a long word short, even in the middle of a UTF-8 character.
_CUT_CHARACTER = re.compile(
    rb"(?<=[^\n]{40})([\xc2-\xf4]|[\xe0-\xf4][\x80-\xbf]|[\xf0-\xf4][\x80-\xbf]{2})(?=\t)"
)
_FEWEST_ROWS_TO_COMPARE = 10  # in a shorter list, every word may well have a tag of its own
_MEANS_YES = ("1", "yes", "y", "true", "x", "fixed")  # in the column `fixed`
_MEANS_NO = ("", "0", "no", "n", "false", "-")


def _recognises(sample: Sample) -> bool:
    """Where a list may be meant: short lines, with no header, that no other reader gives tags."""
    expects = sample.options.expects
    if expects == "text" or sample.is_xml or sample.has_header:
        return False
    is_declared = expects in ("words", "dictionary") or _has_paths(sample)
    if not is_declared and columns.is_tagged_text(sample):
        return False
    if tagged.separator_of_sentences(sample):
        return False
    separator, rows = _first_rows(sample)
    word_is_long = [len(row[0].split()) > 3 or (separator == " " and len(row) > 4) for row in rows]
    if expects == "gold" and not sample.options.tag_column:  # its folder may hold plain text too
        pairs = [[row[0], row[-1]] for row in rows if len(row) > 1]
        in_any_form = separator != " " and sample.has_blank_lines
        if not columns.tag_positions(pairs, 0, in_any_form):
            return False
    return 2 * sum(word_is_long) <= len(rows)


def _has_paths(sample: Sample) -> bool:
    return sample.options.expects != "gold" and all(map(_BROWN_PATH.fullmatch, sample.lines[:20]))


def _first_rows(sample: Sample) -> tuple[str, list[list[str]]]:
    """The separator, and the fields of each line of the sample that is no comment or title."""
    lines = [line.strip() for line in sample.lines if not _COMMENT.match(line)]
    separator = dialect.find_delimiter(lines, dialect.DELIMITERS + " ")
    if not separator and 2 * sum("/" in line[1:] for line in lines) > len(lines):
        separator = "/"
    if separator == " " and all(re.search(r"\S: ", line) for line in lines if " " in line):
        separator = ": "
    if not separator or sample.options.expects == "vocabulary":
        separator = "\t"
    below_title = dropwhile(lambda line: separator not in line, lines)
    return separator, [_fields(line, separator) for line in below_title]


def _fields(line: str, separator: str, keeps_gaps: bool = False) -> list[str]:
    """A line's trimmed fields, without empty ones at its end. A word may be a quotation mark."""
    if separator == " " or separator not in line:  # in any list, a line may be typed with a space
        fields = re.split(r"(?<=\w)[,;]\s+(?=[A-Z]+\b)|\s+", line.strip())  # as in NOUN, VERB
    elif separator in ("/", ": "):
        fields = line.rsplit(separator, 1)
    # A clustering program never quotes fields. A spreadsheet quotes those with a quote or a comma
    # in them, or else all. So a line with tabs is parsed as quoted only if it looks like that.
    elif separator == "\t" and not re.match(r'"[^\t]*(""|,)[^\t]*"\t|"[^\t]+"\t+"', line):
        fields = re.split("\t" if keeps_gaps else "\t+", line)
    else:
        fields = next(dialect.parse_rows([line], separator, strict=False), (0, []))[1]
    fields = [field.strip() for field in fields] or [""]
    while len(fields) > 1 and not fields[-1]:
        fields.pop()
    return fields


def _layout(sample: Sample) -> FileLayout:
    """The word is in the first column and its tags follow it, unless the file shows otherwise."""
    options = sample.options
    separator, rows = _first_rows(sample)
    widths = Counter(len(row) for row in rows if len(row) > 1)
    width = max(widths, key=lambda width: (widths[width], width), default=2)
    word, tag = columns.given_positions(sample, max(widths, default=2))
    is_given = word is not None or tag is not None
    if _has_paths(sample) and not is_given:
        word, tag = 1, 0
    if word is None:
        is_numbered = width > 2 and options.expects != "classes" and columns.word_position(rows)
        word = int(tag == 0 or is_numbered)
    full_rows = [row for row in rows if len(row) == width]
    if tag is None and options.expects != "vocabulary" and full_rows:
        tag = _find_tags(sample, full_rows, word, separator)
    is_dictionary = options.expects == "dictionary"  # which may be long, and is cut at any line
    return FileLayout(
        "list",
        text_column=word,
        tag_columns={"upos": 1 if tag is None else tag},
        analysis_columns={} if tag is None else analyses.positions(full_rows, word, [tag], options),
        has_token_lines=not is_dictionary,
        separator=separator,
        n_columns=0 if tag is None else width,  # with 0, all the fields after the word are tags
        may_be_list=options.may_be_list,
        is_list=is_dictionary,
        is_read_whole=not is_dictionary,
    )


def _find_tags(sample: Sample, rows: list[list[str]], word: int, separator: str) -> int | None:
    """The column of tags or classes, or None if each field after the word is a tag."""
    are_classes = sample.options.expects == "classes"
    remedy = "name the column of tags with --tag-column, or in the header word,tag"
    if are_classes:
        remedy = "give the file a header that names the columns word and class"
    elif separator == " ":
        remedy += f". {tagged.WHAT_IS_A_TAG}"
    by_column = list(zip(*rows, strict=True))
    tags = columns.tag_positions(rows, word)
    if sample.options.expects == "dictionary" and not tags and separator != " ":
        # Among many entries, tags such as n and v are told from glosses by being few.
        tags = columns.tag_positions(rows, word, in_any_form=True)
        if len(tags) == 1 and not record_layout.are_numbers(list(by_column[tags[0]])):
            return tags[0] if by_column[word + 2 :] else None
        tags = []
    cause = _why_not_words_first(by_column[0], by_column[1]) if word == 0 else None
    if are_classes:
        cause = cause or _why_not_classes(*by_column[1:])
    elif len(by_column) > word + 2 and not _is_plain_which(by_column[word + 1 :]):
        cause = cause or "has several columns, and none is plainly that of the tags"
    if cause:
        raise InputError(f"{sample.name} {cause}, as in {excerpt(' '.join(rows[0]))}; {remedy}")
    if are_classes:
        return 1
    if word:
        return tags[0] if tags else (word + 1) % len(by_column)
    # Between spaces, what comes before the tag may be the rest of a word such as New York.
    if not tags or separator == " ":
        return None
    are_all_tags = len(tags) == len(by_column) - 1 and _are_known(by_column[-1], set(by_column[1]))
    return None if are_all_tags else tags[0]


def _is_plain_which(candidates: list[tuple[str, ...]]) -> bool:
    """Whether some columns are all of tags, or else one is, and the others are not glosses."""
    first, *others = candidates
    if any(map(are_mostly_universal, candidates)) or _are_known(others[-1], set(first)):
        return True
    fewest = min(len({*column}) for column in candidates)
    return all(columns.look_like_tags(it) for it in candidates if len({*it}) == fewest)


def _are_known(cells: Sequence[str], tags: set[str]) -> bool:
    return all(cell in tags or cell.upper() in UNIVERSAL_TAGS for cell in cells if cell)


def _are_whole(values: Sequence[str]) -> bool:
    return all(map(str.isdecimal, values))


def _why_not_words_first(firsts: Sequence[str], seconds: Sequence[str]) -> str | None:
    """What is wrong with taking two columns for words and their tags, from the first row on."""
    is_lone = len(firsts) > 2 and not _are_known(re.split(r"\W+", seconds[0]), set(seconds[1:]))
    if is_lone and not re.fullmatch(r"[\d.,+-]+", seconds[0]):
        is_named = usual_column(WORD_COLUMNS, firsts[:1]) or usual_column(TAG_COLUMNS, seconds[:1])
        if is_named or _are_whole(seconds[1:]):
            return "starts with what looks like a header, but not with the usual names"
    n_universal = sum(first.rstrip(":") in UNIVERSAL_TAGS for first in firsts)
    has_few_firsts = len(firsts) >= _FEWEST_ROWS_TO_COMPARE and 2 * len({*firsts}) < len({*seconds})
    if has_few_firsts or n_universal > max(len(firsts) / 2, len({*seconds} & UNIVERSAL_TAGS)):
        return "seems to have tags before words"
    are_numbered = len(firsts) > 3 and _are_whole(firsts[1:])
    if are_numbered and not _are_whole(seconds[1:]) and 2 * len({*seconds}) > len(seconds):
        return "has numbers in its first column, and not words"
    return None


def _why_not_classes(second: Sequence[str], third: Sequence[str] = (), *_: object) -> str | None:
    n_classes = len({*second})
    is_probability = any("." in value[1:] for value in third)
    if len(second) > 3 and 1 < len({*third}) < n_classes and not is_probability:
        return "has fewer values in its third column, so its second looks like counts or lemmas"
    if not _are_whole(second) or {*"".join(second)} <= {"0", "1"}:
        return None
    # Programs number their classes without gaps. Counts fall, or else are mostly the least of all.
    numbers = list(map(float, second))
    are_like_counts = numbers == sorted(numbers)[::-1] or 4 * numbers.count(1) > len(numbers)
    if max(numbers) > 3 * n_classes >= 30 and are_like_counts:
        return "has a second column that looks like counts, and not classes"
    return None


def _read(piece: Piece, report: ReadingReport) -> Tokens:
    data = piece.valid_text(_CUT_CHARACTER.sub("…".encode(), piece.stored()), report)
    data = controls_to_spaces(data, report)
    layout, table = piece.layout, piece.layout.dialect
    if table:
        lines = table.with_stray_quotes_escaped(data).decode().split("\n")
        numbered = table.rows(lines, lambda at, cause, n: piece.reject(at - 1, cause, report, n))
        places = list(map(table.header.index, layout.columns))
        rows = [
            (line - 1 - "".join(row).count("\n"), line - 1, *(row[at] for at in places))
            for line, row in numbered
        ]
    else:
        rows = list(_rows_with_no_header(data.decode().split("\n"), piece, report))
        analysed = {kind: kind for kind in layout.analysis_columns}
        layout = replace(
            layout, text_column="word", tag_columns={"upos": "tag"}, analysis_columns=analysed
        )
    schema = {LINE: pl.Int64, "(end)": pl.Int64} | dict.fromkeys(layout.columns, pl.String)
    frame = pl.DataFrame(rows, schema, orient="row")
    if table:
        frame = frame.with_columns(map(spreadsheets.unguard, frame.select(layout.columns)))
    follows_gap = pl.col(LINE) > pl.col("(end)").shift(fill_value=0) + 1
    frame = frame.with_columns(follows_gap.cum_sum().alias(BLOCK))
    return tokens_of_rows(frame, replace(piece, layout=layout), report)


def _rows_with_no_header(
    lines: list[str], piece: Piece, report: ReadingReport
) -> Iterator[tuple[int | str, ...]]:
    """Each row's first and last line, its word, its tags joined by commas, and any analysis."""
    layout, expects = piece.layout, piece.options.expects
    word, tag = layout.text_column, layout.tag_columns["upos"]
    if expects == "vocabulary":  # a word may be anything, and may have its count after it
        words = (re.sub(r" +[0-9]+$", "", line.strip()).split("\t")[word:] for line in lines)
        yield from ((at, at, fields[0], "") for at, fields in enumerate(words) if fields)
        return
    analysed = list(layout.analysis_columns.values())
    rows = {
        at: _fields(line, layout.separator, keeps_gaps=max(word, tag, *analysed) > 1)
        for at, line in enumerate(lines)
        if not _COMMENT.match(line) and not _CLARKS_BLANK.fullmatch(line)
    }
    is_spaced = {at: layout.separator == " " or layout.separator not in lines[at] for at in rows}
    known = {row[1] for at, row in rows.items() if row[1:] and not (row[2:] and is_spaced[at])}
    is_above_rows = layout.separator != " " and piece.start == 0
    for at, row in rows.items():
        if not any(row):
            continue
        is_phrase = " " in lines[at].strip() and (is_spaced[at] or not row[1:])
        is_label = expects != "classes" and _are_known(row[1:][-1:], known)
        if is_above_rows and is_phrase and not is_label:
            report.notes[f"title(s) of {piece.name} were left out"] += 1
            continue
        is_above_rows = False
        cells = row[tag : tag + 1] if layout.n_columns else list(filter(None, row[1:]))
        has_other_width = expects == "classes" and len(row) != layout.n_columns
        if has_other_width or not row[word:] or (cells[1:] and not _are_known(cells, known)):
            advice = "a table with other columns needs a header that names them"
            if is_spaced[at]:
                advice = "if either has a space in it, put a tab between the two"
            what = "class" if expects == "classes" else "tag"
            cause = f"expected a word and its {what}, but found {excerpt(lines[at])}; {advice}"
            piece.reject(at, cause, report)
        else:
            yield at, at, row[word], ", ".join(cells), *("".join(row[n : n + 1]) for n in analysed)


def tokens_of_rows(rows: pl.DataFrame, piece: Piece, report: ReadingReport) -> Tokens:
    """From rows with the layout's columns, LINE and BLOCK. A word's tags are joined by commas."""
    layout = piece.layout

    def text(column: str | None) -> pl.Expr:
        values = (pl.col(column) if column else pl.lit(None)).cast(pl.String)
        return values.fill_null("").str.replace_all(LINE_BREAKERS, " ").str.strip_chars()

    def cells(*names: str) -> pl.Expr:
        lists = (pl.concat_list(name).cast(pl.List(pl.String)).fill_null([]) for name in names)
        filled = pl.element().str.strip_chars().replace("", None).drop_nulls()
        return pl.concat_list(lists).list.eval(filled).list.join(", ")

    tags = {
        kind: cells(name, *layout.more_tag_columns) for kind, name in layout.tag_columns.items()
    }
    fixed = text(layout.fixed_column).str.to_lowercase()
    analysed = {kind: text(name) for kind, name in layout.analysis_columns.items()}
    rows = rows.select(LINE, BLOCK, word=text(layout.text_column), fixed=fixed, **tags, **analysed)
    has_word = pl.col("word") != ""
    has_tag = pl.any_horizontal(False, *(pl.col(kind) != "" for kind in tags))
    if piece.options.expects == "dictionary":
        report.notes["entries with no word were left out"] += len(rows.filter(has_tag & ~has_word))
        rows = rows.filter(has_word)
    faults = {
        "this tag has no word": has_tag & ~has_word,
        "this word has no class": has_word & ~has_tag & (piece.options.expects == "classes"),
        "the column fixed takes yes or no": ~pl.col("fixed").is_in([*_MEANS_YES, *_MEANS_NO]),
    }
    for cause, applies in faults.items():
        if len(lines := rows.filter(applies)[LINE]):
            piece.reject(lines[0], cause, report, len(lines))
            rows = rows.filter(~applies)
    rows = rows.filter(has_word)
    return Tokens(
        rows["word"].to_arrow(),
        sentence_lengths(rows[BLOCK]),
        report,
        {kind: rows[kind].replace("", "_") for kind in tags} | {it: rows[it] for it in analysed},
        is_fixed=rows["fixed"].is_in(_MEANS_YES),
    )


WORD_LIST = Reader(_recognises, _layout, _read)
