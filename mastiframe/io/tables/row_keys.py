"""The columns of a table that say whose each row is, and when it was recorded."""

import re
from contextlib import suppress
from datetime import date, datetime
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mastiframe.domain.identity import CowKey, is_placeholder_id, make_cow_key
from mastiframe.domain.settings import LabelConfig
from mastiframe.domain.time_series import Timeline
from mastiframe.errors import InputError
from mastiframe.io.tables.sheet import Sheet, normalize_column_name

_NUMBER_SUFFIX = r"( ?(no|nr|num|number|nummer)\.?)?"
_LACTATION_NAME = re.compile(rf"(lact|lactation|parity|laktation){_NUMBER_SUFFIX}")
_DAYS_IN_MILK_NAME = re.compile(r"dim|dfc|days? (in milk|(from|since) calving)|lactation day")
_CALVING_NAME = re.compile(r"(last )?(calv|calving|fresh) ?date|calved|fdat")
_MILKING_NAME = re.compile(rf"am ?/?pm|shift|session|time|milking( time)?{_NUMBER_SUFFIX}")
_MILKING_CELL = re.compile(r"(am|pm|morning|noon|afternoon|evening|night|[1-4])(?:\.0)?")
_LEADING_INTEGER = re.compile(r"-?\d{1,6}")
_MIN_COMPACT_DATE = 19_000_101
_DAY_S = 86_400


def _convert_to_days(time: date | None) -> float:
    if not isinstance(time, datetime):
        return time.toordinal() if time else np.nan
    return time.toordinal() + (time.hour * 3600 + time.minute * 60 + time.second) / _DAY_S


def _strip_midnight(time: datetime | date | None) -> datetime | date | None:
    """Many exports write a day as its midnight."""
    return time.date() if isinstance(time, datetime) and time.time() == time.min.time() else time


def _parse_milking(cell: str) -> str:
    return match[1] if (match := _MILKING_CELL.fullmatch(cell.lower())) else ""


def _encode_keys(keys: list[object]) -> NDArray[np.intp]:
    codes: dict[object, int] = {}
    return np.array([codes.setdefault(key, len(codes)) for key in keys], np.intp)


