import base64
import json
from itertools import groupby

import cv2
import numpy as np
import pytest

import mastiframe
from mastiframe import EYE, UDDER, InputError, Labelme
from mastiframe.config.overrides import compose_config
from mastiframe.io.annotations.labelme import encode_proposal
from mastiframe.modeling.datasets.segmentation_dataset import read_datasets
from mastiframe.testing.synthetic_frames import make_scene as build_scene

LABELS = ["segmenter=labels"]


def test_real_shapes_match_labelme_pixel_counts(real_data):
    expected = json.loads((real_data / "cameras/expected.json").read_text())["files"]
    checked = 0
    for name in ("labelme/primitives.json", "labelme/apc2016_obj3.json"):
        document, metadata = Labelme.read_file(real_data / "cameras" / name), expected[name]
        for shape, expected_shape in zip(
            document.content["shapes"], metadata["shapes"], strict=True
        ):
            single_shape = Labelme(
                document.path, document.content | {"shapes": [shape | {"label": "eye"}]}
            )
            if shape["shape_type"] in ("line", "linestrip", "point"):
                with pytest.raises(InputError, match="has no area"):
                    single_shape.rasterize((metadata["height"], metadata["width"]))
            else:
                assert (
                    single_shape.rasterize((metadata["height"], metadata["width"])).sum()
                    == expected_shape["area_px"]
                )
                checked += 1
    assert checked == 9


def test_rasterize_from_larger_image_scales(input_directory, write_labelme):
    write_labelme(
        input_directory / "a.jpg",
        {"Cow Udder": ((160, 120), (80, 40)), "leg": ((0, 0), (9, 9))},
        (320, 240),
    )
    mask = Labelme.read_file(input_directory / "a.json").rasterize((60, 80))
    assert cv2.boundingRect(mask) == (20, 10, 21, 21)
    assert set(np.unique(mask)) == {0, UDDER}
    with pytest.raises(InputError, match="not the shape of"):
        Labelme.read_file(input_directory / "a.json").rasterize((80, 60))


def test_rasterize_overlap_keeps_eye(input_directory, write_labelme):
    write_labelme(input_directory / "a.jpg", {"eye": ((5, 5), (9, 9)), "udder": ((0, 0), (30, 30))})
    assert (Labelme.read_file(input_directory / "a.json").rasterize((60, 80)) == EYE).sum() == 25


def test_segment_output_round_trips(write_recording, tmp_path):
    [result] = mastiframe.segment(write_recording("7_left.fff"), tmp_path / "out", overrides=LABELS)
    mask = cv2.imread(str(tmp_path / "out/7_left.png"), cv2.IMREAD_UNCHANGED)
    assert np.bincount(mask.ravel()).tolist() == [3940, 80, 780]
    proposal = Labelme.read_file(result.written[0])
    assert np.array_equal(proposal.rasterize((60, 80)), mask)
    (tmp_path / "out/7_left.picture").unlink()
    assert proposal.load_frame(None).shape == (60, 80)
    assert proposal.is_unchecked


def test_segment_with_existing_output_does_not_overwrite(
    write_recording, tmp_path, input_directory
):
    path, out = write_recording("1.fff"), tmp_path / "out"
    mastiframe.segment(path, out, overrides=LABELS)
    (out / "1.json").write_text("corrected")
    [second_result] = mastiframe.segment(path, out, overrides=LABELS)
    assert (second_result.written, (out / "1.json").read_text()) == ([], "corrected")

    cv2.imwrite(str(input_directory / "photo.png"), np.full((60, 80), 77, np.uint8))
    [sibling_result] = mastiframe.segment(input_directory / "photo.png", input_directory)
    assert "would replace" in sibling_result.error.cause
    assert cv2.imread(str(input_directory / "photo.png")).min() == 77


def test_screen_ignores_proposals_beside_inputs(write_recording, input_directory):
    write_recording("1_left.fff").with_suffix(".json").unlink()
    mastiframe.segment(input_directory, input_directory)
    # Labelme saves corrections under the name of the picture that the file points to.
    picture = (
        input_directory / json.loads((input_directory / "1_left.json").read_text())["imagePath"]
    )
    assert picture.is_file()
    assert picture.with_suffix(".json") == input_directory / "1_left.json"
    [cow] = mastiframe.screen(input_directory, overrides=LABELS)
    assert cow.files == (input_directory / "1_left.fff",)


def test_segment_with_duplicate_stems_writes_separate_files(
    write_recording, input_directory, tmp_path
):
    write_recording("a/1.fff", shows="eye")
    write_recording("b/1.fff", shows="udder")
    first, second = mastiframe.segment(input_directory, tmp_path / "out", overrides=LABELS)
    assert [Labelme.read_file(result.written[0]).regions for result in (first, second)] == [
        {EYE},
        {UDDER},
    ]


