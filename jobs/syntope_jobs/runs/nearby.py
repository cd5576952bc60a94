"""A job's stand-in for a store on S3: a folder on its own machine, with the store's layout.

A small job makes its files about as fast as it could send them. So it writes and reads them
nearby, and its driver uploads those that are to be kept while the work goes on.
"""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

from syntope_core.io import files
from syntope_core.store import cache

_UPLOADS_AT_ONCE = 12  # each holds a file of some megabytes in memory


class Nearby:
    """The stand-in in a `folder`. If that is the store itself, there is nothing to upload."""

    def __init__(self, folder: str, store: str) -> None:
        self._folder = folder
        self._store = store
        self._threads = ThreadPoolExecutor(_UPLOADS_AT_ONCE)
        self._uploads: list[Future[None]] = []

    def __call__(self, uri: str) -> str:
        """Where to keep a file or folder of the store that `resume` can do without."""
        return uri.replace(self._store, self._folder, 1)

    @contextmanager
    def uploading(self) -> Iterator[None]:
        """The block's end waits for every upload, and raises the error of one that failed."""
        with self._threads:
            try:
                yield
            except KeyboardInterrupt:  # nobody is to wait for a store that may have stalled
                self._threads.shutdown(cancel_futures=True)
                raise
        for upload in self._uploads:
            upload.result()

    def upload(self, uris: Iterable[str], after: Sequence[Future[None]] = ()) -> None:
        """Begin to copy files to their places in the store, unless they are there."""
        for uri in filter(self._is_outside_store, uris):
            self._uploads.append(self._threads.submit(self._copy, uri, after))

    def upload_entry(self, entry: str) -> None:
        """The same for a cache's complete entry. Its record goes only once all else has arrived."""
        if self._is_outside_store(entry):
            uris = files.tree(entry).keys()
            records = {uri for uri in uris if uri.endswith(cache.RECORD)}
            self.upload(uris - records)
            self.upload(records, after=list(self._uploads))

    def _is_outside_store(self, uri: str) -> bool:
        return not uri.startswith(self._store)

    def _copy(self, uri: str, after: Sequence[Future[None]]) -> None:
        for upload in after:
            upload.result()
        files.write(uri.replace(self._folder, self._store, 1), files.read(uri))
