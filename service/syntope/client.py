"""A client of the HTTP API."""

import json
import os
import time
import warnings
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any
from urllib.parse import quote

import httpx
import polars as pl
import pyarrow as pa

from syntope_core.errors import InputError
from syntope_core.io import documents
from syntope_jobs.specs import jobfile

_ROWS_IN_A_PAGE = 20_000


class Client:
    """The token is by default SYNTOPE_TOKEN. What the server refuses raises InputError."""

    def __init__(self, url: str, token: str | None = None, timeout: float = 120) -> None:
        token = token or os.environ.get("SYNTOPE_TOKEN")
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        self.url = url.rstrip("/")
        self._http = httpx.Client(base_url=f"{self.url}/v1", headers=headers, timeout=timeout)

    def __repr__(self) -> str:
        return f"Client({self.url!r})"

    def submit(
        self, spec: Mapping[str, Any] | str | os.PathLike[str], idempotency_key: str | None = None
    ) -> "RemoteRun":
        """Start a job, or a job file's, and return at once. Its paths are the server's."""
        if not isinstance(spec, Mapping):
            spec = jobfile.options(documents.read(os.fspath(spec)), os.fspath(spec))
        job = json.loads(
            json.dumps(dict(spec), default=lambda value: getattr(value, "id", str(value)))
        )
        headers = {"Idempotency-Key": idempotency_key} if idempotency_key else {}
        return RemoteRun(self, self.request("POST", "/jobs", json=job, headers=headers).json())

    def run(self, reference: str) -> "RemoteRun":
        return RemoteRun(self, self.request("GET", f"/runs/{quote(reference, safe='')}").json())

    def runs(self, limit: int | None = None, **filters: str) -> list["RemoteRun"]:
        """Newest first. The filters are kind, status and user."""

        def every(before: dict[str, str]) -> Iterator[RemoteRun]:
            while True:
                page = self.request(
                    "GET", "/runs", params=filters | before | {"limit": "100"}
                ).json()
                yield from (RemoteRun(self, record) for record in page["runs"])
                if not page["next"]:
                    return
                before = {"before": page["next"]}

        return list(islice(every({}), limit))

    def query(self, sql: str) -> pl.DataFrame:
        """One SELECT. A result that the server's limits cut short gives a warning."""
        answer = self.request("POST", "/query", json={"sql": sql}).json()
        if answer["truncated"]:
            warnings.warn(f"only the first {len(answer['rows']):,} rows were sent", stacklevel=2)
        return pl.DataFrame(answer["rows"], infer_schema_length=None)

    def request(self, method: str, path: str, **options: Any) -> httpx.Response:
        try:
            response = self._http.request(method, path, **options)
        except httpx.TransportError as error:
            raise ConnectionError(f"cannot reach {self.url}: {error}") from None
        if response.is_success:
            return response
        is_ours = response.headers.get("content-type") == "application/json"
        message = response.json().get("error") if is_ours else f"HTTP {response.status_code}"
        raise (InputError if response.is_client_error else ConnectionError)(message)


class RemoteRun:
    """A run on a server, as it was when this was made."""

    def __init__(self, client: Client, record: dict[str, Any]) -> None:
        self._client, self._record, self._path = client, record, f"/runs/{record['run']}"
        self.id, self.name, self.kind = record["run"], record["name"], record["kind"]
        self.status, self.error, self.spec = record["status"], record["error"], record["spec"]
        self.metrics, self.warnings = record["metrics"], record["warnings"]
        self.tables = record["tables"]

    def __repr__(self) -> str:
        return f"<RemoteRun {self.name or self.id}: {self.kind}, {self.status}>"

    def to_dict(self) -> dict[str, Any]:
        return self._record

    def wait(self) -> "RemoteRun":
        """The run as it is once it has ended, however it ended."""
        while (now := self._client.run(self.id)).status in ("queued", "running"):
            time.sleep(0.5)
        return now

    def cancel(self) -> "RemoteRun":
        return RemoteRun(self._client, self._client.request("POST", f"{self._path}/cancel").json())

    def resume(self) -> "RemoteRun":
        return RemoteRun(self._client, self._client.request("POST", f"{self._path}/resume").json())

    def logs(self, follow: bool = False) -> Iterator[str]:
        page: dict[str, Any] = {"next": 0, "lines": [""], "status": ""}
        while page["lines"] or (follow and page["status"] in ("queued", "running")):
            time.sleep(0 if page["lines"] else 0.5)
            page = self._get("logs", offset=page["next"]).json()
            yield from page["lines"]

    def table(self, name: str) -> pl.DataFrame:
        pages: list[pa.Table] = []
        while True:
            offset = len(pages) * _ROWS_IN_A_PAGE
            path = f"tables/{quote(name, safe='')}"
            page = self._get(path, format="arrow", offset=offset, limit=_ROWS_IN_A_PAGE)
            pages.append(pa.ipc.open_stream(page.content).read_all())
            if offset + _ROWS_IN_A_PAGE >= int(page.headers["X-Total-Count"]):
                return pl.DataFrame(pa.concat_tables(pages))

    def word(self, word: str) -> dict[str, Any]:
        """Its class, runner-up and classmates."""
        return self._get("words", word=word).json()

    def _get(self, path: str, **parameters: Any) -> httpx.Response:
        return self._client.request("GET", f"{self._path}/{path}", params=parameters)
