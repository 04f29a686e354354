"""The settings that tell stored runs apart, and their metrics grouped over seeds."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from mastiframe.config.overrides import REGISTRY_GROUPS, Override, get_group_choices
from mastiframe.errors import InputError
from mastiframe.io.cache import compute_digest
from mastiframe.pipeline import provenance

_IGNORED_SETTINGS = ("workers", "cluster", "config_dir", "model")
"""They change no result, or `inputs` covers them."""
_ABSENT = ""


def _format_setting(value: Any) -> Any:
    return value if type(value) in (str, int, float, bool) else json.dumps(value, default=str)


def _flatten_config(config: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for key, value in config.items():
        if isinstance(value, dict):
            settings |= _flatten_config(value, f"{prefix}{key}.")
        else:
            settings[f"{prefix}{key}".removesuffix(".name")] = _format_setting(value)
    return settings


def _read_settings(directory: Path) -> tuple[dict[str, Any], list[str]]:
    """Return a run's flat settings, and the keys that its command line gave."""
    config_path, run_path = directory / "config.yaml", directory / provenance.RUN_FILE
    if not (config_path.is_file() and run_path.is_file()):
        return {"inputs": str(directory)}, []
    try:
        settings = _flatten_config(yaml.load(config_path.read_bytes(), yaml.CSafeLoader))
        job = json.loads(run_path.read_bytes())["job"]
        names = dict.fromkeys(name.partition("/")[0] for name in job["inputs"])
        digest = compute_digest(*sorted(map(str, job["inputs"].values())))
        overrides = [Override.parse(text) for text in job["overrides"]]
    except (yaml.YAMLError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(
            directory, "has a damaged config.yaml or run.json; run it again"
        ) from error
    if settings.get("fit.threshold", "null") != "null":  # fitted, so it differs between seeds
        settings.pop("rule.threshold", None)
    settings["inputs"], settings["digest"] = ", ".join(list(names)[:3]), digest[:6]
    # Two options may share one component, as `selector=f1` and `selector=f2` do.
    return settings | get_group_choices(job["overrides"]), [override.key for override in overrides]


def find_varied_settings(directories: Sequence[Path]) -> pd.DataFrame:
    """Return one row for each run, with `seed` and a column for each setting that varies.

    Runs with equal rows, `seed` aside, have equal configs and inputs. A setting that only follows
    from another, as a classifier's defaults follow from its name, gets no column.
    """
    settings, typed_keys = zip(*map(_read_settings, directories), strict=True)
    frame = pd.DataFrame(settings, dtype=object).fillna(_ABSENT)
    if "digest" in frame:
        # The content identifies the inputs: a copy is the same data, and an edit is not.
        digests = frame.pop("digest")
        names = frame["inputs"].groupby(digests).transform("first")
        is_ambiguous = digests.groupby(names).transform("nunique") > 1
        names = names.mask(is_ambiguous, names + " #" + digests)
        frame["inputs"] = names.mask(digests == _ABSENT, frame["inputs"])
    seeds = frame.pop("seed") if "seed" in frame else _ABSENT
    typed = [key for keys in typed_keys for key in keys if key in frame]
    groups = [group for group in ("experiment", *REGISTRY_GROUPS) if group in frame]
    columns: list[str] = []
    for key in dict.fromkeys([*sorted(typed, key=lambda key: key not in groups), *groups, *frame]):
        # A swept key gets a column even if the other columns already tell the runs apart.
        is_swept = frame[key][[key in keys for keys in typed_keys]].nunique() > 1
        others = [frame[name] for name in columns if not is_swept] or [[0] * len(frame)]
        if key not in _IGNORED_SETTINGS and frame[key].groupby(others).nunique().max() > 1:
            columns.append(key)
    return frame[columns].assign(seed=seeds)


def summarize_seeds(
    runs: pd.DataFrame, settings: Sequence[str], metrics: Sequence[str], is_lower_better: bool
) -> pd.DataFrame:
    """Return one row for each `group` of `runs`, from the best mean of `metrics[0]` to the worst.

    It has the `settings`, the number of `seeds`, and `NAME` and `NAME_sd` for each metric: the
    mean and the sample SD. A seed that was run twice counts once.
    """
    grouped = runs.drop_duplicates(["group", "seed"]).groupby("group")
    columns = {name: grouped[name].first() for name in settings} | {"seeds": grouped.size()}
    for name in metrics:
        columns |= {name: grouped[name].mean(), f"{name}_sd": grouped[name].std()}
    summary = pd.DataFrame(columns).assign(leaks=grouped["leaks"].max().fillna(0) > 0)
    return summary.sort_values(["leaks", metrics[0]], ascending=[True, is_lower_better])
