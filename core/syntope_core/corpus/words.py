"""Turning the tokens of one shard into words, and counting them.

A form is a token as it is written. A word is what remains after folding: by default, "The" and
"the" are two forms of one word.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from syntope_core.arrays import Bools, Int32s, Int64s, offsets_of
from syntope_core.corpus.segmenting import scripts
from syntope_core.languages import primary_language
from syntope_core.limits import LONGEST_TOKEN
from syntope_core.reading import formats
from syntope_core.reading.pieces import Shard
from syntope_core.reading.report import ReadingReport
from syntope_core.reading.tokens import Tokens

LONG_TOKEN = "<long-token>"  # the word for every token of over LONGEST_TOKEN characters
_TOO_LONG = f"token(s) of over {LONGEST_TOKEN:,} characters became {LONG_TOKEN}"
# What is counted for each word: all its tokens, those that do not start a sentence, and how many
# of the latter begin with a capital.
TALLIES = ("count", "inside", "capitalised")
# Latin, Cyrillic and common punctuation are normal as they are, apart from the soft hyphen.
_MAY_NOT_BE_NORMAL = r"[^\x00-\xac\xae-\u02ff\u0400-\u0482\u2010-\u2027]"
_MAY_BE_CAPITAL = r"[\p{Changes_When_Lowercased}\p{Cn}]"  # Cn for letters newer than the patterns
_LANGUAGES_WITH_DOTLESS_I = ("tr", "az", "crh", "tt")  # I is the capital of ı, and İ of i


@dataclass(frozen=True)
class Folding:
    """The rules for which forms count as one word.

    Corpora, gold files and files of classes are all folded by this class, so that their words
    match. So is the text that a saved tagger reads: a change to these rules must leave the words of
    existing tagger files as they were.
    """

    case: str = "fold"  # or "keep"
    language: str | None = None  # a language tag, which decides the lower case of I
    digits: str = "keep"  # or "fold", which turns every digit into 0
    apostrophes: str = "marks"  # or "letters", and then ’ and ʼ are ways to write '

    @classmethod
    def from_options(cls, options: Mapping[str, Any]) -> Self:
        """The folding of a job's options, as a manifest records them."""
        return cls(
            **{field.name: options[field.name] for field in fields(cls) if field.name in options}
        )

    @property
    def has_dotless_i(self) -> bool:
        return primary_language(self.language) in _LANGUAGES_WITH_DOTLESS_I

    def words(self, forms: pl.Series) -> pl.Series:
        """The word for each form. Words are in the normal form NFC, with no invisible marks."""
        words = _normalised(forms)
        if self.apostrophes == "letters":
            words = words.str.replace_many({"’": "'", "ʼ": "'"})
            words = words.str.replace(r"^‘(\w)", "'$1")  # as a word processor turns a first one
        if self.case == "fold":
            capitalised = words.str.contains(_MAY_BE_CAPITAL).arg_true()
            lower = words.gather(capitalised)
            if self.has_dotless_i:
                lower = lower.str.replace_many({"I": "ı", "İ": "i"})
            # Lower-casing can undo NFC.
            words = words.scatter(capitalised, _normalised(lower.str.to_lowercase()))
        if self.digits == "fold":
            words = words.str.replace_all(r"\d", "0")
        return words.scatter((forms.str.len_chars() > LONGEST_TOKEN).arg_true(), LONG_TOKEN)


def _normalised(words: pl.Series) -> pl.Series:
    """The words in NFC and without invisible marks, as most already are."""
    others = words.str.contains(_MAY_NOT_BE_NORMAL).arg_true()
    if others.is_empty():
        return words.clone()
    changed = words.gather(others)
    if changed.str.contains(r"\p{Cf}").any():
        visible = scripts.without_invisible_marks(changed)
        changed = visible.zip_with(visible != "", changed)  # a treebank's token cannot be dropped
    return words.clone().scatter(others, changed.str.normalize("NFC"))


def read(shard: Shard) -> Tokens:
    """The tokens of all the pieces of a shard, without their tags, and with one dictionary.

    This is for a second pass over a corpus, whose report `encode` has given.
    """
    return _joined(list(map(formats.read, shard)), ReadingReport())


def _joined(pieces: list[Tokens], report: ReadingReport) -> Tokens:
    written = pa.chunked_array([pc.dictionary_encode(piece.written) for piece in pieces])
    return Tokens(
        written.chunk(0) if len(pieces) == 1 else written.unify_dictionaries().combine_chunks(),
        np.concatenate([piece.lengths for piece in pieces]),
        report,
    )


