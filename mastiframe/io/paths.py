"""Path arguments and directory listing."""

import os
from collections.abc import Iterable
from pathlib import Path
from unicodedata import normalize

from mastiframe import limits
from mastiframe.errors import UsageError

PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike]

RUN_MARKER = ".mastiframe"
"""Marks an output directory, which `list_files` skips."""
PICTURE_SUFFIX = ".picture"
"""Suffix of the PNG that `segment` writes for Labelme, which must not list it as an input."""
_SYSTEM_NAMES = {"thumbs.db", "ehthumbs.db", "desktop.ini", "icon\r", "__macosx", "@eadir"}
_SYSTEM_NAMES |= {"system volume information", "$recycle.bin", "lost+found"}


def parse_existing_paths(paths: Paths) -> list[Path]:
    """Return one path or several as a list. Raises `UsageError` if one does not exist."""
    parsed = list(map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths))
    for path in parsed:
        if not path.exists():
            raise UsageError(f"{path}: no such file or folder")
    return parsed


def _is_ignored(name: str) -> bool:
    return name.startswith((".", "~$")) or name.lower() in _SYSTEM_NAMES


def _raise_listing_error(error: OSError) -> None:
    raise UsageError(f"{error.filename}: cannot be listed ({error.strerror})")


def list_files(root: Path) -> list[Path]:
    """Return the files below `root`, sorted, without hidden and system files or earlier outputs.

    Raises `UsageError` if a directory is unreadable or deeper than `limits.MAX_NESTING`.
    """
    files, visited = [], set()
    for directory, children, names in os.walk(root, onerror=_raise_listing_error, followlinks=True):
        if (real_path := os.path.realpath(directory)) in visited:
            children.clear()
            continue
        visited.add(real_path)
        if len(Path(directory).parts) - len(root.parts) > limits.MAX_NESTING:
            cause = f"has directories nested more than {limits.MAX_NESTING} deep"
            raise UsageError(f"{root}: {cause}; give the directory that holds the files")
        children[:] = sorted(
            name
            for name in children
            if not _is_ignored(name) and not Path(directory, name, RUN_MARKER).exists()
        )
        files += [Path(directory, name) for name in names if not _is_ignored(name)]
    return sorted(files)


def make_file_key(path: Path) -> str:
    """Return a canonical string for `path`. macOS stores names in NFD, spreadsheets in NFC."""
    return normalize("NFC", str(path.parent.resolve() / path.name))
