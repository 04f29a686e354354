"""Somatic cell counts: their unit, and censored, banded and missing values."""

import re
from collections.abc import Sequence
from dataclasses import replace
from math import log10
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mastiframe.errors import InputError
from mastiframe.io.tables.delimited import MISSING_VALUES
from mastiframe.io.tables.numbers import NO_RESULT_WORDS, strip_unit
from mastiframe.io.tables.sheet import Sheet

MIN_CELLS_PER_ML = 1000
"""No milk has fewer. Recording services write 0 for a sample without a result."""
_MAX_CELLS_PER_ML, _MAX_MEDIAN_CELLS_PER_ML = 1e8, 3e7
CENSORING_SIGNS = {"<": -1, "≤": -1, ">": 1, "≥": 1}

_UNIT_SETTINGS: dict[Any, float] = {"cells": 1.0, "thousands": 1e3, "millions": 1e6}
_UNIT_WORDS = {
    r"(ten|\b10)(s of)?[ -]?thousand|\b10 ?k\b|万": 1e4,
    r"(hundred|\b100)(s of)?[ -]?thousand|\b100 ?k\b|lakh|\blacs?\b": 1e5,
    r"million|\b(mio|mln|mill)\b|\bm ?(cells?)? ?/ ?ml": 1e6,
    r"\bhundreds\b": 1e2,
    r"thousand|\btsd\b|tausend|\bk\b|kcell|(?<![\d,.])000(?!\d)": 1e3,
}
_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
_TIMES = r"(?:(?<![a-z])x|(?<=scc)x|[\u00d7*])\s*"
# A superscript that was flattened leaves `x103` or `103/mL`.
_POWER_OF_TEN = re.compile(
    r"(?<![\d.])(?:10\s*(?:\^|\*\*?|e|exp)|1(?:\.0)?e|\be(?=\+?\d))\s*[({]?[+-]?0?(\d)(?!\d)"
    rf"|{_TIMES}10[ -]?([3-9])(?!\d)|(?<![\d.])10([3-9])\s*(?:cells?\s*)?/"
)
_FACTOR = re.compile(
    rf"{_TIMES}(\d+(?:[,.' ]\d{{3}})*)(k?)|(?<![\d.,])(10{{0,6}}(?:[,.' ]000)+|10{{3,6}})(?!\d)(k?)"
)
_UNIT_TITLE = re.compile(r"(?i)\b(?:scc|cell counts?)\s*(?:[(\[:]|in\b|x|\u00d7)[^;)\]]*")
_UNIT_COLUMN = re.compile(r"(?i)(scc[ _]?)?units?")
_THRESHOLD = re.compile(r"[<>≤≥]=?\s*\d[\d,.' ]*k?")
_MILLILITERS_PER_VOLUME = {r"[µμu]l\b|mm\^?3": 1e-3, r"(?:/|per )\s*l(?:it(?:re|er))?\b": 1e3}
_BOUND = r"\d(?:[\d.,' \xa0]*\d)?"
_BAND = re.compile(
    rf"(?P<low>{_BOUND})(?P<low_unit> ?[kK])? *"
    rf"(?:\+|(?:[-\u2013\u2014]|to|bis) *(?P<high>{_BOUND})(?P<unit> ?[kK])?)"
)


class CellCounts(NamedTuple):
    """Cells per mL for each row. An exact count is its own lower and upper bound."""

    values: NDArray[np.float64]
    """The middle of the bounds, or the lower one if there is no upper; NaN for no result."""
    low: NDArray[np.float64]
    high: NDArray[np.float64]


def _parse_factor(header: str) -> float | None:
    if match := _POWER_OF_TEN.search(header):
        return 10.0 ** int(match[match.lastindex or 0])
    if match := _FACTOR.search(header):
        factor = float(re.sub(r"\D", "", match[1] or match[3]))
        return factor * (1e3 if match[2] or match[4] else 1)
    return next((factor for words, factor in _UNIT_WORDS.items() if re.search(words, header)), None)


def parse_multiplier(header: str) -> float | None:
    """Return the cells per mL that a value of 1 stands for, or None if `header` does not say."""
    header = re.sub(r"[⁰¹²³⁴-⁹⁻]+", lambda match: f"^{match[0]}", header).translate(_SUPERSCRIPTS)
    header = _THRESHOLD.sub("", header.lower().replace("_", " "))
    factor = _parse_factor(header)
    for volume, milliliters in _MILLILITERS_PER_VOLUME.items():
        if re.search(volume, header):
            return (factor or 1) / milliliters
    return factor


def _find_noted_multiplier(sheet: Sheet) -> float | None:
    """Return the multiplier in a `unit` column, or in a title such as `SCC in 10^4 cells/mL`."""
    notes = {match[0] for title in sheet.titles if (match := _UNIT_TITLE.search(title))}
    for name in filter(_UNIT_COLUMN.fullmatch, sheet.names):
        notes |= {cell for cell in sheet.get_cells(name) if cell.lower() not in MISSING_VALUES}
    # A note such as `cells/mL` gives no factor, and a bare number may be a milking unit.
    multipliers = {parse_multiplier(note) for note in notes if not note.isdecimal()} - {None}
    if len(multipliers) > 1:
        listing = " and ".join(sorted(notes)[:4])
        raise InputError(sheet.path, f"states the units {listing}; give all counts in one unit")
    return next(iter(multipliers), None)


