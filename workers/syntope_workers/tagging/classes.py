"""What workers do for `tag --partition`: count unseen words' neighbours, and label every token."""

import numpy as np
import polars as pl
from scipy import sparse

from syntope_core.arrays import Bools, Int32s
from syntope_core.corpus.vocabulary import UNKNOWN
from syntope_core.corpus.words import Folding
from syntope_core.io import buckets
from syntope_core.reading import formats
from syntope_core.reading.pieces import Shard
from syntope_core.store.parts import Part
from syntope_core.tagging.conllu import with_classes
from syntope_core.wordclasses.sequences import Sequences
from syntope_workers.runtime.calls import ActorCache


def label_tokens(
    shard: Shard, folding: Folding, lexicon_uri: str, first_sentence: int, part: Part
) -> tuple[int, int]:
    """Write a shard's tokens with their classes, as one part of the `tokens` table.

    The lexicon has (word, class, known), and the shard's sentences are numbered from
    `first_sentence`. Returns the shard's size in bytes, and how many of its tokens are unseen.
    """
    lexicon = pl.DataFrame(buckets.read_all(lexicon_uri))
    # A word that --memory left out of the vocabulary gets the class of the pooled rare words.
    pooled_class = lexicon.filter(word=UNKNOWN)["class"].first()
    frames = []
    for piece in shard:
        tokens = formats.read(piece)
        forms = pl.Series("form", tokens.forms)
        sentence = first_sentence + np.repeat(np.arange(len(tokens.lengths)), tokens.lengths)
        frame = forms.to_frame().with_columns(word=folding.words(forms), sentence=sentence)
        frame = frame.with_columns(position=pl.int_range(1, pl.len() + 1).over("sentence"))
        frame = frame.join(lexicon, on="word", how="left", maintain_order="left")
        frame = frame.with_columns(
            pl.coalesce("class", pl.lit(pooled_class, pl.String)),
            pl.col("known").fill_null(False),
            conllu=pl.lit(None, pl.String),
        )
        if tokens.lines is not None and len(frame):
            frame = frame.with_columns(conllu=with_classes(tokens.lines, frame["class"]))
        frames.append(frame)
        first_sentence += len(tokens.lengths)
    part.write(pl.concat(frames).to_arrow())
    n_unseen = sum(int((~frame["known"]).sum()) for frame in frames)
    return sum(piece.size for piece in shard), n_unseen


def count_neighbours(
    actor: ActorCache, part_uri: str, classes_uri: str, n_classes: int
) -> tuple[sparse.csr_array, sparse.csr_array]:
    """Count which classes stand next to which, in one part of the corpus's bigrams.

    `classes_uri` has each symbol's (class, known). The boundary is the last symbol, and its class
    is one of the `n_classes`. Returns two matrices of counts:

    (n_classes, n_classes)     the classes of two known symbols in a row
    (symbols, 2 · n_classes)   for each unseen word, the classes before it and then those after it
    """
    symbols = buckets.read(classes_uri)
    class_of_symbol = symbols["class"].to_numpy()
    known = symbols["known"].to_numpy(zero_copy_only=False)
    bigrams = Sequences.from_arrow(buckets.read(part_uri))
    first, second = bigrams.flat()[0].reshape(-1, 2).T

    def count(rows: Int32s, columns: Int32s, where: Bools, n_rows: int) -> sparse.csr_array:
        """Add the count of each bigram that `where` selects to the cell at its row and column."""
        return sparse.csr_array(
            (bigrams.counts[where], (rows[where], columns[where])), (n_rows, n_classes)
        )

    both_known = known[first] & known[second]
    class_pairs = count(class_of_symbol[first], class_of_symbol[second], both_known, n_classes)
    before = count(second, class_of_symbol[first], ~known[second], len(symbols))
    after = count(first, class_of_symbol[second], ~known[first], len(symbols))
    return class_pairs, sparse.hstack([before, after], "csr")
