"""What workers do for `tag --partition`: count unseen words' neighbours, and label every token."""

import polars as pl
from scipy import sparse

from syntope_core.arrays import Bools, Int32s, Int64s
from syntope_core.corpus.vocabulary import UNKNOWN
from syntope_core.corpus.words import Folding
from syntope_core.io import buckets
from syntope_core.reading.pieces import Shard
from syntope_core.tagging.tokenising import CutText
from syntope_core.wordclasses.sequences import Sequences
from syntope_workers.runtime.calls import ActorCache
from syntope_workers.tagging import token_tables
from syntope_workers.tagging.token_tables import TaggedShard


def label_tokens(shard: Shard, folding: Folding, lexicon_uri: str, uri: str) -> TaggedShard:
    """Keep a draft of a shard's tokens with their classes. The lexicon has (word, class, known)."""
    lexicon = pl.DataFrame(buckets.read_shared(lexicon_uri))
    # A word that --memory left out of the vocabulary gets the class of the pooled rare words.
    pooled_class = lexicon.filter(word=UNKNOWN)["class"].first()

    def label(tokens: pl.DataFrame, lengths: Int64s) -> pl.DataFrame:
        found = tokens.select("word").join(lexicon, on="word", how="left", maintain_order="left")
        return found.select(
            pl.coalesce("class", pl.lit(pooled_class, pl.String)), pl.col("known").fill_null(False)
        )

    summary, draft = token_tables.draft(shard, CutText.as_read, folding, label, "class")
    draft.keep(uri)
    return summary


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
