"""Listed words that seem to have a second tag.

A tagger may think another tag possible for any word. What gives an ambiguous word away is that the
other tag's probability swings from one context to the next.
"""

import numpy as np
import polars as pl

from syntope_core.arrays import Int64s
from syntope_core.corpus.examples import passages_around
from syntope_core.tagging.labels import Labels, places_in
from syntope_core.tagging.learning.profile import CorpusProfile
from syntope_core.tagging.model import TaggerModel
from syntope_core.tagging.scoring import softmax

_FEWEST_TOKENS = 10  # of a word, in the sample
_LEAST_SWING = 0.01  # a standard deviation of the second tag's probability
_EXAMPLES = 2


def find_second_tags(
    profile: CorpusProfile, labels: Labels, model: TaggerModel, n: int
) -> pl.DataFrame:
    """(word, tag, suggested, count, examples, second_examples) for up to n words, the best first.

    Only words with a single label are looked at. One that was asked about before has two.
    """
    folding, forms, lengths = profile.folding, profile.sample_forms, profile.sample_lengths
    listed = labels.words.with_columns(word=folding.words(labels.words["word"]))
    candidates = (
        folding.words(forms)
        .to_frame("word")
        .with_row_index("token")
        .join(listed.filter(pl.col("word").is_unique(), ~pl.col("fixed")), "word")
        .group_by("word", "tag")
        .agg(pl.col("token").sort())
        .filter(pl.col("token").list.len() >= _FEWEST_TOKENS)
    )
    scores = model.scores(forms, lengths)
    found = []
    for word, tag, of_word in candidates.iter_rows():
        tokens = np.array(of_word)
        probabilities = softmax(scores[tokens])
        swings = probabilities.std(axis=0) * (model.tags != tag).to_numpy()
        second = int(swings.argmax())
        if swings[second] >= _LEAST_SWING:
            odds = scores[tokens, second] - scores[tokens, model.tags.index_of(tag)]
            ranked = tokens[np.argsort(odds, kind="stable")]
            # A common word matters more, but the commonest are also the likeliest false alarms.
            worth = swings.sum() * len(tokens) ** 0.5
            found.append((-worth, word, tag, model.tags[second], ranked))

    def shown(tokens: Int64s) -> str:
        return " | ".join(passages_around(tokens[:_EXAMPLES], forms, lengths, marked=True))

    rows = [(*row, shown(ranked), shown(ranked[::-1])) for _, *row, ranked in sorted(found)[:n]]
    columns = dict.fromkeys(["word", "tag", "suggested", "examples", "second_examples"], pl.String)
    table = pl.DataFrame(rows, columns, orient="row")
    return table.with_columns(count=profile.counts[places_in(profile.words, table["word"])])
