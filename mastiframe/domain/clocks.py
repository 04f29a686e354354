"""Compares capture times, and detects an implausible camera clock."""

from collections.abc import Iterable
from datetime import date, datetime, timedelta, timezone

# Cameras without power restart at 1970, 1980 or 2000, or on 1 January of their firmware's year.
_MIN_PLAUSIBLE_YEAR = 2005
_MAX_RESET_YEAR = 2020
_MAX_FUTURE_DAYS = 366
_IMPORT_YEAR = date.today().year


def is_plausible_time(time: date) -> bool:
    """False for the time of a clock that was reset, or that is over a year ahead."""
    if time.year <= _MAX_RESET_YEAR:
        return time.year >= _MIN_PLAUSIBLE_YEAR and (time.month, time.day) != (1, 1)
    return (
        time.year <= _IMPORT_YEAR or time.toordinal() - date.today().toordinal() <= _MAX_FUTURE_DAYS
    )


def align_times(times: Iterable[datetime]) -> list[datetime]:
    """Return comparable times: instants if every one has a zone, and otherwise wall times."""
    times = list(times)
    if all(time.tzinfo for time in times):
        # Python compares two times that share one `tzinfo` object by their wall times.
        return [time.replace(tzinfo=timezone(time.utcoffset() or timedelta())) for time in times]
    return [time.replace(tzinfo=None) for time in times]


def compute_interval(first: date, second: date) -> timedelta:
    """Return the absolute time between two captures, in whole days if either states only a day."""
    if isinstance(first, datetime) and isinstance(second, datetime):
        first, second = align_times((first, second))
        return abs(first - second)
    return timedelta(days=abs(first.toordinal() - second.toordinal()))


def shift_day(day: date, days: float) -> date:
    """Return the calendar day `days` after `day`, clamped to the range of `date`."""
    return date.fromordinal(min(max(day.toordinal() + int(days), 1), date.max.toordinal()))
