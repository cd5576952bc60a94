from collections import Counter

import pytest

import syntope


@pytest.fixture
def read(write):
    """A file's sentences with their counts, as a `count` job finds them. It keeps its last run."""

    def sentences(name, content=None, **options):
        if content is not None:
            write(name, content)
        sentences.run = syntope.count(name, unit="sentence", **options)
        rows = sentences.run.table("sequences").rows()
        sentences.warnings = "\n".join(sentences.run.warnings)
        sentences.log = "\n".join(sentences.run.logs())
        return Counter({"|".join(words): count for words, count in rows})

    return sentences
