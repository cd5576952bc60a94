"""Tagging gold text with its tags hidden, and counting what came of it."""

import polars as pl

from syntope_core.corpus.shards import Corpus
from syntope_core.reading.report import ReadingReport
from syntope_core.reading.tag_map import TagMap
from syntope_core.running_sum import RunningSum
from syntope_core.tagging.evaluation import add_outcomes
from syntope_core.tagging.writing.conllu import tags_by_field
from syntope_jobs.corpus.opening import open_shards
from syntope_jobs.runs.job import Job
from syntope_jobs.wordclasses.steps import gold
from syntope_workers.runtime.calls import ActorCall
from syntope_workers.runtime.executor import Pool
from syntope_workers.tagging import tagger as tagger_tasks
from syntope_workers.tagging.tagger import ActorTagger


def count_outcomes(
    files: Corpus, tagger: ActorTagger, column: str, pool: Pool, job: Job
) -> pl.DataFrame:
    """(word, predicted, known, labelled, gold, count, example), for the tokens with a gold tag."""
    shared = pool.share(tagger)
    calls = (
        ActorCall(tagger_tasks.count_outcomes, shard, shared, column)
        for shard in open_shards(files, job, tagger.shard_size(files.size, pool.is_on_gpus))
    )
    outcomes = RunningSum(add_outcomes)
    reading = ReadingReport()
    with job.report.step("Tagging the gold text", files.size, "bytes") as advance:
        for n_bytes, of_shard, report in pool.feed(calls):
            outcomes.add(of_shard)
            reading.add(report)
            advance(n_bytes)
    reading.tell(job.report)
    gold_tag = (
        pl.col("gold").str.normalize("NFC").replace(tags_by_field(tagger.portable.model.tags))
    )
    merged = TagMap(files.options.tag_map).merged_away(tagger.portable.model.tags)
    if merged:
        job.report.say(f"--tag-map also renames the tagger's {' '.join(merged)}, as in the gold")
    renamed = outcomes.total().with_columns(gold_tag, pl.col("predicted").replace(merged))
    totals = add_outcomes([renamed]).rename({"gold": "tag"})
    return gold.without_untagged(totals, files, column, job).rename({"tag": "gold"})
