"""Compose the config from `conf/` and the plugins' directories, with one-line errors."""

import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

from mastiframe.config import hydra_compose, user_files
from mastiframe.config.hydra_compose import CompositionError, HydraRequest, compose_mapping
from mastiframe.config.registry import STAGES, get_components, resolve_components
from mastiframe.config.schema import Config, parse_config
from mastiframe.domain.validation import suggest_choice
from mastiframe.errors import UsageError

COMPONENT_GROUPS = (*STAGES, "selector", "sampler")
REGISTRY_GROUPS = (*COMPONENT_GROUPS, "identifier")
"""Groups whose options are components. Identifiers are no part of a model."""
GROUPS = (*REGISTRY_GROUPS, "experiment")
_SWEEP_CALL = re.compile(r"(range|glob|choice)\(.*\)")
_MAX_QUOTED_OVERRIDES = 8
_SCALAR_TYPES = (bool, int, float, str, type(None))


def _quote_if_needed(text: str) -> str:
    text = text.strip()
    is_plain = text.isascii() and not set(text) & set("()=;#!&<>^`~{}")
    return text if is_plain else hydra_compose.quote_text(text)


class Override(NamedTuple):
    """One `key=value` word. Hydra's parser takes longer to import than a cached run takes."""

    prefix: str
    """`+` or `++` to add the key, `~` to delete it, or empty."""
    key: str
    value: str | None
    """The text as typed; None if there is no `=`."""

    @classmethod
    def parse(cls, text: str) -> Self:
        target, separator, value = text.partition("=")
        key = target.lstrip("+~")
        return cls(target.removesuffix(key), key, value if separator else None)

    def __str__(self) -> str:
        return self.prefix + self.key + ("" if self.value is None else f"={self.value}")

    @property
    def is_for_hydra(self) -> bool:
        return self.key.startswith(("hydra/", "hydra."))

    @property
    def is_group_choice(self) -> bool:
        return self.key in GROUPS and self.prefix != "~"

    def quote_value(self) -> Self:
        """Quote a value such as a column name or a path, which Hydra's grammar would reject."""
        value = self.value
        if not value or value[0] in "'\"{" or (value[0] == "[" and set(value) & set("'\"")):
            return self
        if value[0] == "[" and value[-1] == "]":
            return self._replace(
                value=f"[{','.join(map(_quote_if_needed, value[1:-1].split(',')))}]"
            )
        return self._replace(value=_quote_if_needed(value))


def get_group_choices(overrides: Collection[str]) -> dict[str, str]:
    """Return the last option that `overrides` choose for each config group."""
    parsed = map(Override.parse, overrides)
    return {override.key: override.value or "" for override in parsed if override.is_group_choice}


def get_user_directories(overrides: Collection[str]) -> tuple[Path, ...]:
    """Return the directories that `config_dir=DIR` overrides add to the search path."""
    parsed = map(Override.parse, overrides)
    return tuple(Path(o.value).expanduser() for o in parsed if o.key == "config_dir" and o.value)


def _list_file_options(group: str, user_directories: Sequence[Path]) -> Collection[str]:
    directories = [*hydra_compose.list_config_directories(), *user_directories]
    return hydra_compose.find_option_files(group, directories)


def list_options(group: str, user_directories: Sequence[Path] = ()) -> list[str]:
    """Return every name that `group=NAME` accepts, sorted."""
    kinds = [group] * (group in REGISTRY_GROUPS) + ["network"] * (group == "segmenter")
    names = (name for kind in kinds for name in get_components(kind))
    return sorted({*_list_file_options(group, user_directories), *names})


def has_installed_experiment(overrides: Collection[str]) -> bool:
    """Return whether `overrides` choose an experiment that is not from a `config_dir`."""
    name, directories = (
        get_group_choices(overrides).get("experiment"),
        get_user_directories(overrides),
    )
    return bool(name) and name not in hydra_compose.find_option_files("experiment", directories)


def _build_default_section(group: str, name: str, user_directories: Sequence[Path]) -> Any:
    """Return the section of a component that has no YAML file, from its factory's defaults."""
    if name not in (options := list_options(group, user_directories)):
        raise UsageError(f"there is no {group} named {name}; {suggest_choice(name, options)}")
    if group == "segmenter" and name in get_components("network"):
        return {"defaults": ["torch_module", "_self_"], "module": name}
    defaults = get_components(group)[name].get_parameters() or {}
    return {"name": name} | {k: v for k, v in defaults.items() if isinstance(v, _SCALAR_TYPES)}


