"""Adding observations to a herd file, and judging them by what it holds."""

import logging
import time
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from sqlite3 import Connection
from typing import Any

from mastiframe.config.schema import Config
from mastiframe.domain.observations import Observation
from mastiframe.domain.validation import validate_number
from mastiframe.errors import UsageError
from mastiframe.herd.corrections import apply_stored_reviews
from mastiframe.herd.database import Database
from mastiframe.herd.deduplication import (
    Deduplicator,
    MeasuredObservation,
    apply_capture_edits,
    are_rear_halves,
)
from mastiframe.herd.frame_store import store_review_frames
from mastiframe.herd.rejudging import MilkingJudge, VisitWindow
from mastiframe.herd.repository import queries, records, reviews
from mastiframe.pipeline.runner import Pipeline
from mastiframe.sdk.protocols import Rule

DAY_S = 86400

log = logging.getLogger("mastiframe")


@dataclass(frozen=True)
class Setup:
    """What measured a run's observations, and what judges them."""

    rules: Mapping[str, Rule]
    settings: Mapping[str, Any]
    """Each stage's section, and the `model`."""
    method: str = ""
    pipeline: Pipeline | None = None
    """If given, stored reviews are applied, and the frames that need one are stored."""


@dataclass
class IngestionResult:
    observations: dict[int, Observation]
    """As stored, by id: those of the run, and earlier ones that it has made suspect."""
    duplicate_count: int
    """How many of the run's observations the file already held."""
    window: VisitWindow | None
    """The history of the last milking judged, for `load_snapshot` to reuse."""
    placements: Sequence[tuple[Observation, int]] = ()
    """Each of the run's observations, with the id of the record that stands for it."""


def parse_day_setting(config: Config, key: str) -> date | None:
    """Return `herd.KEY` as a date. Raise `UsageError` unless it is ISO 8601 or null."""
    if (value := getattr(config.herd, key)) is None:
        return None
    try:
        return date.fromisoformat(str(value))
    except ValueError as error:
        raise UsageError(f"herd.{key} must be a day such as 2027-03-04, not {value!r}") from error


class Herd(AbstractContextManager["Herd"]):
    """An open herd file with the settings of a run."""

    def __init__(self, path: Path, config: Config, create: bool = False) -> None:
        validate_number("data.match_days", config.data.match_days, 0, 365)
        self.config = config
        self.database = Database(path, create)
        self.open_transaction = self.database.open_transaction
        self.get_data_version = self.database.get_data_version

    def __exit__(self, *error: object) -> None:
        self.database.close()

    def load_watched_states(self) -> dict[str, str]:
        """Return the state in which `watch` stored each file, by `make_path_key`."""
        with self.open_transaction() as db:
            return records.load_watched_states(db)

    def add_observations(
        self,
        measured: Sequence[MeasuredObservation],
        setup: Setup,
        watched: Mapping[str, str] | None = None,
    ) -> IngestionResult:
        """Store and judge in one transaction, which also stores the `watched` file states."""
        now = time.time()
        with self.open_transaction(write=True) as db:
            judge = MilkingJudge(db, setup.rules, setup.settings, self.config)
            records.delete_pictures(db, added_before=now - self.config.herd.picture_days * DAY_S)
            reviews.delete_expired_frames(db, now - self.config.herd.frame_days * DAY_S)
            measured = apply_stored_reviews(db, setup.pipeline, measured)
            edited = [(apply_capture_edits(db, item), item[1]) for item in measured]
            deleted = [item[0] for item, (new, _) in zip(measured, edited, strict=True) if not new]
            measured = [(observation, captures) for observation, captures in edited if observation]
            self._assign_format_1_farm(db, [observation for observation, _ in measured])
            deduplicator = Deduplicator(db, measured, self.config.herd.replace)
            placements: list[tuple[Observation, int]] = []
            related: dict[int, Observation] = {}
            labels: dict[int, str | None] = {}
            duplicates: list[tuple[int, Observation]] = []
            for observation, captures in measured:
                resolution = deduplicator.resolve_duplicates(
                    (replace(observation, method=setup.method), captures)
                )
                if resolution.related:
                    related |= resolution.related
                    labels |= queries.load_milking_labels(db, resolution.related)
                if (key := resolution.covering_id) is None:
                    key = records.insert_observation(
                        db, resolution.observation, captures, judge.settings_id, now
                    )
                    records.archive_observations(db, resolution.replaced_ids, key, now)
                    records.set_pictures(db, key, observation.pictures, now)
                else:
                    duplicates.append((key, observation))
                    halves = (
                        k for k, o in resolution.related.items() if are_rear_halves(o, related[key])
                    )
                    deduplicator.run_ids.update(halves if observation.view is None else ())
                    if records.load_observations(db, [key])[key].features == observation.features:
                        records.set_pictures(db, key, observation.pictures, now)
                deduplicator.run_ids.add(key)
                placements.append((observation, key))
            incoming = records.load_observations(db, deduplicator.run_ids)
            stored = judge.judge_milkings(incoming, related, labels.values())
            records.set_watched_states(db, watched or {})
        store_review_frames(self.database, setup.pipeline, stored)
        for key, duplicate in duplicates:
            if key in stored:
                stored[key] = self._annotate_kept(stored[key], duplicate)
        if deleted:
            message = "%s: %d observations, such as %s, were deleted by an edit and stay deleted"
            log.warning(message, self.database.path, len(deleted), deleted[0].files[0])
        return IngestionResult(stored, len(duplicates), judge.last_window, placements)

    def _assign_format_1_farm(self, db: Connection, observations: Sequence[Observation]) -> None:
        """Format 1 ignored a manifest's farm. Assign its rows to the next run's only farm."""
        farms = {record.cow_key.farm: record.farm for record in observations if record.is_known}
        if len(farms) == 1 and "" not in farms and records.list_farms(db) == {""}:
            [farm] = farms.values()
            if row_count := records.assign_farm_to_format_1_rows(db, farm):
                message = "%s: its %d earlier observations are taken to be of the farm %s"
                log.warning(message, self.database.path, row_count, farm)

    def _annotate_kept(self, kept: Observation, duplicate: Observation) -> Observation:
        """Return the record `kept` with what its row must say of this run's `duplicate`."""
        stored_paths = set(kept.files)
        notes = [
            f"{path} is the same capture."
            for path in duplicate.files
            if path.absolute() not in stored_paths
        ]
        errors = kept.errors
        if self.config.herd.replace and (duplicate.errors or duplicate.features != kept.features):
            notes.append("The stored record is kept, since replacing it would lose a measurement.")
            log.warning("%s: %s", duplicate.files[0], notes[-1])
            errors = duplicate.errors or errors
        return replace(kept, notes=(*kept.notes, *notes), errors=errors)
