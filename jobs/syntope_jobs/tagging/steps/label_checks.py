"""Labels that `train` refuses, and words among them that may have been mistyped."""

import polars as pl

from syntope_core.errors import InputError, excerpt
from syntope_core.reading.tags import UNIVERSAL_TAGS
from syntope_core.tagging.joined_labels import CheckedLabels
from syntope_core.tagging.labels import Labels
from syntope_jobs.corpus.text import Text
from syntope_jobs.runs.job import Job
from syntope_jobs.specs.tagging import Train

_WORDS_SHOWN = 5
_MOST_STRAY_SHARE = 0.25  # of the labels; with more, the set of tags is plainly the user's own
_LEAST_COVERAGE = 0.25  # of the corpus's tokens; shared punctuation stays below it


def require_two_tags(checked: CheckedLabels, spec: Train) -> None:
    tags = checked.labels.tag_names()
    files = ", ".join(spec.label_names()[:3])
    notes = "".join(f" ({warning})" for warning in checked.warnings[:1])
    if tags.is_empty():
        raise InputError(
            f"the labels are empty: no word in {files} has a tag{notes}; write a tag beside each "
            "word, in the column tag if the file is a table"
        )
    if len(tags) == 1:
        raise InputError(
            f"the labels in {files} have only one tag, {excerpt(tags[0])}{notes}, and a tagger "
            "needs at least two; `syntope ask` chooses words of other kinds to label"
        )


def refuse_stray_tags(labels: Labels) -> None:
    """One tag that is not Universal would move all of the tagger's CoNLL-U from UPOS to XPOS."""
    tokens = pl.DataFrame({"word": labels.forms, "tag": labels.tags}).drop_nulls()
    uses = pl.concat([labels.words.select("word", "tag"), tokens])
    strays = uses.filter(~pl.col("tag").is_in(UNIVERSAL_TAGS))
    if 0 < len(strays) <= _MOST_STRAY_SHARE * len(uses):
        examples = strays.unique("tag", keep="first", maintain_order=True).head(_WORDS_SHOWN)
        shown = ", ".join(f"{excerpt(tag)} for {excerpt(word)}" for word, tag in examples.rows())
        raise InputError(
            f"{len(strays):,} of the {len(uses):,} labels have a tag that is not Universal: "
            f"{shown}; correct them, or add --own-tags to keep them and have all tags written as "
            "XPOS"
        )


def name_absent_words(listed: pl.Series, text: Text, job: Job) -> None:
    """A listed word that the corpus lacks is used all the same, but may have been mistyped.

    A dictionary has many such words. Labels for another language also cover little of the corpus.
    """
    counts = text.counts_of(listed)
    absent = listed.filter(counts == 0)
    covered = int(counts[listed.is_first_distinct().to_numpy()].sum())
    if 2 * len(absent) > len(listed) and covered < _LEAST_COVERAGE * text.n_tokens:
        job.report.warn(
            f"{len(absent):,} of the {len(listed):,} labelled words are not in the corpus; check "
            "that the labels are for its language and spelling"
        )
    elif len(absent):
        job.report.say(
            f"{len(absent):,} labelled word(s) are not in the corpus, such as "
            f"{', '.join(map(excerpt, absent[:_WORDS_SHOWN]))}; their labels are still used"
        )
