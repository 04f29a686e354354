import csv
import json
import sqlite3
from collections import Counter
from contextlib import closing
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

import pytest

import mastiframe
from mastiframe import Confusion, UsageError
from mastiframe.domain.identity import make_cow_key, normalize_cow_id
from mastiframe.domain.milk_tests import MilkTest, index_results_by_date
from mastiframe.herd.milk_status import compute_status
from mastiframe.herd.repository import milk_tests, schema
from mastiframe.plugins.simulation.herd_readings import START, make_reading


@pytest.fixture
def add_sheet(farm, tmp_path):
    def add_text(text, *overrides):
        (tmp_path / "tests.csv").write_text(text, encoding="utf-8")
        return mastiframe.milk(tmp_path / "tests.csv", farm.path, overrides=overrides)

    return add_text


@pytest.mark.parametrize(
    ("thousands", "status"),
    [
        ([199], "low"),
        ([200], "first high"),
        ([100, 200], "new"),
        ([300, 250], "chronic"),
        ([300, 199], "cured"),
        ([300, 100, 100], "low"),
        ([300, 300, 100, 900], "new"),
    ],
)
def test_status_follows_monthly_counts(add_sheet, thousands, status):
    rows = [f"1,2025-0{month}-05,{count}000" for month, count in enumerate(thousands, 1)]
    [cow] = add_sheet("\n".join(["cow,date,scc", *reversed(rows)])).cows
    assert (cow.status, cow.result) == (status, f"{thousands[-1]},000 cells/mL")


def test_status_after_retest_or_other_side_is_unchanged(add_sheet):
    add_sheet("cow,date,LF CMT,LR CMT,RF CMT,RR CMT\n1,2025-03-01,N,N,N,N\n1,2025-03-09,N,2,N,N\n")
    for row in ("1,2025-03-10,left,1", "1,2025-03-11,right,N"):
        assert add_sheet(f"cow,date,side,cmt\n{row}\n").cows[0].status == "new"
    assert add_sheet("cow,date,side,cmt\n1,2025-03-20,left,N\n").cows[0].status == "cured"


@pytest.mark.parametrize(
    ("rows", "status", "result"),
    [
        (["01-05,LH,3", "01-12,LF,N"], "first high", "positive (3), left rear (LR)"),
        (["01-05,LH,3", "01-12,LF,N", "01-13,LR,N"], "cured", "negative (N), left rear (LR)"),
        (["01-05,,2", "01-12,LF,N", "01-12,right,N"], "first high", "positive (2)"),
        (["01-05,LF,2", "01-05,RF,N", "02-05,LF,N", "02-05,RF,1"], "new", "right fore"),
        (["01-05,LF,1", "02-05,LF,1", "02-05,RR,3"], "chronic", "left fore"),
        (["01-05,,1", "06-05,,1"], "chronic", "positive (1)"),
        (["01-05,,1", "12-05,,1"], "new", "positive (1)"),
        (["01-05,,1", "12-05,,N"], "low", "negative (N)"),
    ],
)
def test_status_is_that_of_the_worst_quarter(add_sheet, rows, status, result):
    [cow] = add_sheet("\n".join(["cow,date,quarter,cmt", *(f"1,2025-{row}" for row in rows)])).cows
    assert (cow.status, result in cow.result) == (status, True)


def test_side_status_and_results_use_only_its_quarters():
    day, key = date(2025, 3, 1), make_cow_key("1")
    tests = [
        MilkTest("1", "left", day, True, quarter="LR"),
        MilkTest("1", "left", day + timedelta(1), False, quarter="LF"),
        MilkTest("1", "right", day + timedelta(1), False, quarter="RF"),
    ]
    assert [compute_status(tests, side).status for side in ("left", "right")] == [
        "first high",
        "low",
    ]
    assert compute_status(tests[:2], "right") is None
    results = index_results_by_date({key: tests}, 3)
    assert [results.get((key, side, "2025-03-02")) for side in ("left", "right")] == [True, None]


def test_cow_is_matched_under_any_spelling_and_within_her_farm(add_sheet, farm):
    observation = make_reading("503", "left", START, 36.5, 36.5)
    farm.add_observations([observation])
    report = add_sheet("herd_id,cow,date,scc\nFR1,0503,2025-03-01,900\n")
    assert ([cow.cow for cow in report.cows], report.score.matched) == (["0503"], 1)
    assert add_sheet("cow,date,scc\n503.0,2025-03-01,900\n").added == 0
    with pytest.raises(UsageError, match="2 farms"):
        add_sheet("herd_id,cow,date,scc\nFR2,503,2025-03-02,50\n")


