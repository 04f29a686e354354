"""From a torch module to the ONNX graph that `Network` runs."""

import logging
import warnings
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from torch import Tensor, nn


def export_onnx(module: "nn.Module", example: "Tensor", dynamic_axes: Any = None) -> bytes:
    """Return `module` as a serialized ONNX graph with one input and one output, for `Network`.

    `example` is an input to trace with. `dynamic_axes` maps an axis of the input to a
    `torch.export.Dim`; all other axes keep the size that they have in `example`.
    """
    import torch

    # The exporter logs internal warnings that a user cannot act on.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            module,
            (example,),
            input_names=["pixels"],
            output_names=["logits"],
            dynamic_shapes=dynamic_axes and [dynamic_axes],
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    # The exporter's metadata holds stack traces with local file paths.
    graph = model.graph
    for item in (graph, *graph.node, *graph.initializer, *graph.value_info, *graph.input):
        item.ClearField("metadata_props")
    return model.SerializeToString()
