"""A *student*: a plain tagger that has learnt from the tags of a *teacher*, which reads a model.

The teacher's likeliest tags serve as tagged sentences. Its probabilities taught no better.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from syntope_core.arrays import UInt64s, offsets_of
from syntope_core.tagging.labelled_sentences import keys_in_sentences
from syntope_core.tagging.labels import Labels
from syntope_core.tagging.learning.profile import CorpusProfile
from syntope_core.tagging.learning.training import train
from syntope_core.tagging.model import TaggerModel
from syntope_core.tagging.spelling import keys_of


def teach(profile: CorpusProfile, labels: Labels, taught: Labels) -> TaggerModel:
    """Learn from a person's labels, and from the `taught` sentences that are not among those.

    So the person has the last word on a sentence, and one that is held out is new to the student.
    """

    def sentence_keys(of: Labels) -> UInt64s:
        keys = keys_in_sentences(keys_of(profile.folding.words(of.forms)), of.lengths)
        return keys[offsets_of(of.lengths)[:-1]]

    taught = taught.with_sentences(~np.isin(sentence_keys(taught), sentence_keys(labels)))
    both = replace(
        labels,
        forms=pl.concat([labels.forms, taught.forms]),
        tags=pl.concat([labels.tags, taught.tags]),
        lengths=np.concatenate([labels.lengths, taught.lengths]),
    )
    return train(profile, both).model
