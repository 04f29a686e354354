"""A torch network's weights and state, on disk without pickle, and on a device."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import Tensor, nn

from mastiframe import InputError, UsageError
from mastiframe.sdk import validation, write_files

from ..segmenter import Predictor


def choose_device(setting: str, name: str) -> torch.device:
    name = validation.validate_choice(setting, name, ("auto", "cpu", "cuda"))
    if name == "cuda" and not torch.cuda.is_available():
        raise UsageError(f"{setting} is cuda, but torch finds no GPU; see `mastiframe doctor`")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


def move_network(network: nn.Module, device: torch.device) -> nn.Module:
    """Move `network` to `device` in the channels-last layout, where convolutions are fastest."""
    return network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def create_predictor(network: nn.Module) -> Predictor:
    """A network on the CPU as a function of arrays, to compare with its exported graph."""

    @torch.no_grad()
    def predict_logits(pixels: NDArray[np.float32]) -> NDArray[np.float32]:
        return network(torch.from_numpy(pixels)).contiguous().numpy()

    return predict_logits


def save_tensors(path: Path, tensors: dict[str, Tensor], metadata: Any = None) -> None:
    dense_tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    write_files(path.parent, {path.name: save(dense_tensors, {"facts": json.dumps(metadata)})})


def load_weights(network: nn.Module, path: Path) -> nn.Module:
    try:
        network.load_state_dict(load_file(path))
    except (OSError, SafetensorError) as error:
        raise InputError(path, "is missing or damaged; copy the model directory again") from error
    except RuntimeError as error:
        cause = "holds a network of another shape; leave the model's segmenter settings as they are"
        raise InputError(path, cause) from error
    return network


def blend_weights(network: nn.Module, path: Path, fraction: float) -> None:
    """Move the weights and statistics of `network` by `fraction` towards those saved at `path`."""
    saved = load_file(path)
    for name, tensor in network.state_dict().items():
        if tensor.is_floating_point():
            tensor.lerp_(saved[name].to(tensor), fraction)


def save_checkpoint(
    path: Path, network: nn.Module, optimizer: torch.optim.Optimizer, metadata: Any
) -> None:
    moments = {
        f"optimiser/{index}/{name}": tensor
        for index, state in optimizer.state_dict()["state"].items()
        for name, tensor in state.items()
    }
    save_tensors(path, network.state_dict() | moments, metadata)


def load_checkpoint(path: Path, network: nn.Module, optimizer: torch.optim.Optimizer) -> Any:
    """Restore the state of `network` and `optimizer`, and return the saved metadata."""
    tensors, saved = load_file(path), optimizer.state_dict()
    parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
    for key in [key for key in tensors if key.startswith("optimiser/")]:
        _, index, name = key.split("/")
        tensor = tensors.pop(key)
        # The fused optimiser silently assumes that moments are laid out as their parameter is.
        template = parameters[int(index)] if tensor.ndim else tensor
        saved["state"].setdefault(int(index), {})[name] = torch.empty_like(template).copy_(tensor)
    network.load_state_dict(tensors)
    optimizer.load_state_dict(saved)
    with safe_open(path, "pt") as file:
        return json.loads(file.metadata()["facts"])