def _check_multiplier(
    sheet: Sheet, column: str, values: NDArray[np.float64], multiplier: float | None
) -> float:
    """Return `multiplier` if it makes `values` plausible; infer it if it is None."""
    if not len(counts := values[values > 0]):
        return 1.0
    median, largest = np.median(counts), counts.max()
    # A linear score or a class stays below 20.
    if multiplier is None and largest > 20 and median < 2000:
        multiplier = 1e3
    elif multiplier is None and median >= 20_000 and np.mean(counts < MIN_CELLS_PER_ML) < 0.01:
        return 1.0
    if (
        multiplier
        and log10(multiplier).is_integer()
        and MIN_CELLS_PER_ML < median * multiplier <= _MAX_MEDIAN_CELLS_PER_ML
        and largest * multiplier <= _MAX_CELLS_PER_ML
    ):
        return multiplier
    raise InputError(
        sheet.path,
        f"the unit of {column} is not clear from values of {counts.min():g} to {largest:g}; "
        "give all in one unit, and set sheet.scc_unit=cells, thousands or millions",
    )


def is_band(cell: str) -> bool:
    """Return whether `cell` gives a range of counts, such as `0-200` or `800+`."""
    return _BAND.fullmatch(cell) is not None


def _split_bounds(cell: str) -> tuple[str, str]:
    """Return the text of the lower and the upper bound. An open end is empty."""
    if cell.lower() in NO_RESULT_WORDS or cell.lower() in MISSING_VALUES:
        return "", ""
    if sign := CENSORING_SIGNS.get(cell[:1]):
        bound = cell.lstrip("<>≤≥= ")
        return ("", bound) if sign < 0 else (bound, "")
    if band := _BAND.fullmatch(cell):
        low, high, unit = band["low"], band["high"], band["unit"] or band["low_unit"] or ""
        return f"{low}{unit}", f"{high}{unit}" if high else ""
    return cell, cell


def _read_unscaled(sheet: Sheet, column: str) -> tuple[NDArray[np.float64], float | None]:
    """Return the lower and upper bounds as written, in two rows, and the stated multiplier."""
    bounds = sheet.convert_cells(column, _split_bounds)
    cells = [low for low, _ in bounds] + [high for _, high in bounds]
    sheet = replace(sheet, lines=[*sheet.lines, *sheet.lines])
    bare_cells = strip_unit(cells)
    pairs = zip(cells, bare_cells, strict=True)
    suffix = next(
        (cell[len(bare) :] for cell, bare in pairs if cell.lower() not in MISSING_VALUES), ""
    )
    setting = sheet.options.get("scc_unit")
    multiplier = _UNIT_SETTINGS.get(setting, setting) or parse_multiplier(f"{column} {suffix}")
    multiplier = multiplier or _find_noted_multiplier(sheet)
    if (multiplier or 1) * 1000 >= _MAX_CELLS_PER_ML:
        # No count reaches 1,000 of this unit, so either mark is a decimal mark.
        sheet = replace(sheet, options={"decimal": "point"})
        bare_cells = [cell.replace(",", ".") for cell in bare_cells]
    values = sheet.parse_numbers(column, bare_cells, is_count=(multiplier or 1) <= 1e3)
    low, high = bounds_array = values.reshape(2, -1)
    if (is_invalid := (low < 0) | (high < 0)).any():
        cause = f"{column} is below zero; empty the cell"
        raise sheet.make_row_error(int(is_invalid.argmax()), cause)
    if (is_invalid := low > high).any():
        cause = f"{column} is a range whose ends are reversed; correct it, or empty the cell"
        raise sheet.make_row_error(int(is_invalid.argmax()), cause)
    return bounds_array, multiplier


def read_cell_counts(sheet: Sheet, column: str, sibling_columns: Sequence[str] = ()) -> CellCounts:
    """Return the counts in `column`, in cells per mL.

    `sibling_columns` are the other quarters' counts, which show the unit if `column` states none
    and its own values do not show it.
    """
    bounds, multiplier = _read_unscaled(sheet, column)
    if not (sheet.options.get("scc_unit") and multiplier):
        try:
            multiplier = _check_multiplier(sheet, column, np.fmax(*bounds), multiplier)
        except InputError:
            if multiplier or not sibling_columns:
                raise
            pooled = np.hstack([bounds, *(_read_unscaled(sheet, n)[0] for n in sibling_columns)])
            multiplier = _check_multiplier(sheet, column, np.fmax(*pooled), None)
    low, high = (bounds * multiplier).round(3)
    has_result = np.fmax(low, high) >= MIN_CELLS_PER_ML
    low, high = np.nan_to_num(low, nan=0), np.where(np.isnan(high), np.inf, high)
    values = np.where(np.isinf(high), low, (low + high) / 2)
    return CellCounts(np.where(has_result, values, np.nan), low, high)
