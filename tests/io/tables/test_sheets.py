import csv
import gzip
import io
from datetime import date, datetime

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl import Workbook

from mastiframe import InputError
from mastiframe.config.overrides import compose_config
from mastiframe.domain.milk_tests import MilkTest, find_matching_test
from mastiframe.io.manifest import read_manifest
from mastiframe.io.tables.milk_results import read_feature_column
from mastiframe.io.tables.milk_sheet import read_milk_tests
from mastiframe.sdk import read_table

CLEAN = [
    ["Cow ID", "Test date", "Milk", "SCC"],
    ["007", "2027-03-04", "31.5", "45000"],
    ["19,235", "2027-03-25", "", "1250000"],
    ["276000912345678", "2027-03-25", "1200.25", ""],
]
EXPECTED = [
    ("007", date(2027, 3, 4), 31.5, 45_000),
    ("19,235", date(2027, 3, 25), None, 1_250_000),
    ("276000912345678", date(2027, 3, 25), 1200.25, None),
]


def format_rows(rows, separator=","):
    csv.writer(text := io.StringIO(), delimiter=separator).writerows(rows)
    return text.getvalue()


def replace_cells(**columns):
    rows = [list(row) for row in CLEAN]
    for name, cells in columns.items():
        for row, cell in zip(rows[1:], cells, strict=True):
            row[["cow", "day", "milk", "scc"].index(name)] = cell
    return rows


@pytest.fixture
def parse_sheet(tmp_path):
    def write_and_read(text, **options):
        (tmp_path / "t.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        return read_table(tmp_path / "t.csv", options=options)

    return write_and_read


def parse_rows(sheet):
    numbers = [
        read_feature_column(sheet, sheet.find_column(name)).tolist() for name in ("milk", "scc")
    ]
    columns = [[None if np.isnan(value) else value for value in item] for item in numbers]
    return list(
        zip(
            sheet.parse_cow_ids(sheet.find_column("cow")),
            sheet.parse_times(),
            *columns,
            strict=True,
        )
    )


@pytest.mark.parametrize(
    "text",
    [
        *(format_rows(CLEAN, separator) for separator in ",;\t|"),
        "\ufeff" + format_rows(CLEAN).replace("\r\n", "\r"),
        "sep=;\n" + format_rows(CLEAN, ";"),
        "Milk recording, March\n\n" + format_rows(CLEAN, ";") + ";;;\n\n",
        format_rows([["Herd:", "12", "", ""], ["", "", "", ""], *CLEAN]),
        format_rows([[" COW_ID ", "test-date", "milk", " scc"], *CLEAN[1:]]),
        format_rows([[*CLEAN[0], "", ""], [*CLEAN[1], "", "lame, 2 days"], *CLEAN[2:]]),
        format_rows([*CLEAN[:2], CLEAN[0], *CLEAN[2:], ["Total", "", "1231.75", ""]]),
        format_rows(
            [["", *CLEAN[0]], *([str(index), *row] for index, row in enumerate(CLEAN[1:]))]
        ),
        format_rows(
            replace_cells(milk=["31,5", "-", "1.200,25"], scc=["45.000", "1.250.000", "n/a"]), ";"
        ),
        format_rows(
            replace_cells(milk=["31.5", "NA", "1,200.25"], scc=["<90,000", "1,250,000", ""])
        ),
        format_rows(replace_cells(milk=["31,5", "", "1 200,25"], scc=["45", "1.250", ""]), ";"),
        format_rows(
            replace_cells(scc=["45", ">1250", ""], day=["04/03/2027", "25/03/2027", "25/3/27"])
        ),
        format_rows([*replace_cells(milk=["31.5 kg", "", "1200.25 kg"]), ["-----"]]),
        format_rows(replace_cells(day=["3/4/2027", "3/25/2027", "25 March 2027"])),
    ],
)
def test_read_table_any_dialect_gives_expected_values(parse_sheet, text):
    assert parse_rows(parse_sheet(text)) == EXPECTED


def test_read_table_workbook_and_gzip_give_expected_values(tmp_path):
    workbook = Workbook()
    workbook.active.append(["March"])
    workbook.active.append(CLEAN[0])
    for cow, day, milk, scc in EXPECTED:
        workbook.active.append([int(cow) if len(cow) == 15 else cow, day, milk, scc])
    workbook.create_sheet("Notes").append(["Sampled before milking"])
    workbook.save(tmp_path / "t.xlsx")
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(format_rows(CLEAN).encode()))
    for name in ("t.xlsx", "t.csv.gz"):
        assert parse_rows(read_table(tmp_path / name)) == EXPECTED

    workbook.copy_worksheet(workbook.active).title = "April"
    workbook.save(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match=r"Sheet and April.*sheet\.tab"):
        read_table(tmp_path / "t.xlsx")
    assert parse_rows(read_table(tmp_path / "t.xlsx", options={"tab": "April"})) == EXPECTED


