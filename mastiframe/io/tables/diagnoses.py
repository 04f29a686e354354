"""Two-class label columns, and which of their values means mastitis."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mastiframe.errors import UsageError
from mastiframe.io.tables.delimited import MISSING_VALUES
from mastiframe.io.tables.numbers import parse_number
from mastiframe.io.tables.sheet import Sheet, normalize_column_name

_FALSE_WORDS, _TRUE_WORDS = "0|0.0|no|n|false|f", "1|1.0|yes|y|true"
NEGATIVE_WORDS = (
    f"{_FALSE_WORDS}|neg|negative|not positive|healthy|normal|no mastitis|non mastitis|absent"
)
_POSITIVE_WORDS = (
    f"{_TRUE_WORDS}|pos|positive|mastitis|mastitic|sick|infected|clinical|subclinical|present"
)
YES_NO = dict.fromkeys(NEGATIVE_WORDS.split("|"), False) | dict.fromkeys(
    _POSITIVE_WORDS.split("|"), True
)
_BOOLEANS = dict.fromkeys(_FALSE_WORDS.split("|"), "0") | dict.fromkeys(_TRUE_WORDS.split("|"), "1")
_HEALTHY_COLUMN = re.compile(
    r"(?<!un)health|control|ctrl|(?<!ab)normal|negative|free|uninfected|unaffected|cured|gesund"
    r"|gezond|kontroll|\b(saine?|san[oa]s?|sadi[ao]|frisk|zdrowa|temoin|témoin|fit|recovered)\b"
    r"|\b(no|non|not|without|neg|ok|well|sound|clean|clear|low)\b|\bno[nt]?(mast|infect|sick)"
)


def normalize_word(cell: str) -> str:
    return " ".join(cell.lower().lstrip("'").split())


def _normalize_class(cell: str) -> str:
    """Return one spelling for `yes`, `True` and `1.0`, and one for `2` and `2.0`."""
    word = normalize_word(cell)
    number = parse_number(word, ".")
    return _BOOLEANS.get(word, word) if number is None else f"{number:g}"


def check_label_polarity(sheet: Sheet, column: str) -> None:
    """Raise `UsageError` if `column` holds yes or no under a name such as `Control`."""
    words = {normalize_word(cell) for cell in set(sheet.get_cells(column))}
    if _HEALTHY_COLUMN.search(normalize_column_name(column)) and not words.isdisjoint(_BOOLEANS):
        example = min(word for word in words if word in _BOOLEANS)
        raise UsageError(
            f"{sheet.path}: yes in the column {column} could mean healthy; say which value means "
            f"mastitis, such as data.positive={example}"
        )


def read_stated_labels(sheet: Sheet, column: str, positive: Any) -> NDArray[np.float64]:
    """Return 1 where `column` holds `positive` (a value or a list), NaN for a blank, else 0."""
    positive_values = positive if isinstance(positive, list) else [positive]
    positive_classes = {_normalize_class(str(value)) for value in positive_values}
    class_by_cell = {cell: _normalize_class(cell) for cell in set(sheet.get_cells(column))}
    classes = set(class_by_cell.values()) - (MISSING_VALUES - positive_classes)
    negative_classes = classes - positive_classes
    listing = ", ".join(sorted(cell for cell in class_by_cell if cell)[:8])
    if negative_classes == classes and (len(classes) > 1 or not classes <= YES_NO.keys()):
        raise UsageError(
            f"data.positive={positive} does not occur in {column} of {sheet.path}; choose from "
            f"{listing}"
        )
    # A value such as `not tested` must not become a healthy label.
    if len(negative_classes) > 1 and not all(c in YES_NO or c.isdigit() for c in negative_classes):
        raise UsageError(
            f"{column} of {sheet.path} holds {listing}; list every value that means mastitis in "
            "data.positive=[A,B], leave one that means healthy, and empty the other cells"
        )
    labels = dict.fromkeys(negative_classes, 0.0) | dict.fromkeys(positive_classes, 1.0)
    return np.array([labels.get(class_by_cell[cell], np.nan) for cell in sheet.get_cells(column)])
