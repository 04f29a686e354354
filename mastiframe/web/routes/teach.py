"""Teach the model: training in the background, the comparison, and switching."""

import msgspec
from starlette.responses import Response

from mastiframe.api import teach
from mastiframe.web.responses import Context, RouteTable, redirect_to
from mastiframe.web.routes.today import restart_watching

routes = RouteTable()


class _SwitchForm(msgspec.Struct):
    run_id: int | None = None


@routes.add_route("GET", "/teach")
def show_teaching(context: Context) -> Response:
    is_running = context.state.jobs.is_running("teach")
    return context.render_page(
        "teach.jinja",
        is_running=is_running,
        job=context.state.jobs.get_job("teach"),
        cows=teach.group_accepted_frames(context.workspace),
        min_cows=teach.MIN_COWS,
        runs=teach.list_teaching_runs(context.workspace),
        active_run_id=context.workspace.get_active_run_id(),
    )


@routes.add_route("POST", "/teach")
def start_teaching(context: Context) -> Response:
    context.state.jobs.start_job("teach", teach.teach_model)
    return redirect_to("/teach")


@routes.add_route("POST", "/teach/cancel")
def cancel_teaching(context: Context) -> Response:
    context.state.jobs.cancel_jobs("teach")
    return redirect_to("/teach")


@routes.add_route("POST", "/teach/switch")
def switch_model(context: Context) -> Response:
    teach.switch_model(context.workspace, context.parse_fields(_SwitchForm).run_id)
    restart_watching(context.state)
    return redirect_to("/teach")
