"""What every edit shares: its log entry, the milkings that it affects, and its reversal."""

import logging
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date
from functools import cache
from sqlite3 import Connection

from mastiframe.config.overrides import compose_config
from mastiframe.config.registry import create_components, resolve_components
from mastiframe.config.schema import Config
from mastiframe.domain.clocks import shift_day
from mastiframe.domain.milk_tests import get_day
from mastiframe.herd.captures import escape_surrogates
from mastiframe.herd.cows import resolve_cow
from mastiframe.herd.rejudging import MilkingJudge, load_whole_milkings
from mastiframe.herd.repository import cows, edit_log, queries, records
from mastiframe.herd.repository.cows import CowFilter
from mastiframe.herd.repository.edit_log import Edit
from mastiframe.herd.repository.queries import MilkingKey
from mastiframe.herd.service import Herd

ALL_DAYS = date.max.toordinal()
_IDENTITY_COLUMNS = ("cow", "cow_id", "farm", "side", "identity_source")

log = logging.getLogger("mastiframe")


def _create_judge(db: Connection, settings_id: int, config: Config) -> MilkingJudge:
    """Return a judge with stored settings. Today's defaults fill those that did not exist then."""
    settings = records.load_settings(db, settings_id)
    section = (compose_config().rule or {}) | settings["rule"]
    parameters = [rule.get_parameters() for rule in resolve_components("rule", section)]
    accepted = {"name"}.union(*(settings["rule"] if p is None else p for p in parameters))
    rules = create_components("rule", {key: section[key] for key in section.keys() & accepted})
    return MilkingJudge(db, rules, settings, config)


def judge_again(
    db: Connection, config: Config, required: Collection[MilkingKey], later: Iterable[MilkingKey]
) -> None:
    """Judge the milkings `required` and `later`, the newest first, up to `herd.rejudge_limit`.

    A milking of 2,000 cows takes seconds, and the write lock is held meanwhile.
    """
    candidates = [*sorted(required, reverse=True), *sorted({*later} - {*required}, reverse=True)]
    # The newest verdicts make the work list, so they always come first.
    candidates.sort(key=max(candidates, default=None).__ne__)
    selected: dict[MilkingKey, list[int]] = {}
    observation_count = 0
    for milking in candidates:
        if len(selected) > 1 and observation_count >= config.herd.rejudge_limit:
            message = "%d older milkings keep their verdicts, as herd.rejudge_limit=%d was reached"
            log.info(message, len(candidates) - len(selected), config.herd.rejudge_limit)
            break
        selected[milking] = queries.find_members(db, milking)
        observation_count += len(selected[milking])
    get_judge = cache(lambda settings_id: _create_judge(db, settings_id, config))
    for _, members in sorted(selected.items()):
        for whole_milking in load_whole_milkings(db, members):
            settings_id, first_added, last_added = queries.describe_runs(db, whole_milking)
            get_judge(settings_id).judge_again(whole_milking, first_added, last_added)


@dataclass
class PendingEdit:
    """An edit in progress, on which its function notes what it affects."""

    db: Connection
    config: Config
    description: str = ""
    cow_ids: set[str] = field(default_factory=set)
    changed_milkings: set[MilkingKey] = field(default_factory=set)
    """Those that gain, lose or rename a record."""
    later_milkings: set[MilkingKey] = field(default_factory=set)
    """Those with a cow whose history changes."""
    entry: Edit | None = None

    def mark_history(self, cow: CowFilter, day: date | None, days: float = ALL_DAYS) -> None:
        """Note that the history of `cow` changes from `day`, for `days`."""
        self.cow_ids.add(cow.cow_id)
        if day:
            last_day = shift_day(day, days + self.config.herd.history_days)
            self.later_milkings |= queries.find_cow_milkings(self.db, cow, day, last_day)

    def mark_observations(self, keys: Collection[int]) -> None:
        """Note the milkings of the records `keys`, and those that have them as history."""
        self.changed_milkings |= queries.find_milkings(self.db, keys)
        days_by_cow: dict[tuple[str, str], list[date]] = {}
        for record in records.load_observations(self.db, keys).values():
            days = days_by_cow.setdefault((record.cow, record.farm), [])
            days += filter(None, [get_day(record.clock)])
        for (cow, farm), days in days_by_cow.items():
            span = (days[-1] - days[0]).days if days else 0
            self.mark_history(resolve_cow(self.db, cow, farm), min(days, default=None), span)

    def get_entry(self) -> Edit:
        """Return the log entry, once `open_edit` has exited."""
        assert self.entry
        return self.entry


@contextmanager
def open_edit(herd: Herd, kind: str) -> Iterator[PendingEdit]:
    """Run one edit in a transaction. On exit, judge what it marked and log its changes."""
    with herd.open_transaction(write=True) as db:
        edit = PendingEdit(db, herd.config)
        with edit_log.record_changes(db) as changes:
            yield edit
            judge_again(db, herd.config, edit.changed_milkings, edit.later_milkings)
        description = escape_surrogates(edit.description)
        edit.entry = edit_log.insert_edit(db, kind, description, edit.cow_ids, changes)


def revert_edit(db: Connection, config: Config, reversal: edit_log.Reversal) -> None:
    """Restore an edit's rows, and judge again the affected milkings that have changed since."""
    changes, touched_ids, stale_ids = [], set(), set()
    for change in reversal.changes:
        if change.table == "observations":
            touched_ids.add(key := cows.find_successor(db, change.key["id"]))
            if change.before and change.after and not edit_log.is_unchanged_since(db, change):
                # A later run has judged or replaced the record, so only its name is restored.
                stale_ids.add(key)
                identity = {k: v for k, v in change.before.items() if k in _IDENTITY_COLUMNS}
                change = change._replace(key={"id": key}, before=identity)
        if change.before != {}:
            changes.append(change)
    edit_log.revert_changes(db, changes)
    affected = queries.find_milkings(db, touched_ids)
    for cow_id in reversal.cow_ids:
        affected |= queries.find_cow_milkings(db, CowFilter(cow_id, None), date.min, date.max)
    if not reversal.is_stale:
        # By day, since a restored record has the label that its milking had before.
        newer = queries.find_milkings_after(db, reversal.last_observation_id)
        days = {milking.label[:10] for milking in newer | queries.find_milkings(db, stale_ids)}
        affected = {milking for milking in affected if milking.label[:10] in days}
    judge_again(db, config, (), affected)
