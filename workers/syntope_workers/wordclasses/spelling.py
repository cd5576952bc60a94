"""The task that finds the evidence of spelling for a run of a large vocabulary's words."""

from syntope_core.arrays import Int32s
from syntope_core.corpus.vocabulary import Index
from syntope_core.wordclasses.search.kinds import kinds_by_spelling
from syntope_core.wordclasses.search.spelling import FeatureValues


def describe_words(vocabulary_uri: str, ids: range, values: FeatureValues) -> tuple[Int32s, Int32s]:
    """The words' rows, as in `SpellingFeatures`, and their kinds."""
    words = Index(Index.load(vocabulary_uri).table[ids.start : ids.stop]).vocabulary
    return values.rows(words), kinds_by_spelling(words).kind_of_word
