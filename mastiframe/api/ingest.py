"""`ingest_files`: screen files into a herd file, with progress and each file's outcome."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from mastiframe.api.decorators import Overrides, expand_overrides
from mastiframe.api.screen import read_identity_inputs
from mastiframe.domain.observations import Observation
from mastiframe.domain.passages import TagReport
from mastiframe.errors import InputError
from mastiframe.herd import ingestion
from mastiframe.herd.database import list_herd_files
from mastiframe.herd.service import Herd
from mastiframe.io.manifest import ManifestEntry
from mastiframe.io.paths import PathLike, Paths, make_file_key
from mastiframe.pipeline import model_store
from mastiframe.pipeline.discovery import exclude_visible_light_images, list_input_files
from mastiframe.pipeline.runner import Pipeline


@dataclass(frozen=True)
class FileOutcome:
    """What became of one file.

    Attributes:
        path: The file.
        status: `skipped` is a visible-light image beside a thermal file, `empty` a part of a lane
            recording that no cow crossed or a file whose record was deleted, and
            `failed` a file that was unusable, wholly or partly.
        observation_ids: Its records in the herd file. A lane recording has one for each cow.
        error: Why it failed.
    """

    path: Path
    status: Literal["stored", "skipped", "failed", "empty"]
    observation_ids: tuple[int, ...] = ()
    error: InputError | None = None


@dataclass(frozen=True)
class IngestionSummary:
    observations: dict[int, Observation]
    """As stored, by id: those of the files, and earlier ones that they have made suspect."""
    files: list[FileOutcome]
    tag_report: TagReport | None


@expand_overrides
def ingest_files(
    paths: Paths,
    herd: PathLike,
    *,
    entries: Iterable[ManifestEntry] = (),
    model: PathLike | None = None,
    rfid: PathLike | None = None,
    tags: PathLike | None = None,
    overrides: Overrides = (),
    on_progress: Callable[[float, int], None] | None = None,
) -> IngestionSummary:
    """Screen `paths` into the herd file `herd`, as `screen` does, but render nothing.

    Args:
        paths: Camera files and directories.
        herd: The herd file, which is created if it is missing.
        entries: The cow of some files. The others are identified by their names or by `rfid`.
        model: A model directory.
        rfid: A tag reader's log.
        tags: A sheet that maps electronic tags to cow numbers.
        overrides: `key=value` settings.
        on_progress: Receives the files measured so far, which may be a fraction, and their total.
            It is called from worker threads.

    Raises:
        InputError: `herd`, `rfid` or `tags` is unusable. An unusable camera file is an outcome.
        UsageError: A path does not exist, or a setting is invalid.
    """
    config, model_directory = model_store.load_run_config(overrides, model)
    inputs, excluded = read_identity_inputs(config, None, rfid, tags)
    all_files = list_input_files(paths, [*excluded, *list_herd_files(Path(herd))])
    files = exclude_visible_light_images(all_files, ())
    manifest = {make_file_key(entry.path): entry for entry in entries}
    listed = {key: path for path in files if (key := make_file_key(path)) in manifest}
    pipeline = Pipeline(config, model_directory)
    keys = pipeline.group_files(list(listed.values()), {key: manifest[key] for key in listed})
    keys += pipeline.group_files([path for path in files if make_file_key(path) not in listed])
    setup = ingestion.create_setup(pipeline)
    with Herd(Path(herd), config, create=True) as db:
        measured, report = ingestion.measure_run(pipeline, db, keys, inputs, on_progress)
        result = db.add_observations(measured, setup)
    if on_progress:  # an unreadable file reports no progress
        on_progress(len(files), len(files))
    ids, errors = defaultdict[Path, list[int]](list), dict[Path, InputError]()
    for observation, record_id in result.placements:
        errors |= {error.path: error for error in observation.errors}
        for path in observation.files:
            ids[path].append(record_id)

    def describe_file(path: Path) -> FileOutcome:
        if path in errors:
            return FileOutcome(path, "failed", tuple(ids[path]), errors[path])
        if ids[path]:
            return FileOutcome(path, "stored", tuple(ids[path]))
        return FileOutcome(path, "empty" if path in files else "skipped")

    return IngestionSummary(result.observations, list(map(describe_file, all_files)), report)
