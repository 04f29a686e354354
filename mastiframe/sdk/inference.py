"""The one CPU inference runtime, OpenVINO. It computes in float32, or in bf16 on x86 with it."""

import io
import platform
import threading
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mastiframe.errors import InputError
from mastiframe.io.containment import DAMAGED_GRAPH
from mastiframe.io.onnx_scan import find_external_locations
from mastiframe.sdk.concurrency import resolve_worker_count

# Each stream holds its own copy of the network's working memory.
_MAX_STREAMS = 16
# OpenVINO builds its table of NumPy types on first use, and releases the GIL meanwhile. A second
# thread that arrives then waits for the table while holding the GIL, and both deadlock.
_first_call_lock = threading.Lock()


def _read_graph(path: Path) -> bytes:
    """Return a self-contained graph. OpenVINO would open any file that its tensors name."""
    try:
        locations = find_external_locations(content := path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(path, DAMAGED_GRAPH) from error
    if locations:
        raise InputError(
            path,
            f"takes weights from the external file {locations[0]!r}; export the graph with its "
            "weights inside",
        )
    return content


class Network:
    """An ONNX graph with one input and one output. Several threads may call it at once.

    A call maps a float32 array to a float32 array on one core, since one frame for each core
    scales better than one frame across cores. `float32=True` disables bf16 arithmetic. Raises
    `InputError` if `path` is not a self-contained ONNX graph.
    """

    def __init__(self, path: Path, float32: bool = False) -> None:
        import openvino
        from openvino.frontend import FrontEndManager

        content = _read_graph(path)
        streams = min(resolve_worker_count(None), _MAX_STREAMS)
        core = openvino.Core()
        # Left to choose, OpenVINO takes float16 on Arm, in which no model here has been checked.
        has_bf16 = platform.machine().lower() in ("x86_64", "amd64") and (
            "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        )
        options = {
            "NUM_STREAMS": streams,
            "INFERENCE_NUM_THREADS": streams,
            "ENABLE_CPU_PINNING": False,
            "INFERENCE_PRECISION_HINT": "bf16" if has_bf16 and not float32 else "f32",
        }
        self._frontends = FrontEndManager()  # the graph must not outlive its reader's library
        try:
            frontend = self._frontends.load_by_framework("onnx")
            graph = frontend.convert(frontend.load(io.BytesIO(content)))
            self._compiled = core.compile_model(graph, "CPU", options)
        except Exception as error:  # OpenVINO's errors share no base class
            raise InputError(path, DAMAGED_GRAPH) from error
        self._thread_state, self._has_run = threading.local(), False

    def __call__(self, values: NDArray[np.float32]) -> NDArray[np.float32]:
        if self._has_run:
            return self._run_request(values)
        with _first_call_lock:
            result = self._run_request(values)
            self._has_run = True
            return result

    def _run_request(self, values: NDArray[np.float32]) -> NDArray[np.float32]:
        if not hasattr(self._thread_state, "request"):
            self._thread_state.request = self._compiled.create_infer_request()
        request = self._thread_state.request
        # A plain `infer` ties the calling thread to one stream, which another may be using.
        request.start_async(values, share_inputs=True)
        request.wait()
        return request.get_output_tensor().data.copy()
