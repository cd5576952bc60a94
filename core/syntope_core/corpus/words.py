"""From forms as they are written to words, a shard at a time."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from syntope_core.arrays import Bools, Int32s, Int64s, offsets_of
from syntope_core.corpus import formats
from syntope_core.corpus.formats.tokens import Tokens
from syntope_core.corpus.pieces import Shard
from syntope_core.limits import LONGEST_TOKEN

PLACEHOLDER = "<long-token>"
# How often a word occurs at all, after a sentence's first word, and there with a capital.
TALLIES = ("count", "inside", "capitalised")
_DOTLESS = ("tr", "az", "crh", "tt")  # the languages where I is the capital of ı, and İ of i


@dataclass(frozen=True)
class Folding:
    """Which forms count as one word. Corpora, gold files and partitions all go through here."""

    case: str = "fold"
    language: str | None = None
    digits: str = "keep"

    @classmethod
    def from_options(cls, options: Mapping[str, Any]) -> Self:
        return cls(options["case"], options.get("language"), options.get("digits", "keep"))

    def words(self, forms: pl.Series) -> pl.Series:
        words = forms.str.normalize("NFC")
        if self.case == "fold":
            if (self.language or "").replace("_", "-").partition("-")[0].lower() in _DOTLESS:
                words = words.str.replace_many({"I": "ı", "İ": "i"})
            words = words.str.to_lowercase().str.normalize("NFC")  # lower-casing can undo NFC
        if self.digits == "fold":
            words = words.str.replace_all(r"\d", "0")
        return words.scatter((forms.str.len_chars() > LONGEST_TOKEN).arg_true(), PLACEHOLDER)


def read(shard: Shard) -> Tokens:
    """All its pieces' tokens, without their tags."""
    pieces = [formats.read(piece) for piece in shard]
    return Tokens(
        pa.concat_arrays([piece.forms for piece in pieces]),
        np.concatenate([piece.lengths for piece in pieces]),
        sum((piece.changes for piece in pieces), Counter[str]()),
    )


@dataclass(frozen=True)
class EncodedShard:
    words: pl.DataFrame  # word and TALLIES
    tokens: Int32s  # rows of `words`
    lengths: Int64s  # of the sentences
    changes: Counter[str]  # what was not read as written, and how often


def encode(shard: Shard, folding: Folding, repeats: Int64s | None = None) -> EncodedShard:
    """`repeats` numbers the sentences to leave out."""
    found = read(shard)
    written, lengths, changes = found.forms, found.lengths, found.changes
    if repeats is not None:
        kept: Bools = np.isin(np.arange(len(lengths)), repeats, invert=True)
        written, lengths = written.filter(np.repeat(kept, lengths)), lengths[kept]
        changes["repeated sentence(s) were left out"] += len(repeats)
    encoded = pc.dictionary_encode(written)
    tokens, forms = encoded.indices.to_numpy(), pl.Series(encoded.dictionary)
    count = np.bincount(tokens, minlength=len(forms))
    inside = count - np.bincount(tokens[offsets_of(lengths)[:-1]], minlength=len(forms))
    capitalised = inside * forms.str.contains(r"^[\p{Lu}\p{Lt}]").to_numpy()

    spelt = folding.words(forms)
    words = pl.DataFrame(
        {"word": spelt, "count": count, "inside": inside, "capitalised": capitalised}
    )
    word_of_form = pc.dictionary_encode(spelt.to_arrow()).indices.to_numpy()
    too_long = int(count[(forms.str.len_chars() > LONGEST_TOKEN).to_numpy()].sum())
    changes[f"token(s) of over {LONGEST_TOKEN:,} characters became {PLACEHOLDER}"] += too_long
    return EncodedShard(add_up(words), word_of_form[tokens], lengths, +changes)


def fingerprints(shard: Shard, folding: Folding) -> pl.DataFrame:
    """For each sentence, a 128-bit hash of its words, and a hash of its forms."""
    found = read(shard)

    def joined(items: pl.Series) -> pl.Series:
        sentences = pa.LargeListArray.from_arrays(offsets_of(found.lengths), items.to_arrow())
        return pl.Series(sentences).list.join("\n")

    forms = pl.Series(found.forms)
    words = joined(folding.words(forms))
    hashes = {"high": words.hash(1), "low": words.hash(2), "written": joined(forms).hash(3)}
    return pl.DataFrame(hashes).with_row_index("sentence")


def add_up(words: pl.DataFrame) -> pl.DataFrame:
    """One row for each word."""
    return words.group_by("word", maintain_order=True).agg(pl.col(TALLIES).sum())


def doubts(vocabulary: pl.DataFrame, sentences: int, folding: Folding) -> list[str]:
    """Signs that a corpus was not read as its owner meant."""

    def share(pattern: str) -> float:
        return int(vocabulary.filter(pl.col("word").str.contains(pattern))["count"].sum()) / tokens

    tokens = int(vocabulary["count"].sum())
    signs = {
        # Raw prose has a comma or full stop stuck to one word in ten, tokenised text to few.
        "many words have punctuation stuck to them; for raw prose, add --tokenize unicode": (
            share(r"\p{L}{3}[,.;?!。，]") > 0.03
        ),
        "many words look like word/TAG; if so, add --input-format tagged --skip-errors": (
            share(r"./[^/]{1,12}$") > 0.4
        ),
        "the text seems to hold HTML, which is read as words": (
            share(r"^(<|</?(p|div|br|span|a|b)\b.*|&?nbsp;?)$") > 0.02
        ),
        "the text has İ or ı; for Turkish casing, add --language tr": (
            folding.language is None and share("ı|i\u0307|İ") > 0
        ),
        "every sentence is one word; for one token a line, with blank lines between sentences, "
        "add --input-format columns": sentences == tokens > 10,
    }
    return [doubt for doubt, seen in signs.items() if seen]


def tag_counts(shard: Shard, column: str, folding: Folding) -> tuple[pl.DataFrame, Counter[str]]:
    """(word, tag, count) for a shard, with _ where a file has no such tags."""
    pieces = [formats.read(piece) for piece in shard]
    frames = [
        pl.DataFrame({"word": pl.Series(p.forms)}).with_columns(tag=p.tags.get(column, pl.lit("_")))
        for p in pieces
    ]
    pairs = pl.concat(frames).group_by("word", "tag").agg(count=pl.len().cast(pl.Int64))
    changes = sum((piece.changes for piece in pieces), Counter[str]())
    return pairs.with_columns(word=folding.words(pairs["word"])), changes
