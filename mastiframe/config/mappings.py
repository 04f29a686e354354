"""Overrides from a Python mapping, or from a saved `config.yaml`."""

__lazy_modules__ = ["datetime", "yaml"]

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any

import yaml

from mastiframe import limits
from mastiframe.config.hydra_compose import quote_text
from mastiframe.config.overrides import GROUPS, REGISTRY_GROUPS, Override, get_group_choices
from mastiframe.config.schema import Config
from mastiframe.errors import UsageError

_MAX_VALUES = 100_000
"""In one config file. YAML aliases can nest to billions."""

log = logging.getLogger("mastiframe")


def _format_value(key: str, value: Any) -> str:
    """Return `value` in Hydra's override grammar. Text is never interpolated."""
    if hasattr(value, "tolist"):  # NumPy and pandas
        value = value.tolist()
    if value is None or isinstance(value, bool | int | float):
        return "null" if value is None else repr(value).lower()
    if isinstance(value, str | os.PathLike | date):
        return quote_text(str(value))
    if isinstance(value, Mapping):
        return f"{{{','.join(f'{k}:{_format_value(key, v)}' for k, v in value.items())}}}"
    if isinstance(value, Sequence):
        return f"[{','.join(_format_value(key, item) for item in value)}]"
    raise UsageError(
        f"{key} must be a number, text, list or dict, not {type(value).__name__}; "
        "mastiframe.register gives a class a name"
    )


def _flatten_sections(mapping: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yield `(section.key, value)` for a section given as a dict, and other items as they are."""
    for key, value in mapping.items():
        if "." in key or not isinstance(value, Mapping):
            yield key, value
            continue
        for name, item in value.items():
            is_choice = name == "name" and key in REGISTRY_GROUPS and isinstance(item, str)
            yield key if is_choice else f"{key}.{name}", item


def format_overrides(mapping: Mapping[str, Any], is_sweep: bool = False) -> list[str]:
    """Return `key=value` strings for `{"folds.count": 3}` or `{"folds": {"count": 3}}`.

    If `is_sweep`, a list holds the alternatives, and a string is in Hydra's sweep syntax.
    """

    def format_choice(key: str, value: Any) -> str:
        is_name = key in (*GROUPS, "config", "config_dir") or key.startswith("hydra/")
        return (
            str(value) if is_name and isinstance(value, str | Path) else _format_value(key, value)
        )

    overrides = []
    for key, value in _flatten_sections(mapping):
        value = value.tolist() if hasattr(value, "tolist") else value
        if is_sweep and isinstance(value, str):
            overrides.append(f"{key}={value}")
        elif is_sweep and isinstance(value, Sequence):
            overrides.append(f"{key}={','.join(format_choice(key, item) for item in value)}")
        else:
            overrides.append(f"{key}={format_choice(key, value)}")
    return overrides


def _read_saved_config(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise UsageError(f"--config={path} is not a file; give a run's directory or config.yaml")
    try:
        saved = yaml.safe_load(limits.read_file(path))
        pending, value_count = [saved], 0
        while pending:
            limits.check(value_count := value_count + 1, _MAX_VALUES, "values")
            if isinstance(item := pending.pop(), dict | list):
                pending += item.values() if isinstance(item, dict) else item
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise UsageError(f"cannot read {path}: {' '.join(str(error).split())}") from error
    if not isinstance(saved, dict) or not all(str(key).isidentifier() for key in saved):
        raise UsageError(f"{path} must map sections to settings, as a run's config.yaml does")
    if saved.keys() & {"defaults", "hydra", "config", "config_dir"}:
        raise UsageError(f"{path} is not a saved config; for an experiment, use --config-dir")
    return saved


def expand_saved_config(path: Path, overrides: Sequence[str]) -> tuple[list[str], str | None]:
    """Return overrides that restore the config at `path` and apply `overrides`, and its model.

    `path` is a `config.yaml` or its directory. A stage that `overrides` replace loses its saved
    settings. Raises `UsageError` if the file is not a config.
    """
    saved = _read_saved_config(path := path / "config.yaml" if path.is_dir() else path)
    model, choices = saved.pop("model", None), get_group_choices(overrides)
    if "experiment" in choices:
        raise UsageError(f"{path} replaces every setting of an experiment; leave out one of them")
    # A Dask scheduler can run code in its client.
    if cluster := saved.pop("cluster", None):
        log.info("Running on this machine; to use the saved scheduler, add cluster=%s", cluster)
    restored = []
    for key, value in saved.items():
        if key in REGISTRY_GROUPS and (value is None or (type(value) is dict and "name" in value)):
            names = "null" if value is None else value["name"]
            name = names[0] if names and isinstance(names, list) else names
            if choices.get(key, name) != name:
                continue
            restored.append(f"{key}={name}")
            value = value or {}
        if not isinstance(value, dict):
            prefix = "" if key in Config.__annotations__ else "++"
            restored.append(f"{prefix}{key}={_format_value(key, value)}")
            continue
        # A factory rejects unknown keys itself, and a `Learner` may have added its own.
        is_open = key in (*REGISTRY_GROUPS, "train") or key not in Config.__annotations__
        restored += [f"{'++' * is_open}{key}.{k}={_format_value(key, v)}" for k, v in value.items()]
    typed_keys = {Override.parse(text).key for text in overrides}
    restored = [text for text in restored if Override.parse(text).key not in typed_keys]
    return [*restored, *overrides], model and str(model)
