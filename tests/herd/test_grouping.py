"""Which files are of one cow and one visit, without a herd file."""

import base64
import json
import shutil
from datetime import UTC, date, datetime, timedelta, timezone

import cv2
import numpy as np
import pytest

import mastiframe
from mastiframe.domain.clocks import is_plausible_time
from mastiframe.domain.file_names import parse_file_identity

LABELS = "segmenter=labels"


def screen_directory(directory, manifest_text=None, *overrides):
    manifest = manifest_text and directory.parent / "manifest.csv"
    if manifest:
        manifest.write_text(manifest_text)
    return mastiframe.screen(directory, manifest=manifest, overrides=[LABELS, *overrides])


@pytest.mark.parametrize(
    ("stem", "expected"),
    [
        ("1234_left", ("1234", "left")),
        ("1234_LEFT_eye", ("1234", "left")),
        ("SIM-0001_right", ("SIM-0001", "right")),
        ("cow12 right udder", ("cow12", "right")),
        ("1234_left_2027-03-14_am", ("1234", "left")),
        ("herd1_0042_left", ("herd1_0042", "left")),
        ("12_eye", ("12", None)),
        ("1234_left_2", None),
        ("1234_left_b", None),
        ("1234_left (1)", None),
        ("A310_left_2027-03-14_0605", None),
        ("2027-01-05_am_left", None),
        ("robot1_pm_left", None),
        ("IMG_0042_left", None),
        ("FLIR0001_eye", None),
    ],
)
def test_parse_file_identity(stem, expected):
    identity = parse_file_identity(stem)
    assert (identity and (identity.cow, identity.side)) == expected


def test_group_files_ambiguous_names_stand_alone(input_directory, write_capture):
    write_capture("herd1_left_0042.seq", 38.9)
    write_capture("herd1_left_0077.seq")
    observations = screen_directory(input_directory)
    assert [(o.cow, o.verdict, o.identity_source) for o in observations] == [
        ("herd1_left_0042", "suspect", "none"),
        ("herd1_left_0077", "normal", "none"),
    ]
    assert all("manifest" in observation.notes[0] for observation in observations)


@pytest.mark.parametrize(
    "names",
    [("7_left_eye", "007_left_udder"), ("eye/7_left", "udder/7_left"), ("7_eye", "7_udder")],
)
def test_group_files_one_cow_is_joined(input_directory, write_capture, names):
    write_capture(f"{names[0]}.seq", shows="eye")
    write_capture(f"{names[1]}.seq", 38.5, shows="udder")
    [observation] = screen_directory(input_directory)
    assert (observation.cow, observation.verdict) == ("7", "suspect")
    assert observation.identity_source == "file_name"


@pytest.mark.parametrize("fault", ["emptied", "renamed", "reset_clock"])
def test_group_files_lost_file_blocks_normal(
    input_directory, write_capture, write_recording, build_celsius, fault
):
    write_capture("7_left_front.seq")
    hot_path = write_capture("7_left_rear.seq", 38.5, shows="udder")
    assert [observation.verdict for observation in screen_directory(input_directory)] == ["suspect"]
    if fault == "emptied":
        hot_path.write_bytes(b"")
    elif fault == "renamed":
        for suffix in (".seq", ".json"):
            hot_path.with_suffix(suffix).rename(input_directory / f"7_left_2{suffix}")
    else:
        write_recording(
            hot_path.name,
            build_celsius(37, 38.5),
            shows="udder",
            start=datetime(2000, 1, 1, tzinfo=UTC),
        )
    observations = screen_directory(input_directory)
    assert len(observations) == 2
    assert "normal" not in {observation.verdict for observation in observations}
    assert any("could not be joined" in observation.reason for observation in observations)


