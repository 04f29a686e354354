"""`docs/sdk.md` and the docstrings describe all of `mastiframe.sdk`."""

import ast
import inspect
import pkgutil
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from typing import is_protocol

import pytest

from mastiframe import sdk
from mastiframe.sdk import hookspecs

PAGE = (Path(__file__).parents[2] / "docs/sdk.md").read_text(encoding="utf-8")


def collect_signatures(source):
    """Return each class's bases, attributes and method signatures, without docstrings."""
    classes = {}
    for node in ast.parse(source).body:
        if isinstance(node, ast.ClassDef):
            members = classes[node.name] = list(map(ast.unparse, node.bases))
            for member in node.body:
                if isinstance(member, ast.FunctionDef):
                    member.body = []
                if not isinstance(member, ast.Expr):
                    members.append(ast.unparse(member).replace("'", ""))
    return classes


def list_public_members(name):
    """Yield the export `name`, and each function and property that it defines."""
    value = getattr(sdk, name)
    if callable(value) or inspect.ismodule(value):
        yield name, value
    if inspect.isclass(value) or inspect.ismodule(value):
        for key, member in vars(value).items():
            module = getattr(member, "__module__", "mastiframe") or ""
            is_routine = inspect.isroutine(member) or isinstance(member, property)
            if is_routine and not key.startswith("_") and module.startswith("mastiframe"):
                yield f"{name}.{key}", getattr(value, key)


def test_page_signatures_match_source():
    documented = collect_signatures("".join(re.findall(r"```pyi\n(.*?)```", PAGE, re.DOTALL)))
    classes = [value for name in sdk.__all__ if inspect.isclass(value := getattr(sdk, name))]
    source = (
        inspect.getsource(cls) for cls in classes if is_protocol(cls) or cls.__name__ in documented
    )
    assert documented == collect_signatures("".join(source))


def test_every_protocol_is_exported():
    for module in pkgutil.iter_modules(sdk.__path__, "mastiframe.sdk."):
        for name, value in vars(import_module(module.name)).items():
            if isinstance(value, type) and is_protocol(value) and value.__module__ == module.name:
                assert name in sdk.__all__


def test_page_names_every_export_and_hook():
    hooks = {name for name in vars(hookspecs) if name.startswith("mastiframe_")}
    documented = set(re.findall(r"(?:`|^class )(\w+)", PAGE, re.MULTILINE))
    assert {*sdk.__all__, *hooks} - documented == set()


def test_page_index_names_only_exports():
    rows = re.findall(r"^\| (`.*?) \|", PAGE.partition("## Data types")[2], re.MULTILINE)
    assert rows and set(re.findall(r"`(\w+)", " ".join(rows))) - set(sdk.__all__) == set()


@pytest.mark.parametrize("name", sdk.__all__)
def test_export_has_docstrings(name):
    for qualified_name, member in list_public_members(name):
        docstring = inspect.getdoc(member)
        # A dataclass without a docstring gets its signature as one.
        assert docstring and not docstring.startswith(f"{name}("), qualified_name


def test_import_of_hook_markers_loads_no_numpy():
    program = "import sys; from mastiframe.sdk import Component, hookimpl; print(*sys.modules)"
    assert (
        "numpy" not in subprocess.check_output([sys.executable, "-c", program], text=True).split()
    )
