"""`segment`: masks, and Labelme files to correct."""

import logging
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from mastiframe.api.decorators import Overrides, expand_overrides
from mastiframe.domain.file_names import make_frame_stem, make_unique_stem
from mastiframe.domain.frames import REGIONS
from mastiframe.errors import InputError, UsageError
from mastiframe.io.annotations.labelme import Labelme, encode_proposal
from mastiframe.io.annotations.picture_check import has_image_mismatch
from mastiframe.io.images import encode_image
from mastiframe.io.output_lock import lock_output
from mastiframe.io.paths import PathLike, Paths
from mastiframe.io.writers import check_output_paths, write_files, write_run
from mastiframe.pipeline import model_store
from mastiframe.pipeline.discovery import find_input_files
from mastiframe.pipeline.frame_reader import RecordingReader
from mastiframe.pipeline.segmented_clip import SegmentedClip
from mastiframe.reporting.result_lists import FileList
from mastiframe.sdk.concurrency import resolve_worker_count
from mastiframe.sdk.progress import show_progress
from mastiframe.sdk.protocols import Clip

log = logging.getLogger("mastiframe")


@dataclass
class SegmentationResult:
    """What `segment` did with one file."""

    path: Path
    written: list[Path] = field(default_factory=list)
    """The Labelme files that were written. Each has its mask beside it."""
    kept: list[Path] = field(default_factory=list)
    """Outlines that were already there, and may hold corrections."""
    error: InputError | None = None


def _make_output_stems(files: Sequence[Path]) -> list[str]:
    """Return each file's stem, with a digest of its path where two stems collide."""
    counts = Counter(path.stem.casefold() for path in files)
    return [p.stem if counts[p.stem.casefold()] == 1 else make_unique_stem(p) for p in files]


def _select_frame_indices(clip: Clip, count: int) -> list[int]:
    """Spread `count` indices over the frames that show each region, or else over all."""
    has_region = np.array([[label in mask for label in REGIONS.values()] for _, mask in clip])
    pools = [np.flatnonzero(c) for c in has_region.T if c.any()] or [np.arange(len(clip))]
    parts = [part for pool in pools for part in np.array_split(pool, max(count // len(pools), 1))]
    return sorted({int(part[len(part) // 2]) for part in parts if len(part)})[:count]


def _write_annotation(clip: Clip, index: int, target: Path, result: SegmentationResult) -> None:
    outlines, mask_file = (target.with_name(target.name + end) for end in (".json", ".png"))
    if outlines.exists():
        if has_image_mismatch(Labelme.read_file(outlines), clip[index][0]):
            cause = f"{outlines} outlines another picture; choose another --out"
            raise InputError(result.path, cause)
        result.kept.append(outlines)
        return
    if mask_file.exists():
        raise InputError(result.path, f"its mask would replace {mask_file}; choose another --out")
    frame, mask = clip[index]
    contents = encode_proposal(frame, mask, target.name, is_prediction=not clip.trusted)
    write_files(target.parent, {**contents, mask_file.name: encode_image(".png", mask)})
    result.written.append(outlines)


@expand_overrides
@lock_output
def segment(
    paths: Paths, out: PathLike, *, model: PathLike | None = None, overrides: Overrides = ()
) -> FileList[SegmentationResult]:
    """Write `STEM.png` and Labelme `STEM.json` for each still, and for chosen frames of a video.

    Nothing in `out` is ever replaced.
    """
    config, model_directory = model_store.load_run_config(overrides, model)
    workers = resolve_worker_count(config.workers)
    files = find_input_files(paths)
    if not files:
        raise UsageError("there are no files to segment; give a camera's files or their directory")
    check_output_paths(Path(out), (), overwrite=False)
    reader = RecordingReader(config.source)
    segmenter = model_store.load_segmenter(config, model_directory)
    write_run(Path(out), {})

    def segment_file(path: Path, stem: str) -> SegmentationResult:
        result = SegmentationResult(path)
        try:
            recording = reader.open(path)
            clip = SegmentedClip(
                recording,
                segmenter,
                frame_pool,
                workers,
                lambda frames: None,
                requires_palette=True,
            )
            if len(clip) == 1:
                _write_annotation(clip, 0, Path(out, stem), result)
            else:
                for index in _select_frame_indices(clip, config.segment.frames_per_video):
                    _write_annotation(clip, index, Path(out, make_frame_stem(stem, index)), result)
            if recording.damage:
                raise InputError(path, recording.damage)
        except InputError as error:
            log.error("%s", error)
            result.error = error
        advance(1)
        return result

    with (
        show_progress("Outlining", len(files)) as advance,
        ThreadPoolExecutor(workers) as file_pool,
        ThreadPoolExecutor(workers) as frame_pool,
    ):
        stems = _make_output_stems(files)
        return FileList(file_pool.map(segment_file, files, stems, buffersize=4 * workers))