def test_group_files_same_id_on_two_farms_is_two_cows(input_directory, write_capture):
    write_capture("a.seq", 38.6)
    write_capture("b.seq", shows="eye")
    write_capture("c.seq", 38.6, shows="udder")
    manifest = (
        "file,cow,side,farm\nbarn/a.seq,12,L,Hill\nbarn/b.seq,12,L,Dale\nbarn/c.seq,12,L,Moor"
    )
    assert [
        (o.farm, o.verdict, len(o.files)) for o in screen_directory(input_directory, manifest)
    ] == [
        ("Hill", "suspect", 1),
        ("Dale", "undetermined", 1),
        ("Moor", "undetermined", 1),
    ]


def test_herdmates_are_of_one_farm(input_directory, write_capture):
    rows = ["file,cow,farm"]
    for cow in range(12):
        rows.append(f"{write_capture(f'{cow}.seq', 37.7)},{cow},{'Dale' if cow else 'Hill'}")
    rules = {o.farm: o.rule for o in screen_directory(input_directory, "\n".join(rows))}
    assert rules == {"Dale": "same_milking", "Hill": "udder_minus_eye"}


def test_manifest_with_some_farm_cells_empty_is_refused(input_directory, write_capture):
    write_capture("a.seq")
    with pytest.raises(mastiframe.InputError, match=r"line 3.*farm cell is empty"):
        screen_directory(input_directory, "file,cow,farm\nbarn/a.seq,1,Hill\nbarn/b.seq,2,\n")


def test_manifest_site_column_of_body_regions_is_no_farm(input_directory, write_capture):
    write_capture("a.seq", shows="eye")
    write_capture("b.seq", 38.5, shows="udder")
    [observation] = screen_directory(
        input_directory, "file,cow,site\nbarn/a.seq,1,eye\nbarn/b.seq,1,udder\n"
    )
    assert (observation.farm, observation.verdict) == ("", "suspect")


@pytest.mark.parametrize("placeholder", ["?", "unknown", "N/A"])
def test_manifest_placeholder_id_joins_nothing_and_clears_nobody(
    input_directory, write_capture, placeholder
):
    write_capture("a.seq")
    write_capture("b.seq")
    manifest = f"file,cow\nbarn/a.seq,{placeholder}\nbarn/b.seq,{placeholder}\n"
    assert [(o.is_known, o.verdict) for o in screen_directory(input_directory, manifest)] == [
        (False, "undetermined")
    ] * 2


@pytest.mark.parametrize(("udder_time", "row_count"), [("02:32+01:00", 2), ("01:32+01:00", 1)])
def test_zoned_times_are_compared_as_instants(
    input_directory, write_capture, udder_time, row_count
):
    write_capture("a.seq", shows="eye")
    write_capture("b.seq", shows="udder")
    rows = f"barn/a.seq,1,2025-10-26T02:30+02:00\nbarn/b.seq,1,2025-10-26T{udder_time}"
    assert len(screen_directory(input_directory, f"file,cow,time\n{rows}")) == row_count


def test_milkings_compare_zoned_times_as_instants():
    start = datetime(2025, 3, 1, 5, tzinfo=UTC)
    times = [start, start.astimezone(timezone(timedelta(hours=2))), start + timedelta(hours=2)]
    groups = mastiframe.milkings(mastiframe.Observation("1", time=time) for time in times)
    assert sorted(map(len, groups)) == [1, 2]


@pytest.mark.parametrize(
    "day", [date(1970, 1, 1), date(2000, 3, 9), date(2015, 1, 1), date.today() + timedelta(400)]
)
def test_implausible_clock_is_named_and_blocks_normal(
    input_directory, write_recording, build_celsius, day
):
    assert not is_plausible_time(day)
    start = datetime(day.year, day.month, day.day, 6, tzinfo=UTC)
    write_recording("1_left.seq", start=start)
    write_recording("2_left.seq", build_celsius(37, 38.5), start=start)
    suspect, other = screen_directory(input_directory)
    assert (suspect.verdict, other.verdict) == ("suspect", "undetermined")
    assert f"{day} is implausible" in other.reason


