"""The cows, rows and frames that a model was trained on, in either stored format.

A classifier stores hashes in `HASH_FILE`, so that its directory names no cow. A segmenter lists its
frames in `SPLITS_FILE`.
"""

import io
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from hashlib import blake2b
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from mastiframe.domain.annotations import OutlinedFrame
from mastiframe.domain.identity import CowKey, is_ear_tag, make_cow_key, normalize_cow_id
from mastiframe.errors import InputError, UsageError
from mastiframe.io.tables import read_table
from mastiframe.io.writers import format_csv, unescape_csv_formula
from mastiframe.modeling.datasets.dataset import Finding, LabeledDataset
from mastiframe.modeling.datasets.duplicates import hash_rows, mark_shared_rows, shuffle_columns
from mastiframe.modeling.datasets.training_set import BoolMask
from mastiframe.sdk.progress import track_progress

HASH_FILE, SPLITS_FILE = "seen.npy", "splits.csv"
EARLIER_SPLIT = "earlier"
"""The split of a frame that only the initial model was trained on."""
_SPLITS_COLUMNS = ("dataset", "file", "group", "split", "fingerprint", "cow", "farm")
_ANY_FARM = "\0"
_MAX_ID_DIGITS = 15
_MAX_CHANCE_REPEAT_SHARE = 0.001
_NEIGHBOR_OFFSETS = (-3, -2, -1, 1, 2, 3)
_MIN_HIT_RATIO, _MAX_P_VALUE = 1.2, 1e-3


def _hash_text(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(errors="replace"), digest_size=8).digest())


def _hash_cow(farm: str, cow: str) -> int:
    return _hash_text(f"{farm}\0{cow}")


def _list_spellings(typed: str, cow: str) -> set[str]:
    """Return likely typed forms of the normalized id `cow`; format 1 hashed the text as typed."""
    spellings = {typed, cow, typed.replace(" ", "")}
    if cow.isdecimal():
        spellings |= {cow.zfill(width) for width in range(_MAX_ID_DIGITS + 1)}
        spellings |= {f"{cow}.0", f"{cow}.00", f"{cow},0", f"{cow[:3]} {cow[3:]}"}
        spellings.add(f"{cow[:-3]} {cow[-3:]}")
    elif prefix := cow.rstrip("0123456789"):
        spellings.add(f"{prefix} {cow[len(prefix) :]}")
    return {case(text) for text in spellings for case in (str, str.lower, str.upper, str.title)}


def _hash_cows(keys: Iterable[CowKey]) -> set[int]:
    return {_hash_cow(farm, key.cow) for key in set(keys) for farm in (key.farm, _ANY_FARM)}


def _has_cow(stored: set[int], key: CowKey) -> bool:
    """Whether `stored` has the cow. A cow with no farm may belong to any farm."""
    farms = (key.farm, "") if key.farm else (_ANY_FARM,)
    return any(_hash_cow(farm, key.cow) in stored for farm in farms)


def _list_identified_keys(dataset: LabeledDataset, mask: Any = True) -> set[CowKey]:
    return set(compress(dataset.cow_keys, np.full(len(dataset), mask & dataset.has_cow_id)))


def _has_excess_shared_ids(cows: set[str], stored: set[int]) -> bool:
    """Whether far more of `cows` than of the numbers beside theirs are ids of training cows."""
    from scipy.stats import binom

    neighbors = [
        f"{match[1]}{number:0{len(match[2]) if match[1] else 0}d}"
        for cow in cows
        if (match := re.fullmatch(r"(.*?)(\d{1,15})", cow))
        for offset in _NEIGHBOR_OFFSETS
        if (number := int(match[2]) + offset) > 0
    ]
    hit_count, neighbor_hit_count = (
        sum(_hash_cow(_ANY_FARM, cow) in stored for cow in ids) for ids in (cows, neighbors)
    )
    chance = (neighbor_hit_count + 1) / (len(neighbors) + 2)
    is_common = hit_count / len(cows) > _MIN_HIT_RATIO * chance
    return is_common and bool(binom.sf(hit_count - 1, len(cows), chance) < _MAX_P_VALUE)


def _mark_renamed_farms(dataset: LabeledDataset, stored: set[int], is_seen: BoolMask) -> BoolMask:
    """Return whether each case is a training cow whose farm has since been renamed.

    The id alone shows that if it is an official ear tag. Otherwise the farm must have a training
    row or image (`is_seen`), or share more ids with the training data than two farms would.
    """
    cows_by_farm = defaultdict(set)
    for key in _list_identified_keys(dataset):
        cows_by_farm[key.farm].add(key.cow)
    farms_with_content = {key.farm for key in compress(dataset.cow_keys, is_seen)}
    seen_keys = set()
    for farm, cows in cows_by_farm.items():
        is_renamed = not any(_hash_cow(farm, cow) in stored for cow in cows) and (
            farm in farms_with_content or _has_excess_shared_ids(cows, stored)
        )
        seen_keys |= {
            (farm, cow)
            for cow in cows
            if (is_renamed or is_ear_tag(cow)) and _hash_cow(_ANY_FARM, cow) in stored
        }
    return np.array([key in seen_keys for key in dataset.cow_keys]) & dataset.has_cow_id


