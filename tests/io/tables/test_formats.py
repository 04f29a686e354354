"""Sheets in the encodings, file formats and vocabulary of farm software."""

import runpy
import subprocess
import sys
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace

import pyarrow as pa
import pytest

import mastiframe
from mastiframe import InputError, limits
from mastiframe.config.overrides import compose_config
from mastiframe.io.tables import read_table
from mastiframe.io.tables.milk_sheet import read_milk_tests

builders = SimpleNamespace(**runpy.run_path(Path(__file__).parents[2] / "fuzz/builders.py"))

HEADER = ["Cow", "Date", "SCC"]
ROWS = [["Bärbel", date(2027, 3, 4), 45], [276000912345678, date(2027, 3, 25), 1250]]
EXPECTED = [("Bärbel", date(2027, 3, 4), 45e3), ("276000912345678", date(2027, 3, 25), 125e4)]


@pytest.fixture
def read_tests(tmp_path):
    def write_and_read(data, *overrides, name="tests.csv"):
        (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return read_milk_tests(read_table(tmp_path / name), compose_config(overrides).data)

    return write_and_read


FILES = {
    "windows.csv": lambda: builders.encode_text([HEADER, *ROWS], ";", "\r\n", "cp1252"),
    "unicode.txt": lambda: builders.encode_text([HEADER, *ROWS], "\t", "\r\n", "utf-16"),
    "excel_97.xls": lambda: builders.encode_xls([["March"], [], HEADER, *ROWS]),
    "text.xls": lambda: builders.encode_text([HEADER, *ROWS], "\t"),
    "misnamed.xls": lambda: builders.encode_xlsx([HEADER, *ROWS]),
    "table.parquet": lambda: builders.encode_parquet(
        dict(
            zip(HEADER, zip(*((str(cow), *rest) for cow, *rest in ROWS), strict=True), strict=True)
        )
    ),
}


@pytest.mark.parametrize("name", FILES)
def test_read_table_any_encoding_or_format_gives_expected_values(read_tests, name):
    assert [(t.cow, t.day, t.scc) for t in read_tests(FILES[name](), name=name)] == EXPECTED


@pytest.mark.parametrize("cell", ["\N{MINUS SIGN}0.25", "€"])
def test_utf_8_with_one_symbol_is_not_read_as_windows_1252(read_tests, cell):
    assert read_tests(f"cow;date;scc\n{cell};2027-03-04;45\n7;2027-03-04;450\n")[0].cow == cell


def test_cow_id_with_spreadsheet_error_raises_and_nul_padding_is_removed(read_tests):
    assert read_tests("cow,scc\n503\0\0,45\n504,450\n" + "7,45\n" * 20)[0].cow == "503"
    with pytest.raises(InputError, match="line 2: cow: #REF! is a spreadsheet error"):
        read_tests("cow,scc\n#REF!,45\n")


def test_xls_date_and_time_cells_are_combined(tmp_path):
    rows = [["cow", "date", "time"], [7, date(2027, 3, 4), time(6, 5)]]
    (tmp_path / "t.xls").write_bytes(builders.encode_xls(rows))
    assert read_table(tmp_path / "t.xls").parse_times() == [datetime(2027, 3, 4, 6, 5)]


def test_parquet_column_types_become_plain_text(tmp_path):
    columns = {
        "cow": [276000912345678.0, 7.0],
        "udder": pa.array([38.1, None], pa.float32()),
        "time": pa.array([datetime(2027, 3, 4, tzinfo=UTC), None], pa.timestamp("ns", "UTC")),
        "breed": pa.array(["Jersey", None]).dictionary_encode(),
        "milk": [Decimal("31.50"), None],
        "label": [True, False],
        "__index_level_0__": [5, 9],
    }
    (tmp_path / "t.parquet").write_bytes(builders.encode_parquet(columns, row_group_size=1))
    assert read_table(tmp_path / "t.parquet").columns == {
        "cow": ["276000912345678", "7"],
        "udder": ["38.1", ""],
        "time": ["2027-03-04 00:00:00+00:00", ""],
        "breed": ["Jersey", ""],
        "milk": ["31.50", ""],
        "label": ["True", "False"],
    }


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: builders.encode_parquet({"cow": [1], "scc": [[1, 2]]}), "scc holds lists"),
        (lambda: FILES["table.parquet"]()[:-9], "not a readable Parquet"),
        (lambda: FILES["excel_97.xls"]()[:900], "not a readable workbook"),
        (
            lambda: builders.encode_parquet({"cow": pa.nulls(2**20 + 1, pa.int8())}),
            "1,048,576 rows",
        ),
        (lambda: builders.encode_parquet({"cow": ["x" * 10**4] * 200}), "1,000,000 bytes"),
        (lambda: builders.encode_xls([["x" * 10**4] * 200]), "1,000,000 bytes"),
        (lambda: builders.encode_xls([HEADER], far_cell=(65535, 255)), "10,000,000 cells"),
    ],
)
def test_binary_table_corrupt_or_over_limit_raises(read_tests, monkeypatch, build, cause):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 10**6)
    with pytest.raises(InputError, match=cause):
        read_tests(build())


