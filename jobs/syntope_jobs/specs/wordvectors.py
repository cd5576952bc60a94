"""The specs of the jobs that need both word classes and a model."""

from syntope_jobs.specs.base import Name, option
from syntope_jobs.specs.embeddings import ModelSpec
from syntope_jobs.specs.wordclasses import WindowSpec


class Probe(WindowSpec, ModelSpec):
    """Set a model's layers against the syntax that classes induce."""

    kind = "probe"
    driver = "syntope_jobs.wordvectors.probe:run"
    main_table = "layers"

    model: Name = option(metavar="M", about="A Hugging Face hub name or a folder.")
    frames: int = option(20, metavar="N", ge=1, le=1000, about="How many patterns to fill.")
    words: int = option(5, metavar="N", ge=2, le=20, about="How many words fill each slot.")
