"""A client of the HTTP API."""

import json
import os
import time
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any
from urllib.parse import quote

import httpx
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from syntope import server_tokens
from syntope.factors import WithFactors
from syntope_core.errors import InputError
from syntope_core.reading import documents
from syntope_core.store import query_results
from syntope_jobs.specs import jobfile

_ROWS_IN_A_PAGE = 20_000  # the server allows 100,000, but a row may hold a long vector
_POLL_SECONDS = 0.5
_THIS_MACHINE = ("127.0.0.1", "::1", "localhost")
_GOING_ON = ("queued", "running")


def _as_name(value: Any) -> Any:
    """How a value that JSON lacks is sent: a run as its id, and a path as its text."""
    return getattr(value, "id", str(value))


def _in_sql(value: str | int | None) -> str:
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    return "null" if value is None else str(value)


def _with_own_token(request: httpx.Request) -> httpx.Request:
    """Add the token of this user's server at the request's address. A restart changes it."""
    # Someone else may be listening at the other address that `localhost` stands for.
    address = "127.0.0.1" if request.url.host == "localhost" else request.url.host
    if token := server_tokens.find(address, request.url.port or 80):
        request.url = request.url.copy_with(host=address)
        request.headers["Authorization"] = f"Bearer {token}"
    return request


class Client:
    """A connection to `syntope serve`, by its address or by the link that it printed.

    The token is by default that in the link, or else in SYNTOPE_TOKEN, or else that of the server
    which this user has started at that address.

    A request that the server refuses raises InputError. A server that fails, or that cannot be
    reached, raises ConnectionError.
    """

    def __init__(self, url: str, token: str | None = None, timeout: float = 120) -> None:
        link = httpx.URL(url)
        token = token or link.params.get("token") or os.environ.get("SYNTOPE_TOKEN")
        self.url = str(link.copy_with(userinfo=b"", query=None)).rstrip("/")  # with no secret
        password = (link.username, link.password) if link.userinfo else None
        self._http = httpx.Client(
            base_url=f"{self.url}/v1",
            headers={"Authorization": f"Bearer {token}"} if token else {},
            auth=password or (None if token else _with_own_token),
            timeout=timeout,
            trust_env=link.host not in _THIS_MACHINE,  # or HTTP_PROXY would be sent the token
        )

    def __repr__(self) -> str:
        return f"Client({self.url!r})"

    def submit(
        self, spec: Mapping[str, Any] | str | os.PathLike[str], idempotency_key: str | None = None
    ) -> "RemoteRun":
        """Start a job, given as a mapping or as a job file, and return without waiting.

        The job's paths are read on the server. Submissions that have the same `idempotency_key`
        make only one run.
        """
        if not isinstance(spec, Mapping):
            spec = jobfile.options(documents.read(os.fspath(spec)), os.fspath(spec))
        job = json.loads(json.dumps(dict(spec), default=_as_name))
        headers = {"Idempotency-Key": idempotency_key} if idempotency_key else {}
        return RemoteRun(self, self.request("POST", "/jobs", json=job, headers=headers).json())

    def upload(self, path: str | os.PathLike[str]) -> str:
        """Send a file of this computer to the server, and return its name for jobs to use."""
        with open(path, "rb") as file:
            name = {"name": os.path.basename(path)}
            return self.request("POST", "/uploads", params=name, content=file).json()["file"]

    def run(self, reference: str) -> "RemoteRun":
        """Find a run by its name, its id or a unique prefix of its id."""
        return RemoteRun(self, self.request("GET", f"/runs/{quote(reference, safe='')}").json())

    def runs(self, limit: int | None = None, **filters: str) -> list["RemoteRun"]:
        """The server's runs, newest first. The filters are `kind`, `status` and `user`."""
        return list(islice(self._all_runs(filters), limit))

    def _all_runs(self, filters: dict[str, str]) -> Iterator["RemoteRun"]:
        """Yield the matching runs, asking for each page only when it is needed."""
        parameters = filters | {"limit": "100"}
        while True:
            page = self.request("GET", "/runs", params=parameters).json()
            for record in page["runs"]:
                yield RemoteRun(self, record)
            if not page["next"]:
                return
            parameters["before"] = page["next"]

    def query(self, sql: str) -> pl.DataFrame:
        """Run one SQL SELECT over the server's store, and download its whole result."""
        response = self.request("POST", "/query", json={"sql": sql, "format": "parquet"})
        return query_results.as_frame(pq.read_table(pa.BufferReader(response.content)))

    def request(self, method: str, path: str, **options: Any) -> httpx.Response:
        """Send a request to a path under /v1. The `options` are those of httpx."""
        try:
            response = self._http.request(method, path, **options)
        except httpx.TransportError as error:
            raise ConnectionError(f"cannot reach {self.url}: {error}") from None
        if response.is_success:
            return response
        # syntope answers an error in JSON. Anything else comes from a proxy or another server.
        is_ours = response.headers.get("content-type") == "application/json"
        message = response.json().get("error") if is_ours else f"HTTP {response.status_code}"
        if response.is_client_error:
            raise InputError(message)
        raise ConnectionError(message)


