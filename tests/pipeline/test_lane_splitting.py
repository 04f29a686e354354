import tracemalloc
from datetime import timedelta

import cv2
import numpy as np
import pytest
from lane_scenes import (
    OVERRIDES,
    START,
    Cow,
    ThresholdSegmenter,
    make_cow,
    render_frames,
    threshold_segmenter,  # noqa: F401
    write_lane,
)

import mastiframe

NOSE_TO_TAIL_S = 2.6 / 1.5


def screen_lane(paths, *overrides, **options):
    observations = mastiframe.screen(paths, overrides=[*OVERRIDES, *overrides], **options)
    return sorted(observations, key=lambda observation: (str(observation.time), observation.cow))


def list_readings(observations):
    return [tuple(c and round(c, 1) for c in (o.eye_c, o.udder_c)) for o in observations]


def make_queue(starts_s, **options):
    """Return cows who each have other temperatures, so that a wrong pairing shows."""
    return [
        make_cow(start_s, eye_c=36 + index * 0.3, udder_c=36.2 + index * 0.3, **options)
        for index, start_s in enumerate(starts_s)
    ]


def list_truths(cows):
    return [tuple(c and round(c, 1) for c in (cow.eye_c, cow.udder_c)) for cow in cows]


@pytest.mark.parametrize("view_m", [1.3, 2.5, 5.0])
@pytest.mark.parametrize(("is_mirrored", "side"), [(False, "right"), (True, "left")])
def test_screen_queue_gives_each_cow_her_readings(input_directory, view_m, is_mirrored, side):
    cows = make_queue([0.5, 8, 8 + NOSE_TO_TAIL_S, 8 + 2 * NOSE_TO_TAIL_S], view_m=view_m)
    write_lane(input_directory, cows, view_m=view_m, is_mirrored=is_mirrored)
    observations = screen_lane(input_directory)
    assert list_readings(observations) == list_truths(cows)
    assert {(o.verdict, o.side, o.is_known) for o in observations} == {("normal", side, False)}
    assert len({o.cow for o in observations}) == 4
    assert all(observation.pictures for observation in observations)


@pytest.mark.parametrize("frames_per_file", [9, 23, 40])
def test_screen_file_boundaries_change_no_passage(input_directory, frames_per_file):
    cows = make_queue([0.5, 0.5 + NOSE_TO_TAIL_S, 9])
    write_lane(input_directory, cows, frames_per_file)
    observations = screen_lane(input_directory)
    assert list_readings(observations) == list_truths(cows)
    assert max(len(observation.files) for observation in observations) > 1
    assert abs(observations[0].time - START - timedelta(seconds=2.75)) < timedelta(seconds=0.2)


@pytest.mark.parametrize(
    "path",
    [
        [(5, -2.1), (7, 0.8), (27, 0.8), (28.5, 3)],
        [(5, -2.1), (6.5, -0.4), (8, -0.4), (10, 3)],
        [(5, -2.1), (7.5, 1.6), (9, 0.3), (11, 3)],
        [(5, -2.1), (7, 0.8), (9, -2.1), (12, -2.1), (15.4, 3)],
        [(5, -2.1), (8.4, 3), (10.5, 0.2), (12.4, 3)],
    ],
    ids=["stands", "stops early", "backs up", "backs out", "backs in again"],
)
def test_screen_hesitating_cow_is_one_passage(input_directory, path):
    cows = [make_cow(0.5), Cow(path, 36.5, 38.0), make_cow(path[-1][0] + 0.3, eye_c=37.5)]
    write_lane(input_directory, cows)
    observations = screen_lane(input_directory)
    assert list_readings(observations) == list_truths(cows)
    assert [o.verdict for o in observations] == ["normal", "suspect", "normal"]


@pytest.mark.parametrize("view_m", [1.3, 2.5, 5.0])
@pytest.mark.parametrize("gap_s", [NOSE_TO_TAIL_S, 7])
def test_screen_missing_udder_and_eye_are_not_paired(input_directory, view_m, gap_s):
    cows = make_queue([0.5, 7, 7 + gap_s], view_m=view_m)
    cows[1].udder_c = cows[2].eye_c = None
    write_lane(input_directory, cows, view_m=view_m)
    observations = screen_lane(input_directory)
    assert list_readings(observations) == list_truths(cows)
    assert [o.verdict for o in observations] == ["normal", "undetermined", "undetermined"]


