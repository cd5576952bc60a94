"""The tasks of `find`: search each part of `tokens`, add up the counts, and write them in order."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from syntope_core.finding import concordance, token_files
from syntope_core.finding.concordance import Matches
from syntope_core.finding.groups import Grouping
from syntope_core.finding.pattern import Pattern
from syntope_core.io import buckets, files
from syntope_core.io.shuffle import Inbox
from syntope_core.store.parts import ENCODING, Part

_KEY = ("match", "group")


@dataclass(frozen=True)
class Search:
    """What to do with each part of one run."""

    run: str
    pattern: Pattern
    left_out: pl.Series  # the ids of documents
    context: int
    by: str
    n_buckets: int


@dataclass(frozen=True)
class SearchedPart:
    """What the driver is told of a part that has been searched."""

    n_tokens: int
    n_matches: int
    labels: set[tuple[str, str]]


def search_part(
    search: Search, uri: str, grouping: Grouping | None, part: Part, counts_uri: str
) -> SearchedPart:
    """Write a part of the table `matches`, and its counts in a bucket for each task that adds."""
    with token_files.opened(uri) as tokens:
        found = concordance.search(tokens, search.pattern, search.left_out)
        batches = found.matches.in_batches(search.context)
        _write_matches((batch.concordance(search.run, search.context) for batch in batches), part)
        counts = _count(found.matches, search.by, grouping)
    bucket_of_row = counts.select(_KEY).hash_rows().to_numpy() % search.n_buckets
    rows_of_buckets = buckets.group(bucket_of_row, search.n_buckets)
    buckets.write(counts_uri, (buckets.from_frame(counts[rows]) for rows in rows_of_buckets))
    return SearchedPart(found.n_tokens, len(found.matches), found.labels)


def _write_matches(batches: Iterable[pa.Table], part: Part) -> None:
    """Contexts never repeat, and nobody filters by their range, so both would only cost time."""
    places = ["tag_run", "document", "sentence"]
    options = ENCODING | {"use_dictionary": places[:2], "write_statistics": places}
    with (
        files.writer(part.uri, durable=True) as stream,
        pq.ParquetWriter(stream, part.schema, **options) as writer,
    ):
        for batch in batches:
            writer.write_table(batch)


def _count(matches: Matches, by: str, grouping: Grouping | None) -> pl.DataFrame:
    texts = pa.chunked_array([batch.spelt(by) for batch in matches.in_batches(0)], pa.string())
    rows = pl.DataFrame({"match": texts}).with_columns(group=pl.lit(None, pl.String))
    if grouping and len(matches):
        documents = pl.Series(matches.tokens.take("document", matches.starts))
        rows = rows.with_columns(group=grouping.groups_of(documents))
    return rows.group_by(_KEY).agg(count=pl.len().cast(pl.Int64))


def add_counts(inbox: Inbox, uri: str) -> pl.DataFrame:
    """Keep one bucket's totals, commonest first. Returns each (count, rows that have it)."""
    counts = pl.DataFrame(pa.Table.from_batches(inbox.read()))
    totals = _commonest_first(counts.group_by(_KEY).sum())
    buckets.write(uri, [buckets.from_frame(totals)])
    return totals.group_by("count").agg(rows=pl.len().cast(pl.Int64))


def write_counts(slices: Sequence[tuple[str, int, int]], part: Part) -> None:
    """Write a part of `match_counts` from each (file of totals, first row, number of rows)."""
    totals = [pl.DataFrame(buckets.read(uri).slice(first, n)) for uri, first, n in slices]
    part.write(_commonest_first(pl.concat(totals)).to_arrow())


def _commonest_first(totals: pl.DataFrame) -> pl.DataFrame:
    return totals.sort("count", *_KEY, descending=[True, False, False])
