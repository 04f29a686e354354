import cv2
import numpy as np
import pytest

import mastiframe
from mastiframe import EYE, UDDER, Frame, Verdict
from mastiframe.config.overrides import compose_config
from mastiframe.domain.outline_quality import has_unsure_outline, score_outline
from mastiframe.pipeline.model_store import load_segmenter
from mastiframe.plugins.cameras.flir_writer import write_seq
from mastiframe.plugins.segmentation.segmenter import NetworkSegmenter
from mastiframe.plugins.simulation.walk import Walk


def draw_discs(*centers):
    mask = np.zeros((120, 320), np.uint8)
    for center in centers:
        cv2.circle(mask, center, 20, UDDER, cv2.FILLED)
    return mask


def test_score_falls_as_the_second_outline_moves():
    mask = draw_discs((60, 60))
    scores = [score_outline(mask, draw_discs((x, 60)), "udder") for x in (60, 65, 80, 200)]
    assert 1 == scores[0] > scores[1] > scores[2] > scores[3] == 0


def test_score_at_point_ignores_distant_component():
    first, second = draw_discs((60, 60), (280, 60)), draw_discs((60, 60))
    assert score_outline(first, second, "udder", (60, 60)) == 1
    assert score_outline(first, second, "udder", (60, 280)) == 0


@pytest.fixture
def warm_udder_file(tmp_path):
    walk = Walk(seed=3, frames=20, udder_minus_eye_c=1.5)
    return write_seq(tmp_path / "7_left.seq", [celsius for celsius, _ in walk])


def test_stable_outlines_support_verdict(warm_udder_file):
    [cow] = mastiframe.screen(warm_udder_file)
    assert (cow.verdict, has_unsure_outline(cow)) == (Verdict.SUSPECT, False)
    assert cow.parameters["udder_quality"] > 0.8


@pytest.mark.parametrize("label", [EYE, UDDER])
def test_unstable_outline_supports_no_verdict(warm_udder_file, monkeypatch, label):
    segment_perturbed = NetworkSegmenter.segment_perturbed

    def drop_region(*arguments):
        mask = segment_perturbed(*arguments)
        return mask * (mask != label)

    monkeypatch.setattr(NetworkSegmenter, "segment_perturbed", drop_region)
    [cow] = mastiframe.screen(warm_udder_file)
    assert (cow.verdict, has_unsure_outline(cow)) == (Verdict.UNDETERMINED, True)
    assert cow.eye_c is None if label == EYE else "The model is unsure" in cow.reason
    assert cow.is_valid == (label == EYE)


def test_real_udder_scores_higher_upright_than_rotated(real_data):
    segmenter = load_segmenter(compose_config(), None)
    scores = {0: [], 1: []}
    for path in sorted((real_data / "udders/images/val").iterdir())[::8]:
        for turn_count, values in scores.items():
            frame = Frame(picture=np.rot90(cv2.imread(str(path), 0), turn_count).copy())
            [mask] = segmenter.segment([frame])
            if (mask == UDDER).any():
                values.append(
                    score_outline(mask, segmenter.segment_perturbed(frame, mask), "udder")
                )
    assert np.median(scores[0]) > 0.85 > np.median(scores[1] or [0])