class RowKeys:
    """The cow, farm, time, quarter and milking of each row of `sheet`, parsed on first use.

    A column that `data` names is used if `sheet` has it. Otherwise it is found by its name, since
    the tables of one run may spell it differently.
    """

    def __init__(self, sheet: Sheet, data: LabelConfig) -> None:
        def find_column(setting: object, *roles: str) -> str | None:
            stated = setting if isinstance(setting, list) else [setting] if setting else []
            columns = map(sheet.find_column, (*map(str, stated), *roles))
            return None if setting == "none" else next(filter(None, columns), None)

        self.sheet = sheet
        self.cow_column = find_column(data.group, "cow")
        self.farm_column = find_column(data.farm, "farm")
        self.time_column = find_column(data.time, "date", "day", "time")

    def _match_column(self, pattern: re.Pattern[str]) -> str | None:
        names = (n for n in self.sheet.names if pattern.fullmatch(normalize_column_name(n)))
        return next(names, None)

    @property
    def has_calendar(self) -> bool:
        """Whether equal `days` of two cows are the same day, which days in milk are not."""
        return self.time_column not in (None, self._match_column(_DAYS_IN_MILK_NAME))

    @property
    def context_columns(self) -> list[str]:
        """The columns that divide a cow's rows into lactations, quarters and milkings."""
        patterns = (_LACTATION_NAME, _DAYS_IN_MILK_NAME, _CALVING_NAME, _MILKING_NAME)
        columns = (*map(self._match_column, patterns), self.sheet.find_column("side"))
        return [name for name in columns if name and name != self.time_column]

    @cached_property
    def cows(self) -> list[str]:
        return self.sheet.parse_cow_ids(self.cow_column)

    @cached_property
    def farms(self) -> list[str]:
        return self.sheet.parse_farms(self.farm_column)

    @cached_property
    def cow_keys(self) -> list[CowKey | None]:
        """None for a row whose id is blank, or a placeholder such as `unknown`."""
        unknown_ids = set(filter(is_placeholder_id, set(self.cows)))
        rows = zip(self.cows, self.farms, strict=True)
        return [None if cow in unknown_ids else make_cow_key(cow, farm) for cow, farm in rows]

    @cached_property
    def times(self) -> list[datetime | date | None] | None:
        """None unless the table has calendar dates."""
        sheet, column = self.sheet, self.time_column
        if column is None or (
            sheet.is_numeric(column) and not (sheet.parse_numbers(column) > _MIN_COMPACT_DATE).any()
        ):
            return None
        if column == sheet.find_column("date"):
            with suppress(InputError):  # a `time` column may hold AM and PM
                return list(map(_strip_midnight, sheet.parse_times()))
        return list(map(_strip_midnight, sheet.parse_times(column)))

    @cached_property
    def days(self) -> NDArray[np.float64] | None:
        """Each row's day number, from its date or from a numeric time column. NaN if blank."""
        if self.times is None:
            return self.sheet.parse_numbers(self.time_column) if self.time_column else None
        days = {time: _convert_to_days(time) for time in set(self.times)}
        return np.array([days[time] for time in self.times])

    @cached_property
    def milkings(self) -> list[str]:
        return self.sheet.convert_cells(self._match_column(_MILKING_NAME), _parse_milking)

    @cached_property
    def sides(self) -> list[str]:
        """Each row's side or quarter, in lowercase."""
        return self.sheet.convert_cells(self.sheet.find_column("side"), str.lower)

    def require_columns(self, purpose: str, needs_time: bool = True) -> None:
        """Raise `InputError` unless the table has a cow column and, if `needs_time`, a date."""
        if self.cow_column is None or (needs_time and not self.has_calendar):
            role, key = ("date", "time") if self.cow_column else ("cow", "group")
            cause = f"has no {role} column, which {purpose} needs; name it with data.{key}=COLUMN"
            raise InputError(self.sheet.path, cause)

    def matches_on_farm(self, other: "RowKeys") -> bool:
        """Return whether both tables state farms. Raise `InputError` if only one needs to."""
        for keys, farmless in ((self, other), (other, self)):
            identified = set() if any(farmless.farms) else set(filter(None, keys.cow_keys))
            if len({key.cow for key in identified}) < len(identified):
                cause = f"needs a farm column, since {keys.sheet.path} has one id on several farms"
                raise InputError(farmless.sheet.path, cause)
        return any(self.farms) and any(other.farms)

    def _parse_counts(self, pattern: re.Pattern[str]) -> NDArray[np.float64] | None:
        """Return the whole number at the start of each cell, such as the 3 of a parity `3+`."""
        if (column := self._match_column(pattern)) is None:
            return None
        matches = self.sheet.convert_cells(column, _LEADING_INTEGER.match)
        return np.array([float(match[0]) if match else np.nan for match in matches])

    def build_timeline(self) -> Timeline:
        """Return the timeline of the rows. Without dates, the days in milk are their times."""
        lactations, days_in_milk = map(self._parse_counts, (_LACTATION_NAME, _DAYS_IN_MILK_NAME))
        self.require_columns("a history", needs_time=days_in_milk is None)
        is_calendar = self.has_calendar
        days = self.days if is_calendar else days_in_milk
        assert days is not None
        if days_in_milk is None and self.times and (column := self._match_column(_CALVING_NAME)):
            with suppress(InputError):
                calving_days = list(map(_convert_to_days, self.sheet.parse_times(column)))
                days_in_milk = np.floor(days) - calving_days
        cows = [key or row for row, key in enumerate(self.cow_keys)]
        parts = [cows, self.sides, self.milkings]
        if not is_calendar and lactations is not None:  # the days restart in each lactation
            parts.append(np.nan_to_num(lactations).tolist())
        farms = (make_cow_key("", farm).farm for farm in self.farms)
        herds = _encode_keys(list(zip(farms, self.milkings, strict=True))) if is_calendar else None
        series = _encode_keys(list(zip(*parts, strict=True)))
        context_columns = (*self.context_columns, *filter(None, [self.time_column]))
        return Timeline(series, days, herds, lactations, days_in_milk, context_columns)
