"""The specs of the jobs that label a corpus's tokens."""

from syntope_jobs.specs.base import Name, option
from syntope_jobs.specs.corpus import PARTITION, Corpora


class Tag(Corpora):
    """Label every token of a corpus with its class, placing unseen words."""

    kind = "tag"
    driver = "syntope_jobs.tagging.tag:run"
    main_table = "tokens"
    paths = ("corpus", "partition")

    partition: Name = option(metavar="P", about=f"The classes: {PARTITION}.")
