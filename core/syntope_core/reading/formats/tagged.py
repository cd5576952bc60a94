"""Running text that is written as word/TAG. In labels and gold text, only some tokens need be."""

import re
from dataclasses import replace

import polars as pl

from syntope_core.errors import excerpt
from syntope_core.reading.formats import text
from syntope_core.reading.layout import MARKUP_LINE, FileLayout, Sample
from syntope_core.reading.pieces import Piece
from syntope_core.reading.reader import Reader
from syntope_core.reading.report import ReadingReport
from syntope_core.reading.tags import NO_ANSWER, TAG, UNIVERSAL_TAGS, are_mostly_universal
from syntope_core.reading.tokens import Tokens

WHAT_IS_A_TAG = "In word/TAG, a tag must be Universal, in capitals, or among tokens that end in /_"
_WHOLLY_TAGGED = 0.9  # if this share of tokens have an ending, endings may be written in any way
_FEWEST_IN_GOLD = 0.05  # of its tokens, since a folder of gold files may hold plain text too
_FORM, _WORD, _ENDING = pl.col("form"), pl.col("word"), pl.col("ending")
_IS_UNIVERSAL = _ENDING.str.to_uppercase().is_in(list(UNIVERSAL_TAGS))
_IS_IN_CAPITALS = _ENDING.str.contains(r"^-?[A-Z][A-Z0-9$+*|:._-]*$")
# As TCP/IP is: one word, or a word and a tag of one's own.
_MAY_BE_ACRONYM = _FORM.str.contains(r"^[A-Z]+/[A-Z]+$") & ~_IS_UNIVERSAL
_LOOKS_LIKE_TAG = (
    _IS_IN_CAPITALS
    | (_IS_UNIVERSAL & (_ENDING.str.len_chars() > 2))
    | _ENDING.str.contains(f"^(?:_?|{NO_ANSWER})$") & _WORD.str.contains(r"\w")
    # A mark may be its own tag, or have one of the Penn Treebank's.
    | ((_ENDING == _WORD) | _ENDING.str.contains("^(?:[_.,:]|``|'')?$"))
    & ~_WORD.str.contains(r"\w")
)


def _first_tokens(sample: Sample) -> list[str]:
    tokens = re.sub(MARKUP_LINE, "", sample.text, flags=re.MULTILINE).split(maxsplit=5000)[:5000]
    return tokens[:-1] if len(tokens) > 100 else tokens  # the last may be cut short


def _parted(forms: pl.Series, separator: str) -> pl.DataFrame:
    """(form, word, ending). A token's last separator starts its ending, so 1/2/NUM has 1/2."""
    mark = pl.escape_regex(separator)
    parts = forms.str.extract_groups(f"^(?<word>.+?){mark}(?<ending>{mark}|[^{mark}]*)$")
    return parts.struct.unnest().with_columns(form=forms)


def separator_throughout(sample: Sample) -> str | None:
    """The character between word and tag, if nearly every token plainly has a tag."""
    tokens = _first_tokens(sample)
    for separator in "/_|#\\":
        if sample.text.count(separator) < 0.95 * len(tokens):
            continue
        parts = [token.rpartition(separator) for token in tokens]
        tags = [tag for word, _, tag in parts if word and 0 < len(tag) < 24]
        if not tags or len(tags) < 0.95 * len(tokens):
            continue
        look_like_tags = sum(bool(TAG.fullmatch(tag)) for tag in tags) > len(tags) / 2
        tags_repeat = len(tags) >= 8 and len(set(tags)) < 0.8 * len(tags)
        if look_like_tags or (tags_repeat and separator == "/"):
            return separator
    return None


def _is_wholly_tagged(tokens: list[str], separator: str) -> bool:
    return sum(separator in token[1:] for token in tokens) >= _WHOLLY_TAGGED * len(tokens)


def separator_of_sentences(sample: Sample) -> str | None:
    """In a file that is known to have tags, the separator if its lines are tagged sentences."""
    lines = [line.split() for line in sample.lines if not re.match(MARKUP_LINE, line)]
    n_pairs = sum("\t" in line.strip() for line in sample.lines)
    if 2 * n_pairs >= len(lines) or 2 * sum(len(line) > 1 for line in lines) < len(lines):
        return None
    tokens = _first_tokens(sample)
    wholly = next((mark for mark in "/_|" if _is_wholly_tagged(tokens, mark)), None)
    if separator := separator_throughout(sample) or wholly:
        return separator
    # In a line of two tokens, the second may be the tags of the first, as in `book N/V`.
    n_sentences = sum(len(line) > 2 or "/" in line[0][1:] for line in lines)
    parts = _parted(pl.Series(sample.text.split(), dtype=pl.String), "/")
    fewest = _FEWEST_IN_GOLD * len(parts) if sample.options.expects == "gold" else 0
    has_tags = len(parts.filter(_LOOKS_LIKE_TAG, _ENDING != "")) > fewest
    may_be_partly_tagged = sample.options.expects in ("gold", "labels", "sentences")
    return "/" if may_be_partly_tagged and has_tags and 2 * n_sentences > len(lines) else None


