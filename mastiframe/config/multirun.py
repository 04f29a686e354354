"""Hydra's multirun, with its launchers and sweepers, over the swept settings.

Hydra sees only those settings, under flat keys. Each job then composes its own config, so that it
has the same checks and messages as a single run, and no path passes through Hydra's grammar.
"""

import os
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any
from unittest.mock import patch

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Glob
from hydra.errors import HydraException, MissingConfigException

from mastiframe.config.hydra_compose import isolate_global_hydra, quote_text
from mastiframe.config.overrides import GROUPS, Override, list_options
from mastiframe.domain.validation import suggest_choice
from mastiframe.errors import UsageError

LOCAL_PARALLEL_LAUNCHERS = {"hydra/launcher=joblib", "hydra/launcher=submitit_local"}
_YAML_BOOLEANS: dict[str | None, str] = {"True": "true", "False": "false"}
_NO_LOGGING = ("hydra/job_logging=none", "hydra/hydra_logging=none", "hydra.output_subdir=null")


def is_swept(override: Override) -> bool:
    """Return whether `override` has several values. Raises `UsageError` if they need quotes."""
    if override.key == "config_dir":
        return False
    try:
        return OverridesParser.create().parse_override(str(override)).is_sweep_override()
    except HydraException as error:
        if re.match(r"(glob|range|choice|interval)\(", override.value or ""):
            raise UsageError(
                f"cannot sweep over {override}: {str(error).splitlines()[0]}"
            ) from error
        if override.value and "," in override.value and override.value[0] not in "['\"{":
            advice = "put quotes around each value with accents or brackets"
            raise UsageError(f"cannot sweep over {override}; {advice}") from error
        return False


def expand_glob(override: Override, user_directories: Sequence[Path]) -> Override:
    """Replace `glob(...)` with the matching options, which Hydra cannot list for a flat key."""
    pattern = OverridesParser.create().parse_override(str(override)).value()
    if not isinstance(pattern, Glob):
        return override
    if not override.is_group_choice:
        raise UsageError(f"{override}: glob() chooses among the options of {', '.join(GROUPS)}")
    options = list_options(override.key, user_directories)
    if not (names := pattern.filter(options)):
        raise UsageError(f"{override} matches nothing; choose from {', '.join(options)}")
    return override._replace(value=f"choice({','.join(names)})")


def launch_jobs(
    run_job: Callable[[list[str]], float],
    swept: Sequence[Override],
    hydra_overrides: Sequence[str],
    log_directory: Path,
) -> None:
    """Call `run_job` with the overrides of each combination of `swept`."""
    # The underscore prevents a collision with Hydra's config groups.
    by_flat_key = {"_" + override.key.replace(".", "__"): override for override in swept}

    def run_task(config: Any) -> float:
        overrides = []
        for _, key, value in map(Override.parse, HydraConfig.get().overrides.task):
            overrides.append(str(by_flat_key[key]._replace(value=_YAML_BOOLEANS.get(value, value))))
        return run_job(overrides)

    directory = quote_text(log_directory.absolute().as_posix())
    arguments = [*_NO_LOGGING, f"hydra.sweep.dir={directory}", "hydra.sweep.subdir=''"]
    if "hydra/sweeper=optuna" in hydra_overrides:
        arguments.append("hydra.sweeper.direction=maximize")
    arguments += [*hydra_overrides, *(f"++{k}={v.value}" for k, v in by_flat_key.items())]
    try:
        with (
            isolate_global_hydra(),
            patch.object(sys, "argv", ["mastiframe", "--multirun", *arguments]),
            patch.dict(os.environ, HYDRA_FULL_ERROR="1"),
        ):
            hydra.main(version_base="1.3")(run_task)()
    except MissingConfigException as error:
        advice = suggest_choice(str(error.missing_cfg_file).rpartition("/")[2], error.options or ())
        raise UsageError(
            f"{error.missing_cfg_file} is not installed (pip install 'mastiframe[launchers]' for "
            f"joblib and Slurm, or hydra-optuna-sweeper); {advice}"
        ) from error
    except HydraException as error:
        raise UsageError(f"cannot sweep that way: {str(error).splitlines()[0]}") from error
