"""Builds the CPU kernels with each other toolchain that is installed, and compares the results."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

CSRC = Path(__file__).parents[2] / "csrc"
KERNELS = ["centroid_cpu", "eca_cpu", "lovasz_cpu", "region_cpu", "cpu_runtime"]
SOURCES = [Path(__file__).with_name("portability_check.cpp"), *(CSRC / f"{k}.cpp" for k in KERNELS)]


def build_program(directory, compiler, *flags):
    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is not installed")
    program = directory / "check.exe"
    command = [compiler, "-std=c++17", "-pthread", *flags, f"-I{CSRC}", *SOURCES, "-o", program]
    subprocess.run(command, check=True)
    return program


def run_program(*command):
    return np.array(subprocess.check_output(command).split(), float)


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return run_program(build_program(tmp_path_factory.mktemp("gcc"), "g++"))


@pytest.mark.parametrize(
    ("toolchain", "emulator_command"),
    [
        (["g++", "-DMASTIFRAME_STANDARD_CXX", "-pedantic-errors"], []),
        (["clang++"], []),
        (["aarch64-linux-gnu-g++", "-static"], ["qemu-aarch64"]),
    ],
    ids=["standard", "clang", "arm"],
)
def test_kernels_from_other_toolchain_match_gcc(toolchain, emulator_command, expected, tmp_path):
    if not all(map(shutil.which, emulator_command)):
        pytest.skip("QEMU is not installed")
    actual = run_program(*emulator_command, build_program(tmp_path, *toolchain))
    assert np.isfinite(actual).all()
    np.testing.assert_allclose(actual, expected, rtol=1e-4)


def test_kernels_link_for_windows(tmp_path):
    program = build_program(tmp_path, "x86_64-w64-mingw32-g++-posix")
    assert program.read_bytes().startswith(b"MZ")