@dataclass(frozen=True)
class EncodedShard:
    """A shard's text as numbers, with the shard's own list of distinct words."""

    words: pl.DataFrame  # a row for each distinct word: "word" and the TALLIES
    tokens: Int32s  # [tokens]: the row in `words` of each token
    lengths: Int64s  # [sentences]: the number of tokens in each
    written: pa.DictionaryArray  # [tokens]: the forms
    report: ReadingReport


def encode(shard: Shard, folding: Folding, repeats: Int64s | None = None) -> EncodedShard:
    """Read a shard, fold its forms into words, and count them.

    `repeats` holds the numbers, within the shard, of the sentences that `--dedupe` leaves out.
    """
    found = _joined(*formats.read_shard(shard))
    written = found.written
    lengths = found.lengths
    report = found.report
    if repeats is not None:
        kept: Bools = np.isin(np.arange(len(lengths)), repeats, invert=True)
        written = pc.dictionary_encode(found.forms.filter(np.repeat(kept, lengths)))
        lengths = lengths[kept]
        report.notes["repeated sentence(s) were left out"] += len(repeats)
    # Count the distinct forms first, so that each is folded only once.
    form_of_token = written.indices.to_numpy()
    forms = pl.Series(written.dictionary)
    count = np.bincount(form_of_token, minlength=len(forms))
    inside = count - np.bincount(form_of_token[offsets_of(lengths)[:-1]], minlength=len(forms))
    capitalised = inside * forms.str.contains(r"^[\p{Lu}\p{Lt}]").to_numpy()
    n_too_long = int(count[(forms.str.len_chars() > LONGEST_TOKEN).to_numpy()].sum())
    report.losses[_TOO_LONG] += n_too_long

    words, word_of_form = sum_by_word(folding.words(forms).to_arrow(), [count, inside, capitalised])
    tokens = word_of_form.take(written.indices).to_numpy()
    return EncodedShard(pl.DataFrame(words), tokens, lengths, written, report)


def sum_by_word(
    words: pa.LargeStringArray, tallies: list[np.ndarray]
) -> tuple[pa.RecordBatch, pa.Int32Array]:
    """The distinct words with the sums of their TALLIES, and the row there of each given word."""
    encoded = pc.dictionary_encode(words)
    rows = encoded.indices.to_numpy().astype(np.intp)
    # `bincount` adds floats, which is exact for sums of up to 2**53.
    sums = {
        name: np.bincount(rows, tally, len(encoded.dictionary)).astype(np.int64)
        for name, tally in zip(TALLIES, tallies, strict=True)
    }
    return pa.record_batch({"word": encoded.dictionary, **sums}), encoded.indices


def fingerprints(shard: Shard, folding: Folding) -> pl.DataFrame:
    """Hash each sentence of a shard, for `--dedupe`.

    The columns are the `sentence`'s number, `high` and `low` (together a 128-bit hash of its
    words), and `written` (a hash of its forms, which decides which copy of a sentence is kept).
    """
    found = read(shard)

    def joined_by_sentence(items: pl.Series) -> pl.Series:
        sentences = pa.LargeListArray.from_arrays(offsets_of(found.lengths), items.to_arrow())
        return pl.Series(sentences).list.join("\n")

    forms = pl.Series(found.forms)
    distinct_words = folding.words(pl.Series(found.written.dictionary))
    words = joined_by_sentence(distinct_words.gather(found.written.indices.to_numpy()))
    hashes = {
        "high": words.hash(1),
        "low": words.hash(2),
        "written": joined_by_sentence(forms).hash(3),
    }
    return pl.DataFrame(hashes).with_row_index("sentence")


def tag_counts(shard: Shard, column: str, folding: Folding) -> tuple[pl.DataFrame, ReadingReport]:
    """Count each word's gold tags in a shard. `column` is "upos" or "xpos".

    Returns a frame of word, tag and count, and the report on reading. A file without such
    tags gives the tag "_". A pair has a row for each form of its word.
    """
    pieces, report = formats.read_shard(shard)
    frames = [
        pl.DataFrame({"word": pl.Series(piece.forms)}).with_columns(
            tag=piece.tags.get(column, pl.lit("_"))
        )
        for piece in pieces
    ]
    pairs = pl.concat(frames).group_by("word", "tag").agg(count=pl.len().cast(pl.Int64))
    return pairs.with_columns(word=folding.words(pairs["word"])), report
