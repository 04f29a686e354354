import gzip
import io
import subprocess
import sys
import zipfile

import openpyxl
import pytest

from mastiframe import InputError, limits
from mastiframe.io.tables import read_table

MEMORY_LIMITED_COMMAND = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
from mastiframe.cli import main
sys.exit(main(sys.argv[1:]))
"""
NAMESPACE = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'


def build_workbook(tab_count=1, far_cell="A2"):
    workbook = openpyxl.Workbook()
    for tab in [workbook.active, *(workbook.create_sheet() for _ in range(tab_count - 1))]:
        tab["A1"], tab[far_cell] = "cow", 1
    workbook.save(stream := io.BytesIO())
    return stream.getvalue()


def edit_members(workbook, edits, method=zipfile.ZIP_DEFLATED):
    """Return `workbook` with each member in `edits` passed through that function."""
    source, stream = zipfile.ZipFile(io.BytesIO(workbook)), io.BytesIO()
    with zipfile.ZipFile(stream, "w", method) as target:
        for name in source.namelist():
            target.writestr(name, edits.get(name, str)(source.read(name).decode()))
    return stream.getvalue()


def build_tab(rows, strings="<si><t>cow</t></si>", string_count=1):
    tab = f"<worksheet {NAMESPACE}><sheetData>{rows}</sheetData></worksheet>"
    table = f'<sst {NAMESPACE} uniqueCount="{string_count}">{strings}</sst>'
    edits = {"xl/worksheets/sheet1.xml": lambda _: tab}
    with zipfile.ZipFile(
        stream := io.BytesIO(edit_members(build_workbook(), edits)), "a"
    ) as workbook:
        workbook.writestr("xl/sharedStrings.xml", table)
    return stream.getvalue()


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap is Linux's")
@pytest.mark.parametrize(
    ("name", "build", "cause"),
    [
        ("tabs.xlsx", lambda: build_workbook(40, "I1000000"), "10,000,000 cells"),
        ("commas.csv.gz", lambda: gzip.compress(b"," * 10**6) * 100, "16,384 columns"),
    ],
)
def test_milk_decompression_bomb_gives_one_line(tmp_path, name, build, cause):
    (tmp_path / name).write_bytes(build())
    command = [sys.executable, "-c", MEMORY_LIMITED_COMMAND, "milk", name, "--herd", "farm.herd"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    [line] = result.stderr.splitlines()
    assert result.returncode == 1
    assert f"{name}: it has more than the limit of {cause}" in line


NUMBER_CELL, STRING_CELL = "<c><v>1</v></c>", '<c t="s"><v>0</v></c>'


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([f'<row>{NUMBER_CELL * 11}</row><row r="1000000">{NUMBER_CELL}</row>'], "cells"),
        ([f"<row>{NUMBER_CELL * 4000}</row>" + f"<row>{NUMBER_CELL}</row>" * 3000], "cells"),
        ([f"<row>{STRING_CELL * 300}</row>", f"<si><t>{'x' * 10**6}</t></si>"], "bytes"),
        ([f"<row>{STRING_CELL}</row>", "<si><t>cow</t></si>", 10**7 + 1], "strings"),
    ],
    ids=["far row", "no addresses", "one long string", "stated string count"],
)
def test_workbook_over_limit_raises_before_reading(tmp_path, monkeypatch, arguments, cause):
    monkeypatch.setattr("python_calamine.CalamineWorkbook", None)
    (path := tmp_path / "t.xlsx").write_bytes(build_tab(*arguments))
    with pytest.raises(InputError, match=f"limit of [0-9,]+ {cause}"):
        read_table(path)


def test_workbook_without_addresses_is_read(tmp_path):
    rows = f"<row>{STRING_CELL}</row>" + f"<row>{NUMBER_CELL}</row>" * 4000
    (path := tmp_path / "t.xlsx").write_bytes(build_tab(rows))
    assert len(read_table(path, ["cow"])) == 4000


def test_workbook_tabs_sharing_xml_each_count(tmp_path, monkeypatch):
    tabs = "".join(f'<sheet name="{n}" sheetId="{n}" r:id="rId1"/>' for n in range(2, 6))
    relationships = 'xmlns:r="http://schemas.openxmlformats.org/officeDocument/2006/relationships"'
    edits = {
        "xl/workbook.xml": lambda xml: xml.replace("<sheets>", f"<sheets {relationships}>{tabs}")
    }
    (path := tmp_path / "t.xlsx").write_bytes(edit_members(build_workbook(1, "J10"), edits))
    monkeypatch.setattr(limits, "MAX_CELLS", 400)
    with pytest.raises(InputError, match="400 cells"):
        read_table(path)


def test_workbook_unbounded_compression_raises(tmp_path):
    (path := tmp_path / "t.xlsx").write_bytes(edit_members(build_workbook(), {}, zipfile.ZIP_BZIP2))
    with pytest.raises(InputError, match="compression method"):
        read_table(path)


@pytest.mark.parametrize(
    ("piece", "count", "cause"),
    [
        ('"\n",', 20_000, "columns"),
        (";", 20_000, "columns"),
        ("\n", 2**22, "lines"),
        ("x", 2**24 + 1, "characters in one row"),
    ],
)
def test_gzip_table_over_any_limit_raises(tmp_path, piece, count, cause):
    (path := tmp_path / "t.csv.gz").write_bytes(gzip.compress(f"cow,scc\n{piece * count}".encode()))
    with pytest.raises(InputError, match=f"limit of [0-9,]+ {cause}"):
        read_table(path)
