"""Columns of milk tests and diagnoses: cell counts, CMT scores, and yes or no."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from mastiframe.domain.settings import LabelConfig
from mastiframe.errors import UsageError
from mastiframe.io.tables import diagnoses
from mastiframe.io.tables.cell_counts import CellCounts, read_cell_counts
from mastiframe.io.tables.delimited import MISSING_VALUES
from mastiframe.io.tables.diagnoses import NEGATIVE_WORDS, YES_NO, normalize_word
from mastiframe.io.tables.numbers import NO_RESULT_WORDS
from mastiframe.io.tables.quarters import parse_location
from mastiframe.io.tables.sheet import Sheet, normalize_column_name

Floats = NDArray[np.float64]

GRADES = ("negative", "trace", "+1", "+2")
_GRADE_THRESHOLDS = (200_000, 400_000, 1_200_000)

_CMT_WORDS = (
    f"{NEGATIVE_WORDS}|-|\u2013|\u2212",
    "t|tr|trace|traces|±|+/-|+-|(+)",
    "+|1|1.0|+1|1+|p|pos|positive|weak positive|yes",
    "++|+++|2|3|2.0|3.0|+2|+3|2+|3+|distinct positive|strong positive",
)
_CMT_GRADES = {word: grade for grade, words in enumerate(_CMT_WORDS) for word in words.split("|")}
_DASHES = {"-", "\u2013", "\u2212"}
_HEADER_PATTERNS = {
    "yes_no": r"^(label|class ?1?|target|diagnosis|outcome|((sub)?clinical )?mastitis( status)?)$",
    "scc": r"(?<![a-z])(scc|somatic ?cells?|(somatic)?cell ?count|zellzahl)(?![a-z](?!\d))",
    "cmt": r"(?<![a-z])(cmt|california mastitis)(?![a-z])",
}
_MAX_WORD_COUNT = 100
"""More distinct cells than a column of yes and no, or of CMT scores, has."""
_DERIVED_COLUMN = re.compile(
    r"\b(log\d*|ln|prev|previous|last|lag\d*|date|linear|change|diff|difference|delta|ratio)\b"
    r"|\b(scc|count) (class|category|group|band|status|flag|trend)\b"
)


class ReferenceResults(NamedTuple):
    """One value per row, NaN where there is none."""

    positive: Floats
    grades: Floats | None = None
    scc: Floats | None = None


def infer_test_kind(column: str) -> str | None:
    """Return `yes_no`, `scc` or `cmt`, if the name `column` indicates one."""
    name = normalize_column_name(column)
    kinds = (kind for kind, pattern in _HEADER_PATTERNS.items() if re.search(pattern, name))
    return None if _DERIVED_COLUMN.search(name) else next(kinds, None)


def _read_words(sheet: Sheet, column: str, words: Mapping[str, Any], advice: str) -> Floats:
    def parse_cell(cell: str) -> float:
        word = normalize_word(cell)
        if word not in words and word not in MISSING_VALUES | NO_RESULT_WORDS:
            raise ValueError(f"cannot read {cell!r}; {advice}")
        return words.get(word, np.nan)

    return np.array(sheet.convert_cells(column, parse_cell), float)


def _read_cmt_scores(sheet: Sheet, column: str) -> Floats:
    """A dash is negative on the `-`, `+`, `++` scale, and a blank beside `N` or `0`."""
    words = {normalize_word(cell) for cell in set(sheet.get_cells(column))}
    is_dash_blank = not any(set(word) & {"+", "±"} for word in words) and any(
        _CMT_GRADES.get(word) == 0 for word in words - _DASHES
    )
    vocabulary = _CMT_GRADES | dict.fromkeys(_DASHES, np.nan) if is_dash_blank else _CMT_GRADES
    return _read_words(sheet, column, vocabulary, "write N, T, 1, 2 or 3")


def _read_counts(sheet: Sheet, column: str) -> CellCounts:
    names = [n for n in sheet.names if infer_test_kind(n) == "scc" and parse_location(n)[0]]
    siblings = [name for name in names if name != column] if column in names else []
    return read_cell_counts(sheet, column, siblings)


def read_reference_results(sheet: Sheet, column: str, data: LabelConfig) -> ReferenceResults:
    """Return the results in `column`. `data` is the config's section of that name."""
    if data.positive is not None:
        if data.label_is not in (None, "yes_no"):
            raise UsageError(f"data.positive does not apply to data.label_is={data.label_is}")
        return ReferenceResults(diagnoses.read_stated_labels(sheet, column, data.positive))
    kind = data.label_is or infer_test_kind(column) or "yes_no"
    if kind == "scc":
        (scc, low, high), limit = _read_counts(sheet, column), data.scc_limit
        is_unknown = np.isnan(scc) | ((low < limit) & (limit < high))
        grades = np.where(is_unknown, np.nan, np.searchsorted(_GRADE_THRESHOLDS, scc, "right"))
        return ReferenceResults(np.where(is_unknown, np.nan, scc >= limit), grades, scc)
    if kind == "cmt":
        scores, threshold = _read_cmt_scores(sheet, column), 1 if data.trace == "positive" else 2
        is_graded = len(np.unique(scores[scores >= 0])) > 2
        positive = np.where(np.isnan(scores), np.nan, scores >= threshold)
        return ReferenceResults(positive, scores if is_graded else None)
    diagnoses.check_label_polarity(sheet, column)
    advice = "write 0 or 1, or set data.positive=VALUE, or data.label_is=scc or cmt"
    return ReferenceResults(_read_words(sheet, column, YES_NO, advice))


def find_result_columns(sheet: Sheet, data: LabelConfig) -> list[str]:
    """Return the reference result's column, or one column for each quarter or side."""
    if (setting := data.label) is not None:
        names = setting if isinstance(setting, list) else [setting]
        return [sheet.require_column("data.label", name) for name in names]
    columns = [name for name in sheet.names if infer_test_kind(name)]
    columns = [name for name in columns if infer_test_kind(name) == "yes_no"] or columns
    has_sides = all(parse_location(name)[0] for name in columns)
    is_per_quarter = len(set(map(infer_test_kind, columns))) == 1 and has_sides
    if len(columns) != 1 and not is_per_quarter:
        raise UsageError(
            f"say which column of {sheet.path} holds the result, with data.label=COLUMN; "
            f"choose from {', '.join(columns or sheet.names)}"
        )
    return columns


def read_feature_column(sheet: Sheet, column: str) -> NDArray[Any]:
    """Return `column` as numbers, with NaN for missing values, or else as lowercase text."""
    if infer_test_kind(column) == "scc":
        return _read_counts(sheet, column).values
    is_continuous = len(set(sheet.get_cells(column)[:1000])) > _MAX_WORD_COUNT
    if is_continuous and sheet.is_numeric(column):  # spares a long table the pass below
        return sheet.parse_numbers(column)
    words = {cell: normalize("NFKC", cell).lower() for cell in set(sheet.get_cells(column))}
    vocabulary = set(words.values()) - MISSING_VALUES
    if infer_test_kind(column) == "cmt" and vocabulary <= {*_CMT_GRADES, *NO_RESULT_WORDS}:
        return _read_cmt_scores(sheet, column)
    if vocabulary <= YES_NO.keys() - {"f"}:
        return _read_words(sheet, column, YES_NO, "")
    if sheet.is_numeric(column):
        return sheet.parse_numbers(column)
    words = {cell: "" if word in MISSING_VALUES else word for cell, word in words.items()}
    return np.array([words[cell] for cell in sheet.get_cells(column)], object)
