"""Outlier rejection. The clips have true masks, marked as predicted, so no model is involved."""

from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest

import mastiframe
from mastiframe import EYE, UDDER, Frame, Observation
from mastiframe.config.overrides import compose_config
from mastiframe.config.registry import create_component
from mastiframe.plugins.simulation.walk import Walk

HEALTHY = Walk(seed=3, frames=30, eye_c=37.0, udder_minus_eye_c=0.0, air_c=18)
INFECTED = replace(HEALTHY, udder_minus_eye_c=1.5)
CONFIG = compose_config(["rule=udder_minus_eye"])


class PredictedClip(list):
    trusted = False


@cache
def render_frames(walk):
    return list(walk)


def decide_clips(*clips):
    predicted_clips = [
        PredictedClip((Frame(celsius), mask) for celsius, mask in clip) for clip in clips
    ]
    extraction = create_component("extractor", CONFIG.extractor).extract(predicted_clips)
    [decision] = create_component("rule", CONFIG.rule).decide(
        [Observation("1", features=extraction.features)], None
    )
    is_undetermined = (
        not decision
        or extraction.problems
        or (extraction.cautions and decision.verdict == "normal")
    )
    return "undetermined" if is_undetermined else decision.verdict, extraction


def modify_frames(walk, frames, modify):
    clip = [(celsius.copy(), mask.copy()) for celsius, mask in render_frames(walk)]
    for index in frames:
        modify(*clip[index])
    return clip


@pytest.mark.parametrize(("walk", "verdict"), [(HEALTHY, "normal"), (INFECTED, "suspect")])
def test_extract_clean_walk_reads_true_maxima(walk, verdict):
    actual, extraction = decide_clips(render_frames(walk))
    assert actual == verdict
    assert extraction.features["eye_c"] == pytest.approx(walk.true_eye_c, abs=0.2)
    assert extraction.features["udder_c"] == pytest.approx(walk.true_udder_c, abs=0.2)
    for evidence in extraction.evidence:
        for name, point in evidence.hottest.items():
            assert evidence.frame.celsius[point] == extraction.features[f"{name}_c"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("walk", "verdict"),
    [
        (replace(HEALTHY, hot_pixels=4), "normal"),
        (replace(HEALTHY, jump_frames=(22, 23, 24)), "normal"),
        (replace(INFECTED, jump_frames=(5, 6)), "suspect"),
        (replace(HEALTHY, blocked_frames=(21, 22, 23), blurred_frames=(4, 5, 6)), "normal"),
        (replace(HEALTHY, blurred_frames=tuple(range(30))), "undetermined"),
        (replace(INFECTED, neighbour="following", neighbour_eye_c=38.6), "suspect"),
        (replace(INFECTED, neighbour="next_lane", neighbour_eye_c=38.6), "suspect"),
        (
            replace(INFECTED, neighbour="following", neighbour_eye_c=38.6, eye_hidden=True),
            "undetermined",
        ),
        (
            replace(INFECTED, neighbour="next_lane", neighbour_eye_c=38.6, eye_hidden=True),
            "undetermined",
        ),
        (replace(INFECTED, wet=True), "undetermined"),
        (replace(INFECTED, dirty=True), "undetermined"),
    ],
)
def test_extract_faulty_walk_gives_expected_verdict(walk, verdict):
    assert decide_clips(render_frames(walk))[0] == verdict


def test_extract_warm_leading_cow_is_not_suspect():
    assert (
        decide_clips(render_frames(replace(HEALTHY, neighbour="leading", neighbour_eye_c=39.5)))[0]
        != "suspect"
    )


def test_extract_two_udders_one_eye_is_undetermined():
    celsius, mask = render_frames(HEALTHY)[15]
    assert decide_clips([(celsius, mask)])[0] == "normal"
    headless = np.where(mask == UDDER, mask, 0)
    verdict, extraction = decide_clips(
        [(np.hstack([celsius, celsius]), np.hstack([mask, headless]))]
    )
    assert (verdict, "another cow's" in extraction.cautions[0]) == ("undetermined", True)