def test_same_id_on_two_farms_has_two_statuses(add_sheet):
    report = add_sheet("cow,date,farm,cmt\n12,2025-03-01,a,2\n12,2025-03-09,b,N\n")
    assert [(cow.farm, cow.status) for cow in report.cows] == [("a", "first high"), ("b", "low")]
    with pytest.raises(UsageError, match="farm column"):
        add_sheet("cow,date,cmt\n12,2025-03-20,N\n")


def test_future_test_day_setting_is_refused(add_sheet):
    with pytest.raises(UsageError, match="in the future"):
        add_sheet("cow,cmt\n1,N\n", "herd.test_day=2072-03-01")


def test_format_1_results_are_kept_and_corrected_by_the_same_sheet():
    rows = [
        ("2025-03-01", "1", "left", "45", 0, 0, 45_000),
        ("2025-04-01", "1", "", "0", 0, 0, 0),
        ("2072-03-01", "1", "", "50", 0, 0, 50_000),
    ]
    with closing(sqlite3.connect(":memory:")) as db:
        db.executescript(schema.MIGRATIONS[0])
        db.executemany("INSERT INTO milk_tests VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
        db.create_function("normalize_id", 1, normalize_cow_id)
        schema.migrate_schema(db, 1)
        assert db.execute("SELECT count(*) FROM milk_tests").fetchone() == (3,)
        [[stored]] = milk_tests.load_tests(db).values()
        corrected = replace(stored, positive=True, grade=2, scc=450_000, quarter="LF")
        assert milk_tests.store_tests(db, [corrected], replace=False) == 1
        assert list(milk_tests.load_tests(db).values()) == [[corrected]]
        assert db.execute("SELECT scc FROM replaced_milk_tests").fetchall() == [(45_000,)]


def test_real_recording_with_zero_counts_cures_no_cow_by_a_zero(real_data, farm):
    path = real_data / "faults/sheets/milk_recording_zero_scc.csv"
    overrides = ["data.group=anim_id", "data.time=ctrl_date"]
    cows = mastiframe.milk(path, farm.path, overrides=overrides).cows
    assert min(cow.last.scc for cow in cows) >= 1000
    assert [cow.status for cow in cows if cow.last.scc == 3_280_000] == ["chronic"]
    assert sum(cow.status == "cured" for cow in cows) == 2


def test_repeated_sheet_counts_once_and_replaces_only_on_request(add_sheet):
    high, low = (f"cow,date,scc\n1,2025-03-01,{count}\n" for count in (900000, 90000))
    assert [add_sheet(high).added for _ in range(2)] == [1, 0]
    assert add_sheet(low).cows[0].status == "first high"
    assert add_sheet(low, "herd.replace=true").cows[0].status == "low"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("cow,scc\n1,250000\n", "herd.test_day"),
        ("cow,date,cmt\n1,2025-03-01,N\n2,2025-03-01,lumpy\n", "line 3"),
        ("cow,date,farm,cmt\n1,2025-03-01,a,N\n1,2025-03-01,b,N\n1,2025-03-01,,N\n", "line 4"),
        ("cow,date,scc\n1,2025-03-01,900\n1,2072-03-01,50\n", "line 3: the test of cow 1 is dated"),
        ("cow,date,scc\n1,1900-01-01,50\n", "line 2"),
        ("cow,date,cmt\n1,2025-03-01,\n", "no results"),
    ],
)
def test_invalid_sheet_gives_one_line_error_and_adds_nothing(run_cli, text, message):
    Path("bad.csv").write_text(text)
    result = run_cli("milk", "bad.csv", "--herd", "farm.herd")
    assert (result.status, len(result.err.splitlines()), message in result.err) == (1, 1, True)
    assert not Path("farm.herd").exists()
    Path("good.csv").write_text("cow,date,cmt\n9,2025-03-01,N\n")
    result = run_cli("milk", "bad.csv", "good.csv", "--herd", "farm.herd")
    assert (result.status, "Added 1 results" in result.out) == (1, True)


