"""The tokens of some sentences, in one form whether they come from files or from a `tag` run."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import polars as pl

from syntope_core.arrays import Int64s
from syntope_core.corpus.words import Folding
from syntope_core.finding import token_files
from syntope_core.finding.token_files import UNKNOWN, Coded
from syntope_core.reading import formats
from syntope_core.reading.pieces import Shard
from syntope_core.reading.report import ReadingReport
from syntope_core.reading.tokens import Tokens, sentence_lengths
from syntope_core.tagging.series import for_distinct


@dataclass(frozen=True)
class Sentences:
    """Sentences of these `lengths`, whose tokens lie end to end."""

    # The fields that were asked for, `form`, and what `typed.locate` needs: `conllu`, with any
    # lines of CoNLL-U up to the token's own, and `space_after`, for a token that has none.
    tokens: pl.DataFrame
    lengths: Int64s
    report: ReadingReport

    def column(self, field: str) -> Coded:
        return Coded.of([self.tokens[field].rechunk().to_arrow().dictionary_encode()])


@dataclass(frozen=True)
class ShardOfFiles:
    """Some sentences of a treebank, or of any other corpus."""

    shard: Shard
    folding: Folding

    def read(self, fields: Collection[str]) -> Sentences:
        pieces, report = formats.read_shard(self.shard)
        tokens = pl.concat(map(_of_piece, pieces), rechunk=True)
        if "word" in fields:
            tokens = tokens.with_columns(word=for_distinct(tokens["form"], self.folding.words))
        return Sentences(tokens, np.concatenate([piece.lengths for piece in pieces]), report)


@dataclass(frozen=True)
class PartOfRun:
    """A part of the table `tokens`, without the documents that a later run has replaced."""

    uri: str
    left_out: pl.Series

    def read(self, fields: Collection[str]) -> Sentences:
        with token_files.opened(self.uri) as file:
            if not file.n_tokens:
                return Sentences(pl.DataFrame(), np.zeros(0, np.int64), ReadingReport())
            rows = np.arange(file.n_tokens)
            names = {"sentence", "document", "form", "conllu", *fields}
            tokens = pl.DataFrame({name: file.column(name).take(rows) for name in names})
        tokens = tokens.with_columns(pl.exclude("sentence").cast(pl.String), space_after=True)
        tokens = tokens.with_columns(pl.col(fields).fill_null(UNKNOWN))
        tokens = tokens.filter(~pl.col("document").is_in(self.left_out.implode()).fill_null(False))
        return Sentences(tokens, sentence_lengths(tokens["sentence"]), ReadingReport())


def _of_piece(piece: Tokens) -> pl.DataFrame:
    """A token's tag is its UPOS, or else its XPOS."""

    def given(*kinds: str) -> pl.Expr:
        columns = [
            piece.tags[kind].replace(["", UNKNOWN], None) for kind in kinds if kind in piece.tags
        ]
        return pl.coalesce(*columns, pl.lit(UNKNOWN))

    return pl.DataFrame({"form": pl.Series(piece.forms)}).with_columns(
        given().alias("class"),
        tag=given("upos", "xpos"),
        lemma=given("lemma"),
        features=given("features"),
        conllu=pl.lit(None, pl.String) if piece.lines is None else _lines_of_tokens(piece.lines),
        space_after=True if piece.space_after is None else pl.Series(piece.space_after),
    )


def _lines_of_tokens(lines: pl.DataFrame) -> pl.Series:
    """Each token's row, after all the lines since the token before."""
    is_token = pl.col("is_token")
    grouped = lines.group_by(token=is_token.cum_sum() - is_token, maintain_order=True)
    return grouped.agg(pl.col("line").str.join("\n"))["line"].head(int(lines["is_token"].sum()))
