"""Loads the compiled extensions, and records why one is missing."""

from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType


@dataclass
class Extension:
    module: ModuleType | None
    built: bool
    problem: str = ""


def load_extension(name: str, requirement: str) -> Extension:
    qualified = f"mastiframe.ops._{name}"
    if find_spec(qualified) is None:
        remedy = f"reinstall with {requirement} and MASTIFRAME_{name.upper()}=required"
        return Extension(None, built=False, problem=f"the extension was not built; {remedy}")
    try:
        return Extension(import_module(qualified), built=True)
    except ImportError as error:
        return Extension(None, built=True, problem=f"the extension failed to load: {error}")


cpu = load_extension("cpu", requirement="a C++17 compiler")
cuda = load_extension("cuda", requirement="nvcc")
