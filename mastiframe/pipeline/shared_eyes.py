"""Shares one eye measurement between the sides of a visit."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from mastiframe.domain.clocks import compute_interval
from mastiframe.domain.file_names import has_multiple_cow_directories
from mastiframe.domain.identity import IdentitySource
from mastiframe.domain.observations import Observation


def _compute_separation(first: Observation, second: Observation) -> timedelta | None:
    """Return the time between two observations, or None if it is unknown."""
    if isinstance(first.time, datetime) and isinstance(second.time, datetime):
        return compute_interval(first.time, second.time)
    if first.time != second.time or not (first.files and second.files):
        return None
    # As when files are joined: modification times count only within one directory.
    paths = first.files[0], second.files[0]
    if paths[0].parent != paths[1].parent or not all(path.exists() for path in paths):
        return None
    return timedelta(seconds=abs(paths[0].stat().st_mtime - paths[1].stat().st_mtime))


def _get_eye_bounds(observation: Observation) -> tuple[float, float]:
    features = observation.features
    if "delta_low_c" in features and "udder_low_c" in features:
        low_c = features["udder_high_c"] - features["delta_high_c"]
        return low_c, features["udder_low_c"] - features["delta_low_c"]
    eye_c = features["eye_c"]
    return features.get("eye_low_c", eye_c), features.get("eye_high_c", eye_c)


def _add_eye(observation: Observation, source: Observation) -> Observation:
    features, eye_c = observation.features, source.features["eye_c"]
    udder_c, (eye_low_c, eye_high_c) = features["udder_c"], _get_eye_bounds(source)
    added = {
        "eye_c": eye_c,
        "delta_c": udder_c - eye_c,
        "delta_low_c": features.get("udder_low_c", udder_c) - eye_high_c,
        "delta_high_c": features.get("udder_high_c", udder_c) - eye_low_c,
    }
    origin = source.files[0].name if source.files else "another picture"
    notes = (*observation.notes, f"Her eye was measured in {origin}, of the same visit.")
    return replace(observation, features={**features, **added}, missing=(), notes=notes)


def _describe_eye_use(source: Observation) -> str:
    if source.side:
        return f"No udder was found on her {source.side} side. The eye was used for her other side."
    return "This picture shows only her eye. It was used to judge her udder: see her other rows."


def share_eyes(observations: Sequence[Observation], max_interval: timedelta) -> list[Observation]:
    """Add to each udder without an eye that cow's nearest caution-free eye from another side."""
    result = list(observations)
    udder_indices, eye_indices = [], defaultdict(list)
    for index, observation in enumerate(observations):
        if observation.line is None and observation.is_valid and observation.is_known:
            if observation.eye_c is None:
                if observation.udder_c is not None:
                    udder_indices.append(index)
            elif not observation.cautions:
                eye_indices[observation.cow_key].append(index)
    for index in udder_indices:
        observation, candidates = observations[index], []
        for eye_index in eye_indices.get(observation.cow_key, ()):
            source = observations[eye_index]
            is_other_picture = (source.side, source.kind) != (observation.side, observation.kind)
            is_comparable = is_other_picture and source.scale == observation.scale
            is_stated = observation.identity_source != IdentitySource.FILE_NAME
            if is_comparable and (
                is_stated or not has_multiple_cow_directories([*observation.files, *source.files])
            ):
                interval = _compute_separation(observation, source)
                if interval is not None and interval <= max_interval:
                    candidates.append((interval, source.eye_c, eye_index))
        if candidates:
            source = observations[eye_index := min(candidates)[-1]]
            result[index] = _add_eye(observation, source)
            if source.udder_c is None:
                result[eye_index] = replace(source, missing=(_describe_eye_use(source),))
    return result
