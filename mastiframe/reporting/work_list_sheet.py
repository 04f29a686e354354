"""`worklist.xlsx`: the work list as a sheet to fill in, which `milk` reads."""

import io
from datetime import date

from xlsxwriter import Workbook

from mastiframe.domain.anatomy import Quarter
from mastiframe.domain.milk_tests import CMT_SCORES
from mastiframe.domain.work_list import WorkItem, WorkList
from mastiframe.io.tables import Sheet

_CMT_COLUMNS = {f"CMT {quarter}": quarter for quarter in Quarter}
_WIDTHS = {
    "Farm": 12,
    "Cow": 18,
    "Pen": 7,
    "Days in milk": 8,
    "Quarter": 17,
    "Why": 52,
    "New or repeated": 11,
    "Test date": 12,
    **dict.fromkeys(_CMT_COLUMNS, 8),
}
_BLIND = "blind"
_LINE_HEIGHT = 15


def has_results(sheet: Sheet) -> bool:
    """Whether anything was entered in the CMT columns of the work list `sheet`."""
    cells = (cell for name in _CMT_COLUMNS for cell in sheet.columns.get(name, ()))
    return any(cell not in ("", _BLIND) for cell in cells)


def _build_row(item: WorkItem, day: date) -> dict[str, str | int | date | None]:
    record = item.observation
    notes = [
        item.remark,
        "" if record.is_known else "not identified",
        "simulated" * record.simulated,
    ]
    note = ", ".join(filter(None, notes))
    return {
        "Farm": item.farm,
        "Cow": item.cow,
        "Pen": item.pen,
        "Days in milk": item.days_in_milk,
        "Quarter": item.location,
        "Why": f"{item.why} ({note})" if note else item.why,
        "New or repeated": item.alert,
        "Test date": day,
        **{name: _BLIND * (q in item.blind_quarters) for name, q in _CMT_COLUMNS.items()},
    }


def render_work_list_xlsx(work_list: WorkList) -> bytes:
    """Return a workbook with a header and one row per cow. Ids are text, and never formulas."""
    has_farms = any(item.farm for item in work_list.items)
    names = [name for name in _WIDTHS if has_farms or name != "Farm"]
    first_cmt_index, last_index = len(names) - len(_CMT_COLUMNS), len(names) - 1
    with Workbook(stream := io.BytesIO(), {"in_memory": True}) as book:
        style = {"valign": "vcenter", "align": "left", "text_wrap": True}
        style |= {"bottom": 1, "bottom_color": "#d5d9de"}
        text, count, day = (
            book.add_format(style | {"num_format": f}) for f in ("@", "0", "yyyy-mm-dd")
        )
        box = book.add_format(
            {"num_format": "@", "border": 1, "align": "center", "valign": "vcenter"}
        )
        sheet = book.add_worksheet("Work list")
        sheet.write_row(0, 0, names, book.add_format(style | {"bold": True, "bg_color": "#eef1f4"}))
        sheet.set_row(0, 2 * _LINE_HEIGHT + 2)
        for index, name in enumerate(names):
            # Also for rows that the user adds, so that they keep their leading zeros.
            column_format = book.add_format({"num_format": "@"}) if name == "Cow" else None
            sheet.set_column(index, index, _WIDTHS[name], column_format)
        for row, item in enumerate(work_list.items, 1):
            values = _build_row(item, work_list.day or date.today())
            line_count = max(
                -(-len(str(values[name])) // (_WIDTHS[name] - 2)) for name in ("Why", "Quarter")
            )
            sheet.set_row(row, max(2, line_count) * _LINE_HEIGHT + 2)
            for index, name in enumerate(names):
                cell_format = box if name in _CMT_COLUMNS else text
                match values[name]:
                    case date() as value:
                        sheet.write_datetime(row, index, value, day)
                    case int(value):
                        sheet.write_number(row, index, value, count)
                    case str(value) if value:
                        # A file name may hold undecodable bytes.
                        sheet.write_string(
                            row, index, value.encode(errors="replace").decode(), cell_format
                        )
                    case _:
                        sheet.write_blank(row, index, None, cell_format)
        choices = {"validate": "list", "source": [*CMT_SCORES, _BLIND], "show_error": False}
        choices["input_message"] = "N, T, 1, 2 or 3. Leave a quarter that was not tested empty."
        sheet.data_validation(1, first_cmt_index, len(work_list.items) or 1, last_index, choices)
        sheet.freeze_panes(1, 1 + has_farms)
        sheet.repeat_rows(0)
        sheet.set_landscape()
        sheet.fit_to_pages(1, 0)
        sheet.set_header(f"&LCows to check {work_list.day or ''}&RCMT: N, T, 1, 2 or 3")
    return stream.getvalue()
