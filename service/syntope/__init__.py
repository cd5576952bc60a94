"""syntope finds structure in language and in language models.

import syntope

run = syntope.induce(["corpus.txt"], classes=45)
run.metrics["abstraction"], run.table("classes")
"""

from importlib import import_module, metadata
from typing import TYPE_CHECKING, Any

from syntope_core.errors import Ended, InputError

if TYPE_CHECKING:
    from syntope.client import Client
    from syntope.decomposition import Interactions, interactions
    from syntope.factors import Classifier, Eraser
    from syntope.jobs import (
        ask,
        count,
        criteria,
        decompose,
        embed,
        emergence,
        evaluate,
        find,
        grammar,
        independence,
        induce,
        intervene,
        probe,
        run,
        runtime_env,
        score,
        space,
        tag,
        train,
    )
    from syntope.notebook import Information, information
    from syntope.previews import preview
    from syntope.store import Run, Store, report
    from syntope.tagger import Tagger, Token

__all__ = [
    "Classifier",
    "Client",
    "Ended",
    "Eraser",
    "Information",
    "InputError",
    "Interactions",
    "Run",
    "Store",
    "Tagger",
    "Token",
    "ask",
    "count",
    "criteria",
    "decompose",
    "embed",
    "emergence",
    "evaluate",
    "find",
    "grammar",
    "independence",
    "induce",
    "information",
    "interactions",
    "intervene",
    "preview",
    "probe",
    "report",
    "run",
    "runtime_env",
    "score",
    "space",
    "tag",
    "train",
]
__version__ = metadata.version("syntope")

# The module that defines each public name. A module is imported when one of its names is first
# used, so that `import syntope` and `syntope --help` are instant.
_MODULE_OF_NAME = dict.fromkeys(__all__, "jobs") | {
    "Classifier": "factors",
    "Client": "client",
    "Eraser": "factors",
    "Information": "notebook",
    "information": "notebook",
    "Interactions": "decomposition",
    "interactions": "decomposition",
    "preview": "previews",
    "report": "store",
    "Run": "store",
    "Store": "store",
    "Tagger": "tagger",
    "Token": "tagger",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF_NAME:
        raise AttributeError(f"module 'syntope' has no attribute {name!r}")
    return getattr(import_module(f"syntope.{_MODULE_OF_NAME[name]}"), name)


def __dir__() -> list[str]:
    return __all__