class RemoteRun(WithFactors):
    """A run on a server. Its attributes are those of the moment this object was made."""

    def __init__(self, client: Client, record: dict[str, Any]) -> None:
        self._client = client
        self._record = record
        self._path = f"/runs/{record['run']}"
        self.id = record["run"]
        self.name = record["name"]
        self.kind = record["kind"]
        self.status = record["status"]
        self.error = record["error"]
        self.spec = record["spec"]
        self.metrics = record["metrics"]
        self.warnings = record["warnings"]
        self.tables = record["tables"]

    def __repr__(self) -> str:
        return f"<RemoteRun {self.name or self.id}: {self.kind}, {self.status}>"

    def to_dict(self) -> dict[str, Any]:
        """The run's record as JSON values."""
        return self._record

    def wait(self) -> "RemoteRun":
        """Wait until the run has ended, in success or not, and return it as it is then."""
        while True:
            current = self._client.run(self.id)
            if current.status not in _GOING_ON:
                return current
            time.sleep(_POLL_SECONDS)

    def cancel(self) -> "RemoteRun":
        """Stop the run, and return it as it is then. It can be resumed."""
        return RemoteRun(self._client, self._client.request("POST", f"{self._path}/cancel").json())

    def resume(self) -> "RemoteRun":
        """Continue a run that was cancelled, was interrupted or failed, without waiting for it."""
        return RemoteRun(self._client, self._client.request("POST", f"{self._path}/resume").json())

    def logs(self, follow: bool = False) -> Iterator[str]:
        """The lines of the run's log. With `follow`, they keep coming until the run has ended."""
        offset = 0
        while True:
            page = self._get("logs", offset=offset).json()
            yield from page["lines"]
            offset = page["next"]
            if not page["lines"]:
                if not follow or page["status"] not in _GOING_ON:
                    return
                time.sleep(_POLL_SECONDS)

    def table(self, name: str) -> pl.DataFrame:
        """Download one of the run's tables whole, a page at a time."""
        pages: list[pa.Table] = []
        while True:
            offset = len(pages) * _ROWS_IN_A_PAGE
            path = f"tables/{quote(name, safe='')}"
            page = self._get(path, format="arrow", offset=offset, limit=_ROWS_IN_A_PAGE)
            pages.append(pa.ipc.open_stream(page.content).read_all())
            if offset + _ROWS_IN_A_PAGE >= int(page.headers["X-Total-Count"]):
                return pl.DataFrame(pa.concat_tables(pages))

    def _rows_where(self, table: str, **values: str | int | None) -> pl.DataFrame:
        tests = [
            f'"{column}" is not distinct from {_in_sql(value)}'
            for column, value in {"run": self.id, **values}.items()
        ]
        return self._client.query(f"select * from {table} where {' and '.join(tests)}")

    def word(self, word: str) -> dict[str, Any]:
        """Look up a word's class, its next best class, and other words of its class."""
        return self._get("words", word=word).json()

    def _get(self, path: str, **parameters: Any) -> httpx.Response:
        return self._client.request("GET", f"{self._path}/{path}", params=parameters)
