"""The cells of xlsx and xls workbooks."""

import io
import zipfile
from typing import Any

from mastiframe import limits

XLS_SIGNATURE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
WORKBOOK_SIGNATURES = (b"PK\x03\x04", XLS_SIGNATURE)

Tabs = dict[str, list[list[Any]]]


def _read_xlsx(data: bytes) -> Tabs:
    from python_calamine import CalamineWorkbook

    from mastiframe.io.tables.workbook_limits import check_workbook

    check_workbook(zipfile.ZipFile(io.BytesIO(data)))
    tabs, cell_count = {}, 0
    with CalamineWorkbook.from_filelike(io.BytesIO(data)) as workbook:
        limits.check(len(workbook.sheet_names), limits.MAX_TABS, "tabs")
        for name in workbook.sheet_names:
            tab = workbook.get_sheet_by_name(name, load_merged_cells=False)
            # Counted again, since several tabs can share one XML file.
            last_row, last_column = tab.end or (0, 0)
            limits.check_cells(cell_count := cell_count + (last_row + 1) * (last_column + 1))
            tabs[name] = tab.to_python(skip_empty_area=False)
            del tab  # before the next one is allocated
    return tabs


def _read_xls(data: bytes) -> Tabs:
    """Use xlrd, since calamine allocates every tab of an xls up to its farthest cell on opening."""
    import xlrd

    def convert_cell(kind: int, value: Any) -> Any:
        if kind == xlrd.XL_CELL_DATE and 0 <= value < 1e6:
            moment = xlrd.xldate_as_datetime(value, workbook.datemode)
            return moment.time() if value < 1 else moment
        if kind == xlrd.XL_CELL_BOOLEAN:
            return bool(value)
        return "" if kind == xlrd.XL_CELL_ERROR else value

    workbook = xlrd.open_workbook(
        file_contents=data, logfile=io.StringIO(), on_demand=True, ragged_rows=True
    )
    limits.check(workbook.nsheets, limits.MAX_TABS, "tabs")
    tabs, cell_count, character_count = {}, 0, 0
    for index in range(workbook.nsheets):
        tab = workbook.sheet_by_index(index)
        limits.check_cells(cell_count := cell_count + tab.nrows * tab.ncols)
        rows = [
            list(map(convert_cell, tab.row_types(n), tab.row_values(n))) for n in range(tab.nrows)
        ]
        # Many cells can refer to one long shared string.
        character_count += sum(len(cell) for row in rows for cell in row if isinstance(cell, str))
        limits.check_bytes(character_count)
        tabs[tab.name] = [row + [""] * (tab.ncols - len(row)) for row in rows]
        workbook.unload_sheet(index)
    return tabs


def read_workbook_tabs(data: bytes) -> Tabs:
    """Return each tab's cells from A1, by name. The limits are checked before allocation."""
    return _read_xls(data) if data.startswith(XLS_SIGNATURE) else _read_xlsx(data)
