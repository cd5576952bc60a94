"""The shard task that writes a corpus's tokens with their classes."""

import numpy as np
import polars as pl
from scipy import sparse

from syntope_core.arrays import Bools, Int32s
from syntope_core.corpus import formats
from syntope_core.corpus.pieces import Shard
from syntope_core.corpus.vocabulary import UNKNOWN
from syntope_core.corpus.words import Folding
from syntope_core.io import buckets
from syntope_core.store.parts import Part
from syntope_core.tagging.conllu import with_classes
from syntope_core.wordclasses.sequences import Sequences
from syntope_workers.runtime.calls import ActorCache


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
            frame = frame.with_columns(conllu=with_classes(tokens.lines, frame["class"]))
        frames.append(frame)
        first_sentence += len(lengths)
    part.write(pl.concat(frames).to_arrow())
    return sum(piece.size for piece in shard), sum(int((~f["known"]).sum()) for f in frames)


def neighbours(
    actor: ActorCache, part: str, classes_uri: str, size: int
) -> tuple[sparse.csr_array, sparse.csr_array]:
    """From windows of 2: the pairs of known words' classes, and the classes beside unseen words."""
    table = buckets.read(classes_uri)
    classes, known = table["class"].to_numpy(), table["known"].to_numpy(zero_copy_only=False)
    bigrams = Sequences.from_arrow(buckets.read(part))
    first, second = bigrams.flat()[0].reshape(-1, 2).T

    def counted(rows: Int32s, columns: Int32s, where: Bools, height: int) -> sparse.csr_array:
        return sparse.csr_array(
            (bigrams.counts[where], (rows[where], columns[where])), (height, size)
        )

    pairs = counted(classes[first], classes[second], known[first] & known[second], size)
    before = counted(second, classes[first], ~known[second], len(classes))
    after = counted(first, classes[second], ~known[first], len(classes))
    return pairs, sparse.hstack([before, after], "csr")
