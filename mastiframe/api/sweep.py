"""`-m`: one run of a verb for each combination of values."""

import json
import logging
import re
import shutil
import uuid
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from itertools import count
from math import inf
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import yaml
lazy import pandas as pd

from mastiframe.api.decorators import Overrides, expand_overrides
from mastiframe.config.overrides import Override, get_user_directories
from mastiframe.domain import validation
from mastiframe.domain.metrics import has_leaks, select_main_metric
from mastiframe.errors import MastiframeError, UsageError
from mastiframe.io.cache import compute_digest
from mastiframe.io.output_lock import lock_output
from mastiframe.io.paths import PathLike
from mastiframe.io.tables.data_frames import TableInput, parse_inputs
from mastiframe.io.writers import check_output_paths, write_files, write_run
from mastiframe.modeling.job_dependencies import digest_dependencies
from mastiframe.pipeline import model_store, provenance
lazy from mastiframe.config import multirun

_MAX_NAME_LENGTH = 120

log = logging.getLogger("mastiframe")


@dataclass
class Job:
    name: str
    """Its directory within the sweep's."""
    settings: dict[str, str] = field(default_factory=dict)
    """Its value of each swept key, as Hydra writes it."""
    skipped: bool = False
    """It had finished before, and nothing that it depends on has changed."""
    value: float | None = None
    """Of `evaluation.metric`."""
    error: str | None = None
    has_usage_error: bool = False
    unreadable: int = 0
    has_leaks: bool = False
    """Whether the audit found that `value` is not sound."""


class Sweep(list[Job]):
    """The jobs of a sweep, sorted by name."""

    def to_frame(self) -> pd.DataFrame:
        """Return one row for each job, with a column for each swept key."""
        rows = [asdict(job) for job in self]
        for row in rows:
            row |= {key: yaml.safe_load(value) for key, value in row.pop("settings").items()}
        return pd.DataFrame(rows).astype({"value": float})

    def __repr__(self) -> str:
        text = f"Sweep of {len(self)} jobs, {sum(bool(job.error) for job in self)} failed"
        return f"<{text}, {sum(job.skipped for job in self)} done before>"


def _make_directory_name(swept: Sequence[str]) -> str:
    name = re.sub(r'[/\\:*?"<>|%]', lambda match: f"%{ord(match[0]):02X}", ",".join(swept))
    suffix = f"~{compute_digest(name)[:8]}" if len(name) > _MAX_NAME_LENGTH else ""
    return name[:_MAX_NAME_LENGTH] + suffix


def _parse_absolute_inputs(data: Any, name: str = "DataFrame") -> list[TableInput]:
    """Make paths absolute, since a launcher's processes may start in another directory."""
    return [
        item.absolute() if isinstance(item, Path) else item for item in parse_inputs(data, name)
    ]


def _read_json(path: Path) -> dict[str, Any]:
    return json.loads(path.read_bytes()) if path.is_file() else {}


def _list_changes(directory: Path, record: dict[str, Any], current: dict[str, str]) -> list[str]:
    """Return why the job in `directory`, whose `run.json` is `record`, is out of date."""
    previous = record.get("dependencies", {})
    changes = {kind for kind in current if previous.get(kind) != current[kind]}
    if record.get("packages") != provenance.get_package_versions():
        changes.add("versions")
    if not all((directory / name).exists() for name in record.get("outputs", ())):
        changes.add("outputs")
    return sorted(changes)


def _archive_job(directory: Path) -> Path:
    """Move the job in `directory` below `SUPERSEDED_DIRECTORY`, and return its new path."""
    parent = directory.parent / provenance.SUPERSEDED_DIRECTORY
    parent.mkdir(exist_ok=True)
    targets = (parent / f"{directory.name}~{index}" for index in count(1))
    return directory.rename(next(target for target in targets if not target.exists()))


