"""Parses file and directory names: `1234_left.seq` is cow 1234's left side."""

import hashlib
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from mastiframe.domain.anatomy import REAR_VIEW_WORDS, Quarter, View, parse_location, parse_side

_POSITION = r"(?:(?:rear|hind|back|fore|front)[ _-]+)?"
_COW_AND_SIDE = re.compile(rf"(.+?)[ _-]+{_POSITION}(left|right)(?:[ _-].*)?", re.IGNORECASE)
# HL and HR are omitted, since HR is also "high resolution".
_CODES = "l r lf fl lr rl lh rf fr rr rh"
_LOCATION_WORDS = frozenset(("left", "right", *_CODES.split(), *REAR_VIEW_WORDS))
_FIRST_WORD = rf"{_POSITION}(?:left|right)|eye|udder|{'|'.join(sorted(REAR_VIEW_WORDS))}"
_COW_AND_SUFFIX = re.compile(rf"(.+?)[ _-]+((?:{_FIRST_WORD})(?:[ _-].*)?)", re.IGNORECASE)
# Drones and some cameras end every radiometric name in `_R`, so a code needs a plain id before it.
_COW_AND_CODE = re.compile(
    rf"([^\W\d_]*[ _-]?\d+)[ _-]+((?:{_CODES.replace(' ', '|')})(?:[ _-].*)?)", re.IGNORECASE
)
# No digit, a date, or a location: such files show many cows, and must not be joined.
_NON_COW_PREFIX = re.compile(
    r"\D*|(?:.*\D)?20\d\d([._-]?)(?:0\d|1[0-2])\1[0-3]\d|\d\d?[._-]\d\d?[._-]\d{2,4}"
    r"|(?:cam|camera|lane|gate|pen|barn|box|stall|day)[ _-]?\d+",
    re.IGNORECASE,
)
_NON_COW_DIRECTORIES = (
    "train",
    "val",
    "test",
    "images",
    "pictures",
    "thermal",
    "morning",
    "evening",
)
_FRAME_NUMBER = re.compile(r"_frame(\d{6,})$")

_DATE = (
    r"(?<!\d)(?:20\d\d(?P<separator>[._-]?)(?:0\d|1[0-2])(?P=separator)[0-3]\d"
    r"|\d\d?[._-]\d\d?[._-](?:20)?\d\d)(?!\d)"
)
_NUMBERED_NON_COWS = (
    "cam camera flir ir img image dsc dji pic photo video clip frame rec recording seq capture "
    "lane gate pen barn box stall stand parlor parlour robot ams vms unit station "
    "herd farm site group batch day week session milking visit run take test trial"
)
_NON_COW_NUMBER = re.compile(
    rf"{_DATE}|(?<![^\W\d_])(?:{_NUMBERED_NON_COWS.replace(' ', '|')})[ _-]?\d+", re.IGNORECASE
)
_COW_DIRECTORY = re.compile(r"cow[ _-]?\d+|\d{3,}", re.IGNORECASE)
_REGION_NAMES = "eye eyes head face udder udders teat teats auge euter"
_REGION_WORDS = frozenset(_REGION_NAMES.split())
# Any other word after the side, such as `Bella` or `b`, could be a cow or a counter.
_QUALIFIERS = (
    "side front fore rear hind back quarter view close closeup am pm morning evening before after "
    "pre post milking ir thermal raw radiometric retake again copy"
)
_DESCRIPTIVE_WORDS = _REGION_WORDS.union(_QUALIFIERS.split())


class FileIdentity(NamedTuple):
    """What a file name states. `quarter` is set for a close-up, and `view` only for a rear view."""

    cow: str
    side: str | None = None
    view: View | None = None
    quarter: Quarter | None = None


def is_possible_cow_name(name: str) -> bool:
    """True for the directory name `Bella`, and False for `left`, `day2` or a date."""
    is_date_or_location = any(map(str.isdigit, name)) and _NON_COW_PREFIX.fullmatch(name)
    return not (is_date_or_location or parse_side(name) or name.lower() in _NON_COW_DIRECTORIES)


def guess_cow_id(stem: str) -> str:
    """Return the prefix that `cow12_a` and `cow12_b` share, so that they stay in one fold."""
    prefix = re.match(r"\D*\d+", stem)
    return stem if prefix is None or _NON_COW_PREFIX.fullmatch(prefix[0]) else prefix[0]


def guess_cow_and_side(stem: str) -> tuple[str, str] | None:
    """Parse `COW_SIDE_anything`. The result is reliable enough for folds, but not for joining."""
    if (identity := parse_file_identity(stem)) and identity.side:
        return identity.cow, identity.side
    match = _COW_AND_SIDE.fullmatch(stem)
    is_cow = match and not _NON_COW_PREFIX.fullmatch(match[1])
    return (match[1], match[2].lower()) if match and is_cow else None


def _split_words(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", text.lower()))


def find_region_words(text: str) -> frozenset[str]:
    """Return the words of `text` that name a body region, such as `eye`."""
    return _REGION_WORDS & _split_words(text)


def parse_file_view(stem: str) -> View | None:
    """Return `View.REAR` if `stem` has a word such as `rear`, and no side."""
    words = _split_words(re.sub(r"\d+", " ", stem)) & _LOCATION_WORDS
    return View.REAR if words and words <= REAR_VIEW_WORDS else None


def parse_file_identity(stem: str) -> FileIdentity | None:
    """Parse a name such as `1234_left`, `1234_eye`, `1234_rear`, `1234_rear_left` or `1234_LH`.

    Return None unless the prefix is the only part of `stem` that could be a cow or a counter:
    in `A310_left_0042` either number could be the cow.
    """
    if not (match := _COW_AND_CODE.fullmatch(stem) or _COW_AND_SUFFIX.fullmatch(stem)):
        return None
    cow, suffix = match.groups()
    if _NON_COW_PREFIX.fullmatch(cow) or not re.search(r"\d", _NON_COW_NUMBER.sub("", cow)):
        return None
    # A day is neither a cow nor a counter, but `1-2-33` could be anything.
    suffix = re.sub(_DATE, lambda day: "" if re.search(r"20\d\d", day[0]) else day[0], suffix)
    words, view = _split_words(suffix), parse_file_view(suffix)
    side, quarter = parse_location(suffix)
    has_conflict = not (side or view) and words & _LOCATION_WORDS
    if has_conflict or not words <= _DESCRIPTIVE_WORDS | _LOCATION_WORDS:
        return None
    return FileIdentity(cow, side, view, quarter)


def has_multiple_cow_directories(paths: Iterable[Path]) -> bool:
    """Whether `paths` lie in two directories that are named like cows, such as `0042`."""
    return len({p.parent.name for p in paths if _COW_DIRECTORY.fullmatch(p.parent.name)}) > 1


def make_unique_stem(path: Path) -> str:
    """Return the stem with a digest of the absolute path, for files that share a stem."""
    return f"{path.stem}_{hashlib.sha256(bytes(path.absolute())).hexdigest()[:6]}"


def parse_frame_index(stem: str) -> int:
    """Return the index in a name from `make_frame_stem`, and 0 for any other name."""
    return int(match[1]) if (match := _FRAME_NUMBER.search(stem)) else 0


def make_frame_stem(stem: str, index: int) -> str:
    """Return the stem of the annotation file for frame `index` of the video `stem`."""
    return f"{stem}_frame{index:06d}"


def get_recording_stem(path: Path) -> str:
    """Return the stem of `path` without the suffix that `make_frame_stem` adds."""
    return _FRAME_NUMBER.sub("", path.stem)
