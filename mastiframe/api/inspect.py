"""`inspect` and `read`: what a file holds."""

from pathlib import Path
from typing import Any

import numpy as np

from mastiframe.api.decorators import Overrides, expand_overrides
from mastiframe.config.overrides import compose_config
from mastiframe.domain.frames import Recording
from mastiframe.errors import InputError
from mastiframe.io.paths import PathLike, Paths
from mastiframe.io.read_errors import translate_read_errors
from mastiframe.pipeline.discovery import list_input_files
from mastiframe.pipeline.frame_reader import RecordingReader
from mastiframe.reporting.result_lists import FileList


@expand_overrides
def read(path: PathLike, *, overrides: Overrides = ()) -> Recording:
    """A file's frames, decoded on demand: `read("cow.seq")[0].celsius`."""
    return RecordingReader(compose_config(overrides).source).open(Path(path))


def _describe_recording(recording: Recording) -> dict[str, Any]:
    frame = recording[0]
    metadata: dict[str, Any] = {
        "format": recording.format,
        "radiometric": frame.celsius is not None,
        "frames": len(recording),
        "height": frame.shape[0],
        "width": frame.shape[1],
        **dict.fromkeys(("min_c", "max_c", "mean_c")),
        "approximate": frame.approximate,
        "error_c": round(frame.error_c, 4),
        "time": frame.time and frame.time.isoformat(),
        "parameters": dict(frame.parameters),
        "problem": frame.problem,
    }
    if frame.celsius is not None and (finite := frame.celsius[np.isfinite(frame.celsius)]).size:
        values = float(finite.min()), float(finite.max()), float(finite.mean(dtype=np.float64))
        for name, value in zip(("min_c", "max_c", "mean_c"), values, strict=True):
            metadata[name] = round(value, 4)
    return metadata | ({"error": recording.damage} if recording.damage else {})


@expand_overrides
def inspect(paths: Paths, *, overrides: Overrides = ()) -> FileList[dict[str, Any]]:
    """For each file its format, size and first frame's temperatures, or an `error`."""
    reader = RecordingReader(compose_config(overrides).source)
    files = FileList[dict[str, Any]]()
    for path in list_input_files(paths):
        try:
            with translate_read_errors(path):
                files.append({"path": str(path), **_describe_recording(reader.open(path))})
        except InputError as error:
            files.append({"path": str(path), "error": error.cause})
    return files
