"""Edits of a herd file: their effect on verdicts, on repeated input, and their reversal."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import mastiframe
from mastiframe import UsageError
from mastiframe.config.overrides import compose_config
from mastiframe.herd import edits
from mastiframe.herd.cows import load_cow, search_cows
from mastiframe.herd.milk import set_cmt
from mastiframe.herd.service import Herd, Setup
from mastiframe.herd.work_list import load_work_list
from mastiframe.plugins.simulation.herd_readings import START, make_reading

LABELS, BASELINE_DAYS = "segmenter=labels", 5


def make_milking(day, rise_c=0.0, cold_cow="7"):
    """`cold_cow` is 0.7 °C colder than the rest, so only her baseline reveals `rise_c=1.1`."""
    udders_c = {str(cow): 36.5 for cow in range(12) if cow != 7} | {cold_cow: 35.8 + rise_c}
    return [
        make_reading(cow, "left", START + timedelta(days=day, minutes=index), udder_c, 36.5)
        for index, (cow, udder_c) in enumerate(udders_c.items())
    ]


def get_day(offset):
    return START.date() + timedelta(offset)


@pytest.fixture
def baseline_farm(farm):
    for day in range(BASELINE_DAYS):
        farm.add_observations(make_milking(day))
    return farm


def get_last_record(path, cow):
    return mastiframe.history(path, overrides=[f"herd.cow={cow}"])[-1]


def list_work(path):
    with Herd(path, compose_config()) as herd:
        return load_work_list(herd).items


def dump_tables(path):
    with closing(sqlite3.connect(path)) as db:
        names = [
            name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type='table'")
        ]
        return {
            name: sorted(db.execute(f"SELECT * FROM {name}"), key=repr)
            for name in names
            if name not in ("edits", "sqlite_sequence")
        }


def list_records(path):
    return sorted((o.cow, o.side, o.verdict) for o in mastiframe.history(path))


def test_merge_gives_mistyped_record_her_baseline(baseline_farm, run_cli):
    baseline_farm.add_observations(make_milking(BASELINE_DAYS, 1.1, cold_cow="77"))
    assert get_last_record(baseline_farm.path, "77").verdict == "normal"
    result = run_cli("herd", "rename", "077", "7", "--herd", baseline_farm.path)
    assert (result.status, "Merged cow 077 into 7 (1 observation)" in result.out) == (0, True)
    record = get_last_record(baseline_farm.path, "7")
    assert (record.verdict, record.rule) == ("suspect", "own_baseline")
    assert run_cli("herd", "undo", "--herd", baseline_farm.path).status == 0
    assert get_last_record(baseline_farm.path, "77").verdict == "normal"
    assert "(undone)" in run_cli("herd", "log", "--herd", baseline_farm.path).out


def test_edit_judges_with_the_stored_thresholds(farm):
    farm.add_observations(make_milking(0, 1.2), "rule=udder_minus_eye", "rule.threshold_c=0.3")
    mastiframe.delete_records("1", herd=farm.path)
    assert [(item.cow, item.observation.rule) for item in list_work(farm.path)] == [
        ("7", "udder_minus_eye")
    ]


def test_delete_judges_the_other_side_again(farm):
    udders_c = {"left": 37.0, "right": 35.9}
    farm.add_observations([make_reading("1", side, START, c, 36.5) for side, c in udders_c.items()])
    assert list_records(farm.path)[0] == ("1", "left", "suspect")
    mastiframe.delete_records("1", "2025-03-01", herd=farm.path, side="R")
    assert list_records(farm.path) == [("1", "left", "normal")]


@pytest.mark.parametrize(("kind", "day"), [("calved", BASELINE_DAYS), ("treated", 2), ("sold", 4)])
def test_event_ends_her_baseline_and_undo_restores_it(baseline_farm, kind, day):
    baseline_farm.add_observations(make_milking(BASELINE_DAYS, 1.1))
    mastiframe.add_event("7", kind, get_day(day), herd=baseline_farm.path)
    assert get_last_record(baseline_farm.path, "7").rule == "same_milking"
    assert get_last_record(baseline_farm.path, "8").rule == "own_baseline"
    mastiframe.undo_edit(baseline_farm.path)
    assert get_last_record(baseline_farm.path, "7").verdict == "suspect"


def test_undo_judges_milkings_added_after_the_edit(baseline_farm):
    mastiframe.add_event("7", "calved", get_day(4), herd=baseline_farm.path)
    baseline_farm.add_observations(make_milking(BASELINE_DAYS, 1.1))
    assert list_work(baseline_farm.path) == []
    mastiframe.undo_edit(baseline_farm.path)
    assert [item.cow for item in list_work(baseline_farm.path)] == ["7"]


def test_undo_out_of_order_keeps_later_edit_unless_of_the_same_cow(baseline_farm):
    path = baseline_farm.path
    baseline_farm.add_observations(make_milking(BASELINE_DAYS, 1.1))
    before = mastiframe.history(path)
    first = mastiframe.add_event("7", "calved", get_day(4), herd=path)
    second = mastiframe.delete_records("3", get_day(BASELINE_DAYS), herd=path)
    mastiframe.rename_cow("3", "33", path)
    with pytest.raises(UsageError, match="first undo edit 3"):
        mastiframe.undo_edit(path, second.id)
    mastiframe.undo_edit(path, first.id)
    assert get_last_record(path, "7").verdict == "suspect"
    assert get_last_record(path, "33").time.date() == get_day(4)
    for _ in range(2):
        mastiframe.undo_edit(path)
    assert mastiframe.history(path) == before
    with pytest.raises(UsageError, match="no edit to undo"):
        mastiframe.undo_edit(path)


def test_rejudge_limit_keeps_older_verdicts(baseline_farm):
    for day in range(BASELINE_DAYS, BASELINE_DAYS + 3):
        baseline_farm.add_observations(make_milking(day, 1.1))
    options = {"herd": baseline_farm.path, "overrides": ["herd.rejudge_limit=24"]}
    mastiframe.add_event("7", "calved", get_day(BASELINE_DAYS), **options)
    records = mastiframe.history(baseline_farm.path, overrides=["herd.cow=7"])
    assert [record.verdict for record in records[-3:]] == ["suspect", "normal", "normal"]


def test_sold_cow_leaves_work_list_and_milk_report_until_her_id_calves(farm, tmp_path):
    farm.add_observations(make_milking(0, 3))
    (sheet := tmp_path / "t.csv").write_text("cow,date,cmt\n7,2025-03-01,2\n8,2025-03-01,N\n")
    mastiframe.milk(sheet, farm.path)
    mastiframe.add_event("7", "sold", get_day(1), herd=farm.path)
    assert list_work(farm.path) == []
    assert [status.cow for status in mastiframe.milk([], farm.path).cows] == ["8"]
    farm.add_observations(make_milking(9, 3))
    mastiframe.add_event("7", "calved", get_day(5), herd=farm.path, pen="04")
    assert [(i.cow, i.days_in_milk, i.pen) for i in list_work(farm.path)] == [("7", 4, "04")]


@pytest.fixture
def screen_into_herd(input_directory, tmp_path):
    def screen_directory(*overrides, **options):
        options |= {"herd": tmp_path / "farm.herd", "overrides": [LABELS, *overrides]}
        mastiframe.screen(input_directory, tmp_path / "out", overwrite=True, **options)
        return list_records(tmp_path / "farm.herd")

    return screen_directory


@pytest.mark.parametrize("name", ["12_left.seq", "FLIR12.seq"])
@pytest.mark.parametrize("overrides", [[], ["herd.replace=true", "source.emissivity=0.9"]])
def test_renamed_record_keeps_its_name_when_screened_again(
    farm, write_capture, screen_into_herd, name, overrides
):
    write_capture(name, 38.5)
    [(old, side, _)] = screen_into_herd()
    mastiframe.rename_cow(old, "21", farm.path)
    mastiframe.rename_cow("21", "0022", farm.path)
    assert screen_into_herd(*overrides) == [("0022", side, "suspect")]
    for _ in range(2):
        mastiframe.undo_edit(farm.path)
    assert list_records(farm.path) == screen_into_herd() == [(old, side, "suspect")]


def test_new_file_under_a_renamed_id_is_another_cow(farm, write_capture, screen_into_herd):
    write_capture("12_left.seq")
    screen_into_herd()
    mastiframe.rename_cow("12", "21", farm.path)
    write_capture("next/12_left.seq", minutes=24 * 60)
    assert [cow for cow, *_ in screen_into_herd()] == ["12", "21"]


def test_deleted_record_returns_only_under_another_name(
    farm, write_capture, screen_into_herd, input_directory
):
    write_capture("12_left.seq", 38.5)
    (manifest := input_directory / ".m.csv").write_text("file,cow\n12_left.seq,5\n")
    screen_into_herd(manifest=manifest)
    mastiframe.rename_cow("5", "6", farm.path)
    mastiframe.delete_records("6", herd=farm.path)
    assert screen_into_herd(manifest=manifest) == screen_into_herd("herd.replace=true") == []
    manifest.write_text("file,cow\n12_left.seq,7\n")
    assert screen_into_herd(manifest=manifest) == [("7", "left", "suspect")]


def test_deleting_the_wrong_name_of_a_capture_clears_the_right_one(
    farm, write_capture, screen_into_herd
):
    path = write_capture("1_left.seq")
    for suffix in (".seq", ".json"):
        shutil.copy(path.with_suffix(suffix), path.with_name(f"2_left{suffix}"))
    assert [verdict for *_, verdict in screen_into_herd()] == ["undetermined"] * 2
    mastiframe.delete_records("2", herd=farm.path)
    assert list_records(farm.path) == screen_into_herd() == [("1", "left", "normal")]


def test_edited_milk_tests_stay_edited_when_the_sheet_is_added_again(farm, tmp_path):
    sheet = tmp_path / "t.csv"
    sheet.write_text("cow,date,CMT LF,CMT RF\n1,2025-03-01,2,N\n2,2025-03-01,N,3\n")

    def add_sheet(*overrides):
        cows = mastiframe.milk(sheet, farm.path, overrides=overrides).cows
        return {status.cow: status.status for status in cows}

    add_sheet()
    mastiframe.rename_cow("1", "11", farm.path)
    mastiframe.delete_records("11", "2025-03-01", herd=farm.path, milk=True, quarter="left front")
    assert add_sheet() == {"11": "low", "2": "first high"}
    assert add_sheet("herd.replace=true") == {"11": "first high", "2": "first high"}


def test_rename_needs_farm_only_where_the_id_is_ambiguous(farm):
    cows = [("1", "Hill"), ("1", "Dale"), ("2", "Dale")]
    farm.add_observations(
        [replace(make_reading(c, "left", START, 37, 37), farm=f) for c, f in cows]
    )
    with pytest.raises(UsageError, match="dale, hill each have a cow 1"):
        mastiframe.rename_cow("1", "3", farm.path)
    mastiframe.rename_cow("1", "3", farm.path, farm="HILL")
    mastiframe.rename_cow("2", "4", farm.path)
    with Herd(farm.path, compose_config()) as herd:
        assert search_cows(herd) == [("Dale", "1"), ("Hill", "3"), ("Dale", "4")]
        assert search_cows(herd, "04") == [("Dale", "4")]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["rename", "99", "1"], "has no cow 99"),
        (["rename", "1", "?"], "not a cow's id"),
        (["event", "1", "eaten"], "choose from"),
        (["event", "1", "calved", "2099-01-01"], "correct the date"),
        (["event", "1", "calved", "01/02/2025"], "such as 2027-03-04"),
        (["event", "1", "blind_quarter"], "needs its quarter"),
        (["delete", "1", "2025-03-09"], "no observation at 2025-03-09"),
        (["delete", "1", "--milk"], "no such milk test"),
        (["delete", "1", "--event", "sold"], "no sold event"),
        (["undo"], "no edit to undo"),
    ],
)
def test_invalid_edit_is_a_usage_error_and_changes_nothing(farm, run_cli, words, message):
    farm.add_observations(make_milking(0)[:2])
    before = farm.path.read_bytes()
    result = run_cli("herd", *words, "--herd", farm.path)
    assert (result.status, message in result.err) == (2, True), result.err
    assert farm.path.read_bytes() == before


@pytest.mark.parametrize(
    "text",
    [
        "Cow;Group;Last calving date;Due;Blind quarters\n007;04;19.02.2025;01.01.2099;LH, RF\n",
        "cow,event,date,pen,quarter\n7,Fresh,2025-02-19,,\n7,moved,2025-02-20,04,\n"
        "7,blind,2025-02-20,,LH\n7,blind RF,2025-02-20,,\n",
    ],
)
def test_herd_list_gives_pen_days_in_milk_and_blind_quarters(farm, run_cli, text):
    Path("list.csv").write_text(text)
    mastiframe.import_events("list.csv", farm.path)
    assert "Added 0 events" in run_cli("herd", "import", "list.csv", "--herd", farm.path).out
    farm.add_observations(make_milking(0, 3))
    [item] = list_work(farm.path)
    assert (item.pen, item.days_in_milk, item.blind_quarters) == ("04", 10, {"LR", "RF"})
    mastiframe.add_event("7", "calved", "2025-02-17", herd=farm.path)
    assert list_work(farm.path)[0].days_in_milk == 12


def test_invalid_herd_list_names_the_line_and_creates_no_file(farm, run_cli):
    Path("list.csv").write_text("cow,calved\n1,2025-01-01\n2,2099-01-01\n")
    result = run_cli("herd", "import", "list.csv", "--herd", farm.path)
    assert (result.status, "line 3" in result.err, farm.path.exists()) == (1, True, False)


def test_set_cmt_replaces_and_clears_one_quarter(farm):
    farm.add_observations(make_milking(0, 3))
    with Herd(farm.path, compose_config()) as herd:
        for quarter, text in (("LF", "3"), ("LR", "T"), ("LF", "N"), ("RR", "1"), ("RR", None)):
            set_cmt(herd, "7", "", START.date(), quarter, text)
        with pytest.raises(UsageError, match="CMT"):
            set_cmt(herd, "7", "", START.date(), "LF", "lumpy")
        assert load_work_list(herd).items[0].cmt == {"LF": "N", "LR": "T"}
        record = load_cow(herd, "007")
    assert (record.cow, record.observation_count, record.milk_status.last.quarter) == ("7", 1, "LR")


def test_replace_measurement_judges_in_place(baseline_farm):
    [key] = [k for k, o in baseline_farm.add_observations(make_milking(5)).items() if o.cow == "7"]
    config = compose_config()
    with Herd(baseline_farm.path, config) as herd:
        setup = Setup({}, {"rule": config.rule, "model": None})
        record = edits.replace_measurement(herd, key, make_milking(5, 1.1)[-1], setup)
        assert (record.verdict, record.rule) == ("suspect", "own_baseline")
        assert load_work_list(herd).items[0].record_ids == [key]


def test_added_table_follows_rename_and_undo(farm):
    farm.add_observations(make_milking(0)[:2])
    with closing(sqlite3.connect(farm.path, isolation_level=None)) as db:
        db.execute("CREATE TABLE notes (farm, cow, cow_id, day, data, PRIMARY KEY (cow_id, day))")
        db.execute("INSERT INTO notes VALUES ('', '00', '0', 1, x'00'), ('', '0', '0', 2, x'ff')")
        db.execute("INSERT INTO notes VALUES ('', '1', '1', 2, x'01')")
    before = dump_tables(farm.path)
    mastiframe.rename_cow("0", "1", farm.path)
    assert dump_tables(farm.path)["notes"] == [("", "1", "1", 1, b"\0"), ("", "1", "1", 2, b"\1")]
    mastiframe.undo_edit(farm.path)
    assert dump_tables(farm.path) == before


COWS = st.sampled_from(["1", "01", "2", "3", "FLIR9", "new"])
DAYS = st.none() | st.sampled_from([get_day(offset) for offset in range(-1, 7)])
SIDES = st.sampled_from([None, "left", "right"])
KINDS = st.sampled_from(["calved", "treated", "dried off", "sold", "blind LF", "blind-RH"])
EDITS = st.one_of(
    st.tuples(st.just("rename_cow"), st.fixed_dictionaries({"old": COWS, "new": COWS})),
    st.tuples(
        st.just("rename_cow"),
        st.fixed_dictionaries({"old": COWS, "new": COWS, "time": DAYS, "side": SIDES}),
    ),
    st.tuples(
        st.just("add_event"),
        st.fixed_dictionaries({"cow": COWS, "kind": KINDS, "day": DAYS}, optional={"pen": COWS}),
    ),
    st.tuples(
        st.just("delete_records"),
        st.fixed_dictionaries({"cow": COWS, "time": DAYS, "side": SIDES, "milk": st.booleans()}),
    ),
    st.tuples(st.just("delete_records"), st.fixed_dictionaries({"cow": COWS, "event": KINDS})),
)


@pytest.mark.slow
def test_any_edits_followed_by_undo_restore_history_and_tables(
    write_capture, screen_into_herd, farm, tmp_path
):
    for day in range(6):
        for index, name in enumerate(("1_left", "1_right", "2_left", "3_right")):
            udder_c = 37 + 0.4 * ((day * 3 + index * 5) % 5)
            write_capture(f"{day}/{name}.seq", udder_c, minutes=day * 24 * 60 + index)
    write_capture("FLIR9.seq", 38.5)
    screen_into_herd()
    # Added after the verdicts, so that merely judging again would not restore those.
    rows = [f"{cow},{get_day(day)},{cow * day % 3},N" for cow in (1, 2) for day in (1, 4)]
    (tmp_path / "t.csv").write_text("\n".join(["cow,date,CMT LF,CMT LR", *rows]))
    mastiframe.milk(tmp_path / "t.csv", farm.path)
    mastiframe.add_event("2", "treated", get_day(0), herd=farm.path)
    original, change_count = farm.path.read_bytes(), 0

    @settings(
        max_examples=40, deadline=None, suppress_health_check=list(HealthCheck), derandomize=True
    )
    @given(st.lists(EDITS, min_size=1, max_size=4))
    def check_round_trip(requested_edits):
        nonlocal change_count
        farm.path.write_bytes(original)
        states = [(mastiframe.history(farm.path), dump_tables(farm.path))]
        for name, arguments in requested_edits:
            try:
                getattr(mastiframe, name)(**arguments, herd=farm.path)
            except UsageError:
                assert dump_tables(farm.path) == states[-1][1]
                continue
            states.append((mastiframe.history(farm.path), dump_tables(farm.path)))
            change_count += states[-1][0] != states[-2][0]
        for expected in reversed(states[:-1]):
            mastiframe.undo_edit(farm.path)
            assert (mastiframe.history(farm.path), dump_tables(farm.path)) == expected

    check_round_trip()
    assert change_count >= 5


EDITING_PROCESS = """
import sys, mastiframe
path, cows = sys.argv[1], sys.argv[2:]
add_event, rename_cow = mastiframe.add_event, mastiframe.rename_cow
print(flush=True)
input()
for cow in cows:
    add_event(cow, "treated", "2025-03-01", herd=path)
    rename_cow(cow, f"x{cow}", path)
"""


@pytest.mark.slow
def test_two_processes_editing_at_once_lose_nothing(farm):
    farm.add_observations(make_milking(0))
    before, cows = dump_tables(farm.path), [str(cow) for cow in range(12)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    processes = [
        subprocess.Popen([sys.executable, "-c", EDITING_PROCESS, farm.path, *share], **pipes)
        for share in (cows[:6], cows[6:])
    ]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        process.stdin.write(b"\n")
        process.stdin.flush()
    assert [(process.communicate(), process.returncode)[1] for process in processes] == [0, 0]
    assert {record.cow for record in mastiframe.history(farm.path)} == {f"x{cow}" for cow in cows}
    assert {row[0] for row in dump_tables(farm.path)["events"]} == {f"x{cow}" for cow in cows}
    for _ in range(2 * len(cows)):
        mastiframe.undo_edit(farm.path)
    assert dump_tables(farm.path) == before
