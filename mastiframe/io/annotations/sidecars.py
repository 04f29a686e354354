"""Helpers for the files beside a dataset's images: parse errors, lists and mirrored paths."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath

from mastiframe import limits
from mastiframe.errors import InputError
from mastiframe.io.read_errors import translate_read_errors

PARSE_ERRORS = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError)
"""What parsing raises when an annotation file has an unexpected structure."""


@contextmanager
def translate_parse_errors(path: Path, format_name: str, advice: str) -> Iterator[None]:
    """Raise `InputError` for `path` in place of a read error or one of `PARSE_ERRORS`."""
    try:
        with translate_read_errors(path):
            yield
    except PARSE_ERRORS as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise InputError(path, f"not a usable {format_name} ({cause}); {advice}") from error


def parse_stored_path(text: str) -> Path:
    """Parse a path that an annotation tool wrote, with either directory separator."""
    return Path(PureWindowsPath(text).as_posix())


def read_lines(path: Path) -> list[str]:
    """Return the stripped lines of the text file `path`, blank ones included."""
    try:
        with translate_read_errors(path):
            text = limits.read_file(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(path, "is not UTF-8 text; save it as UTF-8") from error
    return [line.strip() for line in text.splitlines()]


def list_mirrored_paths(path: Path, root: Path, old_name: str, new_name: str) -> list[Path]:
    """Return `path` with one directory `old_name` renamed to `new_name`, the innermost first.

    If `path` is below `root`, only the directories below `root` count.
    """
    parts = path.parts
    first_index = len(root.parts) if path.is_relative_to(root) else 0
    return [
        Path(*parts[:index], new_name, *parts[index + 1 :])
        for index in reversed(range(first_index, len(parts) - 1))
        if parts[index] == old_name
    ]
