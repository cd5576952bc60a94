"""The page that lists and searches the runs."""

from collections.abc import Iterator
from itertools import islice
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import HTMLResponse

from syntope.labellings import storage
from syntope.pages import html
from syntope.results import subject_of
from syntope.server.bodies import for_searching
from syntope.server.responses import site_page
from syntope.server.service import CurrentService
from syntope_core.store.manifest import Manifest
from syntope_core.store.runs import RunStore, is_id

router = APIRouter(include_in_schema=False)
RUNS_A_PAGE = 50


@router.get("/runs")
def runs(
    service: CurrentService,
    before: str | None = None,
    q: str = "",
    retrainings: bool = False,
    run: Annotated[list[str] | None, Query(max_length=RUNS_A_PAGE)] = None,
) -> HTMLResponse:
    """The runs that have every word of `q`, newest first, after the run `before`.

    Each `run` is ticked, and is shown whether or not it is among those.
    """
    store, words, ticked = service.store, for_searching(q).split(), set(filter(is_id, run or []))

    def matches(each: Manifest) -> bool:
        facts = html.text_of_row(each), each.run, *subject_of(each.spec, whole=True)
        text = for_searching(" ".join(facts))
        return all(word in text for word in words)

    listed = store.manifests(before) if retrainings else own_runs(store, before)
    found = list(islice(filter(matches, listed) if words else listed, RUNS_A_PAGE + 1))
    shown = found[:RUNS_A_PAGE]
    others = sorted(ticked - {each.run for each in shown}, reverse=True)
    return site_page(
        service,
        "runs.html",
        "./",
        runs=shown,
        also_ticked=list(store.readable_manifests(others)),
        ticked=ticked,
        older=shown[-1].run if len(found) > RUNS_A_PAGE else None,
        before=before,
        q=q,
        retrainings=retrainings,
    )


def own_runs(store: RunStore, before: str | None = None) -> Iterator[Manifest]:
    """The runs that people started, and not a labelling, newest first."""
    return (run for run in store.manifests(before) if not storage.id_of_retraining(run))