def test_manifest_day_outranks_reset_camera_clock(input_directory, write_recording):
    write_recording("a.seq", start=datetime(2000, 1, 1, 6, tzinfo=UTC))
    [observation] = screen_directory(input_directory, "file,cow,date\nbarn/a.seq,1,2025-03-04")
    assert (observation.time, observation.verdict) == (date(2025, 3, 4), "normal")


@pytest.fixture
def outlined_week(input_directory, write_recording, build_celsius, tmp_path):
    """Outlines `FLIR1.seq` with `segment`, and returns the outline directory."""
    noise = np.random.default_rng(0).normal(0, 0.05, (60, 80))
    write_recording("FLIR1.seq", build_celsius(37, 38.5) + noise)
    mastiframe.segment(input_directory, tmp_path / "outlines", overrides=[LABELS])
    return tmp_path / "outlines"


@pytest.mark.parametrize("keeps_embedded_picture", [True, False])
def test_outline_of_another_picture_is_refused(
    input_directory, write_recording, build_celsius, outlined_week, keeps_embedded_picture
):
    if not keeps_embedded_picture:  # as after saving from Labelme
        path = outlined_week / "FLIR1.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | {"imageData": None}))
    setting = f"segmenter.folder={outlined_week}"
    for overrides in ([], ["source.emissivity=0.9", "source.reflected_c=5"]):
        assert [
            o.verdict for o in screen_directory(input_directory, None, setting, *overrides)
        ] == ["suspect"]
    write_recording("FLIR1.seq", np.roll(build_celsius(37, 39), 3, axis=1))
    [result] = mastiframe.segment(input_directory, outlined_week, overrides=[LABELS])
    [observation] = screen_directory(input_directory, None, setting)
    assert "another picture" in result.error.cause
    assert (observation.verdict, "another picture" in observation.reason) == ("undetermined", True)


def test_outlines_of_files_that_share_a_stem_are_found(
    input_directory, write_recording, build_celsius, tmp_path
):
    write_recording("a/FLIR1.seq", build_celsius(37, 38.5))
    write_recording("b/FLIR1.seq")
    mastiframe.segment(input_directory, tmp_path / "outlines", overrides=[LABELS])
    observations = screen_directory(
        input_directory, None, f"segmenter.folder={tmp_path / 'outlines'}"
    )
    assert [observation.verdict for observation in observations] == ["suspect", "normal"]


@pytest.mark.parametrize("is_embedded", [True, False])
def test_own_outline_of_another_picture_file_is_refused(
    input_directory, build_celsius, write_labelme, tmp_path, is_embedded
):
    picture = np.uint8(build_celsius(37, 38) * 6)
    cv2.imwrite(str(original := tmp_path / "cow.png"), picture)
    write_labelme(original)
    if is_embedded:
        data = base64.b64encode(cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 75])[1])
        path = original.with_suffix(".json")
        path.write_text(json.dumps(json.loads(path.read_text()) | {"imageData": data.decode()}))
    shutil.copy(original, input_directory)
    setting = f"segmenter.folder={tmp_path}"
    assert not screen_directory(input_directory, None, setting)[0].errors
    cv2.imwrite(str(input_directory / "cow.png"), picture[::-1])
    assert "another picture" in screen_directory(input_directory, None, setting)[0].errors[0].cause


@pytest.mark.parametrize("name", ["b60_pip_sky", "flirone_mug", "sc660_iguana"])
def test_outline_of_real_file_is_accepted_under_other_emissivity(real_data, tmp_path, name):
    [path] = (real_data / "cameras").rglob(f"{name}.jpg")
    mastiframe.segment(path, tmp_path / "outlines")
    overrides = [LABELS, f"segmenter.folder={tmp_path / 'outlines'}", "source.emissivity=0.9"]
    [observation] = mastiframe.screen(path, overrides=overrides)
    assert (observation.frames, observation.errors) == (1, ())
