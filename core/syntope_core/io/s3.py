"""Access to S3 through s3fs, with the usual AWS settings.

Every request passes through `_retried`, so a failure that lasts is always a `StorageError`. The
class `S3` adds a method only where s3fs would give a wrong answer. It overrides one private name,
`_call_s3`, since that is the only way to retry the requests of s3fs's own open files.
"""

import asyncio
import os
import random
import uuid
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import botocore.session
from botocore.exceptions import BotoCoreError, ClientError
from botocore.exceptions import ConnectionError as EndpointError
from fsspec.asyn import sync_wrapper
from s3fs import S3FileSystem
from s3fs.core import S3_RETRYABLE_ERRORS

from syntope_core.errors import StorageError

T = TypeVar("T")

# The wait between tries doubles, so seven tries take about 6 seconds. AWS_MAX_ATTEMPTS adds more.
FEWEST_TRIES = 7
FIRST_WAIT = 0.1  # seconds
LONGEST_WAIT = 20  # seconds
# Beside the 5xx statuses: a timeout, two conditional writes that met, and too many requests.
_TRANSIENT_STATUSES = (408, 409, 429)
_TRANSIENT_CODES = ("InternalError", "RequestTimeout", "ServiceUnavailable", "SlowDown")
_BAD_REQUEST = 400
_FORBIDDEN = 403
_PRECONDITION_FAILED = 412
# The refusals that are about the file that was asked for. Any other, such as for an expired token
# or a wrong clock, is a fault of the machine, and must not count as bad input.
_STATUSES_ABOUT_THE_FILE = (404, _PRECONDITION_FAILED, 416)
_CODES_ABOUT_THE_FILE = (
    "AccessDenied",
    "InvalidBucketName",
    "InvalidObjectState",
    "KeyTooLongError",
)
_MOST_KEYS_IN_A_DELETE = 1000  # S3's limit
# A file of up to so many bytes is held in memory and sent with one PUT. A larger one is sent in
# parts, and S3 keeps the parts of a writer that is killed, until a rule of the bucket removes them.
LARGEST_PUT = 64 << 20


def _status_and_code(error: BaseException) -> tuple[int, str]:
    """The HTTP status and error code behind an error of s3fs. The status is 0 if none came."""
    cause = error if isinstance(error, ClientError) else error.__cause__
    if not isinstance(cause, ClientError):
        return 0, ""
    status = cause.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
    return status, cause.response.get("Error", {}).get("Code", "")


def _is_transient(error: Exception) -> bool:
    """Whether the same request could succeed a moment later."""
    status, code = _status_and_code(error)
    if status:
        return status >= 500 or status in _TRANSIENT_STATUSES or code in _TRANSIENT_CODES
    return isinstance(error, (EndpointError, ConnectionError, TimeoutError, *S3_RETRYABLE_ERRORS))


async def _retried(request: Callable[[], Awaitable[T]], place: str) -> T:
    """Repeat a request until S3 gives a real answer, even that a key is absent or denied.

    `place` is the bucket and key, for the error that is raised when all tries have failed.
    """
    tries = max(FEWEST_TRIES, int(os.environ.get("AWS_MAX_ATTEMPTS", 0)))
    failures = 0
    while True:
        try:
            return await request()
        except Exception as error:
            if isinstance(error, BotoCoreError) and not _is_transient(error):
                raise StorageError(f"S3: {error}") from None
            if not _is_transient(error):
                status, code = _status_and_code(error)
                if (
                    not status
                    or status in _STATUSES_ABOUT_THE_FILE
                    or code in _CODES_ABOUT_THE_FILE
                ):
                    raise
                raise StorageError(f"S3: {error.__cause__} (s3://{place})") from error.__cause__
            failures += 1
            if failures == tries:
                cause = error.__cause__ if _status_and_code(error)[0] and error.__cause__ else error
                raise StorageError(f"S3: {cause} (s3://{place}, tried {tries} times)") from None
        wait = min(FIRST_WAIT * 2 ** (failures - 1), LONGEST_WAIT)
        await asyncio.sleep(wait * random.uniform(0.5, 1.5))


