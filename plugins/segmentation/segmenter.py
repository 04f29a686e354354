"""From frames to masks through a network, whichever runtime runs it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mastiframe import REGIONS, UDDER, Frame, Mask, UsageError, intensity
from mastiframe.sdk import validation

from .postprocessing import convert_logits_to_mask
from .preprocessing import Image, Shape, compute_input_shape, resize_image, standardize_image

if TYPE_CHECKING:
    import torch
    from torch import nn

GRAPH, WEIGHTS = "segmenter.onnx", "segmenter.safetensors"

_RESEGMENT_SCALE = 0.75
_MIN_REDUCIBLE_AREA = 0.03
"""An udder below this fraction of the frame is near the smallest size that a network detects."""

Predictor = Callable[[Image], Image]
"""From 1 x 1 x H x W standardised pixels to 1 x 3 x h x w logits."""


class NetworkSegmenter(ABC):
    trusted = False
    shipped: Path | None = None
    pretrained: bool | str = False
    supports_cuda_graph = True
    batch_size = 2
    _compute_logits: Callable[[Sequence[Image], float], Iterable[Image]]
    """Maps intensity images, and a factor on the input size, to 3 x h x w logits."""

    def __init__(
        self,
        size: Sequence[int],
        keep_aspect: bool,
        centroid: str,
        ellipse: bool,
        min_confidence: float,
        regions: Sequence[str],
        device: str,
        **unknown: Any,
    ) -> None:
        if unknown:
            raise UsageError(f"segmenter.{min(unknown)} is not a setting of this segmenter")
        self.size = validation.validate_network_size("segmenter.size", size)
        self.keep_aspect = validation.validate_bool("segmenter.keep_aspect", keep_aspect)
        self.centroid = validation.validate_choice(
            "segmenter.centroid", centroid, ("corrected", "literal", "none")
        )
        self.ellipse = validation.validate_bool("segmenter.ellipse", ellipse)
        self.min_confidence = validation.validate_number(
            "segmenter.min_confidence", min_confidence, 0, 1
        )
        self.regions = [
            REGIONS[validation.validate_choice("segmenter.regions", name, REGIONS)]
            for name in regions
        ]
        self.device = device

    @abstractmethod
    def build_network(self, is_fresh: bool) -> "nn.Module":
        """Return the torch network, with pretrained encoder weights only if `is_fresh`."""

    def get_input_shape(self, shape: tuple[int, ...], scale: float = 1) -> Shape:
        """Return the network's input shape for an image. A fixed-size graph ignores `scale`."""
        return compute_input_shape(shape, self.size, scale) if self.keep_aspect else self.size

    def prepare_input(self, image: Image, scale: float = 1) -> Image:
        """Return the 1 x 1 x H x W network input for an intensity image."""
        input_shape = self.get_input_shape(image.shape, scale)
        return standardize_image(resize_image(image, input_shape))[None, None]

    def segment(self, frames: Sequence[Frame]) -> list[Mask]:
        all_logits = self._compute_logits([intensity(frame) for frame in frames], 1)
        options = self.min_confidence, self.ellipse, self.regions
        return [
            convert_logits_to_mask(logits, frame.shape, *options)
            for frame, logits in zip(frames, all_logits, strict=True)
        ]

    def segment_perturbed(self, frame: Frame, mask: Mask) -> Mask:
        """Return the mask of `frame` when mirrored, and reduced too if `mask` has a large udder."""
        is_large = (mask == UDDER).mean() >= _MIN_REDUCIBLE_AREA
        scale = _RESEGMENT_SCALE if is_large else 1
        [logits] = self._compute_logits([intensity(frame)[:, ::-1].copy()], scale)
        return convert_logits_to_mask(logits, frame.shape, 0, self.ellipse, self.regions)[:, ::-1]

    def use_network(self, network: "nn.Module", device: "torch.device", batch_size: int) -> None:
        """Segment with this torch network, which is on `device`, `batch_size` frames at a time."""
        from .batched_inference import BatchedPredictor

        self._compute_logits = BatchedPredictor(
            network, device, self.get_input_shape, batch_size, self.supports_cuda_graph
        )
        self.batch_size = batch_size
