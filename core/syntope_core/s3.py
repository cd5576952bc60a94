"""S3 through s3fs, with the usual AWS settings."""

from typing import Any

from botocore.exceptions import BotoCoreError
from fsspec.asyn import sync_wrapper
from s3fs import S3FileSystem


class S3(S3FileSystem):  # type: ignore[misc]
    """A lost endpoint or missing keys is an OSError, as any other failing disk's is."""

    async def _call_s3(self, method: str, *arguments: Any, **options: Any) -> Any:
        try:
            return await super()._call_s3(method, *arguments, **options)
        except BotoCoreError as error:
            raise OSError(f"S3: {error}") from None

    call_s3 = sync_wrapper(_call_s3)


def filesystem() -> S3:
    # Other processes write to a store, so listings are never cached. Read-ahead is kept short,
    # since a task reads one bucket from each of many files.
    return S3(use_listings_cache=False, default_block_size=5 << 20)
