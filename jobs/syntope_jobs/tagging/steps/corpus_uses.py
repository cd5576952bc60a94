"""Giving every token of a corpus its class in context, and adding up how each word is used."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import polars as pl

from syntope_core.arrays import Floats, Int32s, Int64s
from syntope_core.corpus.shards import Corpus
from syntope_core.io import buckets
from syntope_core.running_sum import RunningSum
from syntope_core.store import cache
from syntope_core.wordclasses import word_uses
from syntope_jobs.corpus.opening import open_shards
from syntope_jobs.corpus.text import Text
from syntope_jobs.runs.job import Job
from syntope_workers.runtime.calls import ActorCall
from syntope_workers.runtime.executor import Pool
from syntope_workers.tagging import in_context as tasks
from syntope_workers.tagging.tagger import ActorTagger


@dataclass(frozen=True)
class CorpusUses:
    """The sums of `word_uses` over a corpus. Their size goes by its words, and not its tokens."""

    counts: pl.DataFrame
    examples: pl.DataFrame
    pairs: Floats  # [a, b] counts class a before class b. The last is the sentence boundary

    @property
    def tokens(self) -> Int64s:
        """Each class's number of tokens."""
        return self.pairs[:-1].sum(axis=1).astype(np.int64)

    def renumbered(self, number_of_class: Int32s) -> "CorpusUses":
        counts, examples = (
            table.with_columns(pl.Series("class", number_of_class).gather(table["class"]))
            for table in (self.counts, self.examples)
        )
        order = np.append(np.argsort(number_of_class), len(number_of_class))
        return CorpusUses(counts, examples, self.pairs[np.ix_(order, order)])

    def share_outside_commonest_class(self) -> float:
        """Of all tokens, those that one class for each word would put elsewhere."""
        in_commonest = self.counts.group_by("word").agg(pl.max("count"))["count"].sum()
        return 1 - int(in_commonest) / int(self.tokens.sum())


def classify_corpus(
    corpus: Corpus, text: Text, tagger: ActorTagger, pool: Pool, job: Job
) -> CorpusUses:
    """One pass of the model over the sentences that the tagger does not remember."""
    # A resumed run can keep its shards only if it has found the very same classes.
    size = tagger.shard_size(corpus.size, pool.is_on_gpus)
    folder = f"{job.checkpoints.folder}/uses-{cache.content_key(tagger.portable.to_bytes())}-{size}"
    shared = pool.share(tagger)
    calls = (
        ActorCall(tasks.write_uses, shard, shared, text.vocabulary_uri, f"{folder}/{number}.arrow")
        for number, shard in enumerate(open_shards(corpus, job, size))
    )
    counts, examples = RunningSum(word_uses.add_counts), RunningSum(word_uses.add_examples)
    pairs = np.zeros((len(tagger.portable.model.tags) + 1,) * 2)
    unread: Counter[str] = Counter()
    with job.report.step("Classifying tokens", corpus.size, "bytes") as advance:
        results = job.checkpoints.feed_pool(pool, folder, calls)
        for number, (n_bytes, unread_in_shard) in enumerate(results):
            of_words, candidates, neighbours = buckets.read_each(f"{folder}/{number}.arrow")
            counts.add(pl.DataFrame(of_words))
            examples.add(pl.DataFrame(candidates))
            source, target, count = (column.to_numpy() for column in neighbours)
            pairs[source, target] += count
            unread += unread_in_shard
            advance(n_bytes)
    for change, times in unread.items():
        job.report.say(f"{times:,} {change}")
    return CorpusUses(counts.total(), examples.total(), pairs)