def iterate_keys(section: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in section.items():
        yield f"{prefix}{key}"
        if isinstance(value, Mapping):
            yield from iterate_keys(value, f"{prefix}{key}.")


def _resolve_key(override: Override, base: dict[str, Any]) -> Override:
    """Add `+` for a factory parameter that `base` lacks. Raises `UsageError` for an unknown key."""
    key, valid_keys = override.key, set(iterate_keys(base))
    if key in valid_keys or override.prefix:
        return override
    if (group := key.partition(".")[0]) in REGISTRY_GROUPS:
        if not base.get(group):
            raise UsageError(
                f"{key} has no effect, since this run has no {group}; choose one first"
            )
        for component in resolve_components(group, base[group]):
            valid_keys |= {f"{group}.{name}" for name in component.get_parameters() or ()}
    if key in valid_keys:
        return override._replace(prefix="+")
    choices = [name for name in valid_keys if name.startswith(f"{group}.")] or [
        *valid_keys,
        *GROUPS,
    ]
    raise UsageError(f"there is no setting {key}; {suggest_choice(key, choices)}")


def _build_request(overrides: Collection[str]) -> HydraRequest:
    """Return the request for the group choices in `overrides`, without their other values."""
    directories, choices = get_user_directories(overrides), get_group_choices(overrides)
    user_files.check_option_files(choices, directories)
    # A component that an experiment chooses may have no file either.
    file_choices = user_files.read_experiment_choices(choices.get("experiment"), directories)
    if (file_choices | choices).get("classifier", "null") != "null" and "rule" not in file_choices:
        choices.setdefault("rule", "threshold")
    sections = {
        f"{group}/{name}": _build_default_section(group, name, directories)
        for group, name in (file_choices | choices).items()
        if group in GROUPS and name != "null" and name not in _list_file_options(group, directories)
    }
    if "experiment" in choices and not has_installed_experiment(overrides):
        # A user's experiment applies on top of the default one, which the verb has put first.
        first = next(o.value for o in map(Override.parse, overrides) if o.key == "experiment")
        if first not in (choices["experiment"], "null"):
            choices["experiment"] = f"[{first},{choices['experiment']}]"
    selected = (f"{group}={name}" for group, name in choices.items() if name != "null")
    return HydraRequest(tuple(selected), json.dumps(sections), directories)


def compose_config(overrides: Collection[str] = ()) -> Config:
    """Return the validated config for `key=value` overrides. Raises `UsageError`."""
    parsed = [Override.parse(text) for text in overrides]
    if any(override.is_for_hydra for override in parsed):
        raise UsageError("Hydra's own settings choose how a sweep runs; add -m, or remove them")
    for override in parsed:  # a `data` key may name a column such as `range(km)`
        if _SWEEP_CALL.fullmatch(override.value or "") and not override.key.startswith("data."):
            raise UsageError(f"{override} gives several values; add -m")
    base = _build_request(overrides)
    values = [o.quote_value() for o in parsed if not o.is_group_choice and o.key != "config_dir"]
    request = base._replace(overrides=(*base.overrides, *map(str, values)))
    try:
        config = compose_mapping(request)
    except CompositionError:
        try:
            defaults = compose_mapping(base)
        except CompositionError as error:
            raise UsageError(f"cannot compose {' '.join(base.overrides)}: {error}") from error
        resolved = (str(_resolve_key(value, defaults)) for value in values)
        try:
            config = compose_mapping(
                request := base._replace(overrides=(*base.overrides, *resolved))
            )
        except CompositionError as error:
            # The typed overrides follow those of a saved config, which number over a hundred.
            typed = list(overrides)[-_MAX_QUOTED_OVERRIDES:]
            raise UsageError(
                f"cannot understand {' '.join(typed)} ({error}); write key=value, lists as "
                "[20,40], decimals with a point, and other text in quotes; to try several values "
                "add -m"
            ) from error
    if base.user_directories:
        user_files.check_composed_keys(config, {override.key for override in parsed})
    # Hydra cannot set a group to null from the command line.
    choices = get_group_choices(overrides)
    null_stages = {group: None for group in REGISTRY_GROUPS if choices.get(group) == "null"}
    return parse_config(dict.fromkeys(COMPONENT_GROUPS) | config | null_stages, request)
