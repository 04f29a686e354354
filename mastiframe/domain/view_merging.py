"""Reduces the side view and the rear view of one side and visit to one result."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

from mastiframe.domain.anatomy import View, is_quarter_feature
from mastiframe.domain.clocks import compute_interval
from mastiframe.domain.observations import Observation, sort_by_urgency


def _compute_gap(first: Observation, second: Observation) -> timedelta:
    if first.time and second.time:
        return compute_interval(first.time, second.time)
    return timedelta(0) if first.time == second.time else timedelta.max


def _merge_pair(side_view: Observation, rear_view: Observation) -> Observation:
    main, other = sort_by_urgency([side_view, rear_view])
    view_name = "From behind" if other is rear_view else "From the side"
    quarter_features = {name: v for name, v in other.features.items() if is_quarter_feature(name)}
    return replace(
        main,
        files=main.files + other.files,
        features={**quarter_features, **main.features},
        frames=main.frames + other.frames,
        notes=(*main.notes, f"{view_name}, {other.verdict}: {other.reason}"),
        errors=main.errors + other.errors,
        pictures=main.pictures + other.pictures,
    )


def merge_views(observations: Sequence[Observation], max_interval: timedelta) -> list[Observation]:
    """Return decided `observations` with each rear view merged into the side view of its visit.

    The views are decided separately, since their temperatures are not comparable. The result is
    the one with the worse verdict, with the other's files and pictures, and its verdict as a note.
    """
    results: list[Observation | None] = list(observations)
    side_indices = defaultdict[object, list[int]](list)
    if any(observation.view == View.REAR for observation in observations):
        for index, observation in enumerate(observations):
            if observation.is_known and observation.side and observation.view != View.REAR:
                side_indices[observation.cow_key, observation.side].append(index)
    for index, rear_view in enumerate(observations):
        if rear_view.view != View.REAR or not rear_view.is_known:
            continue
        indices = side_indices[rear_view.cow_key, rear_view.side]
        gaps = [(_compute_gap(rear_view, observations[other]), other) for other in indices]
        if gaps and min(gaps)[0] <= max_interval:
            indices.remove(other := min(gaps)[1])
            results[max(index, other)] = None
            results[min(index, other)] = _merge_pair(observations[other], rear_view)
    return [observation for observation in results if observation]
