import shutil

import cv2
import numpy as np
import pytest

import mastiframe

pytestmark = pytest.mark.slow


def list_flir_files(real_data):
    return sorted(
        path
        for kind in ("flir_jpeg", "flir_fff", "flir_seq")
        for path in (real_data / "cameras" / kind).iterdir()
    )


def test_screen_camera_samples_are_undetermined(real_data):
    observations = mastiframe.screen(real_data / "cameras")
    assert {observation.verdict for observation in observations} == {"undetermined"}
    readable = {observation.files[0] for observation in observations if not observation.errors}
    assert len(list_flir_files(real_data)) == 20
    assert {observation.files[0].suffix for observation in observations if observation.errors} == {
        ".md"
    }
    assert readable >= set(list_flir_files(real_data))


def test_screen_outlined_flir_files_match_numpy_maxima(real_data, input_directory, write_labelme):
    for source in list_flir_files(real_data):
        path = input_directory / source.name
        shutil.copyfile(source, path)
        video = np.stack([frame.celsius for frame in mastiframe.read(path)])
        height, width = video.shape[1:]
        middle = width // 2
        boxes = {"EYE": ((0, 0), (middle, height - 1)), "udder": ((middle + 1, 0), (width, height))}
        write_labelme(path, boxes, (width, height))
        [observation] = mastiframe.screen(path, overrides=["segmenter=labels"])
        if np.isnan(video).mean() > 0.5:
            assert observation.verdict == "undetermined"
            continue
        expected = np.nanmax(video[..., : middle + 1]), np.nanmax(video[..., middle + 1 :])
        assert (observation.eye_c, observation.udder_c) == expected, source.name


def test_screen_real_file_verdict_changes_at_threshold(real_data, input_directory, write_labelme):
    path = shutil.copyfile(
        real_data / "cameras/flir_jpeg/sc660_iguana.jpg", input_directory / "1.jpg"
    )
    celsius = mastiframe.read(path)[0].celsius
    maxima = celsius.reshape(60, 8, 80, 8).max(axis=(1, 3))

    def select_box(distance):
        row, column = (8 * int(n) for n in np.unravel_index(distance.argmin(), maxima.shape))
        return (column, row), (column + 7, row + 7)

    eye = maxima.flat[np.abs(maxima - 36).argmin()]
    excess_c = maxima - eye - 0.8
    for is_candidate, verdict in ((excess_c < 0, "normal"), (excess_c > 1e-4, "suspect")):
        udder = select_box(np.where(is_candidate, np.abs(excess_c), np.inf))
        write_labelme(
            path, {"cowEye": select_box(np.abs(maxima - eye)), "cowUdder": udder}, (640, 480)
        )
        [observation] = mastiframe.screen(path, overrides=["segmenter=labels"])
        assert (observation.verdict, observation.delta_c) == (verdict, pytest.approx(0.8, abs=0.02))


def test_segment_shipped_model_reaches_udder_iou(real_data, tmp_path):
    udders = real_data / "udders"
    mastiframe.segment(udders / "images/test", tmp_path / "out")
    intersection = union = 0
    for path in (udders / "masks/test").iterdir():
        truth = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) > 0
        predicted = cv2.imread(str(tmp_path / "out" / path.name), cv2.IMREAD_UNCHANGED) == 2
        intersection, union = (
            intersection + (truth & predicted).sum(),
            union + (truth | predicted).sum(),
        )
    assert intersection / union >= 0.78


@pytest.fixture(scope="module")
def observations(real_data):
    return mastiframe.screen(real_data / "udders/images/test")


def test_screen_real_udders_report_no_temperatures(observations):
    assert len(observations) == 268
    assert all(
        observation.verdict == "undetermined" and not observation.errors
        for observation in observations
    )
    assert all("holds no temperatures" in observation.reason for observation in observations)
    assert sum("udder" in observation.pictures[0].outlines for observation in observations) >= 267


@pytest.mark.xfail(reason="the shipped model misses one udder", strict=True)
def test_screen_real_udders_are_all_outlined(observations):
    assert all("udder" in observation.pictures[0].outlines for observation in observations)
