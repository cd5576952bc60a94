"""`tag -o`: tagging files straight into CoNLL-U, with no run and no store."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from tempfile import TemporaryDirectory
from typing import Any, cast

from syntope.outputs import open_output, require_unedited
from syntope.progress import progress_display
from syntope_core.errors import InputError
from syntope_core.store.runs import RunStore
from syntope_jobs import specs
from syntope_jobs.corpus import corpora
from syntope_jobs.runs.inputs import Inputs
from syntope_jobs.runs.rehearsal import copy_standard_input
from syntope_jobs.runs.report import Report
from syntope_jobs.specs.tagging import Tag
from syntope_jobs.tagging.steps import taggers
from syntope_jobs.tagging.steps.token_tables import Rows
from syntope_jobs.tagging.tag import find_corpus_and_tagger
from syntope_jobs.tagging.tag import stream as tag_to_stream
from syntope_workers.runtime.placement import Destination


def tag_to_file(
    options: Mapping[str, Any], output: str, overwrite: bool, store: RunStore
) -> dict[str, Any]:
    """Write CoNLL-U to `output`, or to standard output for "-". Returns the job's metrics.

    The store is only read, and only if the tagger is one of its runs.
    """
    spec = cast(Tag, specs.build("tag", options))
    if not spec.tagger:
        raise InputError("-o needs --tagger; for classes, use `export --format conllu` afterwards")
    if spec.name:
        raise InputError("-o records no run, so there is nothing for --name to name")
    if not Destination(spec.ray, detached=False).is_here:
        raise InputError(
            "-o writes from this process, so it cannot use a Jobs API; use --ray local"
        )

    report = Report(progress_display(wanted=True))
    with ExitStack() as resources:
        resolved = {}
        if "-" in spec.names():
            resolved["-"] = os.path.join(resources.enter_context(TemporaryDirectory()), "input")
            copy_standard_input(resolved["-"])
        inputs = Inputs(store, resolved, None, report)
        try:
            corpus, portable, spec = find_corpus_and_tagger(spec, store, inputs)
            tagger, spec = taggers.for_actors(portable, spec, inputs)
            if output == "-":
                stream = sys.stdout.buffer
            else:
                file = open_output(output, overwrite, inputs.sources, store.uri)
                stream = resources.enter_context(file)
                if not overwrite:  # now, and not only once the work is done
                    require_unedited(output)

            def write(shards: Iterator[Rows]) -> None:
                for tokens, _ in shards:
                    stream.write(tokens["conllu"].str.join("").item().encode())

            corpus = corpora.traced(corpus, spec, resolved.get("-"))
            return tag_to_stream(corpus, tagger, spec, write, report)
        except InputError as error:  # the copy's name would mean nothing to the user
            raise InputError(
                str(error).replace(resolved.get("-", "\0"), "standard input")
            ) from None
