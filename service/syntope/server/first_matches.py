"""The first matches of a pattern, with no job. They are sought in a query's process."""

import json
import time
from dataclasses import dataclass
from typing import Any, BinaryIO

from syntope_core.finding import concordance, scope, token_files
from syntope_core.finding.pattern import parse
from syntope_core.store.manifest import Manifest
from syntope_core.store.runs import RunStore


@dataclass(frozen=True)
class Search:
    """A request for `limit` matches, after the first `offset`."""

    store: str
    run: Manifest
    pattern: str
    context: int
    offset: int
    limit: int


def write(asked: Search, seconds: float, out: BinaryIO) -> None:
    """Write {matches, truncated, warnings}. Past half the `seconds`, no further part is begun."""
    deadline = time.monotonic() + seconds / 2
    pattern = parse(asked.pattern)
    runs = scope.tagged_runs(RunStore(asked.store), [asked.run], pattern)
    warnings = scope.doubts_about_words(pattern, runs)
    rows: list[dict[str, Any]] = []
    labels: set[tuple[str, str]] = set()
    to_skip, n_tokens, is_truncated = asked.offset, 0, True
    parts = [(run, uri) for run in runs for uri in run.parts]
    for run, uri in parts:
        if n_tokens and time.monotonic() > deadline:
            warnings.append(f"there was time for only {n_tokens:,} tokens; a find job searches all")
            break
        with token_files.opened(uri) as tokens:
            found = concordance.search(tokens, pattern, run.left_out)
            wanted = found.matches[to_skip : to_skip + asked.limit + 1 - len(rows)]
            for batch in wanted.in_batches(asked.context):
                rows += batch.concordance(run.manifest.run, asked.context).to_pylist()
        to_skip = max(to_skip - len(found.matches), 0)
        n_tokens += found.n_tokens
        labels |= found.labels
        if len(rows) > asked.limit:
            break
    else:
        is_truncated = False
        warnings += scope.doubts_about_labels(pattern, labels)
    answer = {"matches": rows[: asked.limit], "truncated": is_truncated, "warnings": warnings}
    out.write(json.dumps(answer, ensure_ascii=False).encode())
