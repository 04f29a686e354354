"""Date and time parsing. A column has one field order, which is never guessed."""

import re
from collections.abc import Collection
from contextlib import suppress
from datetime import date, datetime
from functools import lru_cache

from mastiframe.io.tables.delimited import MISSING_VALUES

_SEPARATOR = r"\s*[./,_-]\s*|\s+"
_NUMERIC_DATE = re.compile(
    rf"(?<![\d.:/-])(?P<first>\d{{1,2}})(?P<separator>{_SEPARATOR})(?P<second>\d{{1,2}})"
    rf"(?:{_SEPARATOR})(?P<year>\d{{4}}|\d\d)(?!\d|:\d\d(?!:\d\d:))\.?"
)
_YEAR_FIRST_DATE = re.compile(rf"(?<!\d)\d{{4}}(?:(?:{_SEPARATOR})\d{{1,2}}){{2}}")
_MONTH_NAME = re.compile(r"jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec", re.IGNORECASE)
_ISO_DATE = re.compile(r"\d{4}-(\d\d)-(\d\d)")
_DOTTED_HOUR = re.compile(r"(?<=\d )(\d{1,2})[.h](\d\d)$")
_SAS_TIME_SEPARATOR = re.compile(r"(?<=[A-Za-z]\d{4}):")
_ADVICE = "write it as 2027-03-04 08:15"
_MIN_SUSPICIOUS_SPAN_DAYS, _SUSPICIOUS_SPAN_RATIO = 730, 4


def _match_numeric_date(text: str) -> re.Match[str] | None:
    """Match a date whose first two fields are its day and month, in either order."""
    match = _NUMERIC_DATE.search(text)
    if match is None or _MONTH_NAME.search(text):
        return None
    year_first = _YEAR_FIRST_DATE.search(text)
    return None if year_first and year_first.start() < match.start() else match


def _is_year_first_plausible(matches: Collection[re.Match[str]]) -> bool:
    """Return whether dates such as `26-12-05` span far fewer days if the year is first."""
    if any(len(match["year"]) > 2 for match in matches):
        return False
    fields = [tuple(map(int, match.group("first", "second", "year"))) for match in matches]
    with suppress(ValueError):  # one of the two orders gives an invalid date
        day_first = [date(2000 + last, month, first) for first, month, last in fields]
        year_first = [date(2000 + first, month, last) for first, month, last in fields]
        span_days = (max(day_first) - min(day_first)).days
        year_first_span_days = (max(year_first) - min(year_first)).days
        return span_days > max(
            _MIN_SUSPICIOUS_SPAN_DAYS, _SUSPICIOUS_SPAN_RATIO * year_first_span_days
        )
    return False


def infer_day_first(texts: Collection[str]) -> bool | None:
    """Return the order that a field above 12, or dots, prove for all `texts`; otherwise None.

    Raises `ValueError` if the first field could be the year.
    """
    matches = [match for text in texts if (match := _match_numeric_date(text))]
    if matches and _is_year_first_plausible(matches):
        raise ValueError(
            f"{matches[0][0]!r} could have the year or the day first; write years with four "
            "digits, or set sheet.day_first=true"
        )
    orders = {True for match in matches if int(match["first"]) > 12 or "." in match["separator"]}
    orders |= {False for match in matches if int(match["second"]) > 12}
    return orders.pop() if len(orders) == 1 else None


def check_workbook_dates(texts: Collection[str]) -> None:
    """Raise `ValueError` if a spreadsheet converted only the dates that fit its own field order.

    It swaps day and month where both are at most 12, and leaves the other dates as text.
    """
    typed = [match for text in texts if (match := _match_numeric_date(text))]
    converted = [sorted(map(int, m.groups())) for text in texts if (m := _ISO_DATE.match(text))]
    if (
        typed
        and all(max(int(match["first"]), int(match["second"])) > 12 for match in typed)
        and all(larger <= 12 for _, larger in converted)
        and any(smaller != larger for smaller, larger in converted)
    ):
        raise ValueError(
            f"{typed[0][0]!r} is text among date cells, whose day and month the spreadsheet may "
            "have swapped; check them, and give the whole column one format"
        )


def _order_day_first(text: str, match: re.Match[str], day_first: bool | None) -> str:
    """Return `text` with the date in `match` rewritten as day/month/year."""
    day, month = int(match["first"]), int(match["second"])
    if day_first is None and day != month:
        raise ValueError(
            f"{text!r} could have the day or the month first; set sheet.day_first=true or false"
        )
    if not day_first:
        day, month = month, day
    if month > 12:
        raise ValueError(f"{text!r} has its day and month the other way round; {_ADVICE}")
    return f"{text[: match.start()]}{day}/{month}/{match['year']}{text[match.end() :]}"


@lru_cache(1 << 16)  # `watch` reads a growing tag log again for every new row
def parse_time(text: str, day_first: bool | None) -> datetime | date | None:
    """Return a `date` if `text` has no time, or None if it is missing. Raises `ValueError`."""
    from dateutil.parser import parse

    if text.lower() in MISSING_VALUES:
        return None
    if re.fullmatch(r"\d{5,6}([.,]\d+)?", text):
        raise ValueError(f"{text!r} is a bare number; format the column as dates")
    match = _match_numeric_date(text)
    ordered = _order_day_first(text, match, day_first) if match else text
    ordered = _DOTTED_HOUR.sub(r"\1:\2", _SAS_TIME_SEPARATOR.sub(" ", ordered))
    try:
        # A field that `text` lacks is taken from `default`, so two defaults reveal it.
        parsed, alternative = (
            parse(ordered, default=default, dayfirst=match is not None)
            for default in (datetime(2001, 1, 1, 0), datetime(2002, 3, 3, 1))
        )
    except (ValueError, OverflowError) as error:
        raise ValueError(f"cannot read the time {text!r}; {_ADVICE}") from error
    if parsed.date() != alternative.date():
        raise ValueError(f"{text!r} has no full date; {_ADVICE}")
    # dateutil takes any three numbers for month, day and year.
    if not (match or _MONTH_NAME.search(text) or re.search(rf"(?<!\d){parsed.year}\D*\d", text)):
        raise ValueError(f"cannot tell the day from the month in {text!r}; {_ADVICE}")
    return parsed if parsed == alternative else parsed.date()
