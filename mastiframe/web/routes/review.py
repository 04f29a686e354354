"""Review: the queue, and the editor of one frame."""

from typing import Any

import msgspec
import numpy as np
from starlette.responses import JSONResponse, Response

from mastiframe.api import review
from mastiframe.api.box_prompt import download_box_model
from mastiframe.domain.observations import Evidence
from mastiframe.errors import NotFoundError
from mastiframe.herd.review_state import ReviewDecision
from mastiframe.io.images import compute_display_range, convert_to_gray
from mastiframe.pipeline.box_prompt import Box
from mastiframe.pipeline.thumbnails import get_palette_colors, render_thumbnails
from mastiframe.web.responses import Context, Paging, RouteTable, redirect_to

_PAGE_SIZE = 24
_EMBED_AHEAD_COUNT = 3
_DEFAULT_SPAN_C = 14
_GRAYS = [f"#{level:02x}{level:02x}{level:02x}" for level in range(256)]

routes = RouteTable()


class _ReviewRequest(msgspec.Struct):
    review_id: int
    decision: ReviewDecision = "accepted"
    changes: dict[str, Any] = {}


class _BoxRequest(msgspec.Struct):
    box: Box


def _serialize_review(item: review.ReviewItem) -> dict[str, Any]:
    state = item.frame.review
    shapes = msgspec.to_builtins(item.shapes, enc_hook=float)
    return {"review_id": state.id, "decision": state.decision, "shapes": shapes}


def _list_following_ids(queue: list[review.QueueEntry], item: review.ReviewItem) -> list[int]:
    """Return the queue's frames: the same visit's first, and then those after `item`."""
    ids = [entry.frame_id for entry in queue]
    start = ids.index(item.frame.id) + 1 if item.frame.id in ids else 0
    sibling_ids = {frame.id for frame in item.siblings}
    following = (key for key in ids[start:] + ids[:start] if key != item.frame.id)
    return sorted(following, key=lambda key: key not in sibling_ids)


@routes.add_route("GET", "/review")
def show_queue(context: Context) -> Response:
    workspace, version = context.workspace, context.state.get_version()
    queue = review.list_review_queue(workspace)
    entries, next_offset = context.parse_fields(Paging).slice_items(queue, _PAGE_SIZE)
    context.state.proposer.schedule_embeddings([e.frame_id for e in queue[:_EMBED_AHEAD_COUNT]])
    return context.render_page(
        "queue.jinja",
        herd_version=version,
        entries=entries,
        total_count=len(queue),
        next_offset=next_offset,
        observations=review.load_observations(workspace, [e.observation_id for e in entries]),
    )


@routes.add_route("POST", "/review/box-model")
def start_download(context: Context) -> Response:
    context.state.jobs.start_job("download", download_box_model)
    return redirect_to("/review")


@routes.add_route("GET", "/review/observations/{observation_id:int}")
def show_observation(context: Context, observation_id: int) -> Response:
    if frames := review.list_observation_frames(context.workspace, observation_id):
        return redirect_to(f"/review/{frames[0].id}")
    if not (observations := review.load_observations(context.workspace, [observation_id])):
        raise NotFoundError("This visit has been deleted, or screened again.")
    record = observations[observation_id]
    return context.render_page("observation.jinja", id=observation_id, record=record)


@routes.add_route("POST", "/review/observations/{observation_id:int}")
def request_review(context: Context, observation_id: int) -> Response:
    return redirect_to(f"/review/{review.request_review(context.workspace, observation_id)[0].id}")


@routes.add_route("GET", "/observations/{observation_id:int}/pictures/{index:int}")
def send_thumbnail(context: Context, observation_id: int, index: int) -> Response:
    for record in review.load_observations(context.workspace, [observation_id]).values():
        if index < len(record.pictures):
            return Response(record.pictures[index].jpeg, media_type="image/jpeg")
    raise NotFoundError("This picture is no longer kept.")


@routes.add_route("GET", "/review/{frame_id:int}")
def show_editor(context: Context, frame_id: int) -> Response:
    workspace = context.workspace
    item = review.load_review_item(workspace, frame_id)
    frame = review.load_frame(workspace, frame_id)
    following_ids = _list_following_ids(review.list_review_queue(workspace), item)
    context.state.proposer.schedule_embeddings([frame_id, *following_ids[:_EMBED_AHEAD_COUNT]])
    settings = {
        "url": f"/review/{frame_id}",
        "height": frame.shape[0],
        "width": frame.shape[1],
        "has_celsius": frame.celsius is not None,
        "palette": _GRAYS if frame.celsius is None else get_palette_colors(256),
        "state": _serialize_review(item),
    }
    return context.render_page(
        "editor.jinja",
        item=item,
        settings=settings,
        remaining_count=len(following_ids),
        scale=compute_display_range([frame], _DEFAULT_SPAN_C) or (0, 255),
        scale_limits=compute_display_range([frame]) or (0, 255),
    )


@routes.add_route("GET", "/review/{frame_id:int}/next")
def show_next_frame(context: Context, frame_id: int) -> Response:
    item = review.load_review_item(context.workspace, frame_id)
    ids = _list_following_ids(review.list_review_queue(context.workspace), item)
    return redirect_to(f"/review/{ids[0]}" if ids else "/review")


@routes.add_route("GET", "/review/{frame_id:int}/values")
def send_values(context: Context, frame_id: int) -> Response:
    frame = review.load_frame(context.workspace, frame_id)
    values = convert_to_gray(frame, None) if frame.celsius is None else frame.celsius
    return Response(values.astype("<f4").tobytes(), media_type="application/octet-stream")


@routes.add_route("GET", "/review/{frame_id:int}/picture")
def send_frame_picture(context: Context, frame_id: int) -> Response:
    frame = review.load_frame(context.workspace, frame_id)
    [thumbnail] = render_thumbnails([Evidence(frame, np.zeros(frame.shape, np.uint8))])
    return Response(thumbnail.jpeg, media_type="image/jpeg")


@routes.add_route("GET", "/review/{frame_id:int}/state")
def send_state(context: Context, frame_id: int) -> Response:
    item = review.load_review_item(context.workspace, frame_id)
    return JSONResponse(_serialize_review(item))


@routes.add_route("POST", "/review/{frame_id:int}/save")
def save_review(context: Context, frame_id: int) -> Response:
    body = context.parse_json(_ReviewRequest)
    item = review.save_review(
        context.workspace, frame_id, body.decision, body.changes, body.review_id
    )
    return JSONResponse(_serialize_review(item))


@routes.add_route("POST", "/review/{frame_id:int}/undo")
def undo_review(context: Context, frame_id: int) -> Response:
    review_id = context.parse_json(_ReviewRequest).review_id
    item = review.undo_review(context.workspace, frame_id, review_id)
    return JSONResponse(_serialize_review(item))


@routes.add_route("POST", "/review/{frame_id:int}/box")
def propose_outline(context: Context, frame_id: int) -> Response:
    box = context.parse_json(_BoxRequest).box
    return JSONResponse({"polygons": context.state.proposer.propose_outline(frame_id, box)})
