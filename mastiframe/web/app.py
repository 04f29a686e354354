"""The Starlette application: routes, static files, error pages and background work."""

from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager

import msgspec
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from mastiframe.errors import ConflictError, MastiframeError, NotFoundError
from mastiframe.web.guards import RequestGuard
from mastiframe.web.responses import AppState, Context
from mastiframe.web.routes import cows, imports, review, teach, today

_STATUS_BY_ERROR = {
    NotFoundError: 404,
    ConflictError: 409,
    MastiframeError: 400,
    msgspec.MsgspecError: 400,
    OverflowError: 400,  # an id that exceeds SQLite's integers
    ClientDisconnect: 400,
    OSError: 500,
}


def _render_error(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        status, message = error.status_code, error.detail
    else:
        status = next(code for kind, code in _STATUS_BY_ERROR.items() if isinstance(error, kind))
        message = str(error)
    if "text/html" not in request.headers.get("accept", ""):
        return PlainTextResponse(message, status)
    return Context(request).render_page("error.jinja", status, message=message)


def create_app(
    state: AppState, host_names: Collection[str] = (), token: str | None = None
) -> ASGIApp:
    """Return the application behind a `RequestGuard` with these `host_names` and `token`."""

    @asynccontextmanager
    async def run_background_work(app: Starlette) -> AsyncIterator[None]:
        today.restart_watching(state)
        state.proposer.get_status()  # its imports would delay the first page
        try:
            yield
        finally:
            state.jobs.cancel_jobs()
            state.proposer.stop_embedding()

    # The report's style sheets are beside its templates.
    files = StaticFiles(
        packages=[("mastiframe.web", "static"), ("mastiframe.reporting", "templates")]
    )
    routes = [route for module in (today, imports, review, cows, teach) for route in module.routes]
    app = Starlette(
        routes=[*routes, Mount("/static", files)],
        exception_handlers=dict.fromkeys((HTTPException, *_STATUS_BY_ERROR), _render_error),
        lifespan=run_background_work,
    )
    app.state.application = state
    return RequestGuard(app, host_names, token)
