"""What the cow and herd pages need besides `mastiframe.herd.cows` and `mastiframe.herd.edits`."""

from typing import Any

from mastiframe.api.workspace import Workspace
from mastiframe.herd import edits, milk
from mastiframe.herd.repository import cows, reviews
from mastiframe.reporting.milk_report import build_sections


def list_farms(workspace: Workspace) -> list[str]:
    """Return the farms that the herd file names, sorted."""
    with workspace.open_herd() as herd, herd.open_transaction() as db:
        return sorted(cows.list_named_farms(db))


def identify_visit(workspace: Workspace, observation_id: int, cow: str, farm: str = "") -> None:
    """Give an observation, and the other side of its rear view, to `cow`. This can be undone."""
    with workspace.open_herd() as herd, herd.open_transaction(write=True) as db:
        digests = reviews.load_digests_by_path(db, observation_id).values()
        ids = {key for digest in digests for key in reviews.find_observation_ids(db, digest)}
        edits.identify_observations(herd, ids | {observation_id}, cow, farm)


def score_alerts(workspace: Workspace) -> dict[str, Any]:
    """Return the `text` and `table` that compare the farm's alerts with its milk tests.

    This reads `herd.score_days` of observations, which takes seconds in a large herd.
    """
    with workspace.open_herd() as herd:
        report = milk.build_milk_report(herd, 0, [])
    _, text, table = build_sections(report)[0]
    has_tests = bool(report.score and report.score.matched)
    return {"text": text, "table": table if has_tests else [], "is_simulated": report.simulated}
