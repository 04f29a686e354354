import os
from datetime import UTC, date, datetime, timedelta

import cv2
import pytest

import mastiframe
from mastiframe import InputError
from mastiframe.io.manifest import read_manifest

MORNING = datetime(2027, 3, 14, 6, 0, tzinfo=UTC)


def screen_directory(directory, **options):
    return mastiframe.screen(directory, overrides=["segmenter=labels"], **options)


@pytest.fixture
def write_pair(write_recording, build_celsius):
    """An eye in one file, and a warm udder in another."""

    def write_files(eye_name, udder_name, minutes=1):
        write_recording(eye_name, shows="eye", start=MORNING)
        write_recording(
            udder_name,
            build_celsius(37, 39),
            shows="udder",
            start=MORNING + timedelta(minutes=minutes),
        )

    return write_files


def test_screen_files_of_one_visit_are_joined(input_directory, write_pair):
    write_pair("007_left_eye.seq", "007_LEFT_udder.seq")
    [cow] = screen_directory(input_directory)
    assert (cow.cow, cow.side, cow.time, cow.verdict) == ("007", "left", MORNING, "suspect")
    assert len(cow.files) == len(cow.pictures) == cow.frames == 2


@pytest.mark.parametrize(
    ("names", "minutes"),
    [
        (("7_left_eye.seq", "7_left_udder.seq"), 600),
        (("7_left.seq", "7_right.seq"), 15),
        (("A310_left_20270105_060102.seq", "A310_left_20270105_060201.seq"), 1),
        (("herd1_left_0042.seq", "herd1_left_0077.seq"), 1),
        (("robot1_left_eye.seq", "robot1_left_udder.seq"), 1),
        (("270105_left_0042.seq", "270105_left_0077.seq"), 1),
        (("2027-01-05_am_left_0042.seq", "2027-01-05_am_left_0077.seq"), 1),
        (("T540_left_Bella.seq", "T540_left_Daisy.seq"), 1),
        (("0042/A310_left.seq", "0077/A310_left.seq"), 1),
        (("12.1_left_eye.seq", "12.10_left_udder.seq"), 1),
        (("FLIR0001.seq", "FLIR0002.seq"), 1),
        (("a/FLIR0001.seq", "b/FLIR0001.seq"), 1),
        (("cow_left_1.seq", "cow_left_2.seq"), 1),
        (("20270314_R_1.seq", "20270314_R_2.seq"), 1),
        (("2027-03-14_left_1.seq", "2027-03-14_left_2.seq"), 1),
        (("cam1_left_0001.seq", "cam1_left_0002.seq"), 1),
    ],
)
def test_screen_other_files_stand_alone(input_directory, write_pair, names, minutes):
    write_pair(*names, minutes)
    assert [cow.verdict for cow in screen_directory(input_directory)] == ["undetermined"] * 2


def test_screen_untimed_pictures_join_by_mtime(input_directory, build_celsius, write_labelme):
    for name, saved in (("a/1_left_eye", 0), ("a/1_left_udder", 60), ("a/1_left_retake", -9000)):
        path = input_directory / f"{name}.png"
        path.parent.mkdir(exist_ok=True)
        cv2.imwrite(str(path), build_celsius().astype("uint8"))
        write_labelme(path)
        os.utime(path, (1e9 + saved, 1e9 + saved))
    assert sorted(len(cow.files) for cow in screen_directory(input_directory)) == [1, 2]


def test_screen_manifest_joins_files_and_reports_strays(
    input_directory, write_pair, write_recording
):
    write_pair("a.seq", "b.seq")
    write_recording("5_left.seq")
    (input_directory / "cows.csv").write_text(
        "file,cow,side\na.seq,0042,L\nb.seq,0042,Links\ngone.seq,9,R\n"
    )
    cows = {
        cow.cow: cow
        for cow in screen_directory(input_directory, manifest=input_directory / "cows.csv")
    }
    assert set(cows) == {"0042", "9", "5_left"}
    assert (cows["0042"].verdict, cows["0042"].side) == ("suspect", "left")
    assert cows["9"].errors[0].path.name == "gone.seq"
    assert "does not list it" in cows["5_left"].notes[0]


def test_screen_manifest_time_overrides_camera(input_directory, write_pair):
    write_pair("a.seq", "b.seq")
    (input_directory / "m.csv").write_text(
        "file,cow,time\na.seq,1,2027-03-14 06:00\nb.seq,1,2027-03-14 17:00"
    )
    assert [
        cow.time.hour
        for cow in screen_directory(input_directory, manifest=input_directory / "m.csv")
    ] == [6, 17]


def test_screen_manifest_days_differ_files_stand_alone(input_directory, write_pair):
    write_pair("a.seq", "b.seq")
    (input_directory / "m.csv").write_text("file,cow,time\na.seq,1,2027-03-14\nb.seq,1,2027-03-15")
    assert len(screen_directory(input_directory, manifest=input_directory / "m.csv")) == 2


def read_entries(tmp_path, text):
    (tmp_path / "m.csv").write_bytes(text.encode())
    return [
        (entry.path.relative_to(tmp_path).as_posix(), entry.cow, entry.side, entry.time)
        for entry in read_manifest(tmp_path / "m.csv").values()
    ]


@pytest.mark.parametrize(
    "text",
    [
        "file,cow,side,time\nx/a.seq,007,left,2027-03-14T06:05\n",
        "\ufeffFile;Cow ID;Side;Time\r\nx\\a.seq;007;L;14.03.2027 06:05\r\n;;;\r\n",
        "Milking list\n\n TIME \tcow\tside\tfile\t\n3/14/2027 6:05 AM\t007\tLEFT\tx/a.seq\tlame\n",
        'file, cow, side, date, time\r"x/a.seq", "007", Links, 14 Mar 2027, 06:05\r',
    ],
)
def test_read_manifest_common_dialects_are_equal(tmp_path, text):
    assert read_entries(tmp_path, text) == [("x/a.seq", "007", "left", datetime(2027, 3, 14, 6, 5))]


def test_read_manifest_year_first_date_is_not_day_first(tmp_path):
    rows = read_entries(tmp_path, "file,cow,time\na,1,2027-03-04\nb,2,25/04/2027\n")
    assert rows[0][3] == date(2027, 3, 4)


def test_read_manifest_unambiguous_date_sets_order(tmp_path):
    rows = read_entries(tmp_path, "file,cow,time\na,1,03/04/2027\nb,2,25/04/2027\n")
    assert rows[0][3] == date(2027, 4, 3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,cow,time\na,1,03/04/2027 06:00", "line 2.*day or the month first"),
        ("file,cow,time\na,1,06:00", "no full date"),
        ("file,cow,time\na,1,after milking", "cannot read the time"),
        ("file,cow,side\na,1,top", "not one of left, right"),
        ("file,cow\n,1\n", "file cell is empty"),
        ("file,cow\na,1\na,2", "line 3.*already listed"),
        ("file,cow,Cow\na,1,2", "two columns"),
        ("file,cow\na,19,235", "more cells than"),
        ("file,cow\na,2.76E+14", "rounded"),
        ("picture,beast\na,1", "columns file, cow"),
    ],
)
def test_read_manifest_ambiguous_input_raises_with_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_entries(tmp_path, text)
