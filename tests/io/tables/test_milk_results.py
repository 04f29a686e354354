from datetime import date, datetime

import pytest
from openpyxl import Workbook

from mastiframe import InputError, UsageError
from mastiframe.config.overrides import compose_config
from mastiframe.domain.milk_tests import find_matching_test
from mastiframe.io.tables.milk_sheet import read_milk_tests
from mastiframe.sdk import read_table


@pytest.fixture
def read_tests(write_table):
    def write_and_read(*overrides, **columns):
        cows = range(len(next(iter(columns.values()))))
        config = compose_config(overrides)
        sheet = read_table(write_table(**{"cow": cows} | columns), options=config.sheet)
        return read_milk_tests(sheet, config.data)

    return write_and_read


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        *((f"SCC ({unit})", ["45", "120"]) for unit in ("x10^4/mL", "10⁴/ml", "x 10,000", "1e4")),
        *((f"SCC {unit}", ["45", "120"]) for unit in ("x104", "10*4/mL", "x10k", "ten thousands")),
        *((f"SCC {unit}", ["4.5", "12"]) for unit in ("x10^5", "x100000", "x 10**5", "(lakh/ml)")),
        *((f"SCC {unit}", ["0.450", "1.200"]) for unit in ("(10^6/mL)", "Mio/ml", "10^9/L")),
        *((f"SCC {unit}", ["450", "1,200"]) for unit in ("x1000", "('000)", "/µL", "10^6/L")),
        *((name, ["450", "1200"]) for name in ("SCC", "scc_1000", "SCC (x10-3)", "SCC 2020")),
        *((f"SCC ({unit})", ["45", "120"]) for unit in ("10k/mL", "tens of thousands", "E4")),
        *((f"SCC ({unit})", ["4.5", "12"]) for unit in ("100k", "hundreds of thousands")),
        *((name, ["450", "1200"]) for name in ("SCCx1000", "SomaticCellCount")),
        ("SCC (M/mL)", ["0.45", "1.2"]),
        ("Scc (X1000/M L)", ["450", "1200"]),
        ("SCC x100", ["4500", "12000"]),
        ("SCC (millions)", ["0,45", "1,200"]),
        ("SCC", ["4.5 lakh", "12 lakh"]),
        ("SCC (cells/mL)", ["450000", "1200000"]),
    ],
)
def test_cell_count_is_scaled_by_stated_unit(read_tests, header, cells):
    tests = read_tests(**{header: cells})
    assert [(test.scc, test.side) for test in tests] == [(450_000, None), (1_200_000, None)]


@pytest.mark.parametrize("cell", ["2.080", "2,080"])
def test_cell_count_in_millions_has_no_thousands_separator(read_tests, cell):
    assert read_tests(**{"SCC (10^6/mL)": [cell]})[0].scc == 2_080_000


def test_cell_count_unit_setting_takes_a_factor(read_tests):
    assert read_tests("sheet.scc_unit=10000", SCC=[45])[0].scc == 450_000


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("SCC x1000", [45000, 90000]),
        ("SCC (x10^6)", [45, 120]),
        ("SCC x500", [45, 120]),
        ("SCC >100,000", [0, 1]),
        ("SCC_200000", [0, 1]),
    ],
)
def test_cell_count_that_contradicts_its_unit_is_refused(read_tests, header, cells):
    with pytest.raises(InputError, match="the unit of"):
        read_tests(**{header: cells})


@pytest.mark.parametrize("cells", [[0, 580], ["0.0", 580000], ["000", "580"]])
def test_cell_count_of_zero_is_missing(read_tests, cells):
    assert [test.positive for test in read_tests(SCC=cells)] == [None, True]


def test_cmt_dash_is_blank_unless_the_scale_has_signs(read_tests):
    assert [test.positive for test in read_tests(CMT=["-", "N", "2"])] == [None, False, True]
    assert [test.positive for test in read_tests(CMT=["-", "++"])] == [False, True]


