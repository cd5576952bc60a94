"""The specs of the jobs that label a corpus's tokens."""

from syntope_jobs.specs.base import Name, option
from syntope_jobs.specs.corpus import PARTITION_FORMS, CorpusFilesSpec


class Tag(CorpusFilesSpec):
    """Label every token of a corpus with its class, guessing the class of unseen words."""

    kind = "tag"
    driver = "syntope_jobs.tagging.tag:run"
    main_table = "tokens"
    paths = ("corpus", "partition")

    partition: Name = option(
        metavar="P", about=f"The classes to label the tokens with. {PARTITION_FORMS}"
    )
