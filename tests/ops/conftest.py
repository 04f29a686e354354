"""Back ends for the operator tests, which need only torch, NumPy and pytest."""

import importlib.util
import os
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest
import torch

from mastiframe.ops import _dispatch, _extensions, _selection, _selfcheck

CSRC = Path(__file__).parents[2] / "csrc"
GPU = pytest.param("cuda", marks=pytest.mark.gpu)
CPU_BACKENDS = ["reference", "cpu", pytest.param("cpu-baseline", marks=pytest.mark.slow)]
EMULATED = ["emulated", "emulated-reversed"]
CHOICES = {
    "device": [
        *CPU_BACKENDS,
        *(pytest.param(name, marks=pytest.mark.slow) for name in EMULATED),
        GPU,
    ],
    "cpu_device": CPU_BACKENDS,
    "compiled_device": [*CPU_BACKENDS, GPU],
    "native_device": ["cpu", GPU],
}


def pytest_generate_tests(metafunc):
    for name in CHOICES.keys() & set(metafunc.fixturenames):
        metafunc.parametrize(name, CHOICES[name], indirect=True)


class Emulator:
    """Builds the CUDA extension's own sources with the C++ compiler."""

    def __init__(self, directory, compiler, includes):
        self.directory, self.compiler, self.includes = directory, compiler, includes
        sources = [CSRC / "module_cuda.cpp", *CSRC.glob("*.cu")]
        self.objects = {source.name: self.compile_source(source, directory) for source in sources}
        self.module = self.link_module(self.objects.values(), directory)

    def run_compiler(self, *arguments):
        done = subprocess.run([self.compiler, *arguments], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr

    def compile_source(self, source, directory):
        target = directory / f"{source.stem}.o"
        flags = ["-std=c++17", "-fPIC", "-fvisibility=hidden", "-fno-strict-aliasing"]
        flags += ["-O1" if source.suffix == ".cu" else "-O0", "-DMASTIFRAME_EMULATED"]
        self.run_compiler(*flags, *self.includes, "-x", "c++", "-c", source, "-o", target)
        return target

    def link_module(self, objects, directory):
        library = directory / "_cuda.so"
        self.run_compiler("-shared", "-pthread", *objects, "-o", library)
        spec = importlib.util.spec_from_file_location(f"{directory.name}._cuda", library)
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module

    def build_mutant(self, directory, kernels, edited, old, new):
        """The module, with ``kernels`` rebuilt after one replacement in the file ``edited``."""
        shutil.copytree(CSRC, directory, dirs_exist_ok=True)
        text = (directory / edited).read_text()
        assert old in text
        (directory / edited).write_text(text.replace(old, new, 1))
        others = [path for name, path in self.objects.items() if name != kernels]
        # First, because the linker keeps the first copy of a header's functions that it meets.
        return self.link_module(
            [self.compile_source(directory / kernels, directory), *others], directory
        )


@pytest.fixture(scope="session")
def emulator(tmp_path_factory):
    compiler = shutil.which(os.environ.get("CXX", "g++"))
    headers = Path(sysconfig.get_path("include"))
    tools = compiler and importlib.util.find_spec("pybind11") and (headers / "Python.h").exists()
    if not (tools and sysconfig.get_platform().startswith("linux")):
        give_up = pytest.fail if os.environ.get("MASTIFRAME_CUDA") == "required" else pytest.skip
        give_up("the CUDA emulation needs Linux, g++, pybind11 and Python's headers")
    includes = [f"-I{headers}", f"-I{importlib.import_module('pybind11').get_include()}"]
    return Emulator(tmp_path_factory.mktemp("emulated"), compiler, includes)


@pytest.fixture
def emulate(monkeypatch):
    """A function that sends CPU tensors to an emulated module from then on."""

    def install_module(module, reverse):
        def launch_emulated(kernel, device, maps, *arguments):
            size = _dispatch.get_scratch_bytes(module, kernel, maps)
            scratch = torch.full((size + 4096,), 255, dtype=torch.uint8)  # NaN in every type.
            module.reverse_warp_order(reverse)
            getattr(module, kernel)((1, 0, 0, scratch.data_ptr()), maps, *arguments)
            assert (scratch[size:] == 255).all(), "a kernel wrote past its scratch memory"

        monkeypatch.setattr(_extensions.cpu, "module", module)
        monkeypatch.setattr(_dispatch, "launch_kernel", launch_emulated)

    # This fills new tensors with NaN, so an output that no thread writes cannot be right by luck.
    torch.use_deterministic_algorithms(True)
    yield install_module
    torch.use_deterministic_algorithms(False)


@pytest.fixture
def cpu_extension():
    module = _extensions.cpu.module
    if module is None:
        pytest.skip(f"no CPU kernels: {_extensions.cpu.problem}")
    yield module
    module.enable_avx2(True)


@pytest.fixture
def gpu():
    if not torch.cuda.is_available():
        pytest.skip("torch finds no GPU")
    if _extensions.cuda.module is None:
        pytest.skip(f"no CUDA kernels: {_extensions.cuda.problem}")
    device = torch.device("cuda", torch.cuda.current_device())
    # After a fall-back, these tests would compare each reference with itself.
    assert _selection.find_gpu_problem(device) == ""
    return device


def choose_backend(request):
    """Switch to the back end that the test is parametrised with, and give its tensors' device."""
    name, fixture = request.param, request.getfixturevalue
    if name == "cuda":
        return fixture("gpu")
    if name == "reference":
        fixture("monkeypatch").setattr(_extensions.cpu, "module", None)
    elif name in EMULATED:
        fixture("emulate")(fixture("emulator").module, reverse=name == "emulated-reversed")
    else:
        fixture("cpu_extension").enable_avx2(name == "cpu")
    return torch.device("cpu")


device = pytest.fixture(choose_backend, name="device")
cpu_device = pytest.fixture(choose_backend, name="cpu_device")
compiled_device = pytest.fixture(choose_backend, name="compiled_device")
native_device = pytest.fixture(choose_backend, name="native_device")


@pytest.fixture(autouse=True)
def deterministic_state():
    threads = torch.get_num_threads()
    torch.manual_seed(0)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(params=list(_selfcheck.TOLERANCE), ids=str)
def dtype(request):
    return request.param


@pytest.fixture(params=[torch.contiguous_format, torch.channels_last], ids=["nchw", "nhwc"])
def layout(request):
    return request.param


@pytest.fixture
def assert_agree():
    """Asserts that an operator's value and gradients are those of another in float64."""

    def check_agreement(operator, definition, *inputs):
        actual = _selfcheck.compute_results(operator, *inputs)
        expected = _selfcheck.compute_exact_results(definition, *inputs)
        for result, reference in zip(actual, expected, strict=True):
            assert result.shape == reference.shape
            assert (
                _selfcheck.compute_relative_error(result, reference)
                <= _selfcheck.TOLERANCE[inputs[0].dtype]
            )
        return actual

    return check_agreement
