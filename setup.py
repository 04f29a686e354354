"""Builds the native operators, which do not link to torch. See docs/kernels.md for the switches."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from pybind11.setup_helpers import ParallelCompile, Pybind11Extension
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError

CSRC = Path("csrc")
DEFAULT_ARCHITECTURES = "7.5 8.0 9.0"
# No fast-math: NaN marks a pixel without a temperature.
GCC_FLAGS = ["-O3", "-g0", "-fopenmp-simd", "-fno-trapping-math", "-fno-math-errno"]
MSVC_FLAGS = ["/O2", "/fp:precise", "/permissive-", "/utf-8", "/Zc:lambda"]


def read_build_mode(name: str) -> str:
    value = os.environ.get(name) or "auto"
    if value not in ("auto", "off", "required"):
        raise SystemExit(f"{name} is {value!r}; it must be auto, off or required")
    return value


def find_sources(*patterns: str) -> list[str]:
    return sorted(path.as_posix() for pattern in patterns for path in CSRC.glob(pattern))


def find_nvcc() -> str | None:
    home = os.environ.get("CUDA_HOME")
    return shutil.which("nvcc", path=str(Path(home, "bin")) if home else None)


def run_nvcc(*arguments: str) -> str:
    nvcc = find_nvcc()
    if nvcc is None:
        raise CompileError("nvcc is not in $CUDA_HOME/bin or, without that variable, on the PATH")
    process = subprocess.run([nvcc, *arguments], capture_output=True, text=True)
    if process.returncode:
        raise CompileError(
            f"nvcc {shlex.join(arguments)} failed:\n{process.stdout}{process.stderr}"
        )
    return process.stdout + process.stderr


def build_architecture_flags() -> list[str]:
    """Machine code for the listed GPUs, and PTX, which the driver compiles for any newer one."""
    requested = os.environ.get("MASTIFRAME_CUDA_ARCHS") or DEFAULT_ARCHITECTURES
    if not re.fullmatch(r"\d+\.\d([ ,;]+\d+\.\d)*", requested):
        raise SystemExit(f"MASTIFRAME_CUDA_ARCHS is {requested!r}; write it like '8.6 9.0'")
    architectures = re.findall(r"\d+", requested.replace(".", ""))
    # One PTX serves them all, so nvcc's slow front end runs once.
    ptx = f"compute_{min(architectures, key=int)}"
    return [f"-arch={ptx}", "-code=" + ",".join([*(f"sm_{arch}" for arch in architectures), ptx])]


def find_cuda_library_directories(source: str) -> list[str]:
    """Ask nvcc, which may be a wrapper far from its toolkit."""
    directories = re.findall(r'"?-L([^"\n]+?)(?:"|\s|$)', run_nvcc("--dryrun", source))
    # The toolkit's wheels name lib64 and install lib.
    return [*directories, *(re.sub(r"lib64$", "lib", directory) for directory in directories)]


class BuildExtensions(build_ext):
    def build_extension(self, ext: Extension) -> None:
        if self.compiler.compiler_type == "msvc":
            ext.extra_compile_args += MSVC_FLAGS
        else:
            ext.extra_compile_args += GCC_FLAGS
            ext.extra_link_args.append("-pthread")
        if ext.name.endswith("_cuda"):
            self.add_cuda_objects(ext)
        super().build_extension(ext)

    def add_cuda_objects(self, ext: Extension) -> None:
        kernels = find_sources("*.cu")
        flags = [
            "-std=c++17",
            "-O3",
            "-Xcompiler=-fPIC,-fvisibility=hidden",
            *build_architecture_flags(),
        ]
        Path(self.build_temp).mkdir(parents=True, exist_ok=True)
        ext.extra_objects = [str(Path(self.build_temp, Path(k).stem + ".o")) for k in kernels]
        for kernel, target in zip(kernels, ext.extra_objects, strict=True):
            run_nvcc(*flags, "-c", kernel, "-o", target)
        ext.library_dirs = find_cuda_library_directories(kernels[0])


def create_extension(name: str, mode: str, files: list[str], link_flags: list[str]) -> Extension:
    return Pybind11Extension(
        f"mastiframe.ops.{name}",
        files,
        cxx_std=17,
        depends=find_sources("*.h", "*.cu"),
        extra_link_args=link_flags,
        optional=mode == "auto",
    )


def create_extensions() -> list[Extension]:
    cpu, cuda = read_build_mode("MASTIFRAME_CPU"), read_build_mode("MASTIFRAME_CUDA")
    linux = sys.platform == "linux"
    extensions = []
    if cpu != "off":
        files = find_sources("*_cpu.cpp", "cpu_runtime.cpp")
        extensions.append(create_extension("_cpu", cpu, files, ["-ldl"] if linux else []))
    if cuda == "required" or (cuda == "auto" and linux and find_nvcc()):
        # A private, hidden CUDA runtime cannot clash with the one that torch loads.
        link_flags = ["-lcudart_static", "-ldl", "-lrt", "-Wl,--exclude-libs,ALL"]
        extensions.append(
            create_extension("_cuda", cuda, find_sources("module_cuda.cpp"), link_flags)
        )
    return extensions


ParallelCompile("MAX_JOBS").install()
setup(ext_modules=create_extensions(), cmdclass={"build_ext": BuildExtensions})
