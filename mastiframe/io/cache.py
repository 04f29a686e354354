"""Content hashes, and a disk cache keyed by them."""

import hashlib
import io
import json
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mastiframe.io.writers import write_files


def get_cache_directory() -> Path:
    from platformdirs import user_cache_path

    return Path(os.environ.get("MASTIFRAME_CACHE") or user_cache_path("mastiframe"))


def compute_digest(*parts: str | bytes) -> str:
    """Return 32 hexadecimal digits that identify the sequence `parts`."""
    hasher = hashlib.sha256()
    for part in parts:
        data = part.encode() if isinstance(part, str) else part
        hasher.update(len(data).to_bytes(8))
        hasher.update(data)
    return hasher.hexdigest()[:32]


def hash_file(path: Path, max_bytes: int = 2**62) -> tuple[str, int]:
    """Return the hexadecimal SHA-256 of the first `max_bytes` of `path`, and their count."""
    hasher = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(min(2**20, max_bytes - file.tell())):
            hasher.update(chunk)
        return hasher.hexdigest(), file.tell()


def cache_file(name: str, create_content: Callable[[], bytes]) -> Path:
    """Return the path of `name` in the cache. If absent, one process creates it."""
    from filelock import FileLock

    path = get_cache_directory() / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(".lock")):
            if not path.exists():
                write_files(path.parent, {path.name: create_content()})
    return path


def cache_array(key: str, compute: Callable[[], NDArray[Any]]) -> NDArray[Any]:
    """Return `compute()`, cached under `key`, the `compute_digest` of all its inputs."""

    def serialize_array() -> bytes:
        np.save(stream := io.BytesIO(), compute(), allow_pickle=False)
        return stream.getvalue()

    path = cache_file(f"features/{key[:2]}/{key}.npy", serialize_array)
    try:
        return np.load(path, allow_pickle=False)
    except (ValueError, EOFError):  # truncated by a power failure
        path.unlink(missing_ok=True)
        return cache_array(key, compute)


def cache_json(key: str, compute: Callable[[], Any]) -> Any:
    """Return `compute()`, cached under `key` if the cache is writable and JSON preserves it."""
    path = get_cache_directory() / "settings" / f"{key}.json"
    with suppress(OSError, ValueError):
        return json.loads(path.read_bytes())
    value = compute()
    with suppress(OSError, TypeError):
        if json.loads(text := json.dumps(value)) == value:
            write_files(path.parent, {path.name: text})
    return value
