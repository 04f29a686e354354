"""Labels from clinical cases: a row is positive if a case follows it within a horizon."""

import re
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from mastiframe.config.schema import DataConfig
from mastiframe.errors import InputError
from mastiframe.io.tables import Sheet, normalize_column_name
from mastiframe.io.tables.joins import select_rows
from mastiframe.io.tables.row_keys import RowKeys
from mastiframe.modeling.datasets.dataset import CaseWindows, Finding

_KIND_COLUMN = re.compile(r"(event|diagnosis|disease|disorder|condition)( (type|kind|name))?|kind")
_MASTITIS_KIND = re.compile(r"(?<![a-z])(mast|cm$|mammite|mamitis)")
_CASE_DATE_COLUMN = re.compile(r"(case|event|diagnosis|onset|mastitis|treatment) ?(date|day)|onset")
_COW_STRIDE = 2.0**24
"""More than any day number, so that `cow * _COW_STRIDE + day` orders rows by cow, then day."""


class CaseLabels(NamedTuple):
    labels: NDArray[np.float64]
    """NaN for a row that is only history."""
    windows: CaseWindows
    findings: list[Finding]


def _compute_positions(keys: RowKeys, codes: dict[Any, int], has_farms: bool) -> NDArray[Any]:
    """Return each row's cow and day as one number, or NaN if it lacks either."""
    assert keys.days is not None
    cows = (key and (key if has_farms else key.cow) for key in keys.cow_keys)
    indices = [codes.setdefault(cow, len(codes)) if cow else np.nan for cow in cows]
    return np.array(indices, float) * _COW_STRIDE + np.floor(keys.days)


def _find_next(events: NDArray[Any], positions: NDArray[Any]) -> tuple[Any, Any]:
    """Return the index of the first of the sorted `events` from each position, and its distance."""
    indices = events.searchsorted(positions)
    return indices, np.append(events, np.inf)[indices] - positions


def _find_windows(events: NDArray[Any], positions: NDArray[Any], data: DataConfig) -> CaseWindows:
    """An event within `data.recovery_days` of the one before it continues that case."""
    onsets = events[np.diff(events, prepend=-np.inf) > data.recovery_days]
    indices, lead_days = _find_next(onsets, positions)
    cases = np.where(lead_days <= data.horizon_days, indices, -1)
    return CaseWindows(cases, lead_days, positions, len(onsets))


def shift_labels(keys: RowKeys, labels: NDArray[Any], data: DataConfig) -> CaseLabels:
    """Extend the `labels` of a table back over the `data.horizon_days` before each labeled day."""
    keys.require_columns("data.horizon_days")
    positions = _compute_positions(keys, {}, has_farms=True)
    is_positive, is_negative = (~np.isnan(positions) & (labels == label) for label in (1, 0))
    positives, negatives = np.unique(positions[is_positive]), np.unique(positions[is_negative])
    windows = _find_windows(positives, positions, data)
    if data.horizon_days:
        precedes_negative = _find_next(negatives, positions)[1] <= data.horizon_days
        labels = np.where(np.isnan(labels) & precedes_negative, 0, labels)
        labels = np.where(_find_next(positives, positions)[1] <= data.horizon_days, 1, labels)
    return CaseLabels(labels, windows, [])


def _select_mastitis_events(events: Sheet, positive: Any) -> Sheet:
    """A herd's event list may hold other diagnoses too."""
    names = (name for name in events.names if _KIND_COLUMN.fullmatch(normalize_column_name(name)))
    if (column := next(names, None)) is None:
        return events
    stated = {str(v).lower() for v in (positive if isinstance(positive, list) else [positive])}
    cells = events.convert_cells(column, lambda cell: normalize("NFKC", cell).lower())
    is_case = [_MASTITIS_KIND.search(c) if positive is None else c in stated for c in cells]
    if not any(is_case):
        kinds = ", ".join(sorted(set(events.get_cells(column)))[:8])
        cause = f"{column} holds {kinds}; name the one that means mastitis with data.positive=VALUE"
        raise InputError(events.path, cause)
    return select_rows(events, [row for row, value in enumerate(is_case) if value])


def _read_event_keys(events: Sheet, keys: RowKeys, data: DataConfig) -> RowKeys:
    event_keys = RowKeys(events, data)
    names = (n for n in events.names if _CASE_DATE_COLUMN.fullmatch(normalize_column_name(n)))
    event_keys.time_column = event_keys.time_column or next(names, None)
    event_keys.require_columns("a case list")
    assert event_keys.days is not None
    for row, (cow, day) in enumerate(zip(event_keys.cow_keys, event_keys.days, strict=True)):
        if cow is None or np.isnan(day):
            raise events.make_row_error(row, "a case needs a cow and a date; fill in or remove it")
    if (keys.times is None) != (event_keys.times is None):
        raise InputError(events.path, f"must count days as {keys.sheet.path} does; give both dates")
    return event_keys


def label_from_events(keys: RowKeys, events: Sheet, data: DataConfig) -> CaseLabels:
    """Label the rows of `keys` by the case list `events`.

    A row is positive from `data.horizon_days` before a case to its day. The `data.recovery_days`
    after it have no label, nor do the last days of the table, whose horizon was not observed.
    """
    keys.require_columns("--events")
    cases = _select_mastitis_events(events, data.positive)
    event_keys, codes = _read_event_keys(cases, keys, data), dict[Any, int]()
    assert keys.days is not None and event_keys.days is not None
    has_farms = keys.matches_on_farm(event_keys)
    positions = _compute_positions(keys, codes, has_farms)
    event_positions = np.unique(_compute_positions(event_keys, codes, has_farms))
    windows = _find_windows(event_positions, positions, data)
    if windows.cases.max() < 0:
        cause = f"has no case whose cow has a row in {keys.sheet.path} on its day or in its horizon"
        raise InputError(events.path, f"{cause}; check the ids, the dates and data.horizon_days")
    previous = np.append(-np.inf, event_positions)[event_positions.searchsorted(positions)]
    last_day = np.nanmax(np.append(keys.days, event_keys.days))
    is_censored = (windows.cases < 0) & (np.floor(keys.days) + data.horizon_days > last_day)
    is_unlabeled = (positions - previous <= data.recovery_days) | is_censored | np.isnan(positions)
    texts = [f"Left out {n:,} other events."] if (n := len(events) - len(cases)) else []
    labels = np.where(is_unlabeled, np.nan, windows.cases >= 0)
    return CaseLabels(labels, windows, list(map(Finding, texts)))
