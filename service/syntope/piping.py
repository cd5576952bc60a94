"""`tag -o`: tagging files straight into a file, with no run and no store."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO, cast

import pyarrow as pa

from syntope import exports
from syntope.outputs import format_by_name, open_output, require_unedited
from syntope.progress import progress_display
from syntope_core.errors import InputError
from syntope_core.store.runs import RunStore
from syntope_core.store.schemas import SCHEMAS
from syntope_core.tagging.writing import tagged_text
from syntope_jobs import specs
from syntope_jobs.corpus import corpora
from syntope_jobs.runs.inputs import Inputs
from syntope_jobs.runs.rehearsal import copy_standard_input
from syntope_jobs.runs.report import Report
from syntope_jobs.specs.tagging import Tag
from syntope_jobs.tagging import after, tag
from syntope_jobs.tagging.steps import taggers
from syntope_jobs.tagging.steps.token_tables import Rows
from syntope_workers.runtime.placement import Destination


def tag_to_file(
    options: Mapping[str, Any], output: str, overwrite: bool, store: RunStore
) -> dict[str, Any]:
    """Write to the file `output`, or CoNLL-U to standard output for "-". Returns the metrics.

    The store is only read, and only for a run that --tagger or --after names.
    """
    spec = cast(Tag, specs.build("tag", options))
    if not spec.tagger:
        raise InputError("-o needs --tagger; for classes, run tag without -o, and then export")
    if spec.name:
        raise InputError("-o records no run, so there is nothing for --name to name")
    if spec.runtime_env or not Destination(spec.ray, detached=False).is_here:
        raise InputError(
            "-o writes from this process, so it cannot use a Jobs API or --runtime-env; "
            "use --ray local"
        )

    report = Report(progress_display(wanted=True))
    with ExitStack() as resources:
        resolved = {}
        if "-" in spec.names():
            resolved["-"] = os.path.join(resources.enter_context(TemporaryDirectory()), "input")
            copy_standard_input(resolved["-"])
        inputs = Inputs(store, resolved, None, report)
        try:
            corpus, portable, spec = tag.find_corpus_and_tagger(spec, store, inputs)
            tagger, spec = taggers.for_actors(portable, spec, inputs)
            if output == "-":
                stream = sys.stdout.buffer
            else:
                file = open_output(output, overwrite, inputs.sources, store.uri)
                stream = resources.enter_context(file)
                if not overwrite:  # now, and not only once the work is done
                    require_unedited(output)
            corpus = corpora.traced(corpus, spec, resolved.get("-"))
            earlier, spec = after.find(spec, corpus, store, inputs)
            format = format_by_name(
                output, (*exports.WITH_DOCUMENTS, "csv", "tsv"), default="conllu"
            )
            lacking = tagger.portable.analyser.lacking
            write = partial(_write, format=format, out=stream, lacking=lacking)
            return tag.stream(earlier, tagger, spec, write, report)
        except InputError as error:  # the copy's name would mean nothing to the user
            raise InputError(
                str(error).replace(resolved.get("-", "\0"), "standard input")
            ) from None


def _write(shards: Iterator[Rows], format: str, out: BinaryIO, lacking: tuple[str, ...]) -> None:
    """Write what `export` would, had the shards become a run's tables."""
    if format == "conllu":
        out.writelines(tokens["conllu"].str.join("").item().encode() for tokens, _ in shards)
        return
    schema = pa.schema(column for column in SCHEMAS["tokens"] if column.name not in lacking)
    rows = tagged_text.rows_of(shards, schema)
    if format not in exports.WITH_DOCUMENTS:
        rows = (some.drop_columns("metadata") for some in tagged_text.only_tokens(rows))
    exports.write(rows, format, out)
