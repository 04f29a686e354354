"""The work list, in `worklist.xlsx` and in the terminal, and the encoding of `results.csv`."""

import csv
import shutil
import subprocess
from datetime import timedelta
from pathlib import Path

import openpyxl
import pytest

import mastiframe
from mastiframe.domain.work_list import build_work_list, group_results_by_cow
from mastiframe.io.tables import read_table
from mastiframe.plugins.simulation.herd_readings import START, make_reading

LABELS = "segmenter=labels"
SUSPECT_IDS = ["0042", "982000123456789", "=1+1", "12.10", "Käthe"]


@pytest.fixture
def screen_cows(input_directory, write_capture, run_cli):
    """Screens a suspect with both sides warm for each id, and one healthy cow."""

    def screen_day(cows, *words, day=0):
        rows, paths = ["file,cow,side"], []
        for index, cow in enumerate([*cows, "healthy"]):
            for side in ("left", "right"):
                udder_c = 37 if cow == "healthy" else 39 - index / 10
                paths.append(write_capture(f"{day}-{index}{side[0]}.seq", udder_c, day * 24 * 60))
                rows.append(f"{paths[-1].name},{cow},{side}")
        (manifest := input_directory / "m.csv").write_text("\n".join(rows), encoding="utf-8")
        options = "--manifest", manifest, "--out", "out", "--overwrite"
        return run_cli("screen", *paths, LABELS, *options, *words)

    return screen_day


def fill_in(path):
    book = openpyxl.load_workbook(path)
    header = [cell.value for cell in book.active[1]]
    for index, row in enumerate(book.active.iter_rows(min_row=2)):
        cells = dict(zip(header, row, strict=True))
        cells["CMT LR"].value, cells["CMT RF"].value = (2, "T", "N", None, "+")[index], None
    book.save(path)


def assert_read_back(path):
    report = mastiframe.milk(path, "farm.herd")
    results = {cow.cow: (cow.last.positive, cow.last.quarter, cow.last.day) for cow in report.cows}
    positives = {"0042": True, "982000123456789": True, "=1+1": False, "Käthe": True}
    assert results == {cow: (value, "LR", START.date()) for cow, value in positives.items()}


def test_work_list_has_one_text_row_per_cow_and_is_read_back(screen_cows):
    result = screen_cows(SUSPECT_IDS)
    assert "6 cows: 5 suspect, 0 undetermined, 1 normal" in result.out
    assert ("udder_minus_eye" in result.out, "warmer than the eye" in result.out) == (False, True)
    cells = next(openpyxl.load_workbook("out/worklist.xlsx").active.iter_cols(min_row=2))
    assert [(cell.value, cell.data_type) for cell in cells] == [(cow, "s") for cow in SUSPECT_IDS]
    with pytest.raises(mastiframe.InputError, match="holds no results"):
        mastiframe.milk("out/worklist.xlsx", "farm.herd")
    fill_in("out/worklist.xlsx")
    assert_read_back("out/worklist.xlsx")


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
def test_work_list_saved_by_libreoffice_keeps_ids_and_is_read_back(screen_cows, tmp_path):
    def convert_file(target):
        profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
        options = "--headless", "--convert-to", target, "--outdir", "saved"
        subprocess.run(["soffice", profile, *options, "out/worklist.xlsx"], check=True, timeout=300)

    screen_cows(SUSPECT_IDS)
    convert_file("csv:Text - txt - csv (StarCalc):44,34,76")
    with Path("saved/worklist.csv").open(encoding="utf-8") as file:
        assert [row["Cow"] for row in csv.DictReader(file)] == SUSPECT_IDS
    fill_in("out/worklist.xlsx")
    convert_file("xlsx")
    assert_read_back("saved/worklist.xlsx")


def test_filled_work_list_is_kept_when_results_are_replaced(screen_cows):
    for _ in range(2):
        screen_cows(SUSPECT_IDS)
    assert list(Path("out").glob("worklist-*")) == []
    fill_in("out/worklist.xlsx")
    screen_cows([])
    screen_cows([])
    [kept] = Path("out").glob("worklist-*")
    assert_read_back(kept)


def test_work_list_with_herd_file_has_pen_days_in_milk_and_repeats(screen_cows):
    screen_cows(["1", "3"], "--herd", "farm.herd")
    mastiframe.add_event("1", "calved", "2025-02-01", herd="farm.herd", pen="07")
    mastiframe.add_event("2", "blind RF", herd="farm.herd", day="2025-01-01")
    mastiframe.add_event("3", "sold", "2025-03-01", herd="farm.herd")
    screen_cows(["1", "2", "3"], "--herd", "farm.herd", day=1)
    columns = read_table(Path("out/worklist.xlsx")).columns
    names = "Cow", "Pen", "Days in milk", "New or repeated", "CMT RF"
    assert list(zip(*map(columns.get, names), strict=True)) == [
        ("1", "07", "29", "repeated", ""),
        ("2", "", "", "new", "blind"),
    ]
    assert "Cow 3 was sold on 2025-03-01, yet" in Path("out/report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("later_verdict", "later_hours", "later_side", "is_listed"),
    [
        ("normal", 24, "left", False),
        ("normal", 12, "left", True),
        ("normal", 24, "right", True),
        ("undetermined", 24, "left", True),
        ("normal", 24 * 365 * 50, "left", True),
    ],
)
def test_alert_is_superseded_only_by_a_later_day_of_that_side(
    later_verdict, later_hours, later_side, is_listed
):
    alert = make_reading("1", "left", START, 39, 37)
    later = make_reading("1", later_side, START + timedelta(hours=later_hours), 37, 37)
    alert.verdict, later.verdict = mastiframe.Verdict.SUSPECT, mastiframe.Verdict(later_verdict)
    assert len(build_work_list(group_results_by_cow([alert, later])).items) == is_listed


@pytest.mark.parametrize("cow", ["1", "Käthe"])
def test_results_csv_reads_alike_in_excel_and_as_utf_8(screen_cows, cow):
    screen_cows([cow])
    data = Path("out/results.csv").read_bytes()
    # Excel decodes a file without the mark in the system's code page.
    as_excel = data.decode("utf-8-sig" if data.startswith(b"\xef\xbb\xbf") else "cp1252")
    for text in (as_excel, data.decode("utf-8")):
        row = next(csv.DictReader(text.splitlines()))
        assert (row["cow"], row["verdict"], "Â" in row["reason"]) == (cow, "suspect", False)
        assert {"view", "quarter"} <= row.keys()
    assert read_table(Path("out/results.csv")).columns["cow"][0] == cow
