import cv2
import numpy as np
import pytest

from mastiframe import Frame, InputError, UsageError
from mastiframe.api.box_prompt import OutlineProposer
from mastiframe.api.workspace import Workspace
from mastiframe.pipeline import box_prompt


def test_proposer_with_directory_without_weights_raises(tmp_path):
    workspace = Workspace(tmp_path / "a.herd", overrides=[f"serve.sam_directory='{tmp_path}'"])
    with pytest.raises(UsageError, match=r"must hold config\.json"):
        OutlineProposer(workspace)


@pytest.mark.slow
@pytest.mark.training
def test_prompter_with_real_weights_outlines_ellipse_from_loose_box(tmp_path):
    pytest.importorskip("transformers")
    box_prompt.download_weights()
    truth = cv2.ellipse(np.zeros((120, 160), np.uint8), (95, 60), (40, 28), 20, 0, 360, 1, -1) > 0
    celsius = 22 + 14 * truth + np.random.default_rng(0).normal(0, 0.3, truth.shape)
    prompter = box_prompt.BoxPrompter(box_prompt.find_downloaded_weights())
    embedding = prompter.embed_frame(Frame(celsius.astype(np.float32)))
    region = prompter.predict_region(embedding, (143, 96, 48, 24))
    assert (region & truth).sum() / (region | truth).sum() > 0.9
    with pytest.raises(InputError, match="not a SAM 2 model"):
        box_prompt.BoxPrompter(tmp_path)
