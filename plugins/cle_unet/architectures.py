"""The CLE-UNet segmenters. Each imports torch only to build its network."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from mastiframe.plugins.segmentation.learner import NetworkLearner
from mastiframe.sdk import validation

if TYPE_CHECKING:
    from torch import nn


class Compact(NetworkLearner):
    shipped = Path(__file__).with_name("shipped")

    def __init__(self, encoder: str, pretrained: bool | str, eca: bool, **common: Any) -> None:
        super().__init__(**common)
        self.encoder, self.pretrained = encoder, pretrained
        self.eca = validation.validate_bool("segmenter.eca", eca)

    def build_network(self, is_fresh: bool) -> "nn.Module":
        from .networks.compact import CompactUNet

        return CompactUNet(self.encoder, is_fresh and self.pretrained, self.eca)


class Published(NetworkLearner):
    def __init__(self, width: int, eca: bool, **common: Any) -> None:
        super().__init__(**common)
        self.width = validation.validate_integer("segmenter.width", width, 1)
        self.eca = validation.validate_bool("segmenter.eca", eca)

    def build_network(self, is_fresh: bool) -> "nn.Module":
        from .networks.published import CLEUNet

        return CLEUNet(self.width, self.eca)
