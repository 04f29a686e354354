"""Checks of the YAML files in a `config_dir`, which may come from anyone."""

import logging
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from mastiframe.config.hydra_compose import (
    HydraRequest,
    compose_mapping,
    find_option_files,
    list_config_directories,
)
from mastiframe.config.schema import Config
from mastiframe.domain.validation import suggest_choice
from mastiframe.errors import UsageError

log = logging.getLogger("mastiframe")


def check_option_files(choices: Mapping[str, str], user_directories: Sequence[Path]) -> None:
    """Raise `UsageError` for a chosen user file that would silently have no effect."""
    for directory in user_directories:
        if not directory.is_dir():
            raise UsageError(f"--config-dir={directory} is not a directory")
    for group, name in choices.items():
        if not (path := find_option_files(group, user_directories).get(name)):
            for directory in user_directories:
                if (path := directory / group / f"{name}.yml").is_file():
                    raise UsageError(f"Hydra does not read {path}; rename it to {name}.yaml")
            continue
        if name in find_option_files(group, list_config_directories()):
            raise UsageError(f"{path} has the name of an installed {group}; rename the file")
        text = path.read_text("utf-8", "replace")
        if re.match("\ufeff\\s*#\\s*@package|\ufffd", text):
            raise UsageError(f"{path} starts with a byte order mark; save it as plain UTF-8")
        if re.search(r"^hydra\s*:|^[^#\n]*override /hydra/", text, re.MULTILINE):
            raise UsageError(f"{path} configures Hydra; give hydra.* on the command line, with -m")


def read_experiment_choices(name: str | None, user_directories: Sequence[Path]) -> dict[str, str]:
    """Return the option that the user's experiment `name` chooses for each group."""
    if not (path := find_option_files("experiment", user_directories).get(name or "")):
        return {}
    pattern = r"""^[^#\n]*\boverride /(\w+)\s*:\s*['"]?(\w+)"""
    return dict(re.findall(pattern, path.read_text("utf-8-sig", "replace"), re.MULTILINE))


def check_composed_keys(config: Mapping[str, Any], typed_keys: Collection[str]) -> None:
    """Raise `UsageError` for a mistyped or unsafe key that a file added to `config`."""
    if "experiment" in config:
        raise UsageError("an experiment file must start with the line `# @package _global_`")
    # A Dask scheduler can run code in its client.
    if config["cluster"] is not None and "cluster" not in typed_keys:
        raise UsageError("a config file may not set cluster; give cluster=ADDRESS as an override")
    defaults = compose_mapping(HydraRequest())
    for section, values in config.items():
        schema = Config.__annotations__.get(section)
        if schema is None and section not in typed_keys:  # it may be there for interpolation
            log.warning("%s is not a setting; %s", section, suggest_choice(section, defaults))
        elif section in defaults and isinstance(values, dict) and "name" not in values:
            valid_keys = [f"{section}.{key}" for key in defaults[section]]
            for key in (f"{section}.{key}" for key in values):
                if key not in valid_keys and key not in typed_keys:
                    raise UsageError(
                        f"there is no setting {key}; {suggest_choice(key, valid_keys)}"
                    )
