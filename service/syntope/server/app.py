"""The application: its routes, its guard and its metrics."""

import time

import prometheus_client as prometheus
from fastapi import FastAPI
from fastapi.responses import PlainTextResponse
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

import syntope
from syntope.server import (
    errors,
    find_routes,
    form_routes,
    page_routes,
    routes,
    run_list,
    table_routes,
    upload_routes,
)
from syntope.server.guards import Guard
from syntope.server.labelling import corpus_routes, sentence_routes
from syntope.server.labelling import pages as label_pages
from syntope.server.labelling import routes as label_routes
from syntope.server.run_metrics import RunMetrics
from syntope.server.service import Service

# The second keeps a page's address, which may hold the token, from any other site.
_HEADERS = {"X-Content-Type-Options": "nosniff", "Referrer-Policy": "same-origin"}


def create(service: Service, token: str | None) -> FastAPI:
    """Build the application. With a `token`, every request except /health must carry it."""
    # FastAPI's own documentation pages would load their scripts from another site.
    app = FastAPI(title="syntope", version=syntope.__version__, docs_url=None, redoc_url=None)
    app.state.service = service
    app.state.queues = {}  # by route; see `limits`
    of_the_api = (routes, upload_routes, table_routes, find_routes)
    of_labelling = (label_routes, label_pages, sentence_routes, corpus_routes)
    for module in (*of_the_api, *of_labelling, form_routes, run_list, page_routes):
        app.include_router(module.router)
    for kind in errors.HANDLED:
        app.add_exception_handler(kind, errors.answer_error)
    settings = service.settings
    app.add_middleware(Guard, hosts=[settings.host, *settings.allowed_host], token=token)
    _add_monitoring(app, service)  # last, so that it also sees what the guard refuses
    return app


class _Timing:
    """Middleware that times every request, however it ends."""

    def __init__(self, app: ASGIApp, seconds: prometheus.Histogram) -> None:
        self._app = app
        self._seconds = seconds

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began, status = time.perf_counter(), 500

        async def noting_status(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        try:
            await self._app(scope, receive, noting_status)
        finally:
            if scope["type"] == "http":
                route = getattr(scope.get("route"), "path", "other")
                self._seconds.labels(route, status).observe(time.perf_counter() - began)


def _add_monitoring(app: FastAPI, service: Service) -> None:
    """Add /health and /metrics, and time every request for the latter."""
    registry = prometheus.CollectorRegistry()
    seconds = prometheus.Histogram(
        "syntope_request_seconds", "Time to answer", ["route", "status"], registry=registry
    )
    registry.register(RunMetrics(service.store))

    app.add_middleware(_Timing, seconds=seconds)

    @app.get("/health")
    async def health() -> dict[str, str]:
        """Say that the server is alive. This route needs no token."""
        return {"status": "ok"}

    @app.get("/metrics", response_class=PlainTextResponse)
    def metrics() -> bytes:
        """Request times, and the jobs' progress, retries and failures, in Prometheus's format."""
        return prometheus.generate_latest(registry)