def _has_keys() -> bool:
    """Whether AWS's settings give this process keys: by variables, a profile or a role."""
    try:
        return botocore.session.get_session().get_credentials() is not None
    except BotoCoreError as error:  # such as a key without its secret
        raise StorageError(f"S3: {error}") from None


@dataclass(frozen=True)
class _ReceivedBody:
    """The body of a reply that has arrived whole, with the two methods that s3fs calls on one."""

    content: bytes

    async def read(self) -> bytes:
        return self.content

    def close(self) -> None:
        pass


class S3(S3FileSystem):  # type: ignore[misc]
    """The s3fs file system, with retries and exact errors. Paths are `bucket/key`, as in s3fs."""

    anon: bool  # whether s3fs's next session is unsigned
    retries = 1  # `_retried` does the retrying

    def __init__(self, **options: Any) -> None:
        """Without keys, requests go unsigned, which a public bucket accepts."""
        super().__init__(**{"anon": not _has_keys()} | options)
        self._signs = not self.anon

    async def _send(self, request: Callable[[], Awaitable[T]], place: str) -> T:
        """`_retried`. If an unsigned request is refused, this looks for keys again.

        A look-up of an instance's role that fails cannot be told from having no role.
        """
        is_signed = self._signs
        try:
            return await _retried(request, place)
        except OSError as error:
            if is_signed or _status_and_code(error)[0] != _FORBIDDEN:
                raise
        if not await asyncio.to_thread(_has_keys):
            raise StorageError(
                f"S3: s3://{place} needs keys, and none were found; set AWS_ACCESS_KEY_ID and "
                "AWS_SECRET_ACCESS_KEY"
            )
        self.anon = False
        await self.set_session(refresh=True)
        self._signs = True  # only now, since other requests have gone out unsigned meanwhile
        return await _retried(request, place)

    async def _call_s3(self, method: str, *arguments: Any, **options: Any) -> Any:
        """Send one request with retries. The body of a download is read as part of the request."""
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
        return await self._send(request, place)

    call_s3 = sync_wrapper(_call_s3)

    def read_range(
        self, path: str, byte_range: str | None = None, etag: str | None = None
    ) -> bytes:
        """Read a key in one request: whole, or a range such as `0-99` or `-100` (the last 100).

        With an `etag`, a key that has been given other content counts as absent.
        """
        bucket, _, key = path.partition("/")
        options = {"Range": f"bytes={byte_range}"} if byte_range else {}
        if etag:
            options["IfMatch"] = f'"{etag}"'
        try:
            return self.call_s3("get_object", Bucket=bucket, Key=key, **options)["Body"].content
        except OSError as error:
            status, code = _status_and_code(error)
            if status == _PRECONDITION_FAILED or (etag and code == "InvalidRange"):
                raise FileNotFoundError(path) from None
            if code == "InvalidRange":  # it starts past the end
                return b""
            raise

    def head(self, path: str) -> dict[str, Any] | None:
        """A key's `size`, `ETag` and `metadata`, or None. s3fs would go on to look for a folder."""
        bucket, _, key = path.partition("/")
        try:
            reply = self.call_s3("head_object", Bucket=bucket, Key=key) if key else None
        except FileNotFoundError:
            return None
        except StorageError as error:
            if _status_and_code(error)[0] in (_BAD_REQUEST, _FORBIDDEN):
                self.read_range(path, "0-0")  # a refused GET names its cause, and a HEAD cannot
            raise
        if not reply:
            return None
        metadata = {name.lower(): value for name, value in reply["Metadata"].items()}
        return {"size": reply["ContentLength"], "ETag": reply["ETag"], "metadata": metadata}

    def keys(
        self, prefix: str, delimiter: str = "", after: str = ""
    ) -> Iterator[tuple[str, dict[str, Any]]]:
        """The paths that start with a prefix, in order, each with its `size` and `ETag`.

        A request gives 1,000 of them. With a `delimiter` of "/", each deeper folder comes as one
        path that ends with it. `after` leaves out the paths up to that one.
        """
        bucket, _, key_prefix = prefix.partition("/")
        page = {"StartAfter": after.partition("/")[2]} if after else {}
        while True:
            reply = self.call_s3(
                "list_objects_v2", Bucket=bucket, Prefix=key_prefix, Delimiter=delimiter, **page
            )
            for entry in reply.get("Contents", []):
                yield f"{bucket}/{entry['Key']}", {"size": entry["Size"], "ETag": entry["ETag"]}
            for entry in reply.get("CommonPrefixes", []):
                yield f"{bucket}/{entry['Prefix']}", {}
            if not reply["IsTruncated"]:
                return
            page = {"ContinuationToken": reply["NextContinuationToken"]}

    def tree(self, path: str) -> dict[str, dict[str, Any]]:
        """The keys in a folder and below it. If there are none, the key `path` if that exists."""
        inside = dict(self.keys(path.removesuffix("/") + "/"))
        entry = None if inside else self.head(path)
        return {path: entry} if entry else inside

    def copy_key(self, source: str, target: str) -> None:
        """Copy a key in one request, where s3fs first asks for its size."""
        bucket, _, key = target.partition("/")
        source_bucket, _, source_key = source.partition("/")
        original = {"Bucket": source_bucket, "Key": source_key}
        try:
            self.call_s3("copy_object", Bucket=bucket, Key=key, CopySource=original)
        except OSError as error:
            if _status_and_code(error)[1] not in ("InvalidRequest", "EntityTooLarge"):
                raise
            self.cp_file(source, target)  # over 5 GB, which has to be copied in parts

    def create_once(self, path: str, content: bytes) -> bool:
        """Write a key unless it exists, and return whether this call wrote it.

        S3 may store a put whose reply is then lost, and the retry finds the key taken. So the key's
        metadata holds a random mark, by which this call can tell that the key is its own.
        """
        bucket, _, key = path.partition("/")
        where = {"Bucket": bucket, "Key": key}
        mark = uuid.uuid4().hex
        try:
            self.call_s3(
                "put_object", **where, Body=content, IfNoneMatch="*", Metadata={"writer": mark}
            )
        except OSError as error:
            was_taken = _status_and_code(error)[0] == _PRECONDITION_FAILED
            if not was_taken and not isinstance(error, StorageError):
                raise
            if entry := self.head(path):
                return bool(entry["metadata"].get("writer") == mark)
            if was_taken:  # the key existed, but has been removed since
                return self.create_once(path, content)
            raise
        return True

    def delete_keys(self, paths: Sequence[str]) -> None:
        """Delete keys of one bucket. s3fs's `rm` takes keys for globs, and ignores their errors."""
        for start in range(0, len(paths), _MOST_KEYS_IN_A_DELETE):
            batch = [path.partition("/") for path in paths[start : start + _MOST_KEYS_IN_A_DELETE]]
            bucket = batch[0][0]
            keys = [{"Key": key} for _, _, key in batch]
            reply = self.call_s3(
                "delete_objects", Bucket=bucket, Delete={"Objects": keys, "Quiet": True}
            )
            for failure in reply.get("Errors", []):
                if failure["Code"] not in _TRANSIENT_CODES:
                    cause = failure.get("Message", failure["Code"])
                    raise StorageError(f"S3: cannot delete s3://{bucket}/{failure['Key']}: {cause}")
                self.call_s3("delete_object", Bucket=bucket, Key=failure["Key"])


def filesystem() -> S3:
    """The S3 client of this process. It caches no listings, since others write to a store too."""
    return S3(
        use_listings_cache=False,
        default_block_size=5 << 20,  # the smallest part of an upload that S3 takes
        fixed_upload_size=True,  # Cloudflare's R2 refuses parts of uneven sizes
        config_kwargs={
            "retries": {"total_max_attempts": 1},
            "max_pool_connections": 32,
            "request_checksum_calculation": "when_required",  # Google's storage refuses CRC32
        },
    )