def test_screen_uses_corrected_video_frames(write_recording, build_celsius, tmp_path):
    path, out = write_recording("1.seq", *[build_celsius(37, 39)] * 20), tmp_path / "out"
    [result] = mastiframe.segment(path, out, overrides=LABELS)
    assert 2 <= len(result.written) <= 6
    path.with_suffix(".json").unlink()
    [cow] = mastiframe.screen(path, overrides=[*LABELS, f"segmenter.folder='{out}'"])
    assert cow.verdict == "suspect"


def encode_png(pixels):
    return cv2.imencode(".png", pixels)[1].tobytes()


BITMAP = base64.b64encode(encode_png(np.full((81, 81), 255, np.uint8))).decode()
SQUARE = [[160, 40], [240, 40], [240, 120], [160, 120]]


@pytest.mark.parametrize(
    "shape",
    [
        {"points": SQUARE},
        {"shape_type": "oriented_rectangle", "points": SQUARE},
        {"shape_type": "rotation", "points": SQUARE, "direction": 0},
        {"shape_type": "rectangle", "points": SQUARE[1::2]},
        {"shape_type": "circle", "points": [[200, 80], [200, 120]]},
        {"shape_type": "mask", "points": SQUARE[::2], "mask": BITMAP},
    ],
    ids=lambda shape: shape.get("shape_type", "polygon"),
)
@pytest.mark.parametrize("size", ["stated", "inside"])
def test_rasterize_each_shape_type_scales_to_smaller_matrix(tmp_path, shape, size):
    content = {"shapes": [shape | {"label": "udder"}], "imageWidth": 320, "imageHeight": 240}
    if size == "inside":
        picture = base64.b64encode(encode_png(np.zeros((240, 320), np.uint8))).decode()
        content = {"shapes": content["shapes"], "imageData": picture}
    left, top, width, height = cv2.boundingRect(Labelme(tmp_path, content).rasterize((60, 80)))
    assert (left, top) == (40, 10)
    assert width == height in (20, 21)


@pytest.mark.parametrize("layout", ["polygon", "runs", "box", "mask"])
def test_other_formats_from_larger_image_scale(write_recording, input_directory, layout):
    write_recording("images/1.fff").with_suffix(".json").unlink()
    source_mask = np.zeros((240, 320), np.uint8)
    source_mask[40:120, 160:240] = UDDER
    if layout == "mask":
        (input_directory / "masks").mkdir()
        (input_directory / "masks/1.png").write_bytes(encode_png(source_mask))
    else:
        runs = [len(list(run)) for _, run in groupby(source_mask.ravel("F"))]
        outline = {"polygon": [np.ravel(SQUARE).tolist()], "runs": {"counts": runs}}.get(layout)
        annotation = {"segmentation": outline, "bbox": [160, 40, 80, 80]}
        content = {
            "images": [{"id": 1, "file_name": "1.fff", "width": 320, "height": 240}],
            "categories": [{"id": 1, "name": "udder"}],
            "annotations": [annotation | {"image_id": 1, "category_id": 1}],
        }
        (input_directory / "coco.json").write_text(json.dumps(content))
    [outlined] = read_datasets([input_directory], compose_config())
    assert cv2.boundingRect(outlined.load()[1]) in ((40, 10, 20, 20), (40, 10, 21, 21))


def test_rasterize_later_background_shape_erases(input_directory, write_labelme):
    boxes = {"__ignore__": ((0, 0), (4, 4)), "udder": ((0, 0), (29, 29))}
    write_labelme(input_directory / "a.jpg", boxes | {"_background_": ((10, 10), (19, 19))})
    assert (Labelme.read_file(input_directory / "a.json").rasterize((60, 80)) == UDDER).sum() == 800


def test_rasterize_two_point_polygon_raises(tmp_path):
    content = {"shapes": [{"label": "eye", "points": SQUARE[:2]}]}
    with pytest.raises(InputError, match="polygon of 2 points"):
        Labelme(tmp_path, content).rasterize((240, 320))


def test_proposal_is_prediction_until_checked(input_directory):
    mastiframe.sdk.write_files(
        input_directory, encode_proposal(*build_scene(), "a", is_prediction=True)
    )
    assert read_datasets([input_directory], compose_config())[0].is_prediction
    content = json.loads((input_directory / "a.json").read_text())
    (input_directory / "a.json").write_text(json.dumps(content | {"flags": {"checked": True}}))
    assert not read_datasets([input_directory], compose_config())[0].is_prediction