def test_alerts_are_scored_by_the_tests_within_the_window(run_cli, farm):
    rises = {"hit": (2, 0), "missed": (0, 0), "false": (2, 2), "=clear": (0, 0), "wet": (-3, 0)}
    observations = [
        make_reading(cow, side, START + timedelta(days), 36.5 + rise, 36.5)
        for days in (0, 9)
        for cow, both in rises.items()
        for side, rise in zip(("left", "right"), both, strict=True)
    ]
    farm.add_observations(observations)
    Path("t.csv").write_text("cow,cmt\nhit,2\nmissed,1\nfalse,N\n=clear,N\nwet,N\nsold,N\n")
    result = run_cli(
        "milk", "t.csv", "herd.test_day=2025-03-03", "--herd", farm.path, "--out", "out"
    )
    assert "10 of 20 observations have a milk test within 3 days" in result.out
    assert "1 tested cows have no observation, such as sold" in result.out
    assert "(simulated cows)" in result.out
    metrics = json.loads(Path("out/metrics.json").read_text())
    assert [metrics[name]["value"] for name in ("sensitivity", "specificity")] == [0.5, 0.5]
    assert metrics["false_alerts_per_1000"]["value"] == 200
    assert "'=clear" in Path("out/milk.csv").read_text()
    assert mastiframe.milk([], farm.path).score.counts == Confusion(1, 1, 1, 1, undetermined=1)
    assert mastiframe.milk([], farm.path, overrides=["data.match_days=1"]).score.matched == 0


@pytest.mark.parametrize(("tested_count", "is_biased"), [(6, True), (60, False)])
def test_score_from_testing_only_suspects_is_marked(run_cli, farm, tested_count, is_biased):
    observations = [
        make_reading(str(n), "left", START, 36.5 + 2 * (n < 6), 36.5) for n in range(60)
    ]
    farm.add_observations(observations, "rule=udder_minus_eye")
    rows = (f"{cow},2025-03-01,{cow % 2}" for cow in range(tested_count))
    Path("t.csv").write_text("\n".join(["cow,date,cmt", *rows]))
    assert ("not sound" in run_cli("milk", "t.csv", "--herd", farm.path).out) == is_biased


def test_thresholds_are_fitted_on_earlier_days_and_scored_on_later_ones(farm, add_sheet):
    def make_milking(day, step_c):
        time = START + timedelta(day)
        return [make_reading(str(n), "left", time, 36.5 + n * step_c, 36.5) for n in range(100)]

    earlier, later = make_milking(0, 0.02), make_milking(10, 0.03)
    farm.add_observations(earlier + later, "rule=udder_minus_eye")
    rows = (f"{n},2025-03-{day},{int(n >= 80)}" for n in range(100) for day in ("01", "11"))
    fit = add_sheet("\n".join(["cow,date,mastitis", *rows]), "herd.alert_budget=100").fit
    assert fit.thresholds == {"rule.threshold_c": 1.78}
    assert (fit.fitted_on.last, fit.fitted_on.alerts_per_1000) == ("2025-03-01", 100)
    assert (fit.after.first, fit.after.observations) == ("2025-03-11", 100)
    assert (fit.before.alerts, fit.after.alerts, fit.after.false_alerts) == (73, 40, 20)


def test_fitted_thresholds_give_predicted_alert_counts(farm, tmp_path):
    farm.offsets_c *= 0
    rises_c = [{(str(n), "left"): 0.1 * n for n in range(9)} | {"20": 0.5, "21": 1}] * 4
    state = farm.rng.bit_generator.state
    for record in rises_c:
        farm.add_milking(record)
    fit = mastiframe.milk([], farm.path, overrides=["herd.alert_budget=100"]).fit
    assert fit.thresholds.keys() == {"rule.left_right_c", "rule.milking_c"}
    farm.path, farm.milking_count, farm.rng.bit_generator.state = tmp_path / "again.herd", 0, state
    settings = [f"{name}={value}" for name, value in fit.thresholds.items()]
    alerts = [
        sum(e.verdict == "suspect" for e in farm.add_milking(w, *settings).values())
        for w in rises_c
    ]
    assert [sum(alerts[:2]), sum(alerts[2:])] == [fit.fitted_on.alerts, fit.after.alerts]
    assert fit.before.alerts < fit.after.alerts


def test_threshold_fit_with_one_day_is_none(farm):
    farm.add_baseline_milkings(2)
    assert mastiframe.milk([], farm.path).fit is None


def test_real_test_day_sheet_gives_expected_statuses(real_data, farm):
    path = real_data / "tables/test_day_herd.csv"
    report = mastiframe.milk(path, farm.path)
    assert (report.added, len(report.cows)) == (747, 111)
    with path.open() as file:
        rows = sorted(csv.DictReader(file), key=lambda row: row["rec_date"])
    statuses = {"L": "low", "H": "first high", "LL": "low", "LH": "new", "HH": "chronic"}
    expected = {}
    for cow in Counter(row["cow_id"] for row in rows):
        marks = "".join("LH"[float(row["scc"]) >= 200] for row in rows if row["cow_id"] == cow)
        expected[cow] = statuses.get(marks[-2:], "cured")
    assert {record.cow: record.status for record in report.cows} == expected