def test_extract_single_hot_frame_is_rejected():
    def warm_udder(celsius, mask):
        celsius[mask == UDDER] += 2

    verdict, extraction = decide_clips(modify_frames(HEALTHY, [24], warm_udder))
    assert verdict == "normal"
    assert "frames that show an udder" in " ".join(extraction.notes)


def make_thigh_modifier(gap):
    def add_thigh(celsius, mask):
        x, y, width, _ = cv2.boundingRect((mask == UDDER).view(np.uint8))
        size = 14 if gap else 60
        rows = slice(y - gap - size, y - gap if gap else y + 8)
        columns = slice(x + width // 2, x + width // 2 + size)
        celsius[rows, columns], mask[rows, columns] = 39.0, UDDER

    return add_thigh


def test_extract_thigh_in_few_masks_is_rejected():
    assert (
        decide_clips(modify_frames(HEALTHY, [22, 23, 24], make_thigh_modifier(gap=0)))[0]
        == "normal"
    )


def test_extract_thigh_fragment_in_still_is_undetermined():
    udder = modify_frames(HEALTHY, [23], make_thigh_modifier(gap=6))[23]
    verdict, extraction = decide_clips([render_frames(HEALTHY)[5]], [udder])
    assert verdict == "undetermined"
    assert extraction.features["delta_c"] < 0.8 < extraction.features["delta_high_c"]


def test_extract_cold_predicted_region_is_implausible():
    verdict, extraction = decide_clips(
        [(celsius - 15, mask) for celsius, mask in render_frames(INFECTED)]
    )
    assert verdict == "undetermined"
    assert "not plausible" in extraction.problems[0]
    assert extraction.features["udder_c"] == pytest.approx(23.5, abs=0.2)


@pytest.mark.parametrize("size", [1, 2])
def test_screen_dead_pixels_in_trusted_mask_are_ignored(write_recording, build_celsius, size):
    celsius = build_celsius()
    celsius[30 : 30 + size, 50 : 50 + size] = 38.5
    [cow] = mastiframe.screen(write_recording("1.seq", celsius), overrides=["segmenter=labels"])
    assert cow.verdict == "normal"
    assert f"Ignored {size * size} faulty pixels" in cow.notes[0]


def test_screen_small_warm_spot_is_not_a_dead_pixel(write_recording, build_celsius):
    spot = np.zeros((60, 80), np.float32)
    spot[35, 55] = 1
    spot = cv2.GaussianBlur(spot, (0, 0), 0.8)
    celsius = build_celsius() + 2 * spot / spot.max()
    [cow] = mastiframe.screen(write_recording("1.seq", celsius), overrides=["segmenter=labels"])
    assert (cow.verdict, cow.udder_c) == ("suspect", pytest.approx(39, abs=0.01))


def test_screen_hot_frame_in_short_clip_is_undetermined(write_recording, build_celsius):
    frames = build_celsius(), build_celsius(37, 39), build_celsius()
    [cow] = mastiframe.screen(write_recording("1.seq", *frames), overrides=["segmenter=labels"])
    assert cow.verdict == "undetermined"


def test_screen_video_takes_maximum_over_frames(write_recording, build_celsius):
    frames = [build_celsius(37, 38.2 if 8 <= index < 12 else 37) for index in range(30)]
    [cow] = mastiframe.screen(write_recording("1.seq", *frames), overrides=["segmenter=labels"])
    assert (cow.verdict, cow.frames) == ("suspect", 30)
    assert 8 <= cow.pictures[0].index < 12


@pytest.mark.parametrize(("face_c", "verdict"), [(33.2, "undetermined"), (26.0, "suspect")])
def test_extract_cool_eye_needs_contrast_with_face(face_c, verdict):
    mask = np.zeros((240, 320), np.uint8)
    mask[40:50, 40:54], mask[140:200, 200:270] = EYE, UDDER
    celsius = np.full(mask.shape, 15, np.float32)
    celsius[20:80, 15:90], celsius[mask == EYE], celsius[mask == UDDER] = face_c, 34, 37
    assert decide_clips([(celsius, mask)])[0] == verdict
