"""Reads a manifest: the farm, cow, side, view, quarter and time of each file."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import cache
from pathlib import Path
from typing import Any

from mastiframe.domain.anatomy import (
    POSITION_WORDS,
    REAR_VIEW_WORDS,
    Quarter,
    View,
    infer_view,
    parse_location,
)
from mastiframe.domain.file_names import find_region_words, parse_file_identity, parse_file_view
from mastiframe.domain.identity import CowKey, is_placeholder_id, make_cow_key
from mastiframe.io.paths import PICTURE_SUFFIX, make_file_key
from mastiframe.io.tables import Sheet, read_table
from mastiframe.io.tables.delimited import MISSING_VALUES

_FILLER_WORDS = re.compile(r"\b(from|view|side|quarters?|lateral|both|all|close-? ?up)\b")
_ANNOTATION_SUFFIXES = (".json", PICTURE_SUFFIX)

_Location = tuple[str | None, View | None, Quarter | None]


@dataclass(frozen=True)
class ManifestEntry:
    """One file. `cow` is empty if its cell is. `view` is set only for a rear view."""

    path: Path
    cow: str
    side: str | None = None
    time: datetime | date | None = None
    farm: str = ""
    view: View | None = None
    quarter: Quarter | None = None
    """Set for a close-up of one quarter."""

    @property
    def cow_key(self) -> CowKey:
        """See `Observation.cow_key`."""
        return make_cow_key(self.cow, self.farm)


def _parse_location_cells(text: str) -> _Location:
    """Parse the tab-separated view, side and quarter cells. Raises `ValueError`."""
    cells = ["" if cell.lower() in MISSING_VALUES else cell for cell in text.split("\t")]
    view, side, quarter = (_FILLER_WORDS.sub("", cell.lower()).strip() for cell in cells)
    rear_words = REAR_VIEW_WORDS | {"back", "caudal", "posterior"}
    is_rear = view in rear_words or (not view and (side or quarter) in rear_words)
    if view in rear_words or view == "front" or (find_region_words(view) and " " not in view):
        view = ""
    parts = [part for part in (view, side, quarter) if part]
    parts = [part for part in parts if not (is_rear and part in rear_words)]
    parsed_side, parsed_quarter = parse_location(", ".join(parts))
    stated = " and ".join(repr(cell) for cell in cells if cell)
    positions = " ".join(POSITION_WORDS.values()).split()
    if not all(parsed_side and (parse_location(p)[0] or p in positions) for p in parts):
        raise ValueError(f"{stated} is not one of left, right, rear, LF, RF, LR and RR")
    if is_rear and parsed_quarter and parsed_quarter.is_fore:
        raise ValueError(f"{stated} conflict, since a rear view shows only LR and RR")
    return parsed_side, View.REAR if is_rear else None, parsed_quarter


def _read_locations(sheet: Sheet) -> list[_Location]:
    view, side, quarter = map(sheet.find_column, ("view", "side", "quarter"))
    columns = (view, None if side == quarter else side, quarter)
    cells = [
        "\t".join(cell.replace("\t", " ") for cell in row)
        for row in zip(*map(sheet.get_cells, columns), strict=True)
    ]
    return sheet.convert_cells(view or side, _parse_location_cells, cells)


def _complete_from_name(entry: ManifestEntry) -> ManifestEntry:
    """Take from the file's name what its row leaves open, unless the two disagree."""
    identity = parse_file_identity(entry.path.stem)
    if entry.view or entry.quarter:
        return entry
    if identity and identity.side and entry.side in (None, identity.side):
        return replace(entry, side=identity.side, quarter=identity.quarter)
    return replace(entry, view=parse_file_view(entry.path.stem))


def _list_short_names(path: Path) -> Iterator[str]:
    """Yield `flir0101` and `101` for `FLIR0101.jpg`."""
    yield path.stem.casefold()
    if len(numbers := re.findall(r"\d+", path.stem)) == 1:
        yield numbers[0].lstrip("0")


def _resolve_paths(sheet: Sheet, files: Sequence[Path]) -> Iterator[Path | None]:
    """Yield each row's file. A cell may omit the extension, or give only the name's number."""

    @cache
    def index_files(directory: Path) -> Mapping[str, list[Path]]:
        candidates = files
        if not files and directory.is_dir():
            candidates = sorted(filter(Path.is_file, directory.iterdir()))
        elif directory != sheet.path.parent:
            candidates = [file for file in files if file.parent.resolve() == directory.resolve()]
        index = defaultdict(list)
        for file in candidates:
            if file.suffix.lower() not in _ANNOTATION_SUFFIXES and file.name != sheet.path.name:
                for name in set(_list_short_names(file)):
                    index[name].append(file)
        return index

    for row, path in enumerate(sheet.parse_paths(sheet.find_column("file"))):
        if path is None or path.is_file():
            yield path
            continue
        number = re.fullmatch(r"0*(\d*)(?:\.0)?", path.name)
        matches = index_files(path.parent).get(number[1] if number else path.name.casefold(), [])
        if matches[1:]:
            cause = f"{path.name} could be {matches[0]} or {matches[1]}; give its full path"
            raise sheet.make_row_error(row, cause)
        yield matches[0] if matches else path


def _merge_entries(first: ManifestEntry, second: ManifestEntry) -> ManifestEntry | None:
    """Combine two rows of one file, such as one per quarter. Return None if they conflict."""
    if (first.cow_key, first.time) != (second.cow_key, second.time):
        return None
    if (first.side, first.view, first.quarter) == (second.side, second.view, second.quarter):
        return first
    view = infer_view({entry.quarter for entry in (first, second) if entry.quarter})
    if view == View.REAR or first.view == second.view == View.REAR:
        return replace(first, side=None, view=View.REAR, quarter=None)
    return replace(first, quarter=None) if view else None


def read_manifest(
    path: Path, options: Mapping[str, Any] | None = None, files: Sequence[Path] = ()
) -> dict[str, ManifestEntry]:
    """Return the entries by `make_file_key`. Raises `InputError` for an invalid row.

    `options` is the `sheet` section. A shortened name is looked up in `files`, the inputs of the
    run, or if there are none in its directory.
    """
    sheet = read_table(path, ("file", "cow"), options)
    cows = sheet.parse_cow_ids(sheet.find_column("cow"))
    farms = sheet.parse_farms(sheet.find_column("farm"))
    has_farms, make_error = any(farms), sheet.make_row_error
    entries: dict[str, ManifestEntry] = {}
    columns = _resolve_paths(sheet, files), cows, _read_locations(sheet), sheet.parse_times(), farms
    for row, (file, cow, (side, view, quarter), time, farm) in enumerate(
        zip(*columns, strict=True)
    ):
        if not file:
            raise make_error(row, "the file cell is empty; fill it in or remove the row")
        cow = "" if is_placeholder_id(cow) else cow
        if cow and has_farms and not farm:
            raise make_error(row, "the farm cell is empty, but other rows have one; fill it in")
        entry = _complete_from_name(ManifestEntry(file, cow, side, time, farm, view, quarter))
        first = entries.setdefault(file_key := make_file_key(file), entry)
        if bool(first.cow) != bool(cow):
            entries[file_key] = entry if cow else first
        elif merged := _merge_entries(first, entry):
            entries[file_key] = merged
        else:
            raise make_error(row, f"{file.name} is already listed with other details; keep one")
    return entries
