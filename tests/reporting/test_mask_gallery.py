import numpy as np
import pytest

import mastiframe
from mastiframe.config import registry
from mastiframe.modeling.segmentation.gallery import read_gallery
from mastiframe.sdk import UDDER
from mastiframe.testing.synthetic_frames import make_scene, write_annotated_frame

pytestmark = pytest.mark.training


class ConstantSegmenter:
    trusted = False

    def __init__(self, label=0):
        self.label = label

    def segment(self, frames):
        return [np.full(frame.shape, self.label, np.uint8) for frame in frames]


def test_evaluate_and_compare_show_masks_of_the_same_frames(tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "_from_python", {})
    mastiframe.register("segmenter", "constant", ConstantSegmenter)
    for seed in range(7):
        write_annotated_frame(tmp_path / "data", f"{seed}_left", *make_scene(seed=seed))
    runs = [tmp_path / "runs" / name for name in ("nothing", "everything")]
    for run, label in zip(runs, (0, UDDER), strict=True):
        overrides = ["segmenter=constant", f"segmenter.label={label}"]
        mastiframe.evaluate(tmp_path / "data", run, overrides=overrides)
    nothing, everything = map(read_gallery, runs)
    assert nothing.names == everything.names and len(set(nothing.names)) == 5
    assert set(np.unique(nothing.tiles[:, 1])) == {0, 1, 2}
    assert not nothing.tiles[:, 2].any() and (everything.tiles[:, 2] == UDDER).all()
    assert (runs[0] / "report.html").read_text().count("<img") == 2 * 5 * 3

    mastiframe.compare(tmp_path / "runs", tmp_path / "comparison")
    page = (tmp_path / "comparison/report.html").read_text()
    assert page.count("<img") == 5 * 4 and "<th>everything</th>" in page
    (runs[0] / "gallery.npz").write_bytes(b"truncated")
    assert read_gallery(runs[0]) is None
