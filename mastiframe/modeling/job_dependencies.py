"""Digests of everything that the result of a sweep job depends on."""

import json
import os
import platform
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from unicodedata import normalize

from mastiframe._version import __version__
from mastiframe.config.overrides import REGISTRY_GROUPS
from mastiframe.config.plugin_loading import get_plugin_manager
from mastiframe.config.registry import RUNTIME_PACKAGE, create_component, resolve_components
from mastiframe.config.schema import Config
from mastiframe.domain.file_names import get_recording_stem
from mastiframe.errors import InputError, UsageError
from mastiframe.io.cache import compute_digest
from mastiframe.io.tables import Sheet, read_table
from mastiframe.io.tables.data_frames import TableInput
from mastiframe.modeling.datasets.default_experiment import compose_for_dataset
from mastiframe.modeling.datasets.file_labels import DatasetPaths
from mastiframe.pipeline import model_store, provenance

_CODE_SUFFIXES = (".py", ".so", ".pyd")


def _list_referenced_files(sheet_path: Path, config: Config) -> list[Path]:
    """Return the files in the sheet's `file` column. The job itself reports a bad sheet."""
    with suppress(InputError):
        sheet = read_table(sheet_path, ["file"], config.sheet)
        return list(filter(None, sheet.parse_paths(sheet.find_column("file"))))
    return []


def _list_sidecars(files: Iterable[Path]) -> Iterator[Path]:
    """Yield the files that share a directory and stem with one of `files`, such as outlines."""
    stems_by_directory = defaultdict(set)
    for file in files:
        stems_by_directory[file.parent].add(normalize("NFC", file.stem))
    for directory, stems in stems_by_directory.items():
        with suppress(OSError):
            for path in sorted(directory.iterdir()):
                if normalize("NFC", get_recording_stem(path)) in stems and path.is_file():
                    yield path


def _list_setting_paths(config: Config) -> list[Path]:
    """Return the existing paths in settings such as `segmenter.folder` and `folds.file`."""
    values = [config.folds.file, (config.segmenter or {}).get("folder")]
    for group in REGISTRY_GROUPS:
        section = config.get_component(group) or {}
        values += [value for key, value in section.items() if key != "name" and type(value) is str]
    return [Path(str(value)) for value in values if value and Path(str(value)).exists()]


def _find_segmenter_weights(config: Config, model: Path | None) -> list[Path]:
    with suppress(UsageError):  # `train` needs no weights to start from
        segmenter = create_component("segmenter", config.segmenter)
        return list(filter(None, [model_store.find_segmenter_directory(segmenter, config, model)]))
    return []


def _list_code_files() -> list[Path]:
    """Return the modules of the core and of each plugin, which can change under one version."""
    modules = (sys.modules["mastiframe"], *get_plugin_manager().get_plugins())
    files = set()
    for entry in filter(None, (getattr(module, "__file__", None) for module in modules)):
        is_package = Path(entry).with_name("__init__.py").is_file()
        paths = Path(entry).parent.rglob("*") if is_package else [Path(entry)]
        files |= {path for path in paths if path.suffix in _CODE_SUFFIXES}
    return sorted(files)


def _has_runtime_component(config: Config) -> bool:
    return any(
        component.package == RUNTIME_PACKAGE
        for group in REGISTRY_GROUPS
        for component in resolve_components(group, config.get_component(group))
    )


def digest_dependencies(
    verb: str,
    paths: Sequence[TableInput],
    model: Path | None,
    manifest: Path | None,
    overrides: Sequence[str],
    option_paths: Sequence[TableInput] = (),
) -> dict[str, str]:
    """Return one digest for each kind of dependency. Equal digests mean equal results."""
    sheets = [manifest]
    if verb == "screen":
        config = model_store.compose_with_model(overrides, model)
    else:
        dataset_paths = DatasetPaths.from_paths(paths, manifest)
        config = compose_for_dataset(dataset_paths, overrides, model)
        sheets.append(None if dataset_paths.is_table else dataset_paths.sheet)
    roots = [path for path in (*paths, *option_paths) if isinstance(path, Path)]
    tables = [table.columns for table in (*paths, *option_paths) if isinstance(table, Sheet)]
    files = [path for path in roots if not path.is_dir()]
    for sheet in filter(None, sheets):
        files += _list_referenced_files(sheet, config)
    sidecars = _list_sidecars(files) if config.segmenter else ()
    inputs = [*roots, *filter(None, sheets), *files, *sidecars, *_list_setting_paths(config)]
    model_directories = [*filter(None, [model]), *_find_segmenter_weights(config, model)]
    # A component from `register` has no version or file, so it never counts as unchanged.
    nonce = os.urandom(8).hex() if _has_runtime_component(config) else None
    dependencies = {
        "settings": [verb, config.replace_fields(workers=None, cluster=None).to_dict()],
        "inputs": [provenance.hash_files(dict.fromkeys(inputs)), [list(t.items()) for t in tables]],
        "model": provenance.hash_files(model_directories),
        "versions": [__version__, platform.python_version(), provenance.get_package_versions()],
        "code": [list(provenance.hash_files(_list_code_files()).values()), nonce],
    }
    encode = json.JSONEncoder(sort_keys=True, default=str).encode
    return {kind: compute_digest(encode(value)) for kind, value in dependencies.items()}
