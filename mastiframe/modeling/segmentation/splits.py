"""Splits that keep each cow, video or stated group on one side."""

from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np

from mastiframe.domain.annotations import OutlinedFrame
from mastiframe.errors import UsageError

_INFERRED_GROUP_COUNT = 5


def has_known_group(frame: OutlinedFrame) -> bool:
    """Whether the data states the frame's cow, video or group."""
    return bool(frame.group) and not frame.is_group_inferred


def _infer_groups(frames: list[OutlinedFrame]) -> list[OutlinedFrame]:
    """Cameras number files in time order, so consecutive names without a group form one."""
    ungrouped_paths = defaultdict(list)
    for frame in frames:
        if frame.group is None and frame.split is None:
            ungrouped_paths[frame.dataset].append(frame.path)
    groups = {
        path: f"{dataset} stretch {index * _INFERRED_GROUP_COUNT // len(paths) + 1}"
        for dataset, paths in ungrouped_paths.items()
        for index, path in enumerate(sorted(paths))
    }
    return [
        replace(f, group=groups[f.path], is_group_inferred=True) if f.path in groups else f
        for f in frames
    ]


def assign_splits(frames: list[OutlinedFrame], val_share: float, seed: int) -> list[OutlinedFrame]:
    """Keep the splits that the data states, and assign the other groups at random."""
    frames = _infer_groups(frames)
    splits: dict[str | None, str | None] = {}
    for frame in (frame for frame in frames if frame.group and frame.split):
        if splits.setdefault(frame.group, frame.split) != frame.split:
            raise UsageError(
                f"{frame.group} has frames in both {splits[frame.group]} and {frame.split} (see "
                f"{frame.path}), which would inflate the scores; move them into one split"
            )
    sizes = Counter(f.group for f in frames if f.group and f.group not in splits)
    val_deficit = val_share * sizes.total()
    for index, group in enumerate(np.random.default_rng(seed).permutation(sorted(sizes)).tolist()):
        splits[group] = "val" if index > 0 and val_deficit > 0 else "train"
        val_deficit -= sizes[group] if splits[group] == "val" else 0
    return [replace(frame, split=frame.split or splits[frame.group]) for frame in frames]
