import cv2
import pytest

from mastiframe import UDDER
from mastiframe.config.overrides import compose_config
from mastiframe.modeling.datasets.segmentation_dataset import read_datasets


@pytest.mark.parametrize(
    ("name", "bounds"),
    [
        ("anylabeling_rotation", (110, 85, 103, 66)),
        ("cvat_rotated", (140, 60, 40, 120)),
        ("cvat_voc_masks", (110, 90, 100, 60)),
        ("labelstudio_yolo", (112, 90, 96, 60)),
        ("roboflow_supercategory", (110, 90, 100, 60)),
        ("yolo_pose", (110, 90, 100, 60)),
    ],
)
def test_tool_sample_gives_expected_udder_bounds(real_data, name, bounds):
    [frame] = read_datasets([real_data / "faults/outlines" / name], compose_config())
    assert frame.labelled == {UDDER}
    assert cv2.boundingRect(frame.load()[1]) == bounds
