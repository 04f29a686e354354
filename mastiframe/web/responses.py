"""What the routes share: the application's state, request parsing and page rendering."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Annotated, Any
from urllib.parse import parse_qsl, urlencode

import msgspec
from jinja2 import ChoiceLoader, Environment, PackageLoader
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from mastiframe import limits
from mastiframe._version import __version__
from mastiframe.api.box_prompt import OutlineProposer
from mastiframe.api.workspace import Workspace
from mastiframe.reporting.html import get_environment
from mastiframe.web.jobs import JobRegistry


@dataclass
class AppState:
    workspace: Workspace
    jobs: JobRegistry
    proposer: OutlineProposer
    watch_arguments: dict[str, Any] | None = None
    """The arguments of the job that watches a directory, if there is one."""
    links: list[str] = field(default_factory=list)
    """The addresses with a token, for other devices."""
    score: dict[str, Any] | None = None
    """The last result of `score_alerts`."""
    score_version: str = ""
    """The herd file's version when scoring last started."""

    def get_version(self) -> str:
        """Return a value that changes with the herd file, and when a job starts or ends."""
        return f"{self.workspace.get_version()} {self.jobs.get_version()}"


class Paging(msgspec.Struct, kw_only=True):
    offset: Annotated[int, msgspec.Meta(ge=0)] = 0

    def slice_items[T](self, items: Sequence[T], size: int) -> tuple[Sequence[T], int | None]:
        """Return one page of `items`, and the next page's offset if there is one."""
        end = self.offset + size
        return items[self.offset : end], end if end < len(items) else None


@dataclass(frozen=True)
class Context:
    """One request, with its body already read, for a handler that runs in a thread."""

    request: Request
    body: bytes = b""

    @property
    def state(self) -> AppState:
        return self.request.app.state.application

    @property
    def workspace(self) -> Workspace:
        return self.state.workspace

    def parse_fields[T](self, schema: type[T]) -> T:
        """Convert the query of a GET, or the form of a POST, to `schema`."""
        query = self.body.decode(errors="replace") or self.request.url.query
        return msgspec.convert(dict(parse_qsl(query)), schema, strict=False)

    def parse_json[T](self, schema: type[T]) -> T:
        return msgspec.json.decode(self.body, type=schema)

    def render_page(self, template: str, status: int = 200, **values: Any) -> HTMLResponse:
        page = get_web_environment().get_template(template)
        shared = {"state": self.state, "path": self.request.url.path, "version": __version__}
        return HTMLResponse(page.render(shared | values), status)


def build_url(path: str, **query: Any) -> str:
    """Return `path` with those of the `query` parameters that have a value."""
    return f"{path}?{urlencode({k: v for k, v in query.items() if v})}".rstrip("?")


def redirect_to(path: str, **query: Any) -> Response:
    return RedirectResponse(build_url(path, **query), 303)


@cache
def get_web_environment() -> Environment:
    """Return the report's Jinja environment, which autoescapes, with the pages' templates."""
    report = get_environment()
    assert report.loader
    environment = report.overlay(
        loader=ChoiceLoader([PackageLoader("mastiframe.web"), report.loader])
    )
    environment.globals = report.globals | {"build_url": build_url}
    environment.filters = report.filters | {"capitalize_first": lambda s: s[:1].upper() + s[1:]}
    return environment


class RouteTable(list[Route]):
    def add_route(self, method: str, path: str) -> Callable[[Any], Any]:
        """Return a decorator that registers a function from `Context` to `Response`."""

        def register_handler(handler: Callable[..., Response]) -> Callable[..., Response]:
            async def handle_request(request: Request) -> Response:
                body = bytearray()
                async for chunk in request.stream():
                    body += chunk
                    if len(body) > limits.MAX_FORM_BYTES:
                        raise HTTPException(413, f"The limit is {limits.MAX_FORM_BYTES:,} bytes.")
                context = Context(request, bytes(body))
                return await run_in_threadpool(handler, context, **request.path_params)

            self.append(Route(path, handle_request, methods=[method]))
            return handler

        return register_handler
