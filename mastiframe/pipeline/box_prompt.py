"""Outlines the object in a box with SAM 2.1. It needs the `sam` extra."""

__lazy_modules__ = ["huggingface_hub", "torch", "transformers"]

from pathlib import Path
from typing import Any, NamedTuple

import cv2
import huggingface_hub
import numpy as np
import torch
import transformers
from numpy.typing import NDArray

from mastiframe.domain.frames import Frame
from mastiframe.errors import InputError, UsageError
from mastiframe.io.images import compute_display_range, convert_to_gray

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, in the frame's pixels."""

WEIGHT_FILES = ("config.json", "model.safetensors")
_REPOSITORY = "facebook/sam2.1-hiera-tiny"
_REVISION = "de431c4043854a71d8101e17995dfe596bf101a5"
_MEAN, _STD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)[..., None, None]
_SPAN_C = 20
# SAM was trained on tight boxes, and people draw loose ones. Chosen on validation udders.
_BOX_SCALE = 0.8
_SCORE_TEMPERATURE = 0.1
_BLUR_SIGMA_PX, _MAX_LOGIT = 1.2, 6


class Embedding(NamedTuple):
    feature_maps: list["torch.Tensor"]
    shape: tuple[int, int]


def has_weights(directory: Path) -> bool:
    return all((directory / name).is_file() for name in WEIGHT_FILES)


def find_downloaded_weights() -> Path | None:
    """Return the cached model's directory, if there is one. This never accesses the network."""
    path = huggingface_hub.try_to_load_from_cache(_REPOSITORY, WEIGHT_FILES[0], revision=_REVISION)
    return Path(path).parent if isinstance(path, str) and has_weights(Path(path).parent) else None


def download_weights() -> None:
    """Download the model to the Hugging Face cache. Raises `UsageError` if that fails."""
    try:
        for name in WEIGHT_FILES:
            huggingface_hub.hf_hub_download(_REPOSITORY, name, revision=_REVISION, token=False)
    except Exception as error:  # the hub's and its HTTP client's errors share no base class
        cause = f"{_REPOSITORY} could not be downloaded ({type(error).__name__})"
        raise UsageError(f"{cause}; check the connection, or set serve.sam_directory") from error


class BoxPrompter:
    """SAM 2.1 from `directory`, in float32: bfloat16 is several times slower on most CPUs."""

    def __init__(self, directory: Path) -> None:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            self._model = transformers.Sam2Model.from_pretrained(
                directory, use_kernels=False, use_safetensors=True, local_files_only=True
            )
        except Exception as error:  # transformers and safetensors raise many types
            raise InputError(directory, f"is not a SAM 2 model ({error}); copy it again") from error
        encoder_config: Any = self._model.config.prompt_encoder_config
        self._size = encoder_config.image_size

    def embed_frame(self, frame: Frame) -> Embedding:
        """Run the image encoder, which takes seconds."""
        gray = convert_to_gray(frame, compute_display_range([frame], _SPAN_C))
        pixels = (cv2.resize(gray, (self._size, self._size)) / np.float32(255) - _MEAN) / _STD
        with torch.inference_mode():
            return Embedding(
                self._model.get_image_embeddings(torch.from_numpy(pixels)[None]), frame.shape
            )

    def predict_region(self, embedding: Embedding, box: Box) -> NDArray[np.bool_]:
        """Return the largest connected region that SAM finds inside `box`, without holes."""
        size = np.array(embedding.shape[::-1])
        corners = np.sort(np.reshape(box, (2, 2)).clip(0, size - 1), axis=0)
        center = corners.mean(axis=0)
        prompt = (center + (corners - center) * _BOX_SCALE + 0.5) * self._size / size
        with torch.inference_mode():
            output = self._model(
                image_embeddings=embedding.feature_maps,
                input_boxes=torch.tensor(prompt, dtype=torch.float32).reshape(1, 1, 4),
                multimask_output=True,
            )
        # The three candidates are averaged, weighted by the IoU that SAM predicts for each.
        weights = (output.iou_scores[0, 0] / _SCORE_TEMPERATURE).softmax(0).numpy()
        logits = np.tensordot(weights, output.pred_masks[0, 0].numpy(), 1).clip(
            -_MAX_LOGIT, _MAX_LOGIT
        )
        logits = cv2.resize(cv2.GaussianBlur(logits, (0, 0), _BLUR_SIGMA_PX), size.tolist())
        (left, top), (right, bottom) = corners.round().astype(int).tolist()
        inside = (logits[top : bottom + 1, left : right + 1] > 0).astype(np.uint8)
        contours, _ = cv2.findContours(
            inside, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=(left, top)
        )
        region = np.zeros(embedding.shape, np.uint8)
        cv2.fillPoly(region, sorted(contours, key=cv2.contourArea)[-1:], 1)
        return region > 0
