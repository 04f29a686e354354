"""Number parsing. The decimal mark is inferred from evidence, and never guessed."""

import re
from collections.abc import Iterable, Sequence
from unicodedata import normalize

from mastiframe.domain.milk_tests import DRY_QUARTER_WORDS
from mastiframe.io.tables.delimited import MISSING_VALUES

NO_RESULT_WORDS = DRY_QUARTER_WORDS | {"missing", "no sample", "no result", "not tested", "ns", "*"}
"""Further missing values, in a column of milk results."""

_SPACING = re.compile(r"(?<=\d)[\s'\u2019](?=\d{3}(?!\d))|\s*%$")
_UNIT = re.compile(r"(?<=[\d\s])[^\d\s.,+-][^\d\s]{0,9}$")
_EXPONENT = r"(?:[eE][+-]?\d{1,2})?"
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{other}]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)"
        + _EXPONENT
    )
    for mark, other in (".,", ",.")
}


def parse_number(text: str, mark: str) -> float | None:
    """Return the value of `text` with the decimal `mark`, or None if it is not a number."""
    if not _NUMBER[mark].fullmatch(text):
        text = _SPACING.sub("", normalize("NFKC", text)).replace("\u2212", "-")
        if not _NUMBER[mark].fullmatch(text):
            return None
    return float(text.replace(",", "") if mark == "." else text.replace(".", "").replace(",", "."))


def strip_unit(cells: Sequence[str]) -> Sequence[str]:
    """Return `31.5` for `31.5 kg`, if every non-missing cell has the same unit."""
    first = next((cell for cell in cells if cell.lower() not in MISSING_VALUES), "")
    if (match := _UNIT.search(first)) and all(
        c.endswith(match[0]) for c in {*cells} - MISSING_VALUES
    ):
        return [cell.removesuffix(match[0]).rstrip() for cell in cells]
    return cells


def is_number(text: str) -> bool:
    return bool(_list_valid_marks(text))


def _list_valid_marks(text: str) -> list[str]:
    return [mark for mark in _NUMBER if parse_number(text, mark) is not None]


def infer_decimal_marks(texts: Iterable[str]) -> set[str]:
    """Return each decimal mark that is the only valid one for one of `texts`."""
    candidates = (_list_valid_marks(text) for text in texts if "." in text or "," in text)
    return {marks[0] for marks in candidates if len(marks) == 1}
