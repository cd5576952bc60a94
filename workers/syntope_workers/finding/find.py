"""The tasks of `find`: search each part of `tokens`, add up the counts, and write them in order."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from syntope_core.corpus.words import Folding
from syntope_core.finding import concordance, token_files
from syntope_core.finding.groups import Grouping
from syntope_core.finding.pattern import Pattern
from syntope_core.io import buckets, files
from syntope_core.io.shuffle import Inbox
from syntope_core.store.parts import ENCODING, Part

_KEY = ["match", "group"]


@dataclass(frozen=True)
class Search:
    """What to do with each part of one run."""

    run: str
    pattern: Pattern
    left_out: pl.Series  # the ids of documents
    context: int
    by: str
    folding: Folding | None  # makes words of the values of `by`
    n_buckets: int


@dataclass
class Tally:
    """What the driver is told of some parts that have been searched."""

    n_tokens: int = 0
    n_matches: int = 0
    labels: set[tuple[str, str]] = field(default_factory=set)


def search_parts(
    search: Search, uris: Sequence[str], grouping: Grouping | None, part: Part, counts_uri: str
) -> Tally:
    """Write a part of the table `matches`, and its counts in a bucket for each task that adds."""
    tally, spellings, documents = Tally(), [], []
    with _writer_of_matches(part) as writer:
        for uri in uris:
            with token_files.opened(uri) as tokens:
                found = concordance.search(tokens, search.pattern, search.left_out)
                for batch in found.matches.in_batches(search.context):
                    rows = batch.concordance(search.run, search.context)
                    writer.write_table(rows)
                    spellings.append(batch.spelt(search.by))
                    documents += rows["document"].chunks
            tally.n_tokens += found.n_tokens
            tally.n_matches += len(found.matches)
            tally.labels |= found.labels

    counts = _count(spellings, documents, search, grouping)
    bucket_of_row = counts.select(_KEY).hash_rows().to_numpy() % search.n_buckets
    rows_of_buckets = buckets.group(bucket_of_row, search.n_buckets)
    batch_of_counts = buckets.from_frame(counts)
    buckets.write(counts_uri, map(batch_of_counts.take, rows_of_buckets))
    return tally


def _count(
    spellings: list[pa.Array], documents: list[pa.Array], search: Search, grouping: Grouping | None
) -> pl.DataFrame:
    lists = pa.chunked_array(spellings, pa.large_list(pa.string())).combine_chunks()
    if search.folding:
        forms = lists.values.dictionary_encode()
        words = search.folding.words(pl.Series(forms.dictionary)).to_arrow().cast(pa.string())
        lists = pa.LargeListArray.from_arrays(lists.offsets, words.take(forms.indices))
    ids = pl.Series(pa.chunked_array(documents, pa.string()))
    matches = pl.DataFrame({"match": concordance.joined(lists)}).with_columns(
        group=grouping.groups_of(ids) if grouping else pl.lit(None, pl.String)
    )
    return matches.group_by(_KEY).agg(count=pl.len().cast(pl.Int64))


@contextmanager
def _writer_of_matches(part: Part) -> Iterator[pq.ParquetWriter]:
    """Contexts hardly repeat, so dictionaries, ranges and tight packing would only cost time."""
    options = {
        "use_dictionary": ["tag_run"],
        "write_statistics": ["tag_run", "sentence"],
        "compression": "snappy",
    }
    with (
        files.writer(part.uri, durable=True) as stream,
        pq.ParquetWriter(stream, part.schema, **ENCODING | options) as writer,
    ):
        yield writer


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
