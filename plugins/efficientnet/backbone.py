"""A timm network as an ONNX graph, from RGB in 0 to 255 to its last feature maps."""

from pathlib import Path
from typing import Any

import timm
import torch
from torch import Tensor, nn

from mastiframe.sdk import UsageError, export_onnx

from .prepare import SIZE


class Backbone(nn.Module):
    def __init__(self, weights: str) -> None:
        super().__init__()
        name = f"local-dir:{weights}" if Path(weights).is_dir() else weights
        try:
            self.network: Any = timm.create_model(name, pretrained=True)
        except Exception as error:  # The hub's clients raise many types.
            raise UsageError(
                f"cannot get the weights {weights} ({str(error).splitlines()[0]}); offline, "
                "give a directory with its config.json and model.safetensors as extractor.weights"
            ) from error
        # These weights expect ImageNet normalization, whereas Keras's take 0 to 255.
        config: Any = self.network.pretrained_cfg
        self.mean, self.std = (
            255 * torch.tensor(config[key]).view(1, 3, 1, 1) for key in ("mean", "std")
        )
        self.eval()

    def forward(self, pixels: Tensor) -> Tensor:
        return self.network.forward_features((pixels - self.mean) / self.std)


def export_graph(weights: str) -> bytes:
    return export_onnx(Backbone(weights), torch.zeros(1, 3, SIZE, SIZE))