def test_read_manifest_workbook_is_read(tmp_path):
    workbook = Workbook()
    workbook.active.append(["File name", "Ear tag", "Quarter", "Time"])
    workbook.active.append(["a.seq", 42, "LF", datetime(2027, 3, 4, 6, 5)])
    workbook.save(tmp_path / "m.xlsx")
    [entry] = read_manifest(tmp_path / "m.xlsx").values()
    assert (entry.cow, entry.side, entry.time) == ("42", "left", datetime(2027, 3, 4, 6, 5))


@pytest.mark.parametrize(
    ("text", "message", "setting"),
    [
        (
            format_rows(replace_cells(day=["03/04/2027"] * 3)),
            "Test date.*day_first",
            {"day_first": True},
        ),
        (
            format_rows(replace_cells(scc=["5000", "8000", ""])),
            "SCC.*scc_unit",
            {"scc_unit": "thousands"},
        ),
        (
            format_rows(replace_cells(scc=["3", "5", "4"])),
            "SCC.*scc_unit",
            {"scc_unit": "millions"},
        ),
        (format_rows(replace_cells(scc=["250", "250000", "90000"])), "one unit", None),
        (
            format_rows(replace_cells(milk=["1.200", "", "7"]), ";"),
            "Milk.*decimal",
            {"decimal": "comma"},
        ),
        (
            format_rows(replace_cells(milk=["31.5", "3O.1", "7"])),
            "line 3: Milk: '3O.1' is not a num",
            None,
        ),
        (format_rows(replace_cells(day=["46450"] * 3)), "format the column as dates", None),
        (
            format_rows(replace_cells(day=["25/03/2027", "03/25/2027", "03/04/2027"])),
            "day or the mon",
            None,
        ),
        (format_rows(CLEAN).replace("31.5", "31,5"), "line 2: has more cells", None),
        ('cow,milk,scc\n1,"2,90000\n2,3,90000\n', "quote in milk is never closed", None),
        (b"cow,scc\n\x81\x8d\x90,1\n", "CSV UTF-8", None),
        ("1,2\n3,4\n", "needs a header row", None),
    ],
)
def test_read_table_ambiguous_or_invalid_raises_with_cause(parse_sheet, text, message, setting):
    with pytest.raises(InputError, match=message):
        parse_rows(parse_sheet(text))
    if setting:
        assert len(parse_rows(parse_sheet(text, **setting))) == 3


def read_labels(sheet, *overrides):
    return [test.positive for test in read_milk_tests(sheet, compose_config(overrides).data)]


def test_cmt_is_matched_by_whole_value(parse_sheet):
    cells = ["N", "negative", "not positive", "-", "T", "+", "2", "+++", "Positive", ""]
    sheet = parse_sheet(format_rows([("cow", "CMT"), *enumerate(cells)]))
    assert read_labels(sheet) == [False] * 4 + [True] * 5 + [None]
    assert read_labels(sheet, "data.trace=negative")[4] is False
    with pytest.raises(InputError, match="line 3: CMT: cannot read 'maybe'"):
        read_labels(parse_sheet("cow,CMT\n1,N\n2,maybe\n"))


def test_censored_count_is_label_only_beyond_limit(parse_sheet):
    cells = ["<90,000", "<400,000", ">100,000", ">9,000,000", "200000", "199999"]
    sheet = parse_sheet(format_rows([("cow", "SCC"), *enumerate(cells)]))
    assert read_labels(sheet) == [False, None, None, True, True, False]


def test_side_result_is_worst_quarter_or_unknown(parse_sheet):
    sheet = parse_sheet("cow,SCC LF,SCC LR,SCC RF,SCC RR\n1,50,900,60,70\n2,50,,60,70\n")
    tests = read_milk_tests(sheet, compose_config().data)
    labels = [
        find_matching_test([test for test in tests if test.cow == cow], side, None, 3).positive
        for cow in "12"
        for side in ("left", "right", None)
    ]
    assert labels == [True, False, True, None, False, None]


def test_matching_test_must_be_near_in_time():
    tests = [MilkTest("1", None, date(2027, 3, day), day > 10) for day in (1, 20)]
    labels = [
        find_matching_test(tests, "left", datetime(2027, 3, day, 6), 3) for day in (2, 10, 18)
    ]
    assert [item and item.positive for item in labels] == [False, None, True]
    assert find_matching_test(tests, "left", None, 3).positive is None


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.text(alphabet='ab1 ,;.\t"\n\r<-/:\x00', max_size=60))
def test_read_table_arbitrary_text_raises_only_input_error(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes(f"cow,date,scc\n{text}".encode())
    try:
        sheet = read_table(path)
        assert all(len(read_feature_column(sheet, name)) == len(sheet) for name in sheet.names)
        assert len(sheet.parse_times()) == len(sheet)
    except InputError as error:
        assert error.path == path
