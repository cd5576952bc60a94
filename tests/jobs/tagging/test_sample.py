"""The tagger's sample goes by a corpus's sentences, and not by its shards."""

from types import SimpleNamespace
from unittest.mock import MagicMock

import polars as pl
import pytest

from syntope_core.corpus import shards
from syntope_core.io import sources
from syntope_core.reading.options import ReadingOptions
from syntope_jobs.tagging.steps.sampling import draw_sample
from tests import languages

SENTENCES = languages.sentences(200)


@pytest.mark.parametrize("shard_size", [200, 3000, 100_000])
@pytest.mark.parametrize("n_tokens", [23, 100, 100_000])
def test_the_sample_is_the_sentences_with_the_lowest_hashes(
    write, monkeypatch, shard_size, n_tokens
):
    monkeypatch.setattr(shards, "shard_size", lambda total: shard_size)
    texts = pl.Series(sorted({"\n".join(sentence) for sentence in SENTENCES}))
    wanted = []
    for text in texts.gather(texts.hash().arg_sort()):
        if sum(map(len, wanted)) + len(text.split()) > n_tokens:
            break
        wanted.append(text.split())

    source = sources.describe(str(write("a.txt", languages.text(SENTENCES))))
    corpus = shards.Corpus((source,), ReadingOptions(tokenize="spaces"))
    executor = SimpleNamespace(run=lambda tasks: (task.run() for task in tasks))
    assert draw_sample(corpus, n_tokens, MagicMock(executor=executor)).to_list() == wanted
