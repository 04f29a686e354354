"""The herd page and each cow's page, with their edits."""

from datetime import date

from starlette.responses import Response

from mastiframe.api import cows
from mastiframe.domain.anatomy import Quarter
from mastiframe.domain.events import Event, EventKind
from mastiframe.domain.identity import normalize_cow_id
from mastiframe.errors import NotFoundError
from mastiframe.herd import edits
from mastiframe.herd.cows import load_cow, search_cows
from mastiframe.herd.milk_status import format_result
from mastiframe.reporting.trend_chart import build_cow_trends
from mastiframe.web.responses import AppState, Context, Paging, RouteTable, redirect_to

_VISITS_PER_PAGE = 12
_MAX_SEARCH_RESULTS = 60
_MAX_EDITS = 15
_SCORE_INTERVAL_FACTOR = 10
"""Scoring waits this many times its own duration, so that a busy lane cannot keep it running."""

routes = RouteTable()


class _CowFields(Paging, kw_only=True):
    cow: str = ""
    farm: str = ""


class _EditForm(_CowFields):
    new_cow: str = ""
    kind: EventKind = EventKind.TREATED
    day: date | None = None
    quarter: str = ""
    pen: str = ""
    side: str | None = None
    id: int = 0


def _update_score(state: AppState) -> None:
    """Keep the last finished score, and start another if the herd file has changed since."""
    job, version = state.jobs.get_job("score"), state.workspace.get_version()
    if job and not job.is_running:
        state.score = job.result or state.score
    is_due = not job or job.elapsed_s > max(job.duration_s - 3, 0) * _SCORE_INTERVAL_FACTOR
    if (
        version != state.score_version
        and is_due
        and state.jobs.start_job("score", cows.score_alerts)
    ):
        state.score_version = version


@routes.add_route("GET", "/herd")
def show_herd(context: Context) -> Response:
    text = context.parse_fields(_CowFields).cow.strip()
    with context.workspace.open_herd() as herd:
        matches, log = (
            search_cows(herd, text, _MAX_SEARCH_RESULTS),
            edits.list_edits(herd, _MAX_EDITS),
        )
    exact_matches = [
        match for match in matches if normalize_cow_id(match[1]) == normalize_cow_id(text)
    ]
    if len(exact_matches) == 1:
        return redirect_to("/cow", farm=exact_matches[0][0], cow=exact_matches[0][1])
    _update_score(context.state)
    return context.render_page(
        "herd_page.jinja",
        text=text,
        matches=matches,
        is_truncated=len(matches) == _MAX_SEARCH_RESULTS,
        edits=log,
        herd_version=context.state.get_version(),
    )


@routes.add_route("GET", "/cow")
def show_cow(context: Context) -> Response:
    query = context.parse_fields(_CowFields)
    with context.workspace.open_herd() as herd:
        record = load_cow(herd, query.cow, query.farm, _VISITS_PER_PAGE, query.offset)
    if not (record.observation_count or record.tests or record.events or record.edits):
        raise NotFoundError(f"The herd file has no cow {query.cow}.")
    next_offset = query.offset + _VISITS_PER_PAGE
    return context.render_page(
        "cow.jinja",
        record=record,
        trends=build_cow_trends(record.visits, record.tests),
        next_offset=next_offset if next_offset < record.observation_count else None,
        today=date.today(),
        quarters=list(Quarter),
        format_result=format_result,
    )


@routes.add_route("POST", "/cow/rename")
def rename_cow(context: Context) -> Response:
    form = context.parse_fields(_EditForm)
    with context.workspace.open_herd() as herd:
        edits.rename_cow(herd, form.cow, form.new_cow, form.farm)
    return redirect_to("/cow", cow=form.new_cow, farm=form.farm)


@routes.add_route("POST", "/cow/events")
def add_event(context: Context) -> Response:
    form = context.parse_fields(_EditForm)
    details = {EventKind.BLIND_QUARTER: form.quarter, EventKind.MOVED: form.pen.strip()}
    event = Event(
        form.cow, form.kind, form.day or date.today(), form.farm, details.get(form.kind, "")
    )
    with context.workspace.open_herd() as herd:
        edits.add_events(herd, [event])
    return redirect_to("/cow", cow=form.cow, farm=form.farm)


@routes.add_route("POST", "/cow/delete-{kind}")
def delete_record(context: Context, kind: str) -> Response:
    form = context.parse_fields(_EditForm)
    with context.workspace.open_herd() as herd:
        if kind == "visit":
            edits.delete_observations(herd, [form.id])
        elif kind == "test" and form.day:
            edits.delete_milk_tests(
                herd, form.cow, form.day, form.farm, form.quarter or None, form.side
            )
        elif kind == "event" and form.day:
            edits.delete_events(herd, form.cow, form.kind, form.day, form.farm, form.quarter)
        else:
            raise NotFoundError("There is no such record to delete.")
    return redirect_to("/cow", cow=form.cow, farm=form.farm)


@routes.add_route("POST", "/edits/{edit_id:int}/undo")
def undo_edit(context: Context, edit_id: int) -> Response:
    form = context.parse_fields(_CowFields)
    with context.workspace.open_herd() as herd:
        edit = edits.undo_edit(herd, edit_id)
    if form.cow and edit.kind != "rename":
        return redirect_to("/cow", cow=form.cow, farm=form.farm)
    return redirect_to("/herd")


@routes.add_route("POST", "/observations/{observation_id:int}/identify")
def identify_visit(context: Context, observation_id: int) -> Response:
    form = context.parse_fields(_CowFields)
    cows.identify_visit(context.workspace, observation_id, form.cow, form.farm)
    return redirect_to(f"/review/observations/{observation_id}")
