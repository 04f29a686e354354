"""Today: the work list, ticks and CMT results. Also the routes that every page uses."""

from datetime import date
from io import BytesIO
from typing import Literal

import msgspec
import segno
from starlette.responses import PlainTextResponse, Response

from mastiframe.api import today
from mastiframe.domain.anatomy import Quarter
from mastiframe.errors import NotFoundError
from mastiframe.reporting.work_list_sheet import render_work_list_xlsx
from mastiframe.web.responses import AppState, Context, Paging, RouteTable, redirect_to

_PAGE_SIZE = 60
_XLSX_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"

routes = RouteTable()


class _DayQuery(Paging):
    day: date | None = None


class _CowForm(msgspec.Struct, kw_only=True):
    day: date
    cow: str
    farm: str = ""


class _TickForm(_CowForm):
    is_ticked: bool = False


class _CmtForm(_CowForm):
    quarter: Quarter
    grade: Literal["N", "T", "1", "2", "3"] | None = None
    previous: str = ""


def restart_watching(state: AppState) -> None:
    """Watch the server's directory, if it has one, with the model that is now in use."""
    if state.watch_arguments:
        state.jobs.cancel_jobs("watch")
        state.jobs.start_job("watch", today.watch_directory, **state.watch_arguments)


@routes.add_route("GET", "/")
def show_today(context: Context) -> Response:
    query, version = context.parse_fields(_DayQuery), context.state.get_version()
    summary = today.load_day(context.workspace, query.day)
    items, next_offset = query.slice_items(summary.work_list.items, _PAGE_SIZE)
    return context.render_page(
        "today.jinja",
        herd_version=version,
        summary=summary,
        work_list=summary.work_list,
        ticked=summary.ticked_cows,
        items=items,
        next_offset=next_offset,
        quarters={quarter.value: quarter.label.capitalize() for quarter in Quarter},
    )


@routes.add_route("GET", "/today/worklist.xlsx")
def send_work_list(context: Context) -> Response:
    work_list = today.load_day(context.workspace, context.parse_fields(_DayQuery).day).work_list
    return Response(render_work_list_xlsx(work_list), media_type=_XLSX_TYPE)


@routes.add_route("POST", "/today/tick")
def tick_cow(context: Context) -> Response:
    form = context.parse_fields(_TickForm)
    today.tick_cow(context.workspace, form.cow, form.day, form.is_ticked, form.farm)
    return Response(status_code=204)


@routes.add_route("POST", "/today/cmt")
def record_cmt(context: Context) -> Response:
    form = context.parse_fields(_CmtForm)
    today.record_cmt(
        context.workspace, form.cow, form.day, form.quarter, form.grade, form.farm, form.previous
    )
    return Response(status_code=204)


@routes.add_route("POST", "/today/watch")
def retry_watching(context: Context) -> Response:
    restart_watching(context.state)
    return redirect_to("/")


@routes.add_route("GET", "/version")
def send_version(context: Context) -> Response:
    return PlainTextResponse(context.state.get_version())


@routes.add_route("GET", "/phone")
def show_access_link(context: Context) -> Response:
    return context.render_page("phone.jinja")


@routes.add_route("GET", "/phone/code.png")
def send_qr_code(context: Context) -> Response:
    if not context.state.links:
        raise NotFoundError("This server has no access link.")
    segno.make_qr(context.state.links[0]).save(buffer := BytesIO(), "png", scale=8)
    return Response(buffer.getvalue(), media_type="image/png")