def _hash_distinctive_rows(dataset: LabeledDataset, feature_names: Sequence[str]) -> set[int]:
    """Return the hashes of the feature rows, unless another cow could repeat one by chance."""
    matrix = dataset.features.select_columns(feature_names)
    if mark_shared_rows(shuffle_columns(matrix), dataset.groups).mean() > _MAX_CHANCE_REPEAT_SHARE:
        return set()
    has_values = np.isnan(matrix).sum(axis=1) <= np.isnan(matrix).all(axis=0).sum()
    return set(hash_rows(matrix[has_values & ~mark_shared_rows(matrix, dataset.groups)]).tolist())


def serialize_hashes(dataset: LabeledDataset, feature_names: Sequence[str]) -> bytes:
    """Return the content of `HASH_FILE` for a model that uses `feature_names`."""
    hashes = _hash_distinctive_rows(dataset, feature_names)
    hashes |= {_hash_text(text) for texts in dataset.list_fingerprints() for text in texts}
    hashes |= _hash_cows(_list_identified_keys(dataset))
    np.save(stream := io.BytesIO(), np.array(sorted(hashes), np.uint64))
    return stream.getvalue()


def _mark_seen_cases(dataset: LabeledDataset, stored: set[int], names: Sequence[str]) -> BoolMask:
    """Return whether each case shares a cow, image or feature row with the training data."""
    cows = list(zip(dataset.cows, dataset.cow_keys, strict=True))
    seen_cows = {
        (typed, key)
        for typed, key in set(cows)
        if _has_cow(stored, key) or stored & set(map(_hash_text, _list_spellings(typed, key.cow)))
    }
    row_hashes = hash_rows(dataset.features.select_columns(names)).tolist()
    is_seen = np.array([row_hash in stored for row_hash in row_hashes])
    is_seen |= [not stored.isdisjoint(map(_hash_text, f)) for f in dataset.list_fingerprints()]
    is_seen |= _mark_renamed_farms(dataset, stored, is_seen)
    return is_seen | np.array([cow in seen_cows for cow in cows]) & dataset.has_cow_id


def select_test_cases(
    dataset: LabeledDataset, model: Path, feature_names: Sequence[str], includes_seen: bool
) -> tuple[BoolMask, list[Finding]]:
    """Return the cases on which to score the classifier in `model`, and the audit's findings."""
    try:
        stored = set(np.load(path := model / HASH_FILE, allow_pickle=False).tolist())
    except (OSError, ValueError, EOFError, TypeError) as error:
        raise InputError(path, "is missing or damaged; copy the model directory again") from error
    is_seen, findings = _mark_seen_cases(dataset, stored, feature_names), []
    unseen_keys = _list_identified_keys(dataset, ~is_seen)
    if count := sum(_hash_cow(_ANY_FARM, key.cow) in stored for key in unseen_keys):
        text = f"{count:,} cows have the id of a training cow from another farm, and were scored."
        findings.append(Finding(f"{text} If the farm was only renamed, give it its earlier name."))
    is_seen = np.isin(dataset.groups, dataset.groups[is_seen])
    subject = f"{is_seen.sum():,} observations of training cows"
    if includes_seen and is_seen.any():
        advice = "If they only share numbers with those, give both tables a farm column."
        findings.append(Finding(f"data.split=all scored {subject}. {advice}", is_leak=True))
    elif is_seen.any():
        advice = "data.split=all scores them too, as is right if they only share numbers"
        if is_seen.all():
            raise UsageError(f"the model was trained on all of these cows; give others. {advice}")
        findings.append(Finding(f"Left out {subject}; {advice}."))
    return ~is_seen | includes_seen, findings


class TrainingFrames:
    """Contains each frame that shares an image, cow or group with a training frame of `model`."""

    def __init__(self, model: Path | None) -> None:
        rows = []
        if model and (model / SPLITS_FILE).is_file():
            cells = read_table(model / SPLITS_FILE, _SPLITS_COLUMNS[:5]).columns
            for values in zip(*cells.values(), strict=True):
                rows.append(dict(zip(cells, map(unescape_csv_formula, values), strict=True)))
        self._rows = rows = [row for row in rows if row["split"] in ("train", EARLIER_SPLIT)]
        self._fingerprints = {row["fingerprint"] for row in rows}
        self._cows = _hash_cows(make_cow_key(r["cow"], r["farm"]) for r in rows if r.get("cow"))
        grouped_rows = (row for row in rows if row["group"] not in ("", row.get("cow")))
        self._groups = {(row["dataset"], normalize_cow_id(row["group"])) for row in grouped_rows}

    def __contains__(self, frame: OutlinedFrame) -> bool:
        return (
            (frame.dataset, normalize_cow_id(frame.group or "")) in self._groups
            or _has_cow(self._cows, make_cow_key(frame.cow, frame.farm))
            or (bool(self._rows) and frame.compute_fingerprint() in self._fingerprints)
        )

    def serialize_with(self, frames: Sequence[OutlinedFrame]) -> str:
        """Return the `SPLITS_FILE` of a model that continues training on `frames`.

        This loads every frame, so an invalid file is reported before training starts.
        """
        rows = [
            {**vars(frame), "file": frame.name, "fingerprint": frame.compute_fingerprint()}
            for frame in track_progress("Checking outlines", frames)
        ]
        reused = {row["fingerprint"] for row in rows if row["split"] == "train"}
        rows += [r | {"split": EARLIER_SPLIT} for r in self._rows if r["fingerprint"] not in reused]
        return format_csv(_SPLITS_COLUMNS, rows)
