"""`normal` needs a comparison that could have revealed the illness, and intact context."""

from datetime import datetime, timedelta
from itertools import count

import cv2
import numpy as np
import pytest
from PIL import Image

import mastiframe

START = datetime(2025, 3, 1, 5)


def screen_sides(path, *overrides, **options):
    observations = mastiframe.screen(path, overrides=["segmenter=labels", *overrides], **options)
    return {(observation.cow, observation.side): observation for observation in observations}


def get_verdicts(results, cow="1"):
    return [results[cow, side].verdict for side in ("left", "right")]


@pytest.fixture
def write_side(write_recording, build_celsius):
    """Return a file writer. `udder_c` or `eye_c` is None for a region that is not in view."""
    serial_numbers = count()

    def write_file(name, udder_c, eye_c=None, minutes=0, start=START):
        shows = "udder" if eye_c is None else "eye" if udder_c is None else None
        start += timedelta(minutes=minutes, milliseconds=next(serial_numbers))
        return write_recording(
            f"{name}.seq", build_celsius(eye_c or 22, udder_c or 22), shows=shows, start=start
        )

    return write_file


@pytest.mark.parametrize(
    ("peer_count", "expected", "expected_of_peers"),
    [(0, "undetermined", None), (2, "undetermined", "undetermined")]
    + [(peer_count, "suspect", "normal") for peer_count in (3, 9, 10)],
)
def test_screen_symmetric_sides_are_compared_with_peers(
    write_side, input_directory, peer_count, expected, expected_of_peers
):
    for cow in range(1, peer_count + 2):
        for side in ("left", "right"):
            write_side(f"{cow}_{side}", 38.6 if cow == 1 else 36.5 + cow / 50)
    results = screen_sides(input_directory)
    assert get_verdicts(results) == [expected] * 2
    assert "38.6" in results["1", "left"].reason.partition(",")[0]
    assert all(o.verdict == expected_of_peers for o in results.values() if o.cow != "1")


def test_screen_hot_herd_without_eyes_is_undetermined(write_side, input_directory):
    for cow in range(12):
        write_side(f"{cow}_left", 38.6)
    assert {o.verdict for o in screen_sides(input_directory).values()} == {"undetermined"}


@pytest.mark.parametrize("eye_side", ["", "left"])
@pytest.mark.parametrize(
    ("udder_c", "minutes", "expected"),
    [(38.4, 1, "suspect"), (37.2, 1, "normal"), (37.2, 25, "undetermined")],
)
def test_screen_eye_is_shared_within_visit(
    write_side, input_directory, tmp_path, eye_side, udder_c, minutes, expected
):
    write_side("a", None, 37.0)
    write_side("b", udder_c, minutes=minutes)
    write_side("c", udder_c, minutes=minutes)
    write_side("d", udder_c, minutes=minutes)
    manifest = tmp_path / "cows.csv"
    rows = [f"barn/a.seq,01,{eye_side}", "barn/b.seq,1,left", "barn/c.seq,1,right"]
    manifest.write_text("\n".join(["file,cow,side", *rows, "barn/d.seq,2,right"]))
    results = {
        o.files[-1].stem: o for o in screen_sides(input_directory, manifest=manifest).values()
    }
    assert results["c"].verdict == expected
    assert "b" not in results or results["b"].verdict == expected
    assert (results["d"].verdict, results["d"].eye_c) == ("undetermined", None)
    if expected != "undetermined":
        assert results["c"].delta_c == pytest.approx(udder_c - 37, abs=0.02)


@pytest.mark.parametrize(
    ("udder_c", "expected"), [(40.6, "suspect"), (39.4, "undetermined"), (38.2, "undetermined")]
)
def test_screen_udder_without_eye_is_suspect_above_ceiling(write_side, udder_c, expected):
    [cow] = screen_sides(write_side("FLIR1", udder_c)).values()
    assert cow.verdict == expected
    assert cow.reason.startswith(f"The udder reads {udder_c} °C")


def test_screen_published_rule_without_eye_is_undetermined(write_side):
    [cow] = screen_sides(write_side("FLIR1", 40.6), "rule=udder_minus_eye").values()
    assert (cow.verdict, cow.reason) == (
        "undetermined",
        "The udder reads 40.6 °C. No eye was found.",
    )


@pytest.mark.parametrize(
    ("left_c", "right_c", "eye_c", "peer_c", "expected"),
    [
        (33.5, 36.5, None, None, "undetermined"),
        (33.5, 36.5, 36.5, None, "normal"),
        (33.5, 36.5, None, 36.5, "normal"),
        (34.5, 36.8, None, 36.8, "undetermined"),
        (35.4, 37.8, None, 37.8, "undetermined"),
        (36.0, 38.5, None, None, "suspect"),
    ],
)
def test_screen_doubtful_side_is_no_reference(
    write_side, input_directory, left_c, right_c, eye_c, peer_c, expected
):
    write_side("1_left", left_c)
    write_side("1_right", right_c, eye_c)
    for cow in range(2, 7) if peer_c else ():
        write_side(f"{cow}_left", peer_c)
    results = screen_sides(input_directory)
    assert get_verdicts(results) == ["undetermined", expected]
    assert ("may be wet" in results["1", "left"].reason) == (expected != "suspect")


