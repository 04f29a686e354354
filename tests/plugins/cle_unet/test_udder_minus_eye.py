import cv2
import numpy as np
import pytest

import mastiframe
from mastiframe import Confusion, Observation, Verdict
from mastiframe.config.overrides import compose_config
from mastiframe.config.registry import create_components
from mastiframe.domain.metrics import compute_wilson_interval
from mastiframe.pipeline.decision import decide_verdicts


def screen_file(path, *overrides):
    [observation] = mastiframe.screen(path, overrides=["segmenter=labels", *overrides])
    return observation


def decide_pairs(pairs):
    cows = [
        Observation("1", features={"eye_c": eye, "udder_c": udder, "delta_c": udder - eye})
        for eye, udder in np.float32(pairs).tolist()
    ]
    return [
        observation.verdict
        for observation in decide_verdicts(create_components("rule", compose_config().rule), cows)
    ]


def test_decide_difference_at_threshold_is_normal_in_float32():
    eyes = np.arange(340, 381) / 10
    assert set(decide_pairs([(eye, eye + 0.8) for eye in eyes])) == {"normal"}
    assert set(decide_pairs([(eye, eye + 0.801) for eye in eyes])) == {"suspect"}


@pytest.mark.parametrize(
    ("eye", "udder", "verdict", "expected_text"),
    [
        (37.0, 37.7, "normal", "within the limit"),
        (37.0, 37.9, "suspect", "above the limit"),
        (40.0, 40.3, "undetermined", "fever"),
        (40.0, 41.2, "suspect", "above the limit"),
        (37.0, 33.0, "undetermined", "wet or dirty"),
    ],
)
def test_screen_recording_gives_expected_verdict(
    write_recording, build_celsius, eye, udder, verdict, expected_text
):
    cow = screen_file(write_recording("1_left.seq", build_celsius(eye, udder)))
    assert (cow.verdict, cow.rule) == (verdict, "udder_minus_eye")
    assert expected_text in cow.reason
    assert (cow.eye_c, cow.udder_c) == pytest.approx((eye, udder), abs=0.01)


@pytest.mark.parametrize(("visible", "absent"), [("eye", "udder"), ("udder", "eye")])
def test_screen_single_region_is_measured_and_undetermined(write_recording, visible, absent):
    cow = screen_file(write_recording("1.seq", shows=visible))
    assert cow.verdict == "undetermined"
    assert cow.reason == f"The {visible} reads 37.0 °C. No {absent} was found."
    assert cow.features[f"{visible}_c"] == pytest.approx(37, abs=0.01)
    assert cow.delta_c is None


def test_screen_implausible_parameters_need_overrides(write_recording):
    path = write_recording("1.seq", reflected_c=298, window_transmission=0.82)
    cow = screen_file(path)
    assert cow.verdict == "undetermined"
    assert "source.reflected_c" in cow.reason
    corrected = screen_file(path, "source.reflected_c=20", "source.window_transmission=1")
    assert corrected.rule == "udder_minus_eye"
    assert corrected.parameters["reflected_c"] == 20


@pytest.fixture
def write_picture(input_directory, build_celsius, write_labelme):
    def write_file(eye, udder):
        gray = np.clip((build_celsius(eye, udder) - 20) / 18 * 255, 0, 255).round().astype(np.uint8)
        cv2.imwrite(str(input_directory / "1.png"), gray)
        write_labelme(input_directory / "1.png")
        return input_directory / "1.png"

    return write_file


@pytest.mark.parametrize(
    ("eye", "udder", "verdict", "expected_text"),
    [
        (36.0, 36.2, "normal", "within"),
        (36.0, 37.5, "suspect", "above"),
        (36.0, 36.8, "undetermined", "Too close to call"),
        (37.5, 41.0, "undetermined", "top of the file's temperature scale"),
        (36.0, 41.0, "suspect", "above"),
        (39.0, 37.5, "undetermined", "end of the file's temperature scale"),
    ],
)
def test_screen_scaled_picture_respects_quantization(
    write_picture, eye, udder, verdict, expected_text
):
    cow = screen_file(write_picture(eye, udder), "source.range_c=[20,38]")
    assert cow.verdict == verdict
    assert expected_text in cow.reason


def test_screen_unscaled_picture_is_outlined_and_undetermined(write_picture):
    cow = screen_file(write_picture(36, 37.5))
    assert (cow.verdict, cow.features, cow.errors) == ("undetermined", {}, ())
    assert "holds no temperatures" in cow.reason
    assert set(cow.pictures[0].outlines) == {"eye", "udder"}


def test_confusion_published_cases_give_published_metrics():
    is_infected = [True] * 15 + [False] * 15
    warm, cool = (37.0, 38.2), (37.0, 37.3)
    counts = Confusion.from_verdicts(
        decide_pairs([warm] * 14 + [cool] + [warm] * 3 + [cool] * 12), is_infected
    )
    assert counts == Confusion(tp=14, fn=1, fp=3, tn=12)
    names = ("accuracy", "sensitivity", "specificity", "precision", "f1")
    # The paper prints 82.35 as "sensitivity"; it is the precision.
    assert [round(100 * getattr(counts, name), 2) for name in names] == [
        86.67,
        93.33,
        80.00,
        82.35,
        87.50,
    ]
    assert np.round(compute_wilson_interval(14, 15), 2).tolist() == [0.70, 0.99]
    assert np.round(compute_wilson_interval(12, 15), 2).tolist() == [0.55, 0.93]
    assert round(counts.compute_ppv(0.2), 2) == 0.54


def test_confusion_undetermined_cases_are_counted():
    counts = Confusion.from_verdicts([Verdict.UNDETERMINED, Verdict.NORMAL], [True, False])
    assert (counts.undetermined, counts.fn, counts.tn) == (1, 0, 1)
