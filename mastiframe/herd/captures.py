"""A capture is identified by its content, so that a renamed or copied file is stored once."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from mastiframe.io.cache import compute_digest, hash_file
from mastiframe.io.paths import make_file_key


class Capture(NamedTuple):
    digest: str
    path: str
    size: int


def escape_surrogates(text: object) -> str:
    """Return `text` in a form that SQLite can store. A file name may hold undecodable bytes."""
    return str(text).encode(errors="backslashreplace").decode()


def make_path_key(path: Path) -> str:
    """Return the text under which the herd file stores `path`."""
    return escape_surrogates(make_file_key(path))


def hash_capture(path: Path, max_bytes: int = 2**62) -> Capture:
    """Hash the first `max_bytes` of `path`, or its name if it is empty or unreadable."""
    key, digest, size = make_path_key(path), "", 0
    with suppress(OSError):  # measuring raises the same error, and reports it
        if path.is_file():
            digest, size = hash_file(path, max_bytes)
    return Capture(digest[:32] if size else compute_digest(key), key, size)
