"""The first matches of a pattern, with no job. They are sought in a query's process."""

import json
import time
from dataclasses import dataclass
from typing import Any, BinaryIO

from syntope_core.finding import concordance, scope, token_files
from syntope_core.finding.pattern import parse
from syntope_core.store.manifest import Manifest
from syntope_core.store.runs import RunStore
from syntope_core.tagging.amendments.overlay import Amendments

_COUNTING_SECONDS = 1  # for which a page is kept waiting, so that it can give the total


@dataclass(frozen=True)
class Search:
    """A request for `limit` matches, after the first `offset`."""

    store: str
    run: Manifest
    pattern: str
    context: int
    offset: int
    limit: int
    # For a page: the fields of each match's whole sentence. Its matches are also counted.
    shown_fields: tuple[str, ...] = ()
    amendments: Amendments | None = None


def write(asked: Search, seconds: float, out: BinaryIO) -> None:
    """Write {matches, truncated, warnings}. Past half the `seconds`, no further part is begun.

    With `shown_fields`, each match has a `passage`. And there is the number `found`, which
    `is_total` if all the tokens were searched.
    """
    began = time.monotonic()
    pattern = parse(asked.pattern)
    runs = scope.tagged_runs(RunStore(asked.store), [asked.run], pattern)
    warnings = scope.doubts_about_words(pattern, runs)
    rows: list[dict[str, Any]] = []
    labels: set[tuple[str, str]] = set()
    n_found, n_tokens, is_total = 0, 0, False
    end, counting = asked.offset + asked.limit, _COUNTING_SECONDS if asked.shown_fields else 0
    parts = [(run, uri) for run in runs for uri in run.parts]
    for run, uri in parts:
        spent = time.monotonic() - began
        if n_found > end and spent > min(counting, seconds / 2):
            break
        if n_tokens and spent > seconds / 2:
            warnings.append(f"there was time for only {n_tokens:,} tokens; a find job searches all")
            break
        with token_files.opened(uri) as tokens:
            if asked.amendments and tokens.n_tokens:
                tokens.amend(asked.amendments)
            found = concordance.search(tokens, pattern, run.left_out)
            wanted = found.matches[max(asked.offset - n_found, 0) : max(end - n_found, 0)]
            for batch in wanted.in_batches(asked.context):
                rows += _rows(batch, run.manifest, asked)
        n_found += len(found.matches)
        n_tokens += found.n_tokens
        labels |= found.labels
    else:
        is_total = True
        warnings += scope.doubts_about_labels(pattern, labels)
    answer = {"matches": rows, "truncated": n_found > end or not is_total, "warnings": warnings}
    if asked.shown_fields:
        answer |= {"found": n_found, "is_total": is_total}
    out.write(json.dumps(answer, ensure_ascii=False).encode())


def _rows(matches: concordance.Matches, run: Manifest, asked: Search) -> list[dict[str, Any]]:
    rows = matches.concordance(run.run, asked.context).to_pylist()
    if not asked.shown_fields:
        return rows
    passages = matches.passages(asked.shown_fields).to_pylist()
    return [row | {"passage": passage} for row, passage in zip(rows, passages, strict=True)]
