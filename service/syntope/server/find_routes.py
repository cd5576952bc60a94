"""Searching a tagged run at once: the route, and the page with a concordance."""

import asyncio
import json
from functools import partial
from tempfile import TemporaryFile
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response
from fastapi.concurrency import run_in_threadpool

from syntope.pages import html
from syntope.server import limits, queries
from syntope.server.bodies import Json, Offset
from syntope.server.downloads import spooled
from syntope.server.first_matches import Search
from syntope.server.responses import page_response
from syntope.server.service import CurrentService, Service
from syntope_core.errors import InputError
from syntope_core.finding import scope
from syntope_core.store.manifest import Manifest
from syntope_jobs.specs.find import USUAL_CONTEXT, WIDEST_CONTEXT

router = APIRouter(dependencies=[Depends(limits.SEARCH, scope="function")])
_MATCHES_A_PAGE = 50
_CONTEXT_ON_A_PAGE = 8  # tokens, which fill a wide screen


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
    """A mistake is shown under the pattern, which stays there to be mended."""
    tagged = await run_in_threadpool(_tagged_run, service, run)
    asked = Search(service.store.uri, tagged, pattern, _CONTEXT_ON_A_PAGE, offset, _MATCHES_A_PAGE)
    answer, mistake = None, None
    if pattern.strip():
        try:
            answer = await asyncio.wrap_future(
                service.query_threads.submit(_answer, service, asked)
            )
        except InputError as error:
            mistake = str(error)
    values = {"asked": asked, "answer": answer, "mistake": mistake, "label": scope.label_of(tagged)}
    page = html.render_page("find.html", "../../", is_writable=service.is_writable, **values)
    return page_response(page, 400 if mistake else 200)


def _tagged_run(service: Service, reference: str) -> Manifest:
    run = service.store.find(reference, "tokens")
    scope.require_tagged(service.store, run)
    return run


def _answer(service: Service, asked: Search) -> Json:
    with TemporaryFile() as file:
        queries.run(service, asked, file)
        file.seek(0)
        return json.load(file)
