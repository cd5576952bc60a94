"""`preview`: how each file of a corpus would be read, with no job and no store."""

import os
from contextlib import ExitStack
from dataclasses import asdict, replace
from itertools import islice
from tempfile import TemporaryDirectory
from typing import Any

from syntope_core.corpus.shards import Corpus
from syntope_core.io import files, sources
from syntope_core.reading.preview import previews
from syntope_jobs import specs
from syntope_jobs.corpus.corpora import reading_options
from syntope_jobs.runs.rehearsal import copy_standard_input
from syntope_jobs.specs.corpus import Preview


def preview(corpus: Any, **options: Any) -> dict[str, Any]:
    """Read the start of each file, with the options of any job that reads text.

    Returns "files", with an entry for each, and "warnings" about those that are not shown. A file
    that a job would refuse has an "error".
    """
    spec = specs.validated(Preview, options | {"corpus": corpus})
    with ExitStack() as resources:
        copy = "\0"
        if "-" in spec.corpus:
            copy = os.path.join(resources.enter_context(TemporaryDirectory()), "input")
            copy_standard_input(copy)
        names = [copy if name == "-" else files.absolute(name) for name in spec.corpus]
        found, warnings = sources.find(names)
        reading = replace(reading_options(spec), tag_column=spec.tag_column)
        shown = list(
            islice(previews(Corpus(tuple(found), reading), spec.sentences), spec.files + 1)
        )
    if len(shown) > spec.files:
        warnings.append(f"only the first {spec.files:,} file(s) are shown; for more, raise --files")
    named = (
        replace(
            each,
            file=each.file.replace(copy, "-"),
            error=each.error and each.error.replace(copy, "-"),
        )
        for each in shown[: spec.files]
    )
    return {"files": list(map(asdict, named)), "warnings": warnings}
