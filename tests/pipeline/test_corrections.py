"""Annotation files beside camera files, under the default segmenter."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pytest

import mastiframe
from mastiframe import UDDER, Frame, Observation
from mastiframe.config.overrides import compose_config
from mastiframe.domain.anatomy import View
from mastiframe.domain.frames import QuarterLayout
from mastiframe.io.annotations.labelme import encode_proposal
from mastiframe.pipeline.measurement import Measurer
from mastiframe.plugins.cameras.flir_writer import write_seq
from mastiframe.plugins.simulation.walk import Walk

PATCH_C, PATCH_BOX = 41.0, ((5, 5), (24, 24))


@pytest.fixture(scope="module")
def celsius():
    """A cow, and a warm patch that only a user's outline can select."""
    frame = Walk(seed=3, frames=30)[15][0].copy()
    frame[5:25, 5:25] = PATCH_C
    return frame


@pytest.fixture
def write_corrected(input_directory, write_labelme, celsius):
    def write_file(name, frame_count=1, stem=None):
        write_seq(path := input_directory / name, [celsius] * frame_count)
        write_labelme(path.with_stem(stem or path.stem), {"udder": PATCH_BOX}, (320, 240))
        return path

    return write_file


def is_corrected(observation):
    assert observation.udder_c is not None
    return observation.udder_c == pytest.approx(PATCH_C, abs=0.05)


@pytest.mark.parametrize(("frame_count", "stem"), [(1, None), (9, "a_frame000004")])
def test_screen_correction_applies_to_its_file_only(
    write_corrected, input_directory, celsius, frame_count, stem
):
    write_corrected("a.seq", frame_count, stem)
    write_seq(input_directory / "b.seq", [celsius])
    results = {o.cow: is_corrected(o) for o in mastiframe.screen(input_directory)}
    assert results == {"a": True, "b": False}


@pytest.mark.parametrize("sidecar_format", ["mask", "yolo"])
def test_screen_mask_or_yolo_file_is_a_correction(input_directory, celsius, sidecar_format):
    levels = np.interp(celsius, (0, 51), (0, 255)).round().astype(np.uint8)
    cv2.imwrite(str(path := input_directory / "a.png"), levels)
    if sidecar_format == "mask":
        cv2.imwrite(str(input_directory / "a_mask.png"), np.uint8(255) * (celsius == PATCH_C))
    else:
        (input_directory / "classes.txt").write_text("eye\nudder\n")
        (input_directory / "a.txt").write_text("1 0.047 0.062 0.05 0.07\n")
    [result] = mastiframe.screen(path, overrides=["source.range_c=[0,51]"])
    assert (is_corrected(result), "correction" in result.parameters) == (True, True)


def test_screen_use_corrections_false_uses_model(write_corrected):
    [result] = mastiframe.screen(write_corrected("a.seq"), overrides=["use_corrections=false"])
    assert not is_corrected(result)


@pytest.mark.parametrize(
    ("is_checked", "is_same_picture", "expected"),
    [(False, True, False), (True, True, True), (True, False, False)],
)
def test_screen_proposal_counts_if_checked_and_of_this_picture(
    write_corrected, input_directory, is_checked, is_same_picture, expected
):
    frame = mastiframe.read(path := write_corrected("a.seq"))[0]
    mask = np.where(frame.celsius > PATCH_C - 0.5, np.uint8(UDDER), np.uint8(0))
    frame = frame if is_same_picture else replace(frame, celsius=frame.celsius[::-1])
    document = json.loads(encode_proposal(frame, mask, "a", True)["a.json"])
    path.with_suffix(".json").write_text(json.dumps(document | {"flags": {"checked": is_checked}}))
    assert is_corrected(mastiframe.screen(input_directory)[0]) == expected


@pytest.mark.parametrize(
    "text", ['{"emissivity": 0.98}', "[1]", '{"shapes": [{"label": "cow", "points": []}]}']
)
def test_screen_unrelated_json_is_ignored(write_corrected, text):
    (path := write_corrected("a.seq")).with_suffix(".json").write_text(text)
    assert not is_corrected(mastiframe.screen(path)[0])


def test_screen_truncated_correction_is_an_error(write_corrected):
    (path := write_corrected("a.seq")).with_suffix(".json").write_text('{"shapes": [')
    [result] = mastiframe.screen(path)
    assert (result.verdict, result.errors[0].path.name) == ("undetermined", "a.json")


def test_measure_frames_divider_selects_side_of_rear_view():
    celsius, mask = np.full((60, 80), 36, np.float32), np.full((60, 80), UDDER, np.uint8)
    celsius[:, :20] = 37.5
    frame = Frame(celsius, layout=QuarterLayout(divider=((19.5, 0), (19.5, 59))))
    measurer = Measurer(compose_config(["segmenter=labels"]))
    results = [
        measurer.measure_frames(Observation("1", side, view=View.REAR), [(frame, mask)], [True])
        for side in ("left", "right")
    ]
    assert [result.quarters for result in results] == [{"LR": 37.5}, {"RR": 36.0}]
