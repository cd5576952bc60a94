"""What `ask --sentences` adds: tagged sentences to correct, and words with a second tag."""

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from syntope_core.corpus.shards import Corpus
from syntope_core.limits import SAMPLE_TOKENS
from syntope_core.reading.tokens import sentence_lengths
from syntope_core.tagging.asking.advice import SECOND_TAGS
from syntope_core.tagging.asking.second_tags import find_second_tags
from syntope_core.tagging.asking.sentence_questions import choose_sentences
from syntope_core.tagging.joined_labels import CheckedLabels
from syntope_core.tagging.learning.profile import CorpusProfile
from syntope_core.tagging.model import TaggerModel
from syntope_jobs.runs.job import Job
from syntope_jobs.tagging.steps import morphology
from syntope_jobs.tagging.steps.sampling import draw_sample


def ask_for_corrections(
    profile: CorpusProfile,
    checked: CheckedLabels,
    model: TaggerModel | None,
    n: int,
    target: Corpus | None,
    job: Job,
) -> dict[str, int]:
    """Write the table `sentences`, and `second_tags` if there are any.

    `model` is the tagger of the labels so far, if they are enough for one.
    """
    forms, lengths = profile.sample_forms, profile.sample_lengths
    if target:
        drawn = draw_sample(target, SAMPLE_TOKENS, job)
        forms, lengths = drawn.explode(), drawn.list.len().cast(pl.Int64).to_numpy()
    with job.report.step("Choosing sentences", 1, "steps") as advance, threadpool_limits(1):
        doubts = 1 - model.tag(forms, lengths)[1] if model else np.ones(len(forms), np.float32)
        chosen = choose_sentences(forms, lengths, doubts, checked.labels, profile.folding, n)
        # The numbers go on from round to round, so that the files can be pasted together.
        first = len(checked.labels.lengths) + 1
        tokens = chosen.to_frame("word").with_row_index("sentence", first).explode("word")
        tokens = tokens.with_columns(position=pl.int_range(1, pl.len() + 1).over("sentence"))
        second_tags = pl.DataFrame()
        if model:
            tokens = _with_suggestions(tokens, model, profile, checked)
            second_tags = find_second_tags(profile, checked.learnt, model, SECOND_TAGS)
        advance(1)
    if len(chosen) < n:
        job.report.say(f"Only {len(chosen):,} sentence(s) have not been labelled or asked yet")
    if not model:
        job.report.say("The sentences have no tags, since there are too few labels for a tagger")
    job.tables.new_part("sentences", morphology.unasked_columns(checked)).write(tokens.to_arrow())
    if len(second_tags):
        job.tables.new_part("second_tags").write(second_tags.to_arrow())
    return {"asked_sentences": len(chosen), "second_tags": len(second_tags)}


def _with_suggestions(
    tokens: pl.DataFrame, model: TaggerModel, profile: CorpusProfile, checked: CheckedLabels
) -> pl.DataFrame:
    """Each suggestion is there twice: to be corrected, and to show what was."""
    forms, lengths = tokens["word"], sentence_lengths(tokens["sentence"])
    tags = model.tags.gather(model.tag(forms, lengths)[0])
    tokens = tokens.with_columns(tag=tags, suggested=tags)
    analyser, _ = morphology.learn_analysers(model, profile, checked, profile.words)
    for name, cells in analyser.analyse(forms, lengths, tags, profile.folding).items():
        tokens = tokens.with_columns(cells.alias(name), cells.alias(f"suggested_{name}"))
    return tokens
