"""Hydra's compose API, behind a cache."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from functools import lru_cache, partial
from importlib import import_module
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

from mastiframe.config.plugin_loading import get_plugin_manager
from mastiframe.io.cache import cache_json, compute_digest

_CONFIG_MODULE = "mastiframe.conf"
_hydra_lock = Lock()


class CompositionError(Exception):
    """Hydra rejected the request. The message is the first line of its own."""


class HydraRequest(NamedTuple):
    overrides: tuple[str, ...] = ()
    sections: str = "{}"
    """JSON from `group/name` to the content of each option that has no file."""
    user_directories: tuple[Path, ...] = ()

    def list_arguments(self) -> list[str]:
        """Return `overrides`, and the search path that they need."""
        directories = (*list_config_directories()[1:], *self.user_directories)
        urls = (quote_text(f"file://{path.absolute().as_posix()}") for path in directories)
        return [*self.overrides, f"hydra.searchpath=[{','.join(urls)}]"]


def quote_text(text: str) -> str:
    """Return `text` as a string of Hydra's override grammar, in which nothing is interpolated."""
    text = re.sub(r"(\\*)\$\{", r"\1\1\\${", text)
    return "'" + re.sub(r"(\\*)('|\Z)", lambda m: m[1] * 2 + "\\'" * len(m[2]), text) + "'"


def list_config_directories() -> list[Path]:
    """Return the package's `conf` directory, then the one beside each plugin's entry module."""
    modules = (getattr(plugin, "__file__", None) for plugin in get_plugin_manager().get_plugins())
    directories = {Path(module).with_name("conf") for module in modules if module}
    return [
        Path(import_module(_CONFIG_MODULE).__path__[0]),
        *sorted(filter(Path.is_dir, directories)),
    ]


def find_option_files(group: str, directories: Sequence[Path]) -> dict[str, Path]:
    """Return the YAML file of each option of `group`. As in Hydra, the first directory wins."""
    paths = (path for root in reversed(directories) for path in (root / group).glob("*.yaml"))
    return {path.stem: path for path in paths}


@contextmanager
def isolate_global_hydra() -> Iterator[None]:
    """Hide the global instance of an enclosing Hydra application, such as a sweep."""
    from hydra.core.global_hydra import GlobalHydra

    previous, GlobalHydra.instance().hydra = GlobalHydra.instance().hydra, None
    try:
        yield
    finally:
        GlobalHydra.instance().hydra = previous


@contextmanager
def open_hydra(request: HydraRequest) -> Iterator[Any]:
    """Yield a `Hydra` object that has the `sections` of `request`. Raises `CompositionError`."""
    from hydra import initialize_config_module
    from hydra.core.config_store import ConfigStore
    from hydra.core.global_hydra import GlobalHydra
    from hydra.errors import HydraException
    from omegaconf.errors import OmegaConfBaseException
    from yaml import YAMLError

    with _hydra_lock, isolate_global_hydra():
        for option, section in json.loads(request.sections).items():
            group, name = option.split("/")
            ConfigStore.instance().store(name, section, group=group)
        try:
            with initialize_config_module(_CONFIG_MODULE, version_base="1.3"):
                yield GlobalHydra.instance().hydra
        except (HydraException, OmegaConfBaseException) as error:
            raise CompositionError(str(error).strip().splitlines()[0]) from error
        except (YAMLError, ValueError, OSError, RecursionError) as error:  # in a user's file
            raise CompositionError(" ".join(str(error).split())) from error


def _run_hydra(request: HydraRequest) -> Any:
    from hydra import compose
    from omegaconf import OmegaConf

    with open_hydra(request):
        config = compose("config", request.list_arguments())
        return OmegaConf.to_container(config, resolve=True, throw_on_missing=True)


@lru_cache(32)
def _compose_cached(request: HydraRequest, *directories: Path) -> dict[str, Any]:
    """Cache on disk: importing Hydra and composing take longer than screening an image."""
    paths = sorted(path for directory in directories for path in directory.rglob("*.yaml"))
    inputs = [ascii((request, paths)).encode(), *map(Path.read_bytes, paths)]
    # An interpolation may read the clock or the environment.
    if any(b"${" in content for content in inputs):
        return _run_hydra(request)
    return cache_json(compute_digest(*inputs), partial(_run_hydra, request))


def compose_mapping(request: HydraRequest) -> dict[str, Any]:
    """Return the composed config as plain data. Raises `CompositionError`."""
    if request.user_directories:  # their files may change while a notebook runs
        return _run_hydra(request)
    return deepcopy(_compose_cached(request, *list_config_directories()))
