"""S3 through s3fs, with the usual AWS settings.

Every request passes through `_retried`, so a failure that lasts is always a `StorageError`. The
methods that this adds to s3fs are those where its own give wrong answers.
"""

import asyncio
import os
import random
import uuid
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from botocore.exceptions import BotoCoreError, ClientError
from botocore.exceptions import ConnectionError as EndpointError
from fsspec.asyn import sync_wrapper
from s3fs import S3FileSystem
from s3fs.core import S3_RETRYABLE_ERRORS

from syntope_core.errors import StorageError

T = TypeVar("T")

# A request is tried at least so many times. The wait doubles, so all of them take about 6 seconds.
FEWEST_TRIES, FIRST_WAIT, LONGEST_WAIT = 7, 0.1, 20
# Beside the 5xx statuses: a timeout, two conditional writes that met, and too many requests.
_PASSING_STATUSES = (408, 409, 429)
_PASSING_CODES = ("InternalError", "RequestTimeout", "ServiceUnavailable", "SlowDown")
_PRECONDITION_FAILED = 412
_MOST_KEYS_IN_A_DELETE = 1000  # S3's limit


def _reply_of(error: BaseException) -> tuple[int, str]:
    """The HTTP status and error code behind an error of s3fs. The status is 0 if none came."""
    cause = error if isinstance(error, ClientError) else error.__cause__
    if not isinstance(cause, ClientError):
        return 0, ""
    status = cause.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
    return status, cause.response.get("Error", {}).get("Code", "")


def _may_pass(error: Exception) -> bool:
    """Whether the same request could succeed a moment later."""
    status, code = _reply_of(error)
    if status:
        return status >= 500 or status in _PASSING_STATUSES or code in _PASSING_CODES
    return isinstance(error, (EndpointError, ConnectionError, TimeoutError, *S3_RETRYABLE_ERRORS))


async def _retried(request: Callable[[], Awaitable[T]], place: str) -> T:
    """Make a request until S3 gives a real answer, which may be that a key is absent or denied."""
    tries = max(FEWEST_TRIES, int(os.environ.get("AWS_MAX_ATTEMPTS", 0)))
    failures = 0
    while True:
        try:
            return await request()
        except Exception as error:
            if isinstance(error, BotoCoreError) and not _may_pass(error):  # such as missing keys
                raise StorageError(f"S3: {error}") from None
            if not _may_pass(error):
                raise
            failures += 1
            if failures == tries:
                cause = error.__cause__ if _reply_of(error)[0] and error.__cause__ else error
                raise StorageError(f"S3: {cause} (s3://{place}, tried {tries} times)") from None
        wait = min(FIRST_WAIT * 2 ** (failures - 1), LONGEST_WAIT)
        await asyncio.sleep(wait * random.uniform(0.5, 1.5))


def _raise_unless_absent(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError):
        raise error


@dataclass(frozen=True)
class _ReceivedBody:
    """The body of a reply that has arrived whole, with the two methods that s3fs calls on one."""

    content: bytes

    async def read(self) -> bytes:
        return self.content

    def close(self) -> None:
        pass


class S3(S3FileSystem):  # type: ignore[misc]
    """Paths are `bucket/key`, as in s3fs."""

    retries = 1  # `_retried` does the retrying

    async def _call_s3(self, method: str, *arguments: Any, **options: Any) -> Any:
        send = partial(super()._call_s3, method, *arguments, **options)

        async def request() -> Any:
            reply = await send()
            if method == "get_object":  # a connection can also break in the middle of the body
                body = reply["Body"]
                try:
                    reply["Body"] = _ReceivedBody(await body.read())
                finally:
                    body.close()
            return reply

        place = f"{options.get('Bucket', '')}/{options.get('Key', options.get('Prefix', ''))}"
        return await _retried(request, place)

    call_s3 = sync_wrapper(_call_s3)

    async def _lsdir(self, path: str, *arguments: Any, **options: Any) -> Any:
        """s3fs lists through a paginator, and not through `_call_s3`."""
        return await _retried(partial(super()._lsdir, path, *arguments, **options), path)

    def _walk(self, *arguments: Any, **options: Any) -> Any:
        """fsspec, which walks to match a glob, would leave out a folder that it fails to list."""
        return super()._walk(*arguments, **options | {"on_error": _raise_unless_absent})

    def read_range(self, path: str, byte_range: str | None = None) -> bytes:
        """A key's content in one request, or a part such as `0-99` or `-100`, the last hundred."""
        bucket, _, key = path.partition("/")
        part = {"Range": f"bytes={byte_range}"} if byte_range else {}
        try:
            return self.call_s3("get_object", Bucket=bucket, Key=key, **part)["Body"].content
        except OSError as error:
            if _reply_of(error)[1] == "InvalidRange":  # it starts past the end
                return b""
            raise

    def create_once(self, path: str, content: bytes) -> bool:
        """Write a key unless it exists, and say whether this call was the one that wrote it.

        A put can be stored although its reply is lost, and its retry then finds the key taken. So
        the key carries a random mark, by which the caller knows its own.
        """
        bucket, _, key = path.partition("/")
        where, mark = {"Bucket": bucket, "Key": key}, uuid.uuid4().hex
        try:
            self.call_s3(
                "put_object", **where, Body=content, IfNoneMatch="*", Metadata={"writer": mark}
            )
        except OSError as error:
            was_taken = _reply_of(error)[0] == _PRECONDITION_FAILED
            if not was_taken and not isinstance(error, StorageError):
                raise
            try:
                metadata = self.call_s3("head_object", **where)["Metadata"]
            except FileNotFoundError:
                if was_taken:  # and has been removed since
                    return self.create_once(path, content)
                raise error from None
            return any(name.lower() == "writer" and v == mark for name, v in metadata.items())
        return True

    def delete_keys(self, paths: Sequence[str]) -> None:
        """Delete keys of one bucket. s3fs would take them for globs, and drop each key's error."""
        for start in range(0, len(paths), _MOST_KEYS_IN_A_DELETE):
            some = [path.partition("/") for path in paths[start : start + _MOST_KEYS_IN_A_DELETE]]
            bucket, keys = some[0][0], [{"Key": key} for _, _, key in some]
            reply = self.call_s3(
                "delete_objects", Bucket=bucket, Delete={"Objects": keys, "Quiet": True}
            )
            for failure in reply.get("Errors", []):
                if failure["Code"] not in _PASSING_CODES:
                    cause = failure.get("Message", failure["Code"])
                    raise StorageError(f"S3: cannot delete s3://{bucket}/{failure['Key']}: {cause}")
                self.call_s3("delete_object", Bucket=bucket, Key=failure["Key"])


def filesystem() -> S3:
    """The process's one client. Other processes write to a store, so listings are never cached."""
    return S3(
        use_listings_cache=False,
        default_block_size=5 << 20,  # the smallest part of an upload that S3 takes
        config_kwargs={"retries": {"total_max_attempts": 1}},
    )
