"""Import: uploading a batch, following its progress, and naming its pictures."""

from datetime import date
from typing import Annotated

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from mastiframe import limits
from mastiframe.api import cows, imports, uploads
from mastiframe.errors import ConflictError
from mastiframe.web.responses import Context, Paging, RouteTable, redirect_to

_PAGE_SIZE = 100
_RECENT_BATCH_COUNT = 10

routes = RouteTable()


class _UploadQuery(msgspec.Struct):
    name: str
    modified_ms: Annotated[float, msgspec.Meta(ge=-1e13, le=1e13)] | None = None


class _StartRequest(msgspec.Struct):
    refused: list[tuple[str, str]] = []
    test_day: date | None = None


def _describe_size_limit() -> str:
    return f"It is larger than the limit of {limits.MAX_UPLOAD_BYTES / 2**30:g} GiB for one file."


@routes.add_route("GET", "/imports")
def show_imports(context: Context) -> Response:
    batch_ids = uploads.list_batch_ids(context.workspace)[:_RECENT_BATCH_COUNT]
    batches = [uploads.load_batch(context.workspace, batch_id) for batch_id in batch_ids]
    return context.render_page(
        "imports.jinja", batches=batches, limits=limits, size_message=_describe_size_limit()
    )


@routes.add_route("POST", "/imports")
def create_batch(context: Context) -> Response:
    return JSONResponse({"url": f"/imports/{uploads.create_batch(context.workspace).id}"}, 201)


async def receive_file(request: Request) -> Response:
    """Stream the request's body to a file, so that a long video needs little memory."""
    context, batch_id = Context(request), request.path_params["batch_id"]
    query = context.parse_fields(_UploadQuery)
    modified_s = query.modified_ms and query.modified_ms / 1000
    if (
        context.state.jobs.get_job(batch_id)
        or uploads.load_batch(context.workspace, batch_id).is_finished
    ):
        raise ConflictError("This import has already started.")
    if int(request.headers.get("content-length", 0)) > limits.MAX_UPLOAD_BYTES:
        raise HTTPException(413, _describe_size_limit())
    with uploads.open_upload(context.workspace, batch_id, query.name, modified_s) as file:
        async for chunk in request.stream():
            if file.tell() + len(chunk) > limits.MAX_UPLOAD_BYTES:
                raise HTTPException(413, _describe_size_limit())
            await run_in_threadpool(file.write, chunk)
    return Response(status_code=201)


routes.append(Route("/imports/{batch_id}/files", receive_file, methods=["POST"]))


@routes.add_route("POST", "/imports/{batch_id}/start")
def start_import(context: Context, batch_id: str) -> Response:
    batch = uploads.load_batch(context.workspace, batch_id)
    if not (batch.is_finished or context.state.jobs.is_running(batch_id)):
        if context.body:
            body = context.parse_json(_StartRequest)
            batch.refused, batch.test_day = body.refused, body.test_day
            uploads.save_batch(context.workspace, batch)
        context.state.jobs.start_job(batch_id, imports.run_import, batch_id=batch_id)
    return redirect_to(f"/imports/{batch_id}")


@routes.add_route("GET", "/imports/{batch_id}")
def show_batch(context: Context, batch_id: str) -> Response:
    # The job is checked first: once it has ended, the batch's record is final.
    is_running = context.state.jobs.is_running(batch_id)
    batch = uploads.load_batch(context.workspace, batch_id)
    paging = context.parse_fields(Paging)
    outcomes, next_offset = paging.slice_items(batch.outcomes, _PAGE_SIZE)
    return context.render_page(
        "batch.jinja",
        batch=batch,
        job=context.state.jobs.get_job(batch_id),
        is_running=is_running,
        rows=[] if is_running else imports.load_file_rows(context.workspace, outcomes),
        farms=cows.list_farms(context.workspace),
        offset=paging.offset,
        next_offset=next_offset,
    )


@routes.add_route("POST", "/imports/{batch_id}/names")
def name_files(context: Context, batch_id: str) -> Response:
    fields = context.parse_fields(dict[str, str])
    # Only changed rows count, so that a page that is out of date reverts nobody's naming.
    names = {}
    for index in (key.removeprefix("file-") for key in fields if key.startswith("file-")):
        cow, view = (fields.get(f"{key}-{index}", "").strip() for key in ("cow", "view"))
        if f"{view}:{cow}" != fields.get(f"previous-{index}"):
            names[fields[f"file-{index}"]] = cow, view
    arguments = {"batch_id": batch_id, "names": names, "farm": fields.get("farm", "")}
    entries = imports.parse_file_names(context.workspace, batch_id, names)
    if entries and not context.state.jobs.start_job(batch_id, imports.name_files, **arguments):
        raise ConflictError("These files are being screened. Go back, and save again shortly.")
    return redirect_to(f"/imports/{batch_id}", offset=context.parse_fields(Paging).offset)
