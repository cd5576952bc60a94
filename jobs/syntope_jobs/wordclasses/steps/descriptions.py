"""The table that says what each class is like: its typical endings, and example sentences."""

import polars as pl

from syntope_core.wordclasses.endings import typical_endings
from syntope_jobs.corpus.examples import examples_of_words
from syntope_jobs.corpus.text import Text
from syntope_jobs.runs.job import Job

_EXAMPLE_WORDS = 3  # of each class: its most frequent, with one sentence each
_MOST_SHARDS = 16  # in which the driver looks for a rare word's sentence


def write_descriptions(classes: pl.DataFrame, text: Text, job: Job) -> None:
    """Write `class_descriptions`, from the table `classes`."""
    endings = typical_endings(classes)
    top = classes.group_by("class").agg(pl.col("word").head(_EXAMPLE_WORDS)).sort("class")
    examples = examples_of_words(
        top["word"].explode(), [text.first_sentences()], [text], most=1, most_shards=_MOST_SHARDS
    )
    shown_words = [[word for word in words if word in examples] for words in top["word"]]
    job.tables.new_part("class_descriptions").write(
        {
            "class": top["class"],
            "endings": [endings.get(number, []) for number in top["class"]],
            "words": shown_words,
            "examples": [[examples[word][0] for word in words] for words in shown_words],
        }
    )


def write_descriptions_from_uses(word_classes: pl.DataFrame, job: Job) -> None:
    """The same from the table `word_classes`, whose examples show a word in that very class."""
    uses = word_classes.sort("count", descending=True, maintain_order=True)
    endings = typical_endings(uses)
    has_example = pl.col("examples").list.len() > 0
    table = (
        uses.group_by("class")
        .agg(
            words=pl.col("word").filter(has_example).head(_EXAMPLE_WORDS),
            examples=pl.col("examples").list.first().filter(has_example).head(_EXAMPLE_WORDS),
        )
        .sort("class")
    )
    job.tables.new_part("class_descriptions").write(
        table.to_dict() | {"endings": [endings.get(number, []) for number in table["class"]]}
    )
