"""Resolving a capture that the herd file already holds.

A record is replaced only by one that keeps its name and its measurements, and is then archived.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import attrgetter
from pathlib import Path
from sqlite3 import Connection

from mastiframe.domain.anatomy import View
from mastiframe.domain.identity import IdentitySource
from mastiframe.domain.observations import Observation, add_context_warning
from mastiframe.herd.captures import Capture, hash_capture
from mastiframe.herd.repository import cows, queries, records

MeasuredObservation = tuple[Observation, Sequence[Capture]]

_STATED_SOURCES = (IdentitySource.MANIFEST, IdentitySource.UNRECORDED, IdentitySource.EDIT)
_PARTLY_DELETED_WARNING = "One of her files is of a record that was deleted; screen her without it."
_MEASUREMENTS = ("eye_c", "udder_c", "score")
_RISE_TOLERANCES = {"udder_c": 0.1, "delta_c": 0.1, "score": 0.05}
_get_compared_fields = attrgetter(
    "time", "method", "kind", "problems", "cautions", "context_warnings", "passage"
)


@dataclass(frozen=True)
class Resolution:
    observation: Observation
    """The new observation, with the identity that it inherits from the records of its files."""
    covering_id: int | None = None
    """The stored record that stands for it. If None, `observation` is to be inserted."""
    replaced_ids: tuple[int, ...] = ()
    related: Mapping[int, Observation] = field(default_factory=dict)
    """Every stored record that shares a capture with it. Their milkings must be judged again."""


def are_identities_compatible(first: Observation, second: Observation) -> bool:
    """False only if the two state different cows, farms or sides."""
    if not (first.is_known and second.is_known):
        return True
    first_parts, second_parts = (*first.cow_key, first.side), (*second.cow_key, second.side)
    return all(a == b or not (a and b) for a, b in zip(first_parts, second_parts, strict=True))


def are_rear_halves(first: Observation, second: Observation) -> bool:
    """Whether the two may be the left and the right half of one rear view."""
    if not (first.view == second.view == View.REAR and first.side != second.side):
        return False
    return are_identities_compatible(first, replace(second, side=first.side))


def _is_outranked(observation: Observation, other: Observation) -> bool:
    """Whether `other` names the cow on better evidence than `observation` does."""
    if not observation.is_known:
        return other.is_known
    return (
        observation.identity_source == IdentitySource.FILE_NAME
        and other.identity_source in _STATED_SOURCES
        and {path.name for path in observation.files} <= {path.name for path in other.files}
    )


def _inherit_identity(new: Observation, old: Observation) -> Observation:
    """Return `new` with each part of the identity and time that only `old` has."""
    if _is_outranked(new, old):
        new = replace(
            new,
            cow=old.cow,
            farm=old.farm,
            side=new.side if new.view == View.REAR else old.side,
            identity_source=old.identity_source,
            time=old.time or new.time,
            context_warnings=old.context_warnings if not new.is_known else new.context_warnings,
        )
    elif are_identities_compatible(new, old):
        new = replace(new, farm=new.farm or old.farm, side=new.side or old.side)
    if new.clock is None and old.clock is not None:
        new = replace(new, time=old.time, context_warnings=old.context_warnings)
    return new


def _get_identity(observation: Observation) -> object:
    return observation.is_known and (observation.cow_key, observation.side)


def _list_measurements(observation: Observation) -> set[str]:
    return {name for name in _MEASUREMENTS if getattr(observation, name) is not None}


def _is_corrected(new: Observation, old: Observation) -> bool:
    """Whether a person has changed the outlines since `old`, which may also remove a region."""
    correction = new.parameters.get("correction")
    return not new.errors and correction not in (None, old.parameters.get("correction"))


def _is_worse(new: Observation, old: Observation) -> bool:
    if old.view == View.REAR and new.view is None:
        return True
    if _is_corrected(new, old):
        return False
    if new.is_valid != old.is_valid:
        return old.is_valid or (not _list_measurements(new) and bool(_list_measurements(old)))
    return not _list_measurements(new) >= _list_measurements(old)


def _has_higher_reading(new: Observation, old: Observation) -> bool:
    """Whether keeping `old` could hide mastitis, as after an outline was corrected."""
    if new.kind != old.kind or (old.score is not None and new.method != old.method):
        return False
    relative_rises = [
        (getattr(new, name) - getattr(old, name)) / tolerance
        for name, tolerance in _RISE_TOLERANCES.items()
        if getattr(new, name) is not None and getattr(old, name) is not None
    ]
    return bool(relative_rises) and min(relative_rises) >= 0 and max(relative_rises) > 1


def _is_completed(new: Observation, old: Observation) -> bool:
    """Whether `new` has more of a passage that the end of a file had cut off."""
    if not (new.passage and old.passage and old.passage.is_truncated):
        return False
    new_count, old_count = (
        sum(s.last - s.first for s in p.spans) for p in (new.passage, old.passage)
    )
    return new_count > old_count


def _has_new_information(new: Observation, old: Observation) -> bool:
    """Whether `new` replaces the valid record `old` even without `herd.replace`."""
    is_time_stated = (
        new.identity_source == IdentitySource.MANIFEST
        and old.identity_source == IdentitySource.FILE_NAME
        and new.time != old.time
    )
    return (
        _get_identity(new) != _get_identity(old)
        or _list_measurements(new) > _list_measurements(old)
        or _has_higher_reading(new, old)
        or is_time_stated
        or _is_corrected(new, old)
        or (new.view == View.REAR and old.view != View.REAR)
        or _is_completed(new, old)
        or (new.clock is not None and old.clock is None)
        or bool(set(old.context_warnings) - set(new.context_warnings))
    )


def _summarize_record(observation: Observation) -> tuple[object, ...]:
    return (
        _get_identity(observation),
        {name: float(value) for name, value in observation.features.items()},
        [error.cause for error in observation.errors],
        _get_compared_fields(observation),
    )


def _find_unfinished_digests(db: Connection, new: MeasuredObservation) -> set[str]:
    """Return the digests stored for these files while they were unreadable or still growing."""
    observation, captures = new
    digests = set()
    for path, capture in zip(observation.files, captures, strict=False):
        if previous := queries.find_previous_capture(db, capture):
            stored, old = previous
            is_repaired = old.errors and not old.frames and old.time in (None, observation.time)
            is_longer = stored.size < capture.size
            if is_repaired or (is_longer and hash_capture(path, stored.size) == stored):
                digests.add(stored.digest)
    return digests


def _is_same_input(new: Observation, old: Observation) -> bool:
    """Equal bytes identify no capture if they are unreadable: all zero-filled files look alike."""
    if new.frames or old.frames or not (new.errors and old.errors):
        return True
    shares_path = not set(old.files).isdisjoint(path.absolute() for path in new.files)
    return shares_path and new.time in (None, old.time)


def apply_capture_edits(db: Connection, measured: MeasuredObservation) -> Observation | None:
    """Return the observation under the name that an edit gave its files, or None if deleted."""
    new, captures = measured
    digests = {capture.digest for capture in captures}
    if not (edits := cows.load_capture_edits(db, list(digests))):
        return new
    cow_id, file_names = new.cow_key.cow * new.is_known, {Path(c.path).name for c in captures}
    is_stated = new.identity_source not in (IdentitySource.NONE, IdentitySource.FILE_NAME)
    is_stored = bool(queries.find_by_digests(db, digests))

    def is_same_record(edit: cows.CaptureEdit) -> bool:
        """False if she now has a name that the edited record never had."""
        has_same_file = edit.file_name in file_names
        if new.errors and not has_same_file:  # all zero-filled files have one digest
            return False
        if cow_id == edit.former_id:
            return new.side in (edit.side, None) or not edit.side
        return not (is_stated or is_stored) and (has_same_file or not new.is_known)

    edits = list(filter(is_same_record, edits))
    if rename := next((edit for edit in edits if not edit.is_deleted), None):
        source = new.identity_source if new.is_known else IdentitySource.EDIT
        farm, side = rename.new_farm or new.farm, rename.new_side or new.side
        if new.view == View.REAR:
            side = new.side
        return replace(new, cow=rename.new_cow, farm=farm, side=side, identity_source=source)
    if {edit.digest for edit in edits} >= digests:
        return None
    return add_context_warning(new, _PARTLY_DELETED_WARNING) if edits else new


class Deduplicator:
    """Resolves the observations of one run against the stored records, one after another."""

    def __init__(
        self, db: Connection, run: Iterable[MeasuredObservation], replace_requested: bool
    ) -> None:
        self.db, self.replace_requested = db, replace_requested
        self.run_ids: set[int] = set()
        """The records that stand for this run's observations so far. The caller adds to it."""
        self._run_digest_sets: set[frozenset[str]] = set()
        self._identified_digests: set[str] = set()
        for observation, captures in run if replace_requested else ():
            self._run_digest_sets.add(digests := frozenset(file.digest for file in captures))
            if observation.is_known and observation.is_valid:
                self._identified_digests |= digests

    def _is_regrouped(self, stored_digests: frozenset[str]) -> bool:
        """Whether the run measures all of a record's files again, in other named observations."""
        return (
            stored_digests <= self._identified_digests
            and stored_digests not in self._run_digest_sets
        )

    def _select_same_cow(
        self, new: Observation, stored: Mapping[int, Observation]
    ) -> dict[int, Observation]:
        """Return the records that `new` may replace or be covered by. The others conflict."""
        return {
            key: old
            for key, old in stored.items()
            if not are_rear_halves(new, old)
            and (
                are_identities_compatible(new, old)
                or _is_outranked(old, new)
                or (self.replace_requested and key not in self.run_ids)
            )
        }

    def resolve_duplicates(self, measured: MeasuredObservation) -> Resolution:
        new, captures = measured
        digests = {file.digest for file in captures}
        covered = digests | _find_unfinished_digests(self.db, measured)
        if not (stored_digests := queries.find_by_digests(self.db, covered)):
            return Resolution(new)
        stored = records.load_observations(self.db, stored_digests)
        stored = {key: old for key, old in stored.items() if _is_same_input(new, old)}
        identities = {
            (old.cow_key, None if old.view == View.REAR else old.side)
            for old in stored.values()
            if old.is_known
        }
        is_contested = len(identities) > 1
        for key, old in () if is_contested else stored.items():
            # An unreadable record at the same path may be of another cow, if the name was reused.
            if old.frames or digests & stored_digests[key]:
                new = _inherit_identity(new, old)
        same_cow = self._select_same_cow(new, stored)

        def is_replaced(key: int, old: Observation) -> bool:
            if not stored_digests[key] <= covered:
                return new.is_known and self._is_regrouped(stored_digests[key])
            if _is_worse(new, old) or (old.is_known and not new.is_known):
                return False
            if stored_digests[key] != digests:
                return True
            return self.replace_requested or not old.is_valid or _has_new_information(new, old)

        replaced_ids = tuple(key for key, old in same_cow.items() if is_replaced(key, old))
        if len(replaced_ids) == 1 and stored_digests[replaced_ids[0]] == digests:
            is_unchanged = _summarize_record(new) == _summarize_record(stored[replaced_ids[0]])
            replaced_ids = () if is_unchanged else replaced_ids
        covering_ids = [
            key
            for key, old in same_cow.items()
            if digests <= stored_digests[key]
            and (not new.is_known or (old.is_known and are_identities_compatible(new, old)))
        ]
        covering_id = max(covering_ids, key=lambda key: stored[key].is_valid, default=None)
        return Resolution(new, None if replaced_ids else covering_id, replaced_ids, stored)
