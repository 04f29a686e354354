import os
import subprocess
import sys
import warnings
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from mastiframe import ops
from mastiframe.ops import _backends, _dispatch, _extensions, _selection, _selfcheck, reference

pytestmark = [pytest.mark.training, pytest.mark.slow]


@pytest.fixture
def unchecked_gpus():
    _selection.find_gpu_problem.cache_clear()
    yield
    _selection.find_gpu_problem.cache_clear()


def run_python(code):
    # From here the child finds the same copy of the package, installed or not.
    home = Path(ops.__file__).parents[2]
    done = subprocess.run([sys.executable, "-c", code], cwd=home, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.mark.parametrize("name", ["cpu", "cuda"])
def test_build_switch_determines_extensions(name):
    variable = f"MASTIFRAME_{name.upper()}"
    mode = os.environ.get(variable)
    if mode not in ("required", "off"):
        pytest.skip(f"{variable} is neither required nor off")
    extension = getattr(_extensions, name)
    expected = mode == "required"
    assert (extension.built, extension.module is not None) == (expected, expected), (
        extension.problem
    )


def test_backends_reports_active_kernels(cpu_device):
    report = ops.backends()
    assert report["cpu"]["active"] == _selection.can_use_kernel(torch.ones(1))
    assert not report["cuda"]["active"] or torch.cuda.is_available()


def test_missing_extension_reports_build_steps():
    extension = _extensions.load_extension("absent", requirement="a compiler")
    assert not extension.built
    assert "a compiler and MASTIFRAME_ABSENT=required" in extension.problem


def test_broken_extension_reports_cause(tmp_path, monkeypatch):
    (tmp_path / "_broken.so").write_bytes(b"not a library")
    monkeypatch.setattr(ops, "__path__", [*ops.__path__, str(tmp_path)])
    monkeypatch.setattr(
        _backends, "cpu", _extensions.load_extension("broken", requirement="a compiler")
    )
    status = ops.backends()["cpu"]
    assert (status["built"], status["active"]) == (True, False)
    assert "_broken.so" in status["reason"]


def test_numpy_paths_never_import_torch():
    code = """
import sys, numpy
from mastiframe import ops
celsius, labels = numpy.ones((1, 2, 2), "float32"), numpy.ones((1, 2, 2), "uint8")
print(ops.region_stats(celsius[0], labels[0]).area[1], ops.region_max(celsius, labels)[0, 1])
print("torch" in sys.modules)
"""
    assert run_python(code).split() == ["4", "1.0", "False"]


def test_cpu_kernels_start_their_own_threads_without_openmp(cpu_extension):
    code = """
import numpy
from mastiframe.ops import _cpu
celsius = numpy.arange(4 * 256 * 256, dtype="float32")
labels, out = numpy.zeros(celsius.size, "uint8"), numpy.zeros(4, "float32")
addresses = [array.ctypes.data for array in (celsius, labels, out)]
_cpu.region_max((3, 0, 0, 0), (0, 4, 1, 256, 256, False), *addresses)
print(((out + 1) / 256 / 256).tolist())
"""
    assert run_python(code) == "[1.0, 2.0, 3.0, 4.0]"


def test_gpu_failing_self_check_warns_once_and_falls_back(unchecked_gpus, monkeypatch):
    monkeypatch.setattr(_extensions.cuda, "module", object())
    monkeypatch.setattr(_selfcheck, "find_disagreement", lambda device: "eca is wrong")
    on_gpu = SimpleNamespace(is_cpu=False, is_cuda=True, device="cuda:1", numel=lambda: 1)
    with pytest.warns(RuntimeWarning, match="plain torch .* on cuda:1: eca is wrong"):
        assert not _selection.can_use_kernel(on_gpu)
    with warnings.catch_warnings(action="error"):
        assert not _selection.can_use_kernel(on_gpu)
    monkeypatch.setattr(_selfcheck, "find_disagreement", lambda device: "")
    on_gpu.device = "cuda:0"
    assert _selection.can_use_kernel(on_gpu)


def test_compile_runs_self_check_instead_of_tracing_it(unchecked_gpus, monkeypatch):
    monkeypatch.setattr(_extensions.cuda, "module", None)
    monkeypatch.setattr(_extensions.cuda, "problem", "it was not built")

    def apply_eca(x):
        return x + 1 if _selection._is_gpu_trusted(x.device) else x - 1

    with pytest.warns(RuntimeWarning, match="it was not built"):
        assert torch.compile(apply_eca, fullgraph=True, backend="eager")(torch.zeros(1)) == -1


def test_self_check_reports_driver_error(monkeypatch):
    if _extensions.cuda.module is None or torch.cuda.is_available():
        pytest.skip("needs the CUDA extension on a machine with no GPU")

    def fail_launch(kernel, device, maps, *arguments):
        getattr(_extensions.cuda.module, kernel)((1, 0, 0, 0), maps, *arguments)

    monkeypatch.setattr(_dispatch, "launch_kernel", fail_launch)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert "failed: CUDA error: " in _selfcheck.find_disagreement(torch.device("cpu"))


def test_launch_names_current_stream_inside_device_guard(monkeypatch):
    events = []

    @contextmanager
    def enter_guard(device):
        events.append(("enter", device.index))
        monkeypatch.setattr(torch.cuda, "current_device", lambda: device.index)
        yield
        events.append("leave")

    module = SimpleNamespace(
        get_region_scratch_bytes=lambda maps: 8,
        region_max=lambda queue, maps: events.append(queue[1:3]),
    )
    monkeypatch.setattr(_extensions.cuda, "module", module)
    monkeypatch.setattr(torch.cuda, "device", enter_guard)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    monkeypatch.setattr(torch._C, "_cuda_getCurrentRawStream", lambda _: 77, raising=False)
    _dispatch.launch_kernel("region_max", torch.device("meta", 1), ())
    assert events == [("enter", 1), (1, 77), "leave"]


@pytest.mark.gpu
def test_gpu_is_reported(gpu):
    status = ops.backends()["cuda"]
    assert status["active"]
    assert status["device"] == torch.cuda.get_device_name(gpu)


@pytest.mark.gpu
def test_kernels_are_captured_from_current_stream(gpu):
    x, weight = torch.zeros(2, 8, 16, 16, device=gpu), torch.ones(3, device=gpu)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = ops.eca(x, weight)
    x.normal_(0.5)
    graph.replay()
    torch.testing.assert_close(out.cpu(), reference.eca(x.cpu(), weight.cpu()))


@pytest.mark.gpu
def test_training_sized_batches_on_every_gpu(gpu, dtype, layout, assert_agree):
    for index in range(torch.cuda.device_count()):
        device = torch.device("cuda", index)
        x = torch.rand(4, 64, 192, 256).to(device, dtype, memory_format=layout)
        weight = torch.randn(5, device=device, dtype=torch.promote_types(dtype, torch.float32))
        assert_agree(ops.eca, reference.eca, x, weight)
        target = (x[:, 0] * torch.linspace(0, 4, 256, device=device)).long()
        assert_agree(ops.centroid_loss, reference.centroid_loss, x[:, :3], target)
        assert _selection.find_gpu_problem(device) == ""
        assert torch.cuda.current_device() == gpu.index
