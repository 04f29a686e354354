"""`run.json`: the inputs and the environment of a run."""

import json
import platform
from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cache, lru_cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from stat import S_ISREG
from typing import Any

from mastiframe.config.registry import list_plugins
from mastiframe.io.cache import hash_file
from mastiframe.io.paths import list_files

RUN_FILE = "run.json"
SUPERSEDED_DIRECTORY = ".superseded"
"""Where a sweep keeps the earlier runs of jobs that it repeated."""
_PACKAGES = (
    "numpy", "opencv-python-headless", "openvino", "torch", "timm", "hydra-core",
    "scikit-learn", "imbalanced-learn", "xgboost-cpu", "xgboost", "scipy", "pillow",
)  # fmt: skip


@cache
def get_version(package: str) -> str | None:
    """Return the installed version of the distribution `package`, or None."""
    with suppress(PackageNotFoundError):
        return version(package)
    return None


def get_package_versions() -> dict[str, str]:
    """Return the versions of every plugin's package, and of the libraries that affect results."""
    packages = (*(component.package for component in list_plugins()), *_PACKAGES)
    return {package: installed for package in packages if (installed := get_version(package))}


@lru_cache(100_000)  # The jobs of a sweep share their inputs.
def _hash_file_version(path: Path, size: int, mtime_ns: int, ctime_ns: int) -> str:
    return hash_file(path)[0]


def hash_files(paths: Iterable[Path]) -> dict[str, str | None]:
    """Return the SHA-256 of each file at or below `paths`, or None if it is unreadable.

    Keys start at the last component of each of `paths`, so that they reveal no home directory.
    """
    hashes: dict[str, str | None] = {}
    occurrences: Counter[str] = Counter()
    for root in paths:
        for file in list_files(root) if root.is_dir() else [root]:
            name = (root.resolve().name / file.relative_to(root)).as_posix()
            occurrences[name] += 1
            if occurrences[name] > 1:
                name += f" ({occurrences[name]})"
            hashes[name] = None
            with suppress(OSError):  # The run itself reports it.
                if S_ISREG((status := file.stat()).st_mode):
                    cache_key = status.st_size, status.st_mtime_ns, status.st_ctime_ns
                    hashes[name] = _hash_file_version(file.absolute(), *cache_key)
    return hashes


def describe_job(
    verb: str, paths: Iterable[Path | None], overrides: Collection[str]
) -> dict[str, Any]:
    """Return `verb`, the `overrides` that affect results, and the hashes of `paths`."""
    settings = [item for item in overrides if not item.startswith(("workers=", "cluster="))]
    return {"verb": verb, "overrides": settings, "inputs": hash_files(filter(None, paths))}


def serialize_run(job: dict[str, Any], seed: int, **fields: Any) -> str:
    """Return the text of `RUN_FILE`: `fields`, `seed`, the installed versions and `job`."""
    versions = {"python": platform.python_version(), "packages": get_package_versions()}
    return json.dumps({**fields, "seed": seed, **versions, "job": job}, indent=2) + "\n"