@pytest.mark.parametrize(
    "layout",
    [
        "{d}. {m}. 2027",
        "{d}.{m}.2027.",
        "{d:02} {m:02} 2027",
        "{d} / {m} / 27",
        "{d}/{m}-2027",
        "{d},{m},2027",
        "{m} {d} 2027",
        "{d:02}/{m:02}/2027T00:00",
        "06:15 {d:02} {m:02} 2027",
        "Mon {d}. {m}. 2027 6.15",
        "2027 {m:02} {d:02}",
        "2027-{m:02}-{d:02} 06:15:00",
        "2027{m:02}{d:02}",
        "{d:02}JAN2027:00:00:00",
    ],
)
def test_date_column_has_one_field_order(read_tests, layout):
    tests = read_tests(date=[layout.format(d=day, m=1) for day in (4, 14)], CMT="NN")
    assert [test.day for test in tests] == [date(2027, 1, 4), date(2027, 1, 14)]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["04 01 2027"], "day or the month first"),
        (["14 01 2027", "01 15 2027"], "day or the month first"),
        (["4'1'2027"], "cannot"),
        (["26-12-05", "26-12-20"], "year or the day first"),
    ],
)
def test_date_column_with_unproven_order_is_refused(read_tests, cells, message):
    with pytest.raises(InputError, match=message):
        read_tests(date=cells, CMT="N" * len(cells))


def test_workbook_with_partly_converted_dates_is_refused(tmp_path):
    workbook = Workbook()
    for row in (["cow", "date"], [1, datetime(2027, 4, 1)], [2, "14/01/2027"]):
        workbook.active.append(row)
    workbook.save(tmp_path / "tests.xlsx")
    with pytest.raises(InputError, match="may have swapped"):
        read_table(tmp_path / "tests.xlsx").parse_times()


@pytest.mark.parametrize(
    "columns",
    [
        {"Quarter": ["LH", "RF"], "CMT": "3N"},
        {"Teat": ["rear left", "Right Front"], "CMT": "3N"},
        {"Sample": ["HL", "VR"], "CMT": "3N"},
        {"Side": "LR", "Quarter": ["hind", "fore"], "CMT": "3N"},
        {"CMT LeftRear": ["3"], "CMT/FR": ["N"]},
    ],
)
def test_quarter_is_read_from_cells_or_column_names(read_tests, columns):
    locations = [(test.side, test.quarter) for test in read_tests(**columns)]
    assert locations == [("left", "LR"), ("right", "RF")]


def test_site_column_of_body_sites_holds_no_farms(read_tests):
    assert [test.farm for test in read_tests(site=["eye", "udder"], CMT="NN")] == ["", ""]
    assert [test.farm for test in read_tests(site=["North", "NA"], CMT="NN")] == ["North", ""]


def test_matching_clears_no_untested_quarter(read_tests):
    tests = read_tests(cow=[1] * 3, quarter=["LF", "RF", "RR"], CMT="NNN")
    results = [
        find_matching_test(tests, side, None, 3).positive for side in ("left", "right", None)
    ]
    assert results == [None, False, None]


@pytest.mark.parametrize(
    ("cells", "positive", "expected"),
    [
        (["yes", "No", "n", ""], "no", [False, True, True, None]),
        (["1.0", "0"], "false", [False, True]),
        (["1", "2.0", "NA"], "2", [False, True, None]),
        (["Case", "control"], "case", [True, False]),
        (["a", "b", "c"], "[a,b]", [True, True, False]),
    ],
)
def test_data_positive_selects_the_mastitic_value(read_tests, cells, positive, expected):
    tests = read_tests("data.label=Control", f"data.positive={positive}", Control=cells)
    assert [test.positive for test in tests] == expected


@pytest.mark.parametrize("name", ["Control", "is_healthy", "Normal", "no mastitis", "MastitisFree"])
def test_label_column_named_healthy_requires_data_positive(read_tests, name):
    with pytest.raises(UsageError, match=r"data\.positive=no"):
        read_tests(f"data.label={name}", **{name: ["yes", "no"]})
    tests = read_tests(f"data.label={name}", **{name: ["healthy", "mastitis"]})
    assert [test.positive for test in tests] == [False, True]


@pytest.mark.parametrize(
    ("cells", "message"),
    [(["yes", "no"], "does not occur"), (["case", "control", "not tested"], "list every value")],
)
def test_data_positive_that_does_not_fit_is_refused(read_tests, cells, message):
    with pytest.raises(UsageError, match=message):
        read_tests("data.positive=case", label=cells)
