"""A table of text cells, with column lookup and typed parsing."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import Any
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from mastiframe.domain import validation
from mastiframe.domain.anatomy import parse_side
from mastiframe.domain.file_names import find_region_words
from mastiframe.errors import InputError, UsageError
from mastiframe.io.tables.dates import check_workbook_dates, infer_day_first, parse_time
from mastiframe.io.tables.delimited import MISSING_VALUES
from mastiframe.io.tables.numbers import infer_decimal_marks, is_number, parse_number, strip_unit

_ID_SUFFIX = r"( ?(id|no|nr|num|number|nummer|tag|name|code|#)\.?)?"
_ROLE_PATTERNS = {
    "cow": rf"(cow|anim|animal|cattle|buffalo|ear ?tag|tag|kuh|tier|koe|vache|vaca){_ID_SUFFIX}",
    "file": r"files?|(file|image) ?(name|path)|path|image|picture",
    "side": r"(udder )?(side|quarter)|seite",
    "farm": rf"(farm|herd|site|holding|betrieb|bedrijf|ferme|granja){_ID_SUFFIX}",
    "date": r"((rec|record|recording|test|sample|sampling|visit|milking|ctrl|control) ?)?date|datum"
    r"|test ?(day|dt)|tdate?|date (of )?(test|sample|sampling|recording|control)"
    r"|(probe|prüf|kontroll|controle)datum",
    "time": r"time|date ?time|time ?stamp",
    "read time": r"((read|scan|tag|event|local) ?)?(date ?(/|and|&)? ?time|date|time( ?stamp)?)"
    r"|datum|(uhr)?zeit",
    "EID": rf"(e ?id|rfid|nlis|uid|iso|transponder|chip|electronic( ?tag)?){_ID_SUFFIX}",
    "VID": rf"(v ?id|visual( ?tag)?|management( ?tag)?){_ID_SUFFIX}|id",
}
_SPREADSHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]|#{3,}")
_SCIENTIFIC_NOTATION = re.compile(r"\d([.,]\d+)?E\+\d+", re.IGNORECASE)


def normalize_column_name(cell: str) -> str:
    """Return the form in which column names are compared."""
    return " ".join(re.sub(r"[_-]", " ", normalize("NFC", cell).lower()).split())


def matches_column_role(cell: str, role: str) -> bool:
    """Return whether the header `cell` is `role` (`cow`, `date` and so on) or a synonym of it."""
    pattern = _ROLE_PATTERNS.get(role) or re.escape(normalize_column_name(role))
    return re.fullmatch(pattern, normalize_column_name(cell)) is not None


def _drop_missing(cells: Iterable[str]) -> list[str]:
    return [cell for cell in cells if cell.lower() not in MISSING_VALUES]


@dataclass(frozen=True)
class Sheet:
    """Text cells by column name. `lines` holds each row's line number in the file `path`."""

    path: Path
    columns: Mapping[str, Sequence[str]]
    lines: Sequence[int]
    options: Mapping[str, Any] = field(default_factory=dict)
    separator: str | None = None
    titles: Sequence[str] = ()
    """The non-empty cells above the header."""

    @property
    def names(self) -> list[str]:
        """The column names, in file order."""
        return list(self.columns)

    def __len__(self) -> int:
        return len(self.lines)

    def make_row_error(self, row: int, cause: str) -> InputError:
        """Return an error that names the file, the line of the row index `row`, and `cause`."""
        return InputError(self.path, f"line {self.lines[row]}: {cause}")

    def find_column(self, role: str) -> str | None:
        """Return the column that is named `role`, or else the first that matches that role."""
        expected = normalize_column_name(role)
        exact = [name for name in self.columns if normalize_column_name(name) == expected]
        return next(iter(exact or (n for n in self.columns if matches_column_role(n, role))), None)

    def require_column(self, setting: str, role: Any) -> str:
        """Return the column `role`, the value of `setting`. Raises `UsageError` if it is absent."""
        if column := self.find_column(str(role)):
            return column
        advice = validation.suggest_choice(str(role), self.names)
        raise UsageError(f"{setting}: {self.path} has no column {role}; {advice}")

    def get_cells(self, column: str | None) -> Sequence[str]:
        """Return the cells of `column`, or empty strings if it is None."""
        return self.columns[column] if column else [""] * len(self)

    def convert_cells[Value](
        self, column: str | None, parse: Callable[[str], Value], cells: Sequence[str] | None = None
    ) -> list[Value]:
        """Parse each distinct cell once. A `ValueError` becomes an `InputError` with the line."""
        cells = self.get_cells(column) if cells is None else cells
        values = {}
        for cell in dict.fromkeys(cells):
            try:
                values[cell] = parse(cell)
            except ValueError as error:
                raise self.make_row_error(cells.index(cell), f"{column}: {error}") from error
        return [values[cell] for cell in cells]

    def is_numeric(self, column: str) -> bool:
        """Return whether most non-missing cells are numbers, so that the others are errors."""
        cells = strip_unit(self.get_cells(column))
        sample = _drop_missing(cells[:: len(cells) // 500 + 1]) or _drop_missing(set(cells))
        return sum(map(is_number, sample)) >= len(sample) / 2

    @cached_property
    def _default_decimal_mark(self) -> str | None:
        names = (name for name in self.columns if not matches_column_role(name, "cow"))
        marks = infer_decimal_marks(cell for name in names for cell in self.columns[name][:1000])
        if len(marks) == 1:
            return marks.pop()
        return "." if self.separator in (",", None) else None

    def _infer_decimal_mark(self, column: str, cells: Sequence[str], is_count: bool) -> str | None:
        if setting := self.options.get("decimal"):
            return {"point": ".", "comma": ","}[setting]
        marks = infer_decimal_marks(dict.fromkeys(cells))
        if len(marks) > 1:
            return None
        if is_count and not marks:  # 250,000 and 250.000 are both whole numbers of cells
            return "." if any("," in cell for cell in cells) else ","
        return next(iter(marks), None) or self._default_decimal_mark

    def parse_numbers(
        self, column: str, cells: Sequence[str] | None = None, is_count: bool = False
    ) -> NDArray[np.float64]:
        """Return the numbers in `column`, or in `cells` if given. Missing values are NaN."""
        cells = strip_unit(self.get_cells(column) if cells is None else cells)
        if self.separator == "," and not is_count and not self.options.get("decimal"):
            try:  # most tables need nothing more, and may have a million rows
                values = np.array([cell or "nan" for cell in cells], np.float64)
                if not np.isinf(values).any():
                    return values
            except ValueError:
                pass
        mark = self._infer_decimal_mark(column, cells, is_count)

        def parse_cell(cell: str) -> float:
            if cell.lower() in MISSING_VALUES:
                return np.nan
            values = {parse_number(cell, candidate) for candidate in mark or ".,"} - {None}
            if len(values) > 1:
                raise ValueError(f"{cell!r} reads in two ways; set sheet.decimal=point or comma")
            if (value := next(iter(values), None)) is None:
                raise ValueError(f"{cell!r} is not a number; correct it, or empty the cell")
            return value

        return np.array(self.convert_cells(column, parse_cell, cells), np.float64)

    def parse_cow_ids(self, column: str | None) -> list[str]:
        """Return each row's cow id. Raises `InputError` for one that a spreadsheet lost."""

        def parse_cell(cell: str) -> str:
            if _SCIENTIFIC_NOTATION.fullmatch(cell):
                raise ValueError(
                    f"a spreadsheet has rounded the cow's number to {cell}; format the column as "
                    "text and enter it again"
                )
            if _SPREADSHEET_ERROR.fullmatch(cell):
                raise ValueError(f"{cell} is a spreadsheet error; enter the cow's number again")
            return " ".join(normalize("NFC", cell).replace("\0", "").split())

        return self.convert_cells(column, parse_cell)

    def parse_farms(self, column: str | None) -> list[str]:
        """Return each row's farm as typed, and "" for a blank.

        A `site` column that names body sites, such as `udder` or `LF`, holds no farms.
        """
        farms = set(_drop_missing(set(self.get_cells(column))))
        is_site = column is not None and normalize_column_name(column).startswith("site")
        if is_site and all(find_region_words(farm) or parse_side(farm) for farm in farms):
            farms = set()
        return self.convert_cells(column, lambda cell: cell if cell in farms else "")

    def parse_sides(self) -> list[str | None]:
        """Return each row's side. A quarter, such as `LF`, gives its side."""

        def parse_cell(cell: str) -> str | None:
            if (side := parse_side(cell)) is None and cell.lower() not in MISSING_VALUES:
                raise ValueError(f"{cell!r} is neither left nor right")
            return side

        return self.convert_cells(self.find_column("side"), parse_cell)

    def parse_times(self, column: str | None = None) -> list[datetime | date | None]:
        """Return the times in `column`, or else in the date column, the time column or both."""
        parts = [column] if column else list(filter(None, map(self.find_column, ("date", "time"))))
        if not parts:
            return [None] * len(self)
        cells = [" ".join(row).strip() for row in zip(*map(self.get_cells, parts), strict=True)]
        day_first = self.options.get("day_first")
        try:
            if self.separator is None:
                check_workbook_dates(dict.fromkeys(cells))
            if day_first is None:
                day_first = infer_day_first(dict.fromkeys(cells))
        except ValueError as error:
            raise InputError(self.path, f"{parts[0]}: {error}") from error
        return self.convert_cells(parts[0], lambda cell: parse_time(cell, day_first), cells)

    def parse_paths(self, column: str | None) -> list[Path | None]:
        """Return paths relative to the sheet's directory. Cells may use either separator."""
        paths = self.convert_cells(column, lambda cell: cell and PureWindowsPath(cell).as_posix())
        return [self.path.parent / path if path else None for path in paths]
