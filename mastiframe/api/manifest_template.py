"""`write_manifest`: a manifest to fill in from the notepad, with the files and their times."""

import logging
import os
from datetime import datetime
from pathlib import Path

from mastiframe.api.decorators import Overrides, expand_overrides
from mastiframe.config.overrides import compose_config
from mastiframe.domain.clocks import is_plausible_time
from mastiframe.domain.file_names import parse_file_identity
from mastiframe.errors import InputError, UsageError
from mastiframe.io.paths import PathLike, parse_existing_paths
from mastiframe.io.writers import format_csv, write_files
from mastiframe.pipeline.discovery import find_input_files
from mastiframe.pipeline.frame_reader import RecordingReader

_COLUMNS = ("file", "time", "cow", "view", "quarter")

log = logging.getLogger("mastiframe")


@expand_overrides
def write_manifest(
    directory: PathLike, out: PathLike | None = None, *, overrides: Overrides = ()
) -> Path:
    """Write one row for each camera file below `directory`, in the order of capture.

    `cow`, `view` and `quarter` are blank unless the file's name states them. An unreadable file
    is logged and left out.

    Args:
        directory: The directory of the pictures.
        out: The CSV file to write; by default `manifest.csv` in `directory`.
        overrides: `key=value` settings, such as those of the `source`.

    Returns:
        The path of the manifest.

    Raises:
        UsageError: `out` exists, or `directory` holds no camera file.
    """
    [root] = parse_existing_paths(directory)
    if not root.is_dir():
        raise UsageError(f"{root} is not a directory; give the one that holds the pictures")
    target = root / "manifest.csv" if out is None else Path(out)
    if target.exists():
        raise UsageError(f"{target} already exists, and may be filled in; choose another --out")
    reader, rows = RecordingReader(compose_config(overrides).source), []
    for path in find_input_files(root):
        try:
            time = reader.read_first_frame(path).time
        except InputError as error:
            log.warning("%s (left out)", error)
            continue
        name = Path(os.path.relpath(path, target.parent)).as_posix()
        # A leading `./` keeps a spreadsheet from taking a name such as `-1.jpg` for a formula.
        row = {"file": name if name[0].isalnum() or name[0] == "." else f"./{name}", "time": ""}
        if isinstance(time, datetime) and is_plausible_time(time):
            row["time"] = f"{time:%Y-%m-%d %H:%M:%S}"
        if identity := parse_file_identity(path.stem):
            row |= {"cow": identity.cow, "quarter": identity.quarter or ""}
            row["view"] = "" if identity.quarter else identity.view or identity.side or ""
        rows.append(row)
    if not rows:
        raise UsageError(f"{root} holds no camera file; give the directory of the pictures")
    rows.sort(key=lambda row: (not row["time"], row["time"]))
    # The byte order mark makes Excel read the file names as UTF-8.
    write_files(target.parent, {target.name: "\ufeff" + format_csv(_COLUMNS, rows)})
    return target
