"""Results by cow: her verdict over her observations, and the list of cows to check."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date

from mastiframe.domain.anatomy import Quarter
from mastiframe.domain.events import CowStatus
from mastiframe.domain.identity import CowKey
from mastiframe.domain.milk_tests import get_day
from mastiframe.domain.observations import Observation, Verdict, sort_by_urgency

REPEAT_DAYS = 7
"""An alert is repeated if the cow had one on any of this many days before."""
_SENTENCE_END = re.compile(r"(?<=\.) (?=[A-Z])")
_RECENT_TREATMENT_DAYS = 14


def split_reason(observation: Observation) -> tuple[str, str]:
    """Return the sentence of `reason` that states the deciding comparison, and the remainder."""
    first, *remainder = _SENTENCE_END.split(observation.reason, maxsplit=1)
    return first, "".join(remainder)


def make_subject_key(observation: Observation) -> Hashable:
    """Return a key that the observations of one cow share. An unnamed one may be of any cow."""
    if observation.is_known:
        return observation.cow_key
    return observation.cow, observation.files, observation.clock


@dataclass(frozen=True)
class CowResult:
    """One cow's observations. Both lists start with the worst and most urgent."""

    current: list[Observation]
    superseded: list[Observation]
    """Those of a side that has a verdict from a later day."""

    @property
    def verdict(self) -> Verdict:
        return self.current[0].verdict


def _shows_only_blind_quarter(observation: Observation) -> bool:
    quarter = observation.quarter
    return quarter is not None and f"{quarter.label} quarter is blind" in observation.reason


def _split_superseded(observations: Sequence[Observation]) -> CowResult:
    if len(observations) == 1:
        return CowResult(list(observations), [])
    # A camera's clock may be far ahead, and must not clear the present.
    latest_day = date.today().toordinal() + 1
    keyed = [
        (record, (record.side, record.view, record.line is None), get_day(record.clock))
        for record in observations
    ]
    last_days: dict[Hashable, date] = {}
    for record, series, day in keyed:
        if day and day.toordinal() <= latest_day and record.verdict != Verdict.UNDETERMINED:
            last_days[series] = max(day, last_days.get(series, day))
    result = CowResult([], [])
    for record, series, day in keyed:
        is_superseded = day and day < last_days.get(series, day)
        (result.superseded if is_superseded else result.current).append(record)
    # Such a row is always undetermined, and must not outweigh her working quarters.
    result.current.sort(key=_shows_only_blind_quarter)
    return result


def group_results_by_cow(observations: Iterable[Observation]) -> list[CowResult]:
    """Return one result per cow, in the order of `sort_by_urgency`."""
    groups = defaultdict(list)
    for observation in sort_by_urgency(list(observations)):
        groups[make_subject_key(observation)].append(observation)
    results = {id(r.current[0]): r for r in map(_split_superseded, groups.values())}
    leading = sort_by_urgency([result.current[0] for result in results.values()])
    return [results[id(observation)] for observation in leading]


@dataclass(frozen=True)
class WorkItem:
    """One cow to check."""

    suspects: Sequence[Observation]
    """Her current suspect observations, the most urgent first."""
    since: date | None = None
    """The day of an earlier alert that this one repeats."""
    has_history: bool = False
    """Whether earlier alerts would be known, as they are for a named cow in a herd file."""
    status: CowStatus = field(default_factory=CowStatus)
    record_ids: Sequence[int] = ()
    """The ids of `suspects` in the herd file."""
    cmt: Mapping[str, str] = field(default_factory=dict)
    """The CMT results of the list's day as they were written, by quarter."""

    @property
    def observation(self) -> Observation:
        return self.suspects[0]

    @property
    def cow(self) -> str:
        return self.observation.cow

    @property
    def farm(self) -> str:
        return self.observation.farm

    @property
    def cow_key(self) -> CowKey:
        return self.observation.cow_key

    @property
    def pen(self) -> str:
        return self.status.pen

    @property
    def days_in_milk(self) -> int | None:
        return self.status.days_in_milk

    @property
    def blind_quarters(self) -> frozenset[str]:
        return self.status.blind_quarters

    @property
    def quarters(self) -> tuple[Quarter, ...]:
        """The quarters to test: both of a side, or all, where an alert names none."""
        return tuple(
            quarter
            for quarter in Quarter
            if quarter not in self.blind_quarters
            and any(
                quarter == record.quarter if record.quarter else record.side in (None, quarter.side)
                for record in self.suspects
            )
        )

    @property
    def location(self) -> str:
        """Such as `left rear (LR)`, `right side` or `all four`."""
        sides = {record.side for record in self.suspects if not record.quarter}
        if None in sides or len(sides) > 1:
            return "all four"
        named = {r.quarter: None for r in self.suspects if r.quarter and r.side not in sides}
        parts = [f"{quarter.label} ({quarter})" for quarter in named]
        return ", ".join([*parts, *(f"{side} side" for side in sides)])

    @property
    def why(self) -> str:
        """The deciding comparison. A table row's notes add which of her values are unusual."""
        notes = self.observation.notes if self.observation.line else ()
        return " ".join([split_reason(self.observation)[0], *notes])

    @property
    def alert(self) -> str:
        """`new`, `repeated`, or empty if her earlier alerts are unknown."""
        return "repeated" if self.since else "new" * self.has_history

    @property
    def is_seen_after_sale(self) -> bool:
        days = (get_day(record.clock) or date.max for record in self.suspects)
        return max(days) > (self.status.sold_day or date.max)

    @property
    def remark(self) -> str:
        """What the person who tests her should know, such as a recent treatment."""
        treated_day, day = self.status.treated_day, get_day(self.observation.clock) or date.today()
        is_treated = treated_day and (day - treated_day).days <= _RECENT_TREATMENT_DAYS
        remarks = {f"treated {treated_day}": is_treated, "dried off": self.status.is_dry}
        return ", ".join(text for text, applies in remarks.items() if applies)


@dataclass(frozen=True)
class WorkList:
    day: date | None
    """The latest day of the observations, or None if none has a usable time."""
    items: Sequence[WorkItem]
    """The most urgent first."""
    sold: Sequence[WorkItem] = ()
    """Suspects that are not listed, since they are recorded as sold."""


def find_latest_day(observations: Iterable[Observation]) -> date | None:
    """Return the last day of `observations`, up to tomorrow: a camera's clock may be far ahead."""
    days = {day for record in observations if (day := get_day(record.clock))}
    return max((day for day in days if (day - date.today()).days <= 1), default=None)


def find_earlier_alert(suspects: Sequence[Observation], alert_days: Iterable[date]) -> date | None:
    """Return the first of `alert_days` within `REPEAT_DAYS` before the last day of `suspects`."""
    last_day = max((day for record in suspects if (day := get_day(record.clock))), default=None)
    return min(
        (day for day in alert_days if last_day and 0 < (last_day - day).days <= REPEAT_DAYS),
        default=None,
    )


def build_work_list(results: Sequence[CowResult]) -> WorkList:
    """Return the suspect cows among `results`, with what those alone say of them."""
    items = []
    for result in (result for result in results if result.verdict == Verdict.SUSPECT):
        suspects = [record for record in result.current if record.verdict == Verdict.SUSPECT]
        alerts = (o for o in (*suspects, *result.superseded) if o.verdict == Verdict.SUSPECT)
        alert_days = filter(None, (get_day(record.clock) for record in alerts))
        items.append(WorkItem(suspects, find_earlier_alert(suspects, alert_days)))
    return WorkList(find_latest_day(record for r in results for record in r.current), items)
