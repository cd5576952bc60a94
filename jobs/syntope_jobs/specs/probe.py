"""The spec of `probe`."""

from syntope_jobs.specs.base import Name, option
from syntope_jobs.specs.models import ModelSpec
from syntope_jobs.specs.wordclasses import WindowSpec


class Probe(WindowSpec, ModelSpec):
    """Measure how well each layer of a language model reflects the syntax of some word classes."""

    kind = "probe"
    driver = "syntope_jobs.embeddings.probe:run"
    main_table = "layers"

    model: Name = option(
        metavar="M", about="The model to study, as its name on the Hugging Face hub or as a folder."
    )
    frames: int = option(
        20,
        metavar="N",
        ge=1,
        le=1000,
        about="How many of the corpus's frequent patterns of classes to fill with words and "
        "show to the model.",
    )
    words: int = option(
        5,
        metavar="N",
        ge=2,
        le=20,
        about="How many different words to try in each slot of a pattern.",
    )