@pytest.mark.parametrize("file_format", ["csv", "npy", "counts"])
@pytest.mark.parametrize(
    ("rise_c", "clip_c", "expected"),
    [(2.0, 37.5, "undetermined"), (3.0, 38.2, "suspect"), (0.3, 99, "normal")],
)
def test_screen_plateau_at_matrix_maximum_is_clipped(
    input_directory, build_celsius, write_labelme, file_format, rise_c, clip_c, expected
):
    noise = cv2.GaussianBlur(np.random.default_rng(0).normal(0, 0.3, (60, 80)), (0, 0), 1)
    celsius = np.minimum(build_celsius(36.8, 36.8 + rise_c) + noise, clip_c)
    path = input_directory / ("1.csv" if file_format == "csv" else "1.npy")
    if file_format == "csv":
        np.savetxt(path, celsius, "%.1f", ",")
    else:
        counts = np.rint((celsius + 273.15) * 100).astype(np.uint16)
        np.save(path, counts if file_format == "counts" else celsius)
    write_labelme(path)
    [cow] = screen_sides(path, "source.scale=0.01").values()
    assert cow.verdict == expected
    assert ("top of the file's temperature scale" in cow.reason) == (expected == "undetermined")


@pytest.mark.parametrize(("eye_c", "udder_c"), [(99, 107), (99, 99), (23, 23.2), (29, 29.2)])
def test_screen_implausible_trusted_region_is_reported(write_side, eye_c, udder_c):
    [cow] = screen_sides(write_side("1", udder_c, eye_c)).values()
    assert cow.verdict == "undetermined"
    assert "not plausible" in cow.reason
    assert "fever" not in cow.reason


def test_screen_implausible_real_calibration_is_reported(real_data, input_directory, write_labelme):
    path = input_directory / "1.jpg"
    path.write_bytes((real_data / "more_cameras/flir_jpeg/vue_pro_640.jpg").read_bytes())
    boxes = {"eye": ((100, 100), (140, 140)), "udder": ((300, 250), (400, 350))}
    write_labelme(path, boxes, mastiframe.read(path)[0].shape[::-1])
    [cow] = screen_sides(path).values()
    assert (cow.verdict, "calibration" in cow.reason) == ("undetermined", True)
    assert "fever" not in cow.reason


@pytest.mark.slow
@pytest.mark.parametrize("eye_c", [None, 36.5])
@pytest.mark.parametrize("peer_count", [0, 11])
def test_screen_warm_side_with_negative_tests_is_normal(
    write_side, input_directory, tmp_path, eye_c, peer_count
):
    herd_file, sheet = tmp_path / "farm.herd", tmp_path / "cmt.csv"

    def screen_week(week, left_c=37.8):
        start = START + timedelta(weeks=week)
        for cow in range(1, peer_count + 2):
            write_side(f"{week}/{cow}_left", left_c if cow == 1 else 36.5, eye_c, start=start)
            write_side(f"{week}/{cow}_right", 36.5, eye_c, start=start)
        return screen_sides(input_directory / str(week), herd=herd_file)

    for week in range(5):
        results = screen_week(week)
        assert week or results["1", "left"].verdict == "suspect"
        sheet.write_text(f"cow,date,cmt\n1,{(START + timedelta(weeks=week)).date()},N\n")
        mastiframe.milk(sheet, herd_file)
    assert get_verdicts(screen_week(5)) == ["normal", "normal"]
    assert screen_week(5.1, left_c=38.95)["1", "left"].verdict == "suspect"


def test_screen_negative_difference_states_signed_limit(write_side):
    [cow] = screen_sides(write_side("1", 35.2, 37.0)).values()
    assert (cow.verdict, cow.reason) == (
        "normal",
        "The udder is 1.80 °C colder than the eye. Only a difference above +0.8 °C is suspect.",
    )


@pytest.mark.parametrize("fault", ["emptied", "renamed", "clock_reset"])
def test_screen_lost_opposite_side_blocks_normal(write_side, input_directory, fault):
    write_side("1_left", 37.1, 36.6)
    path = write_side("1_right", 35.9, 36.6)
    assert get_verdicts(screen_sides(input_directory)) == ["suspect", "normal"]
    if fault == "emptied":
        path.write_bytes(b"")
    elif fault == "renamed":
        path.unlink()
        write_side("IMG", 35.9, 36.6)
    else:
        write_side("1_right", 35.9, 36.6, start=datetime(2000, 1, 1))
    assert screen_sides(input_directory)["1", "left"].verdict == "undetermined"


@pytest.mark.parametrize(
    ("row_count", "expected"),
    [(120, "normal"), (100, "normal"), (60, "normal"), (40, "undetermined")],
)
def test_screen_short_csv_blocks_normal_if_udder_is_cut(
    input_directory, build_celsius, write_labelme, row_count, expected
):
    celsius = np.pad(build_celsius(), ((0, 60), (0, 80)), constant_values=22)
    celsius += np.random.default_rng(0).normal(0, 0.05, celsius.shape)
    np.savetxt(input_directory / "1.csv", celsius[:row_count], "%.2f", ",")
    write_labelme(input_directory / "1.csv", size=(160, row_count))
    [cow] = screen_sides(input_directory).values()
    assert (cow.verdict, cow.errors) == (expected, ())
    assert ("cut off" in cow.reason) == (expected != "normal")