@pytest.mark.parametrize("lag_s", [0.7, 0.9])
def test_screen_overlapping_cows_are_never_normal(input_directory, lag_s):
    write_lane(input_directory, [make_cow(0.5), make_cow(6), make_cow(6 + lag_s, rise_px=-4)])
    first, *others = screen_lane(input_directory)
    assert first.verdict == "normal"
    assert {(o.verdict, o.eye_c, o.passage.is_ambiguous) for o in others} == {
        ("undetermined", None, True)
    }
    assert len(others) == 2
    assert "overlapped" in others[0].reason


def test_screen_two_way_traffic_gives_each_side(input_directory):
    cows = [make_cow(0.5), Cow([(4, 4.6), (7.4, -0.5)], None, 36.5, facing=-1), make_cow(7.6)]
    write_lane(input_directory, cows)
    observations = screen_lane(input_directory)
    assert list_readings(observations) == list_truths(cows)
    assert [observation.side for observation in observations] == ["right", "left", "right"]


def test_screen_cows_walking_tail_first_share_no_eye(input_directory):
    cows = make_queue([0.5, 7, 14])
    cows += [Cow([(20 + 4 * i, -0.5), (23.4 + 4 * i, 4.6)], facing=-1) for i in range(2)]
    write_lane(input_directory, cows)
    assert [o.delta_c is not None for o in screen_lane(input_directory)[3:]].count(True) == 0


@pytest.mark.parametrize("position_m", [0.2, 1.2, 2.3])
def test_screen_warm_object_behind_the_lane_is_no_passage(input_directory, position_m):
    cows = make_queue([0.5, 5, 10])
    lamp = Cow([(0, position_m), (14, position_m)], eye_c=None, udder_c=39, rise_px=12)
    write_lane(input_directory, [lamp, *cows])
    assert list_readings(screen_lane(input_directory)) == list_truths(cows)


def test_screen_one_cow_matches_unsplit_result(input_directory, tmp_path):
    [path] = write_lane(input_directory, [make_cow(3, udder_c=38.5)], duration_s=10)
    (manifest := tmp_path / "manifest.csv").write_text(f"file,cow\n{path},7\n")
    [scanned], [unsplit] = screen_lane(path), screen_lane(path, manifest=manifest)
    assert (scanned.cow, scanned.side, scanned.time, scanned.frames) == ("lane0", None, START, 100)
    assert (scanned.features, scanned.pictures) == (unsplit.features, unsplit.pictures)


@pytest.mark.parametrize(("cow_count", "row_count"), [(2, 1), (3, 3)])
def test_screen_file_named_after_one_cow_is_split_from_three(input_directory, cow_count, row_count):
    [path] = write_lane(input_directory, make_queue([0.5, 4, 8][:cow_count]))
    assert len(screen_lane(path.rename(path.with_name("A310_left.seq")))) == row_count


def test_screen_empty_lane_skips_the_segmenter(input_directory):
    write_lane(input_directory, make_queue([10, 30]), duration_s=50)
    ThresholdSegmenter.frame_count = 0
    assert len(screen_lane(input_directory)) == 2
    assert ThresholdSegmenter.frame_count < 2 * 34 + 50


def test_screen_truncated_file_keeps_earlier_cows(input_directory):
    [path] = write_lane(input_directory, make_queue([0.5, 4, 12]))
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3 + 7])
    observations = screen_lane(input_directory)
    assert [(o.verdict, bool(o.errors)) for o in observations] == [
        ("normal", False),
        ("normal", False),
        ("undetermined", True),
    ]


def test_screen_video_without_times_is_split(input_directory):
    path, cows = input_directory / "lane.avi", make_queue([0.5, 4, 8])
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"FFV1"), 10, (100, 60))
    for celsius in render_frames(cows):
        writer.write(cv2.cvtColor(np.uint8((celsius - 15) * 10.2), cv2.COLOR_GRAY2BGR))
    writer.release()
    observations = screen_lane(path, "source.range_c=[15,40]")
    assert len({observation.cow for observation in observations}) == 3
    assert [o.udder_c for o in observations] == pytest.approx([36.2, 36.5, 36.8], abs=0.2)


@pytest.mark.slow
def test_screen_long_recording_takes_no_more_memory(tmp_path):
    peaks = []
    for cow_count in (2, 6, 16):
        cows = [make_cow(0.5 + 3 * index) for index in range(cow_count)]
        paths = write_lane(tmp_path / str(cow_count), cows)
        tracemalloc.start()
        assert len(screen_lane(paths)) == cow_count
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    # 300 more frames would take 7 MB. Each row's pictures take a few kilobytes.
    assert peaks[2] - peaks[1] < 500_000
