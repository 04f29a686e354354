import subprocess
import sys

import pytest

PROGRAM = """
import sys, threading, numpy, mastiframe
from mastiframe.pipeline import model_store

network = mastiframe.sdk.Network(model_store.locate_model("shipped") / "segmenter.onnx")
barrier, pixels = threading.Barrier(8), numpy.zeros((1, 1, 32, 32), "float32")
sys.setswitchinterval(1e-6)

def call_network():
    barrier.wait()
    sys.stdout.write(f"{network(pixels).shape}\\\\n")

for _ in range(8):
    threading.Thread(target=call_network).start()
"""


@pytest.mark.slow
def test_network_first_calls_from_several_threads_succeed(tmp_path):
    for _ in range(3):
        result = subprocess.run(
            [sys.executable, "-c", PROGRAM], cwd=tmp_path, capture_output=True, timeout=120
        )
        assert result.stdout.count(b"(1, 3, 16, 16)") == 8