@pytest.mark.parametrize(("peer_c", "expected"), [(36.6, "suspect"), (37.9, "undetermined")])
def test_screen_warm_herd_does_not_clear_warm_side(write_side, input_directory, peer_c, expected):
    write_side("1_left", 35.6)
    write_side("1_right", 37.0)
    for cow in range(2, 14):
        write_side(f"{cow}_left", peer_c)
    assert screen_sides(input_directory)["1", "right"].verdict == expected


@pytest.mark.parametrize(("second_eye_c", "expected"), [(36.6, "suspect"), (38.0, "undetermined")])
def test_screen_warm_eye_in_joined_file_blocks_normal(
    write_side, input_directory, second_eye_c, expected
):
    write_side("1_left", 38.4, 36.5)
    write_side("1_left_retake", 37.2, second_eye_c, minutes=3)
    assert [cow.verdict for cow in screen_sides(input_directory).values()] == [expected]


@pytest.mark.parametrize(("eye_c", "expected"), [(37.0, "normal"), (None, "undetermined")])
def test_screen_unjoined_file_blocks_normal_if_incomplete(
    write_side, input_directory, eye_c, expected
):
    write_side("12_left", 37.1, 37.0)
    write_side("12_left (2)", 37.3, eye_c, minutes=1)
    assert [cow.verdict for cow in screen_sides(input_directory).values()] == [expected] * 2


@pytest.mark.parametrize("eye_name", ["A310_eye", "A310_left_eye"])
def test_screen_eye_in_other_cow_directory_is_not_shared(write_side, input_directory, eye_name):
    write_side("0042/A310_left", 38.4)
    write_side(f"0077/{eye_name}", None, 38.0, minutes=3)
    assert [cow.verdict for cow in screen_sides(input_directory).values()] == ["undetermined"] * 2


def test_screen_counter_after_side_blocks_normal(write_side, input_directory):
    for cow in range(1, 4):
        write_side(f"{cow}_left_{cow}0", 37.5 if cow == 2 else 36.4, 37.0, minutes=2 * cow)
        write_side(f"{cow}_right_{cow}1", 36.4, 37.0, minutes=2 * cow + 1)
    [cow] = [cow for cow in screen_sides(input_directory).values() if cow.verdict != "normal"]
    assert (cow.cow, cow.verdict) == ("2_left_20", "undetermined")
    assert "If 2_right_21.seq shows her other side" in cow.reason


def test_screen_eye_only_file_states_its_use(write_side, input_directory):
    write_side("1_eye", None, 37.0)
    write_side("1_left", 37.1)
    assert "used to judge her udder" in screen_sides(input_directory)["1", None].reason


@pytest.mark.parametrize("names", [("1_left", "1_right"), ("1_right", "1_left")])
def test_screen_undated_side_blocks_opposite_across_runs(write_side, tmp_path, names):
    paths = {
        "1_left": write_side("1_left", 37.2, 36.6),
        "1_right": write_side("1_right", 35.9, 36.6, start=datetime(2000, 1, 1)),
    }
    for name in names:
        screen_sides(paths[name], herd=tmp_path / "farm.herd")
    assert [cow.verdict for cow in mastiframe.history(tmp_path / "farm.herd")] == [
        "undetermined"
    ] * 2


def test_screen_join_across_runs_respects_join_minutes(write_side, tmp_path):
    later = [write_side("1_left", 37.0, minutes=8), write_side("1_left_again", 37.1, minutes=16)]
    for paths in (later, write_side("1_left_eye", None, 37.0)):
        screen_sides(paths, herd=tmp_path / "farm.herd")
    assert max(len(cow.files) for cow in mastiframe.history(tmp_path / "farm.herd")) == 2


@pytest.mark.parametrize("suffix", ["tif", "png"])
def test_screen_multipage_image_is_undetermined(
    input_directory, build_celsius, write_labelme, suffix
):
    levels = [(build_celsius(37, udder_c) - 20) * 255 / 20 for udder_c in (37, 39)]
    first, second = (Image.fromarray(page.astype(np.uint8)) for page in levels)
    first.save(input_directory / f"1.{suffix}", save_all=True, append_images=[second])
    write_labelme(input_directory / f"1.{suffix}")
    [cow] = screen_sides(input_directory, "source.range_c=[20,40]").values()
    assert (cow.verdict, "several pages" in cow.reason) == ("undetermined", True)


@pytest.mark.parametrize("eye_c", [None, 37.0])
def test_screen_implausible_clock_is_reported(write_side, eye_c):
    [cow] = screen_sides(write_side("1_left", 37.2, eye_c, start=datetime(2000, 1, 1))).values()
    assert (cow.verdict, "2000-01-01" in cow.reason) == ("undetermined", True)
    assert cow.reason.startswith("The udder reads 37.2 °C")
