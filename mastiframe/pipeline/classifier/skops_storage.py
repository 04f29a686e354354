"""Store an estimator that has no array form, such as a plugin's, through skops."""

import logging
import sys
import warnings
from collections.abc import Callable, Mapping
from functools import cache
from importlib import import_module, metadata
from inspect import ismethod
from pathlib import Path
from typing import Any

from mastiframe.errors import InputError
from mastiframe.pipeline.classifier.skops_archive import SkopsArchive
from mastiframe.pipeline.classifier.skops_trust import find_untrusted_types
from mastiframe.pipeline.provenance import get_version

_map_distributions = cache(metadata.packages_distributions)

log = logging.getLogger("mastiframe")


def _import_skops() -> Any:
    """Importing skops imports all of scikit-learn, whose bridge to torch takes seconds to load."""
    bridge = "sklearn.externals.array_api_compat.torch"
    sys.modules.setdefault(bridge, None)  # type: ignore[arg-type]
    try:
        return import_module("skops.io")
    finally:
        if sys.modules[bridge] is None:
            del sys.modules[bridge]


def _drop_self_references(estimator: Any) -> None:
    """Early stopping leaves a copy of a bound method on the instance. skops stores no cycle."""
    nested = estimator.get_params().values() if hasattr(estimator, "get_params") else ()
    for owner in (estimator, *nested):
        for name, value in list(getattr(owner, "__dict__", {}).items()):
            if ismethod(value) and value.__func__ is getattr(type(owner), name, None):
                delattr(owner, name)


def dump_estimator(estimator: Any) -> bytes:
    """Return the skops archive of `estimator`. Raises `ValueError` if it could not be loaded."""
    skops = _import_skops()
    _drop_self_references(estimator)
    data = skops.dumps(estimator)
    if untrusted := find_untrusted_types(skops.get_untrusted_types(data=data)):
        raise ValueError(
            f"it holds {', '.join(sorted(untrusted))}, which a model directory may not name "
            "unless its component lists them in `trusts`"
        )
    return data


def get_library_versions(archive: SkopsArchive) -> dict[str, str]:
    """Return the installed version of each distribution whose private state is in `archive`."""
    packages = {node["__module__"].partition(".")[0] for node, _ in archive.iterate_nodes()}
    distributions = _map_distributions()
    names = {name for package in packages - {"numpy"} for name in distributions.get(package, ())}
    return {name: metadata.version(name) for name in sorted(names)}


def _describe_mismatches(archive: SkopsArchive, recorded: Mapping[str, str]) -> str:
    versions = dict(recorded)
    for node, _ in archive.iterate_nodes():  # Format 1 records no versions but this one.
        if node["__loader__"] == "DictNode" and "_sklearn_version" in node["content"]:
            versions["scikit-learn"] = archive.decode_node(node["content"]["_sklearn_version"])
    return ", ".join(
        f"{name} {version} (installed: {get_version(name) or 'none'})"
        for name, version in versions.items()
        if get_version(name) != version
    )


def load_estimator(
    path: Path,
    archive: SkopsArchive,
    libraries: Mapping[str, str],
    check_estimator: Callable[[Any], object],
) -> Any:
    """Construct the estimator in `archive`, which was read from `path`.

    `libraries` has the versions that wrote it. A failure to load, or in `check_estimator`, is
    attributed to a version mismatch if there is one.

    Raises:
        InputError: The archive names an untrusted type, or another version's state.
    """
    skops, mismatches = _import_skops(), _describe_mismatches(archive, libraries)
    type_names = skops.get_untrusted_types(data=archive.data)
    if untrusted := find_untrusted_types(type_names):
        raise InputError(
            path,
            f"holds {', '.join(sorted(untrusted))}, which no installed plugin lists in `trusts`; "
            "install or register the component that it was trained with"
            + (f". It was written with {mismatches}" if mismatches else ""),
        )
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Trying to unpickle estimator")
            check_estimator(estimator := skops.loads(archive.data, trusted=type_names))
    except Exception as error:  # Another version's state fails in arbitrary ways.
        if not mismatches:
            raise
        raise InputError(
            path,
            f"was written with {mismatches} and does not load with the installed version; "
            "install the version that wrote it, or train the model again",
        ) from error
    if mismatches:
        log.warning("%s was written with %s, so its scores may differ", path, mismatches)
    return estimator