@pytest.mark.slow
def test_screen_with_manifest_imports_no_pyarrow(write_recording, tmp_path):
    path = write_recording("a.seq")
    (tmp_path / "m.csv").write_text(f"file,cow\n{path},Zoë\n", "cp1252")
    program = (
        "import sys, mastiframe; [row] = mastiframe.screen(sys.argv[1], manifest=sys.argv[2], "
        "overrides=['segmenter=labels']); print(row.cow == 'Zo\\xeb', *sys.modules)"
    )
    command = [sys.executable, "-P", "-c", program, path, tmp_path / "m.csv"]
    is_decoded, *modules = subprocess.check_output(command, text=True).split()
    assert is_decoded == "True"
    assert not {"pyarrow", "xlrd"} & set(modules)


@pytest.mark.parametrize(
    "header", ["ID,TDAT", "anim_id,ctrl_date", "Cow,Date of test", "VID,TestDate"]
)
def test_herd_software_column_names_are_found(read_tests, header):
    [test] = read_tests(f"{header},LACT,SCC,PSCC,LGSCC\n503,02/14/26,2,350,80,3.1\n")
    assert (test.cow, test.day, test.scc) == ("503", date(2026, 2, 14), 350_000)


def test_bare_id_beside_cow_or_file_column_is_not_the_cow(read_tests):
    assert read_tests("ID,cow,SCC\n1,503,350\n")[0].cow == "503"
    assert read_tests("ID,file,SCC\n1,503.jpg,350\n")[0].cow == ""


@pytest.mark.parametrize(
    "cells",
    [
        ["0-200", "200-400", "400-800", "800+"],
        ["0 - 200", "200\u2013400", "400 to 800", "800 +"],
        ["0-200k", "200k-400k", "400-800k", "800k+"],
        ["0-200,000", "200,000-400,000", "400,000-800,000", "800,000+"],
        ["<200", "200-400", "600", ">800"],
    ],
)
def test_count_band_is_an_interval(read_tests, cells):
    data = builders.encode_text([("cow", "SCC"), *enumerate([*cells, "--"])])
    tests = read_tests(data)
    assert [test.positive for test in tests] == [False, True, True, True, None]
    assert [test.scc for test in tests] == [100e3, 300e3, 600e3, 800e3, None]
    tests = read_tests(data, "data.scc_limit=250000")
    assert [test.positive for test in tests] == [False, None, True, True, None]
    assert read_tests(data, "data.scc_limit=1000000")[3].positive is None


def test_count_band_with_reversed_ends_raises(read_tests):
    with pytest.raises(InputError, match="line 3: SCC is a range whose ends are reversed"):
        read_tests("cow,SCC\n1,0-200\n2,2027-03\n")


def test_repeated_column_is_read_only_if_equal(read_tests):
    assert read_tests("cow,SCC,Cow\n503,350,503\n")[0].cow == "503"
    with pytest.raises(InputError, match="two columns for cow that differ"):
        read_tests("cow,SCC,Cow\n503,350,504\n")


@pytest.mark.parametrize(
    ("name", "overrides", "expected"),
    [
        ("dhi_id", [], ("503", date(2026, 12, 5), 1_250_000)),
        ("dc305_feb", [], ("103", date(2026, 2, 14), 820_000)),
        ("dc305_mar", [], ("101", date(2026, 3, 16), 410_000)),
        ("afimilk_daily", ["data.label=[SCC1,SCC2]"], ("1482", date(2017, 11, 16), 300_000)),
    ],
)
def test_milk_herd_software_export_is_stored(real_data, tmp_path, name, overrides, expected):
    path = real_data / f"faults/sheets/{name}.csv"
    report = mastiframe.milk(path, tmp_path / "farm.herd", overrides=overrides)
    assert expected in [(cow.cow, cow.last.day, cow.last.scc) for cow in report.cows]
