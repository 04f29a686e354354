"""Events in a cow's life, and the status that follows from them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from enum import StrEnum
from typing import NamedTuple

from mastiframe.domain.clocks import shift_day
from mastiframe.domain.identity import CowKey, make_cow_key


class EventKind(StrEnum):
    """In the order in which the events of one day apply."""

    DRIED_OFF = "dried_off"
    CALVED = "calved"
    TREATED = "treated"
    BLIND_QUARTER = "blind_quarter"
    MOVED = "moved"
    SOLD = "sold"


class Event(NamedTuple):
    cow: str
    kind: EventKind
    day: date
    farm: str = ""
    detail: str = ""
    """The quarter of `BLIND_QUARTER`, and the pen of `MOVED`."""

    @property
    def cow_key(self) -> CowKey:
        return make_cow_key(self.cow, self.farm)

    @property
    def label(self) -> str:
        """Such as `dried off`, `blind quarter LF` or `moved to pen 4`."""
        verb = "moved to pen" if self.kind == EventKind.MOVED else self.kind.replace("_", " ")
        return f"{verb} {self.detail}".strip()


EventsByCow = Mapping[CowKey, Sequence[Event]]
"""By cow, oldest first."""


@dataclass(frozen=True)
class CowStatus:
    pen: str = ""
    days_in_milk: int | None = None
    is_dry: bool = False
    sold_day: date | None = None
    """None unless she was sold, and no cow has calved under her id since."""
    treated_day: date | None = None
    blind_quarters: frozenset[str] = frozenset()
    baseline_start: date = date.min
    """Earlier visits are of another lactation, or of another cow that had her id."""

    @property
    def is_sold(self) -> bool:
        return self.sold_day is not None


def compute_cow_status(events: Iterable[Event], day: date) -> CowStatus:
    """Return the status on `day` that one cow's `events`, oldest first, give."""
    pen, calving_day, is_dry, sold_day, treated_day = "", None, False, None, None
    blind_quarters, baseline_start = set[str](), date.min
    for event in (event for event in events if event.day <= day):
        match event.kind:
            case EventKind.CALVED:
                if sold_day:  # the id has passed to another cow
                    blind_quarters.clear()
                calving_day = baseline_start = event.day
                is_dry, sold_day = False, None
            case EventKind.SOLD:
                sold_day, pen, calving_day = event.day, "", None
                if event.day < day:
                    baseline_start = shift_day(event.day, 1)
            case EventKind.DRIED_OFF:
                is_dry, calving_day = True, None
            case EventKind.TREATED:
                treated_day = event.day
            case EventKind.BLIND_QUARTER:
                blind_quarters.add(event.detail)
            case EventKind.MOVED:
                pen = event.detail
    days_in_milk = (day - calving_day).days if calving_day else None
    return CowStatus(
        pen, days_in_milk, is_dry, sold_day, treated_day, frozenset(blind_quarters), baseline_start
    )
