"""Searching a tagged run at once: the route, and the page with a concordance."""

from functools import partial
from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, Query, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse

from syntope.pages import html
from syntope.server import concordances, limits, queries
from syntope.server.bodies import Offset
from syntope.server.downloads import spooled
from syntope.server.first_matches import Search
from syntope.server.labelling import tagged_text
from syntope.server.responses import page_response
from syntope.server.service import CurrentService, Service
from syntope_core.finding import scope
from syntope_core.store.manifest import Manifest
from syntope_jobs.specs.find import USUAL_CONTEXT, WIDEST_CONTEXT

router = APIRouter(dependencies=[Depends(limits.SEARCH, scope="function")])


@router.get("/v1/runs/{run}/find")
async def find(
    service: CurrentService,
    run: str,
    pattern: str,
    context: Annotated[int, Query(ge=0, le=WIDEST_CONTEXT)] = USUAL_CONTEXT,
    offset: Offset = 0,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 20,
) -> Response:
    """Get the first matches of a pattern in a tag run. `truncated` says if there may be more."""
    tagged = await run_in_threadpool(_tagged_run, service, run)
    asked = Search(service.store.uri, tagged, pattern, context, offset, limit)
    return await spooled(partial(queries.run, service, asked), "json", service.query_threads)


@router.get("/runs/{run}/find", include_in_schema=False)
async def concordance(
    service: CurrentService, run: str, pattern: str = "", offset: Offset = 0
) -> Response:
    tagged = await run_in_threadpool(_tagged_run, service, run)
    if labelling := await run_in_threadpool(tagged_text.id_of_tagging, tagged, service.store):
        query = urlencode({"pattern": pattern, "offset": offset})  # there it has the corrections
        return RedirectResponse(f"../../labels/{labelling}/corpus?{query}")
    found = await concordances.search(service, tagged, pattern, offset)
    page = html.render_page("find.html", "../../", is_writable=service.is_writable, search=found)
    return page_response(page, 400 if found.mistake else 200)


def _tagged_run(service: Service, reference: str) -> Manifest:
    run = service.store.find(reference, "tokens")
    scope.require_tagged(service.store, run)
    return run