@dataclass(frozen=True)
class _JobRunner:
    """Launchers send this to other processes."""

    verb: str
    paths: list[TableInput]
    root: Path
    options: dict[str, Any]
    fixed: list[str]
    status_directory: Path

    @property
    def option_paths(self) -> list[TableInput]:
        """The inputs of options such as `events`."""
        names = self.options.keys() - {"model", "manifest", "overwrite"}
        return [self.options[name] for name in sorted(names)]

    def _execute_job(
        self, directory: Path, overrides: list[str], dependencies: dict[str, str]
    ) -> None:
        run_verb = resolve_name(f"mastiframe.api.{self.verb}:{self.verb}")
        result = run_verb(self.paths, directory, overrides=overrides, **self.options)
        if self.verb == "screen":  # outside a sweep it writes no record, to save the hashing
            model = model_store.locate_model(self.options["model"])
            paths = [*self.paths, model, self.options["manifest"], *self.option_paths]
            seed = yaml.safe_load((directory / "config.yaml").read_bytes())["seed"]
            error_count = sum(len(observation.errors) for observation in result)
            job = provenance.describe_job(
                self.verb, [p for p in paths if isinstance(p, Path)], overrides
            )
            record = json.loads(provenance.serialize_run(job, seed, unreadable=error_count))
        else:
            record = _read_json(directory / provenance.RUN_FILE)
        outputs = sorted(path.name for path in directory.iterdir() if path.name[0] != ".")
        record |= {"dependencies": dependencies, "outputs": outputs}
        write_files(directory, {provenance.RUN_FILE: json.dumps(record, indent=2) + "\n"})

    def _run_job(self, job: Job, overrides: list[str]) -> None:
        out, model = self.root / job.name, model_store.locate_model(self.options["model"])
        dependencies = digest_dependencies(
            self.verb, self.paths, model, self.options["manifest"], overrides, self.option_paths
        )
        if (record := _read_json(out / provenance.RUN_FILE)) and not self.options.get("overwrite"):
            if changes := _list_changes(out, record, dependencies):
                log.info("Changed: %s. The old run is in %s", ", ".join(changes), _archive_job(out))
            job.skipped = not changes
        if not job.skipped:
            self._execute_job(out, overrides, dependencies)
        config = yaml.safe_load((out / "config.yaml").read_bytes())
        if metrics := _read_json(out / "metrics.json"):
            name = select_main_metric([metrics], requested := config["evaluation"]["metric"])
            if requested:
                validation.validate_choice("evaluation.metric", name, metrics)
            job.value, job.has_leaks = metrics.get(name, {}).get("value"), has_leaks(metrics)
        error_count = metrics.get("unreadable", {}).get("value")
        job.unreadable = error_count or _read_json(out / provenance.RUN_FILE).get("unreadable", 0)

    def __call__(self, swept: list[str]) -> float:
        settings = {o.key: str(o.value) for o in map(Override.parse, swept)}
        job = Job(_make_directory_name(swept), settings)
        log.info("%s", job.name)
        try:
            self._run_job(job, [*self.fixed, *swept])
        except Exception as error:  # a failed job must not stop the others
            log.debug("%s failed", job.name, exc_info=True)
            job.error = str(error) if isinstance(error, MastiframeError | OSError) else repr(error)
            job.has_usage_error = isinstance(error, UsageError)
        write_files(self.status_directory, {compute_digest(job.name): json.dumps(asdict(job))})
        # A sweeper must not optimize towards a leak.
        return -inf if job.value is None or job.has_leaks else job.value


@expand_overrides
@lock_output
def sweep(
    verb: str,
    paths: Any,
    out: PathLike,
    *,
    model: PathLike | None = None,
    manifest: PathLike | None = None,
    overrides: Overrides = (),
    overwrite: bool = False,
    **file_options: Any,
) -> Sweep:
    """Run a verb once for each combination of the values in `overrides`.

    Args:
        verb: `screen`, `train` or `evaluate`.
        paths: The verb's inputs: paths or DataFrames.
        out: The parent of each job's directory.
        model: As in the verb, like `manifest` and `file_options`.
        overrides: `["seed=0,1"]` in Hydra's sweep syntax, or a dict in which a list holds the
            alternatives, as in `{"seed": [0, 1]}`. `hydra/launcher` and `hydra/sweeper` choose how
            the jobs run.
        overwrite: Whether to repeat jobs whose dependencies are unchanged.

    Returns:
        A list of `Job`. A failed job has an `error`, and does not stop the others.

    Raises:
        UsageError: if nothing is swept, or Hydra rejects the sweep.
    """
    validation.validate_choice("the verb", verb, ("screen", "train", "evaluate"))
    if verb == "screen" and file_options.get("herd"):
        raise UsageError(
            "a herd file keeps one verdict for each observation; leave out -m or --herd"
        )
    parsed = [Override.parse(text) for text in overrides]
    hydra_overrides = [str(override) for override in parsed if override.is_for_hydra]
    swept = [o for o in parsed if not o.is_for_hydra and multirun.is_swept(o)]
    fixed = [str(o) for o in parsed if not o.is_for_hydra and o not in swept]
    swept = [multirun.expand_glob(o, get_user_directories(fixed)) for o in swept]
    if not swept:
        raise UsageError("-m needs a setting with several values, such as seed=0,1,2")
    if multirun.LOCAL_PARALLEL_LAUNCHERS.intersection(hydra_overrides):
        fixed.insert(0, "workers=1")
    input_paths = _parse_absolute_inputs(paths)
    root = Path(out).absolute()
    check_output_paths(root, (), overwrite)
    write_run(root, {})
    options = {
        "model": model and (Path(model).absolute() if Path(model).exists() else model),
        "manifest": manifest and _parse_absolute_inputs(manifest)[0],
        **{k: _parse_absolute_inputs(v, k)[0] for k, v in file_options.items() if v is not None},
        **({} if verb == "train" else {"overwrite": overwrite}),
    }
    status_directory = root / ".hydra" / uuid.uuid4().hex
    try:
        runner = _JobRunner(verb, input_paths, root, options, fixed, status_directory)
        multirun.launch_jobs(runner, swept, hydra_overrides, root / ".hydra")
        jobs = [Job(**_read_json(file)) for file in status_directory.iterdir()]
    finally:
        shutil.rmtree(status_directory, ignore_errors=True)
    jobs.sort(key=lambda job: job.name)
    for job in jobs:
        if job.error:
            log.error("%s: %s", job.name, job.error)
    return Sweep(jobs)
