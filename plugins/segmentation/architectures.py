"""Trainable segmenters. Each imports torch only to build its network."""

from typing import TYPE_CHECKING, Any

from mastiframe import create_component
from mastiframe.sdk import validation

from .learner import NetworkLearner

if TYPE_CHECKING:
    from torch import nn


class SegNet(NetworkLearner):
    def __init__(self, width: int, **common: Any) -> None:
        super().__init__(**common)
        self.width = validation.validate_integer("segmenter.width", width, 1)

    def build_network(self, is_fresh: bool) -> "nn.Module":
        from .networks import segnet

        return segnet.SegNet(self.width)


class TorchModule(NetworkLearner):
    """A network that a plugin or a notebook has registered."""

    supports_cuda_graph = False  # Its forward pass may branch on values, or synchronise.

    def __init__(self, module: str, channels: int, options: dict[str, Any], **common: Any) -> None:
        super().__init__(**common)
        self.section = {**options, "name": module}
        self.channels = validation.validate_integer("segmenter.channels", channels, 1)

    def build_network(self, is_fresh: bool) -> "nn.Module":
        from .networks.adapter import ModuleAdapter

        return ModuleAdapter(create_component("network", self.section), self.channels, self.size)


class _SmpSegmenter(NetworkLearner):
    """The segmentation-models-pytorch network that has the subclass's name."""

    def __init__(self, encoder: str, pretrained: bool | str, width: int, **common: Any) -> None:
        super().__init__(**common)
        self.encoder, self.pretrained = encoder, pretrained
        self.width = validation.validate_integer("segmenter.width", width, 1)

    def build_network(self, is_fresh: bool) -> "nn.Module":
        from .networks.library import build_smp_network

        pretrained = is_fresh and self.pretrained
        return build_smp_network(type(self).__name__, self.encoder, pretrained, self.width)


class Unet(_SmpSegmenter): ...


class UnetPlusPlus(_SmpSegmenter): ...


class DeepLabV3Plus(_SmpSegmenter): ...


class PSPNet(_SmpSegmenter): ...
