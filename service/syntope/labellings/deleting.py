"""Deleting a labelling for good, while other pages and servers may still be adding to it.

1. A `Deletion` takes the next number among its records, so no unseen answer can come before it.
2. The file `deleted` is created, and stays. Whoever adds a file looks for that one afterwards, and
   takes their own back if it is there.
3. Its runs and files are removed. That can be repeated, and `clean` does so.
"""

from collections.abc import Iterable
from contextlib import suppress
from uuid import uuid4

from syntope.labellings import storage
from syntope.labellings.records import Deletion, Round
from syntope.labellings.storage import Labelling
from syntope_core.errors import Conflict, Deleted, NotFound
from syntope_core.io import files
from syntope_core.store import upkeep
from syntope_core.store.runs import RunStore, is_id
from syntope_jobs.runs import lifecycle


def delete(store: RunStore, labelling: Labelling, n_records: int) -> None:
    """Delete a labelling that is put away, unless it has other than `n_records` records."""
    with suppress(Deleted):  # by someone else, or by a request that was cut short
        labelling.add(Deletion(id=uuid4().hex, labeller="the-server", records=n_records))
    files.create(storage.mark_of_deletion(store, labelling.id), b"")
    _remove(store, labelling.id)


def withdraw_if_deleted(store: RunStore, id: str, runs: Iterable[str]) -> None:
    """For whoever has just given a labelling files and runs, which a deletion may have missed."""
    if storage.is_deleted(store, id):
        _remove(store, id, runs)


def remove_remains(store: RunStore) -> int:
    """Finish the deletions that were cut short. Returns the bytes freed."""
    ids = filter(is_id, files.names_in(f"{store.uri}/labels"))
    return sum(_remove(store, id) for id in ids if storage.is_deleted(store, id))


def _remove(store: RunStore, id: str, further_runs: Iterable[str] = ()) -> int:
    """The runs go before the files that name them. One that another run needs is kept."""
    folder = storage.folder_of(store, id)
    freed = files.remove(f"{folder}/labelling.json")
    sizes = files.tree(folder)
    del sizes[storage.mark_of_deletion(store, id)]
    newest_first = sorted({*_runs_named_in(sizes, folder), *further_runs}, reverse=True)
    for run in store.readable_manifests(newest_first):
        with suppress(Conflict, NotFound):
            run = lifecycle.cancel(run, store) if run.is_active else run
        with suppress(Conflict):
            freed += upkeep.delete(store, store.load(run.run) or run)
    if any(run.is_active for run in store.readable_manifests(newest_first)):
        # One that is publishing its tables cannot be cancelled. `clean` will find it by these.
        sizes = {uri: size for uri, size in sizes.items() if not _runs_named_in([uri], folder)}
    files.remove_each(list(sizes))
    files.remove_empty_folders(folder)
    return freed + sum(sizes.values())


def _runs_named_in(uris: Iterable[str], folder: str) -> list[str]:
    """Those of its retrainings, and those that tagged its text."""
    runs: list[str] = []
    for uri in uris:
        within, _, name = uri.removeprefix(f"{folder}/").rpartition("/")
        if within == "taggings" and is_id(run := name.removesuffix(".json")):
            runs.append(run)
        elif within == "rounds" and name.endswith(".json"):
            with suppress(FileNotFoundError):  # another server is removing it too
                runs += Round.model_validate_json(files.read(uri)).runs.values()
    return runs
