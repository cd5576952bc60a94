"""The one check on what was read, whatever the reader: does it look like sentences of words?

It counts some signs among the first tokens of each piece. A sign that is too common raises a doubt,
which names the likely cause and the option that settles it. A doubt never stops a job.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import polars as pl
import pyarrow as pa

from syntope_core.corpus.segmenting.scripts import APOSTROPHE, LETTER, PAUSE, STOP, UNSPACED
from syntope_core.languages import primary_language
from syntope_core.reading.pieces import Piece, Shard
from syntope_core.reading.report import Doubt
from syntope_core.reading.tokens import Tokens

_TOKENS_OF_A_SHARD = 50_000  # are looked at, so a shard of many files has few of each
_FEWEST_OF_A_PIECE, _MOST_OF_A_PIECE = 200, 5000
_FEWEST_TO_JUDGE_ALONE = 100  # smaller files are judged together with the others of their layout
_TOKENS_SHOWN, _CHARACTERS_SHOWN = 12, 30
_LANGUAGES_WITH_LETTER_APOSTROPHES = ("ha", "uz", "gn", "haw", "sm", "to", "so", "om", "quc")

_FORM = pl.col("form")
_IS_NUMBER = _FORM.str.contains(r"^[0-9]+(?:[-_][0-9]+)*$")
_IS_APOSTROPHE = _FORM.str.contains(f"^{APOSTROPHE}$")
_IS_WORD = _FORM.str.contains(r"^\p{L}")
# English has apostrophes at the edges of words too: they 'll, 'em, the boys', goin'.
_IS_CLITIC = _FORM.str.contains("(?i)^(?:s|d|m|t|ll|re|ve|em|tis|twas)$")
_MAY_BE_ELIDED = _FORM.str.contains("(?:s|in|^[ot]|^an|^th|^wi)$")
_TAGS = "O|_|[BI]-[A-Z]+|NOUN|VERB|PUNCT|ADP|DET|PRON|ADJ|ADV|PROPN|NN[PS]*|VB[DGNPZ]?|DT|JJ"
# What is counted in a sample. A row is a token: its form, whether it is `spaced` from the next,
# its sentence's `length`, and whether it is the `first` or the `last` there.
_SIGNS = {
    "tokens": pl.len(),
    "sentences": pl.col("first").sum(),
    "short sentences": (pl.col("first") & (pl.col("length") <= 3)).sum(),
    "inner stops": (
        _FORM.str.contains(f"^{STOP}$") & ~pl.col("last") & _IS_WORD.shift(-1, fill_value=False)
    ).sum(),
    "punctuation apart": _FORM.str.contains(f"^{PAUSE}$").sum(),
    "usual length": pl.col("length").median(),  # of a token's sentence
    "capitals": _FORM.str.contains(r"[\p{Lu}\p{Lo}]").sum(),  # or letters that have no case
    "phrases": _FORM.str.contains(f"{UNSPACED}{{6}}").sum(),
    "joined fields": _FORM.str.contains(r"\w[|/]\w|^[a-z]{2,3}:.").sum(),
    "clauses": _FORM.str.contains(rf"^(?:{LETTER}|[\u200b་፡]){{50}}|{UNSPACED}{{20}}").sum(),
    "stuck punctuation": _FORM.str.contains(f"{LETTER}{{3}}{PAUSE}(?:$|[^a-z])").sum(),
    "word/TAG": _FORM.str.contains(r"./[^/]{1,12}$|.[_|][A-Z][A-Z0-9$+-]*$").sum(),
    "tags": _FORM.str.contains(f"^(?:{_TAGS})$").sum(),
    "markup": (
        _FORM.str.contains(r"^(?:</\w|<(?:p|div|br|span|a|b|doc)\b|&?nbsp;?$)|\w</\w")
        | (_FORM == "<") & _FORM.shift(-1).str.contains(r"^[/A-Za-z]")
    ).sum(),
    "trees": (
        _FORM.str.contains(r"^\([A-Z]+\b[^)]*$") | (_FORM == "(") & (_FORM.shift(-2) == "(")
    ).sum(),
    "time codes": (
        (_FORM == "-->")
        | (_FORM == ">") & (_FORM.shift(1) == "-") & (_FORM.shift(2) == "-")
        | (_FORM.shift(3) == ":") & (_FORM.shift(1) == ":") & _FORM.str.contains(r"^\d\d\.\d+,")
    ).sum(),
    "numbers": _IS_NUMBER.sum(),
    "leading numbers": (_IS_NUMBER & pl.col("first")).sum(),
    "repeats": ((_FORM.shift() == _FORM) & ~pl.col("first")).sum(),
    "wrong encoding": _FORM.str.contains("[a-z]Ã|â€|[ÐÑ].[ÐÑ]|\ufffd").sum(),
    "Turkish i": _FORM.str.contains("[ıİ]").sum(),
    "initial apostrophes": (
        _IS_APOSTROPHE & ~pl.col("spaced") & (_IS_WORD & ~_IS_CLITIC).shift(-1)
    ).sum(),
    "final apostrophes": (_IS_APOSTROPHE & (~pl.col("spaced") & ~_MAY_BE_ELIDED).shift()).sum(),
}


def check(shard: Shard, read: Sequence[Tokens]) -> list[Doubt]:
    """The doubts about a shard's pieces, given the tokens that were read from each."""
    most = min(max(_TOKENS_OF_A_SHARD // max(len(read), 1), _FEWEST_OF_A_PIECE), _MOST_OF_A_PIECE)
    samples: dict[int | str, list[tuple[Piece, Tokens]]] = defaultdict(list)
    for number, (piece, tokens) in enumerate(zip(shard, read, strict=True)):
        n_tokens = len(tokens.written)
        if n_tokens >= (_MOST_OF_A_PIECE if piece.start else _FEWEST_TO_JUDGE_ALONE):
            samples[number].append((piece, tokens))
        elif n_tokens and not piece.start:
            samples[str(piece.layout)].append((piece, tokens))
    if not samples:
        return []
    rows = [
        _first_tokens(tokens, most, number)
        for number, sample in enumerate(samples.values())
        for _, tokens in sample
    ]
    counts = pl.DataFrame(pa.Table.from_batches(rows)).group_by("sample", maintain_order=True)
    return [
        Doubt(piece.name, cause, _first_sentence(tokens))
        for sample, signs in zip(samples.values(), counts.agg(**_SIGNS).to_dicts(), strict=True)
        for cause in _causes(signs, sample[0][0])
        for piece, tokens in sample
    ]


def _first_sentence(tokens: Tokens) -> str:
    """Its start, with a bar between each two tokens."""
    forms = tokens.written[: min(tokens.lengths[0], _TOKENS_SHOWN)].to_pylist()
    shown = (form[:_CHARACTERS_SHOWN] + ("…" if form[_CHARACTERS_SHOWN:] else "") for form in forms)
    return " ¦ ".join(shown) + (" …" if tokens.lengths[0] > _TOKENS_SHOWN else "")


def _first_tokens(tokens: Tokens, most: int, sample: int) -> pa.RecordBatch:
    size = min(most, len(tokens.written))
    ends = tokens.lengths[:size].cumsum()
    position = np.arange(size)
    sentence = np.searchsorted(ends, position, side="right")
    length = tokens.lengths[sentence]
    spaced = np.ones(size, bool) if tokens.space_after is None else tokens.space_after[:size]
    return pa.record_batch(
        {
            "sample": np.full(size, sample),
            "form": tokens.written[:size].cast(pa.large_string()),
            "spaced": spaced,
            "length": length,
            "first": position == ends[sentence] - length,
            "last": position == ends[sentence] - 1,
        }
    )


def _has_sure_tokens(piece: Piece) -> bool:
    """Whether only the letters can be in doubt, as in a treebank or in a list of words."""
    is_list = piece.layout.may_be_list or piece.options.expects == "words"
    return is_list or piece.layout.format == "conllu"


def _causes(signs: dict[str, int], piece: Piece) -> list[str]:
    """What may have gone wrong. A wrong format would also explain any doubt about the text."""
    return [*islice(_wrong_formats(signs, piece), 1)] or [*_wrong_rules(signs, piece)]


def _wrong_formats(signs: dict[str, int], piece: Piece) -> Iterator[str]:
    """The other formats that the file may be in, the likeliest first."""
    layout, options = piece.layout, piece.options
    n_tokens, n_sentences = signs["tokens"], signs["sentences"]
    if _has_sure_tokens(piece):
        return
    is_text = layout.format == "text"
    may_be_columns = options.format == "auto" and options.sentence_ends == "auto"
    is_declared = options.format != "auto"
    if signs["time codes"] > 0.01 * n_tokens and not is_declared:
        yield (
            "it has the time codes of subtitles; for SubRip or WebVTT, add --input-format "
            "subtitles, and convert any other kind"
        )
    # A text may well quote a few tags of HTML, but not in one token out of fifty.
    if signs["markup"] > max(0.02 * n_tokens, 1) and options.format != "text":
        yield (
            "it seems to hold HTML or XML, which is read as words; add --input-format html, xml "
            "or vertical, or text to keep it"
            if is_text
            else "its text seems to hold HTML, which is read as words"
        )
    if signs["trees"] > 0.1 * n_tokens:
        yield (
            "it looks like bracketed trees, whose labels are read as words; convert it to "
            "CoNLL-U or to word/TAG text"
        )
    # Untagged text has a slash in few of its words, and text with tags in nearly all.
    if signs["word/TAG"] > 0.4 * n_tokens and not layout.tag_columns:
        yield "many words look like word/TAG; if so, add --input-format tagged --skip-errors"
    if signs["joined fields"] > 0.6 * n_tokens >= 6:
        yield "most words have a lemma or a prefix joined to them; take those off first"
    if signs["phrases"] > 0.5 * n_tokens and not layout.raw and not layout.has_token_lines:
        yield "its tokens are as long as clauses; for raw prose, add --tokenize unicode"
    if may_be_columns and n_sentences == n_tokens >= 10 and layout.format in ("text", "tagged"):
        remedy = "--sentence-ends stops" if layout.format == "tagged" else "--input-format columns"
        yield f"every sentence is one word; for one token a line, add {remedy}"
    if layout.has_records and n_sentences == n_tokens >= 10 and not options.text_column:
        yield "every sentence is one word; name the column of the text with --text-column"
    has_short_sentences = n_sentences >= 10 and signs["short sentences"] >= 0.9 * n_sentences
    if (
        may_be_columns
        and is_text
        and (has_short_sentences or signs["tags"] > max(0.15 * n_tokens, 3))
    ):
        yield (
            "its lines look like columns, with tags among the words; for one token a line, add "
            "--input-format columns, and for sentences, --input-format text"
        )
    if layout.text_column is not None and n_tokens >= 6:
        n_others = max(signs["numbers"], 2 * signs["tags"], signs["repeats"] + n_sentences)
        if n_others > 0.8 * n_tokens > n_sentences and not options.text_column:
            yield "its words look like ids or tags; name the column of words with --text-column"
    has_ids = n_sentences >= 3 and signs["leading numbers"] >= 0.9 * n_sentences
    if has_ids and is_text and may_be_columns and signs["numbers"] < 0.5 * n_tokens:
        yield (
            "its sentences start with numbers; if those are ids before a tab, add --text-column 2, "
            "and if they are words, --input-format text"
        )


def _wrong_rules(signs: dict[str, int], piece: Piece) -> Iterator[str]:
    """The signs that text was cut into sentences and words, or decoded, by the wrong rules."""
    layout, options = piece.layout, piece.options
    n_tokens, n_sentences = signs["tokens"], signs["sentences"]
    if signs["wrong encoding"] > max(0.01 * n_tokens, 1):
        yield (
            "its letters look garbled, as if it was once saved or read in the wrong "
            f"{options.encoding_option}"
        )
    # Without a language, İ is lower-cased to i and a combining dot. A few names are no matter.
    if not options.language and signs["Turkish i"] > max(0.03 * n_tokens, 1):
        yield "the text has İ or ı; for Turkish casing, add --language tr"
    if _has_sure_tokens(piece):
        return
    if layout.raw:
        if signs["usual length"] > 400 and layout.wrapped:
            yield "its sentences hardly end; if each line is one, add --sentence-ends lines"
        if not signs["capitals"] and signs["inner stops"] > max(0.5 * n_sentences, 1):
            yield (
                "it has no capitals, so its full stops end no sentence; add --sentence-ends stops"
            )
        if options.apostrophes == "marks" and _are_letters(signs, options.language):
            yield "apostrophes were cut off words; if they are letters, add --apostrophes letters"
        return
    can_be_raw = not layout.has_token_lines and layout.format != "tagged"
    # Raw prose has a comma or full stop stuck to one word in ten, and tokenised text to few.
    if can_be_raw and signs["stuck punctuation"] > max(
        0.03 * n_tokens, signs["punctuation apart"], 1
    ):
        yield "many words have punctuation stuck to them; for raw prose, add --tokenize unicode"
    elif can_be_raw and signs["clauses"] > 0.1 * n_tokens:
        yield "its tokens are as long as clauses; for raw prose, add --tokenize unicode"
    elif options.sentence_ends == "auto":
        has_no_breaks = layout.has_token_lines and n_sentences == 1
        if signs["inner stops"] > (0 if has_no_breaks else 1.5 * n_sentences):
            yield (
                "it has no sentence breaks after most of its stops; add --sentence-ends stops, or "
                "--sentence-ends lines to leave it so"
            )
        elif signs["usual length"] > 1000 or (has_no_breaks and n_tokens > 150):
            yield "it has no sentence breaks; if that is meant, add --sentence-ends lines"


def _are_letters(signs: dict[str, int], language: str | None) -> bool:
    """Whether the apostrophes at the edges of words are too one-sided for quotation marks."""
    fewer, more = sorted([signs["initial apostrophes"], signs["final apostrophes"]])
    if primary_language(language) in _LANGUAGES_WITH_LETTER_APOSTROPHES:
        return more > fewer
    return not language and more > max(3 * fewer, 0.005 * signs["tokens"], 2)
