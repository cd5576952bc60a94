"""Knowing a file by its content, wherever it lies and whenever it was written."""

import hashlib
from collections.abc import Iterable

from syntope_core.io import streams
from syntope_core.io.sources import Source


def digests_of(sources: Iterable[Source]) -> list[str]:
    """The MD5 of each file as it is stored, which is also the ETag of its plain upload to S3."""
    digests = []
    for source in sources:
        digest = hashlib.md5(usedforsecurity=False)
        for chunk in streams.stored(source):
            digest.update(chunk)
        digests.append(digest.hexdigest())
    return digests
