"""What can be chosen and set: for `plugins NAME`, `--info`, `glob()` and shell completion."""

import inspect
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from mastiframe.config.hydra_compose import find_option_files, list_config_directories
from mastiframe.config.overrides import (
    GROUPS,
    REGISTRY_GROUPS,
    compose_config,
    get_user_directories,
    iterate_keys,
    list_options,
)
from mastiframe.config.registry import RegisteredComponent
from mastiframe.config.schema import Config, get_field_types
from mastiframe.errors import UsageError

_COMMENTED_KEY = re.compile(r"^(\w+):.*?\s# (.*)$", re.MULTILINE)


def list_settings(component: RegisteredComponent) -> dict[str, tuple[Any, str]]:
    """Return each setting's default and description. A required one has `Parameter.empty`."""
    values: dict[str, Any] = {}
    descriptions: dict[str, str] = {}
    if (kind := component.kind) in REGISTRY_GROUPS:
        values = compose_config([f"{kind}={component.name}"]).get_component(kind)
        files = find_option_files(kind, list_config_directories())
        # `auto` and `default` describe the settings that the sources and the rules share.
        for path in filter(None, map(files.get, ("auto", "default", component.name))):
            descriptions |= dict(_COMMENTED_KEY.findall(path.read_text("utf-8")))
    defaults = {
        key: value
        for key, value in (values | (component.get_parameters() or {}) | values).items()
        if key != "name" and (value is inspect.Parameter.empty or not callable(value))
    }
    return {key: (value, descriptions.get(key, "")) for key, value in defaults.items()}


def find_presets(name: str) -> Iterator[tuple[str, Path]]:
    """Yield the group and file of each installed option called `name`, such as an experiment."""
    for group in GROUPS:
        if path := find_option_files(group, list_config_directories()).get(name):
            yield group, path


def _list_values(annotation: Any) -> list[str]:
    if annotation is bool:
        return ["true", "false"]
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [value for member in get_args(annotation) for value in _list_values(member)]


def complete_override(prefix: str, overrides: Sequence[str]) -> list[str]:
    """Return the `key=` or `key=value` words that start with `prefix`, after `overrides`."""
    key, has_value, text = prefix.partition("=")
    if not has_value:
        config = compose_config()
        with suppress(UsageError):
            config = compose_config(overrides)
        keys = {*GROUPS, *iterate_keys(values := config.to_dict())}
        sections = {name for name in values if isinstance(values[name], dict)}.difference(GROUPS)
        # A section is listed once, until its dot has been typed.
        words = [
            name + ".="[name not in sections] for name in keys if ("." in name) == ("." in key)
        ]
    elif key in GROUPS:
        earlier = "".join(text.rpartition(",")[:2])
        options = [*list_options(key, get_user_directories(overrides)), "null"]
        words = [f"{key}={earlier}{option}" for option in options]
    else:
        annotation: Any = Config
        for name in key.split("."):
            annotation = isinstance(annotation, type) and get_field_types(annotation).get(name)
        words = [f"{key}={value}" for value in _list_values(annotation)]
    return sorted(word for word in words if word.startswith(prefix))
