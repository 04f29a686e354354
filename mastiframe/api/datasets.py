"""The inputs that `train` and `evaluate` share."""

import json
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from mastiframe.config.schema import Config
from mastiframe.errors import UsageError
from mastiframe.io.cache import compute_digest
from mastiframe.io.paths import PathLike
from mastiframe.io.tables import Sheet
from mastiframe.io.tables.data_frames import TableInput
from mastiframe.modeling.datasets.file_labels import DatasetPaths
from mastiframe.pipeline import provenance


def add_thermal_table(paths: DatasetPaths, herd: PathLike | None, config: Config) -> DatasetPaths:
    """Return `paths` with the thermal readings of the herd file `herd`, if one is given."""
    if herd is None:
        return paths
    if not paths.is_table:
        raise UsageError("--herd adds thermal readings to a table; give one, or leave out --herd")
    from mastiframe.herd.sensors import load_thermal_table
    from mastiframe.herd.service import Herd

    with Herd(Path(herd), config) as opened:
        if not len(table := load_thermal_table(opened)):
            raise UsageError(f"{herd} holds no thermal readings; leave out --herd")
    return replace(paths, thermal_table=table)


def describe_job(
    verb: str, inputs: Sequence[TableInput | None], paths: DatasetPaths, overrides: Collection[str]
) -> dict[str, Any]:
    """Return the `job` of `run.json`. A table in memory is identified by a digest of its cells."""
    inputs = [*inputs, paths.manifest, paths.events, paths.thermal_table]
    job = provenance.describe_job(verb, [p for p in inputs if isinstance(p, Path)], [*overrides])
    for table in (table for table in inputs if isinstance(table, Sheet)):
        job["inputs"][table.path.name] = compute_digest(json.dumps(table.columns))
    return job
