"""The one definition of cow identity. Keys are for comparison; users see the id as typed."""

import re
import unicodedata
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

# `7.000` is excluded, because it is 7000 where the point separates thousands.
_WHOLE_NUMBER = re.compile(r"(?![1-9]\d{0,2}\.000$)(\d+)(?:[.,]00?|\.0+)?")
_GROUPED_THOUSANDS = re.compile(r"[1-9]\d{0,2}(?: \d{3})+")
_SPACE_BESIDE_NON_DIGIT = re.compile(r"(?<!\d) | (?!\d)")
_MIN_EAR_TAG_DIGITS = 9
_PLACEHOLDER = re.compile(r"\W*|#?n/?a|nan|null|none|unknown|no(?:tag|id|read)")


class CowKey(NamedTuple):
    """Normalized ids: two records are of one cow if their keys are equal. See `make_cow_key`."""

    farm: str
    """Empty if no farm was stated."""
    cow: str


class IdentitySource(StrEnum):
    """Where an observation's cow id came from."""

    MANIFEST = "manifest"
    FILE_NAME = "file_name"
    RFID = "rfid"
    PLUGIN = "plugin"
    """Another identifier than the built-in ones."""
    TABLE = "table"
    EDIT = "edit"
    """An edit of the herd file named a record that had no cow."""
    UNRECORDED = "unrecorded"
    """The cow is known, but the source was not stored, as in a format-1 herd file."""
    NONE = "none"
    """The id is only a file stem or a line number, and could be any cow."""


def _fold_text(text: str) -> str:
    """Fold case, Unicode forms, digits, dashes and whitespace; drop invisible characters."""
    if not text.isascii():
        characters = []
        for character in unicodedata.normalize("NFKC", text):
            category = unicodedata.category(character)
            if category == "Nd":
                characters.append(str(unicodedata.decimal(character)))
            elif category != "Cf":
                characters.append("-" if category == "Pd" else character)
        text = unicodedata.normalize("NFKC", "".join(characters).casefold())
    return " ".join(text.casefold().split())


def is_ear_tag(cow_id: str) -> bool:
    """Whether `cow_id` is as long as an official tag, which no other farm's cow has."""
    return sum(map(str.isdigit, cow_id)) >= _MIN_EAR_TAG_DIGITS


def normalize_cow_id(text: str) -> str:
    """Return the comparison form of the cow id `text`.

    `7`, `007` and `7.0` are equal, and so are `DE 05 123 45678` and `de0512345678`. No id is
    parsed as a number, so `12.10` differs from `12.1` and long tags keep every digit. In a short
    id a space between digits is significant: `1 23` differs from `12 3`.
    """
    cow_id = _SPACE_BESIDE_NON_DIGIT.sub("", _fold_text(text))
    if _GROUPED_THOUSANDS.fullmatch(cow_id) or is_ear_tag(cow_id):
        cow_id = cow_id.replace(" ", "")
    if match := _WHOLE_NUMBER.fullmatch(cow_id):
        return match[1].lstrip("0") or "0"
    return cow_id


def is_placeholder_id(text: str) -> bool:
    """Whether `text`, such as `?` or `unknown`, stands for any cow whose id was not read."""
    return _PLACEHOLDER.fullmatch(normalize_cow_id(text)) is not None


def normalize_farm_id(text: str | None) -> str:
    """Return the comparison form of the farm id `text`, which is empty for no farm."""
    return normalize_cow_id(text or "")


@lru_cache(maxsize=1 << 16)
def make_cow_key(cow: str, farm: str | None = "") -> CowKey:
    """Return the key of `cow` on `farm`, both as typed."""
    return CowKey(normalize_farm_id(farm), normalize_cow_id(cow))
