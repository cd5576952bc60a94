"""The shard task that writes a corpus's tokens with their classes."""

import numpy as np
import polars as pl

from syntope_core.corpus import formats
from syntope_core.corpus.pieces import Shard
from syntope_core.corpus.vocabulary import UNKNOWN
from syntope_core.corpus.words import Folding
from syntope_core.io import buckets
from syntope_core.store import export
from syntope_core.store.parts import Part


def label(
    shard: Shard, folding: Folding, lexicon_uri: str, first_sentence: int, part: Part
) -> tuple[int, int]:
    """Returns the shard's size in bytes, and how many of its tokens are unseen."""
    lexicon, frames = pl.DataFrame(buckets.read_all(lexicon_uri)), []
    pooled = lexicon.filter(word=UNKNOWN)["class"].first()  # for words that --memory left out
    for tokens in map(formats.read, shard):
        forms, lengths = pl.Series("form", tokens.forms), tokens.lengths
        sentence = first_sentence + np.repeat(np.arange(len(lengths)), lengths)
        frame = forms.to_frame().with_columns(word=folding.words(forms), sentence=sentence)
        frame = frame.with_columns(position=pl.int_range(1, pl.len() + 1).over("sentence"))
        frame = frame.join(lexicon, on="word", how="left", maintain_order="left")
        frame = frame.with_columns(
            pl.coalesce("class", pl.lit(pooled, pl.String)),
            pl.col("known").fill_null(False),
            conllu=pl.lit(None, pl.String),
        )
        if tokens.lines is not None and len(frame):
            frame = frame.with_columns(conllu=_with_classes(tokens.lines, frame["class"]))
        frames.append(frame)
        first_sentence += len(lengths)
    part.write(pl.concat(frames).to_arrow())
    return sum(piece.size for piece in shard), sum(int((~f["known"]).sum()) for f in frames)


def _with_classes(lines: pl.DataFrame, classes: pl.Series) -> pl.Series:
    """For each token, its CoNLL-U row with the class in MISC, after the lines that led up to it."""
    line, is_token = pl.col("line"), pl.col("is_token")
    token = (is_token.cum_sum() - is_token).clip(upper_bound=len(classes) - 1)
    row = line.str.strip_chars_end()
    misc = row.str.extract(r"([^\t]*)$").str.split("|")
    others = misc.list.filter((pl.element() != "_") & ~pl.element().str.starts_with("Class="))
    mark = pl.lit(export.as_misc(classes)).gather(token)
    marked = row.str.replace(r"[^\t]*$", "") + pl.concat_list(others, mark).list.join("|")
    rows = lines.select(token=token, line=pl.when(is_token).then(marked).otherwise(line) + "\n")
    joined = rows.group_by("token", maintain_order=True).agg(line.str.join(""))["line"]
    return joined.scatter(len(joined) - 1, joined[-1].rstrip("\n") + "\n\n")