@pytest.mark.parametrize(("kind", "low", "high"), [("CMT", "N", "3"), ("SCC", "15", "900")])
@pytest.mark.parametrize("word", ["dry", "Blind"])
def test_dry_quarter_does_not_count(add_sheet, farm, kind, low, high, word):
    header = f"cow,date,{kind} LF,{kind} LH,{kind} RF,{kind} RH"
    rows = [
        header,
        f"1,2025-03-01,{high},{high},{low},{low}",
        f"1,2025-04-01,{low},{word},{low},{low}",
        f"1,2025-04-20,{low},,{low},{low}",
        f"2,2025-03-01,{low},{high},{low},{low}",
        f"2,2025-04-01,{word},{word},{word},{word}",
        f"3,2025-03-01,{low},{word},{low},{low}",
        f"3,2025-04-01,{low},{high},{low},{low}",
        f"3,2025-04-20,{low},,{low},{low}",
        f"4,2025-03-01,{high},{high},{low},{low}",
        f"4,2025-04-01,{low},{word},{low},{low}",
    ]
    report = add_sheet("\n".join(rows))
    statuses = {status.cow: status.status for status in report.cows}
    assert statuses == {"1": "low", "2": "first high", "3": "first high", "4": "cured"}
    assert (report.added, add_sheet("\n".join(rows)).added) == (31, 0)
    with closing(sqlite3.connect(farm.path)) as db:
        tested = index_results_by_date(milk_tests.load_tests(db), 0)
    keys = [("1", "2025-04-01"), ("1", "2025-04-20"), ("2", "2025-04-01"), ("3", "2025-04-20")]
    results = [tested.get((make_cow_key(cow), "left", day)) for cow, day in keys]
    assert results == [False, False, None, None]


@pytest.mark.parametrize(
    ("header", "rear", "front"),
    [
        ("Quarter", "L-H", "L-F"),
        ("Quarter", "L R", "L F"),
        ("Quarter", "BL", "FL"),
        ("Quarter", "left posterior", "left anterior"),
        *((name, "LH", "LF") for name in ("Quarter ID", "Teat position", "Gland", "Q")),
        ("Affected quarter", "left hind", "left front"),
    ],
)
def test_other_quarter_cures_no_cow_under_any_spelling(add_sheet, header, rear, front):
    add_sheet(f"cow,date,{header},CMT\n1,2025-03-01,{rear},3")
    [cow] = add_sheet(f"cow,date,{header},CMT\n1,2025-03-09,{front},N").cows
    assert (cow.status, cow.last.quarter) == ("first high", "LR")


@pytest.mark.parametrize(("header", "cell"), [("Quarter", "L2"), ("Quarter No", "2")])
def test_numbered_quarter_is_refused(add_sheet, header, cell):
    with pytest.raises(mastiframe.InputError, match=r"line 2.*neither left nor right"):
        add_sheet(f"cow,date,{header},CMT\n1,2025-03-01,{cell},N")


def test_blank_in_an_unlocated_column_cures_no_cow(add_sheet):
    text = "cow,date,CMT1,CMT2\n1,2025-03-01,N,3\n1,2025-03-09,N,"
    assert add_sheet(text, "data.label=[CMT1,CMT2]").cows[0].status == "first high"


def test_dotted_dates_that_could_start_with_the_year_are_refused(add_sheet):
    with pytest.raises(mastiframe.InputError, match="year or the day first"):
        add_sheet("cow,date,SCC\n1,25.01.04,580\n1,25.01.14,80")


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("lame foot", ("LH", "RF")),
        ("blind quarter", ("LH", "LH")),
        ("vet", ("LH swollen", "RF hard")),
    ],
)
def test_column_of_findings_is_not_the_sampled_quarter(add_sheet, header, cells):
    text = f"cow,date,{header},SCC\n1,2025-03-01,{cells[0]},900\n1,2025-04-01,{cells[1]},30"
    [cow] = add_sheet(text).cows
    assert (cow.status, cow.last.quarter) == ("cured", None)


def test_side_and_position_columns_give_the_quarter(add_sheet):
    text = "cow,date,side,position,CMT\n1,2025-03-01,left,rear,3\n1,2025-03-09,left,front,N"
    assert add_sheet(text).cows[0].last.quarter == "LR"


@pytest.mark.parametrize(
    "text",
    [
        "SCC in 10^4 cells/mL\n\ncow,date,SCC\n1,2025-03-01,45",
        "cow,date,SCC,Unit\n1,2025-03-01,45,x10^4/mL",
        "SCC report for herd 10000\n\ncow,date,SCC,Unit\n1,2025-03-01,450,10000",
    ],
)
def test_unit_is_read_from_a_title_or_a_unit_column(add_sheet, text):
    assert add_sheet(text).cows[0].result == "450,000 cells/mL"