def _separator(sample: Sample) -> str | None:
    if sample.options.tokenize == "unicode":
        return None
    has_tags = sample.options.expects != "text"
    return (has_tags and separator_of_sentences(sample)) or separator_throughout(sample)


def _layout(sample: Sample) -> FileLayout:
    options, separator = sample.options, _separator(sample) or "/"
    layout = FileLayout(
        "tagged",
        wrapped=options.sentence_ends == "stops" and options.expects in ("text", "gold"),
        tag_columns={"upos": 1, "xpos": 1},
        tag_separator=separator,
    )
    if options.expects == "text":
        return layout
    tokens = _first_tokens(sample)
    in_capitals = _parted(pl.Series(tokens, dtype=pl.String), separator).filter(_IS_IN_CAPITALS)
    return replace(
        layout,
        is_partly_tagged=not _is_wholly_tagged(tokens, separator),
        has_universal_tags=are_mostly_universal(in_capitals["ending"].to_list()),
    )


def _read(piece: Piece, report: ReadingReport) -> Tokens:
    data, trace = text.without_markup(piece, MARKUP_LINE, report)
    whole = text.tokens_of_text(data, piece, report)
    tokens = with_tags_split_off(whole, data, piece)
    if not trace:
        return tokens
    endings = pl.Series(whole.forms).str.slice(pl.Series(tokens.forms).str.len_chars())
    return replace(tokens, trace=replace(trace, endings=endings))


def with_tags_split_off(tokens: Tokens, data: bytes, piece: Piece) -> Tokens:
    """Part each token of the text `data` into its word and its tag."""
    layout, report = piece.layout, tokens.report
    parts = _parted(pl.Series(tokens.forms), layout.tag_separator)
    untagged = parts.filter(_WORD.is_null())["form"]
    if len(untagged) and piece.options.expects == "text":
        has_form = pl.Series(text.lines_of(data)).str.extract_all(r"\S+").list.contains(untagged[0])
        cause = f"{excerpt(untagged[0])} has no tag; for untagged text, add --input-format text"
        # With --skip-errors the line is kept after all, so it is not counted as skipped.
        piece.reject(has_form.arg_max() or 0, cause, ReadingReport())
        report.losses["token(s) had no tag, and were kept whole"] += len(untagged)

    is_tagged = _WORD.is_not_null()
    if layout.has_universal_tags:
        is_tagged &= ~_MAY_BE_ACRONYM
    if layout.is_partly_tagged:
        is_tagged &= _LOOKS_LIKE_TAG
    if layout.is_partly_tagged or layout.has_universal_tags:
        _report_unclear_endings(parts.unique(maintain_order=True), is_tagged, piece, report)
    words, tags = parts.select(
        word=pl.when(is_tagged).then(_WORD).otherwise(_FORM),
        tag=pl.when(is_tagged & (_ENDING != "")).then(_ENDING).otherwise(pl.lit("_")),
    )
    return replace(tokens, written=words.to_arrow(), tags=dict.fromkeys(layout.tag_columns, tags))


def _report_unclear_endings(
    parts: pl.DataFrame, is_tagged: pl.Expr, piece: Piece, report: ReadingReport
) -> None:
    """Only among tags of one's own can an ending be taken wrongly for a tag, or for none."""
    changes = report.notes if piece.layout.has_universal_tags else report.losses
    outcomes = {
        f"words with no tag. {WHAT_IS_A_TAG}": _WORD.is_not_null() & ~is_tagged,
        "a word and a tag; if such a token is one word, end it with /_": (
            is_tagged & _MAY_BE_ACRONYM & _ENDING.is_unique()
        ),
    }
    for outcome, applies in outcomes.items():
        if len(forms := parts.filter(applies)["form"]):
            where = f"form(s) in {piece.name}, such as {excerpt(forms[0])},"
            changes[f"{where} were read as {outcome}"] += len(forms)


TAGGED = Reader(lambda sample: bool(_separator(sample)), _layout, _read)
