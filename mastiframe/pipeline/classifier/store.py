"""A trained classifier stage on disk: JSON and plain arrays, or else skops. No pickle."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import safetensors.numpy
from msgspec.structs import asdict, replace

from mastiframe.config.registry import resolve_components
from mastiframe.config.schema import Config
from mastiframe.domain.predictors import AnyPredictor
from mastiframe.domain.predictors.base import (
    Array,
    MalformedModelError,
    Predictor,
    check_array,
    check_condition,
)
from mastiframe.errors import InputError, MastiframeError, UsageError
from mastiframe.limits import LimitExceededError
from mastiframe.pipeline.classifier import skops_storage
from mastiframe.pipeline.classifier.exporters import find_exporter
from mastiframe.pipeline.classifier.fitted import FittedClassifier
from mastiframe.pipeline.classifier.skops_archive import (
    SkopsArchive,
    get_node_type_name,
    get_type_name,
)
from mastiframe.pipeline.classifier.skops_checks import check_archive

METADATA_FILE, ARRAYS_FILE, SKOPS_FILE = (
    f"classifier.{suffix}" for suffix in ("json", "safetensors", "skops")
)
TRANSFORMER_FILE = "transformer.skops"
_FEATURE_ARRAYS = ("fill", "mean", "spread", "low", "high")
_UNSTORED_FIELDS = ("estimator", "transformer", "sample_rows")
# XGBoost computes in float32.
_TOLERANCE = 1e-5


def _split_predictor(predictor: Predictor) -> tuple[dict[str, Any], dict[str, Array]]:
    """Return the JSON fields and the array fields of `predictor`."""
    values = {"type": predictor.__struct_config__.tag} | asdict(predictor)
    names = [name for name, value in values.items() if isinstance(value, np.ndarray)]
    arrays = {name: np.ascontiguousarray(values.pop(name)) for name in names}
    return json.loads(json.dumps(values)), arrays


def _build_predictor(settings: Mapping[str, Any], arrays: Mapping[str, Array]) -> Predictor:
    predictor: Predictor = msgspec.convert({**settings, **arrays}, AnyPredictor)
    mismatched = {"type", *predictor.__struct_fields__} ^ {*settings, *arrays}
    check_condition(not mismatched, f"missing or unknown fields: {', '.join(sorted(mismatched))}")
    return predictor


def _verify_predictor(predictor: Predictor, fitted: FittedClassifier) -> None:
    """Compare outputs on training rows, and on rows that mix their columns at random."""
    predictor.validate(fitted.estimator_width)
    rows = np.vstack([fitted.fill, fitted.low, fitted.high, *fitted.sample_rows]).astype(float)
    if fitted.transformer is None:  # A transformer may reject unseen values.
        rng = np.random.default_rng(0)
        mixed = rng.permuted(rows, axis=0) + rng.normal(0, 0.1, rows.shape) * fitted.spread
        rows = np.vstack([rows, mixed])
    _verify_outputs(replace(fitted, estimator=predictor), fitted, rows)


def _verify_outputs(stored: FittedClassifier, fitted: FittedClassifier, rows: Array) -> None:
    actual, expected = stored.compute_outputs(rows), fitted.compute_outputs(rows)
    check_condition(
        stored.has_probability_output == fitted.has_probability_output
        and np.allclose(actual, expected, _TOLERANCE, _TOLERANCE),
        f"its stored form's outputs differ by up to {np.abs(actual - expected).max():.2g}",
    )


def _dump_skops(fitted: FittedClassifier, field_name: str, width: int) -> SkopsArchive:
    """Return the archive of a field of `fitted`, after checking that it loads and scores alike."""

    def check_loaded(loaded: Any) -> None:
        _verify_outputs(replace(fitted, **{field_name: loaded}), fitted, fitted.sample_rows)

    archive = SkopsArchive(skops_storage.dump_estimator(getattr(fitted, field_name)))
    check_archive(archive, width)
    skops_storage.load_estimator(Path(field_name), archive, {}, check_loaded)
    return archive


def serialize_classifier(fitted: FittedClassifier, config: Config) -> dict[str, bytes | str]:
    """Return the files of a classifier stage by name.

    Raises:
        UsageError: `fitted` has no stored form that loads and gives the same outputs.
    """
    metadata = {key: value for key, value in asdict(fitted).items() if key not in _UNSTORED_FIELDS}
    [component] = resolve_components("classifier", config.classifier)
    exporter = find_exporter(get_type_name(fitted.estimator), component)
    files: dict[str, bytes | str] = {}
    archives = {}
    try:
        if fitted.transformer is not None:
            metadata["has_transformer"] = True
            archives[TRANSFORMER_FILE] = _dump_skops(fitted, "transformer", len(fitted.names))
        if exporter and (predictor := exporter(fitted.estimator)):
            metadata["predictor"], arrays = _split_predictor(predictor)
            files[ARRAYS_FILE] = data = safetensors.numpy.save(arrays)
            stored = _build_predictor(metadata["predictor"], safetensors.numpy.load(data))
            _verify_predictor(stored, fitted)
        else:
            archives[SKOPS_FILE] = _dump_skops(fitted, "estimator", fitted.estimator_width)
    except (ValueError, TypeError, AttributeError, LookupError, RecursionError) as error:
        has_selector = fitted.transformer is not None and config.selector
        selector = f" after {config.selector['name']}" if has_selector else ""
        raise UsageError(
            f"{component.name}{selector} cannot be stored: {str(error).rstrip('.')}; change its "
            "settings, or upgrade mastiframe if the classifier's library is newer"
        ) from error
    for name, archive in archives.items():
        files[name] = archive.data
        metadata.setdefault("libraries", {}).update(skops_storage.get_library_versions(archive))
    files[METADATA_FILE] = json.dumps(metadata, default=lambda array: array.tolist()) + "\n"
    return files


@contextmanager
def _translate_load_errors(path: Path) -> Iterator[None]:
    advice = "copy the model directory again"
    try:
        yield
    except MastiframeError:
        raise
    except (MalformedModelError, msgspec.ValidationError, LimitExceededError) as error:
        raise InputError(path, f"is damaged: {error}; {advice}") from error
    except Exception as error:  # Each parser has its own exceptions.
        raise InputError(path, f"is missing or damaged; {advice}") from error


def _build_fitted(metadata: dict[str, Any]) -> FittedClassifier:
    """Return the stage without its estimator."""
    arrays = {name: np.array(metadata[name], float) for name in _FEATURE_ARRAYS}
    fitted = msgspec.convert(metadata | arrays | dict.fromkeys(_UNSTORED_FIELDS), FittedClassifier)
    check_condition(fitted.names, "names is empty")
    for name, array in arrays.items():
        check_array(name, array, (len(fitted.names),))
    check_condition(fitted.spread.min() > 0, "spread must be positive")
    check_condition((fitted.low <= fitted.high).all(), "low exceeds high")
    return fitted


def _load_skops_estimator(
    path: Path, fitted: FittedClassifier, config: Config, libraries: Mapping[str, str]
) -> Any:
    """Convert the archive to a `Predictor` if its type has an exporter, and else use skops."""

    def check_estimator(estimator: Any) -> None:
        replace(fitted, estimator=estimator).compute_outputs(fitted.fill[None])

    archive = SkopsArchive(path.read_bytes())
    [component] = resolve_components("classifier", config.classifier)
    exporter = find_exporter(get_node_type_name(archive.root), component)
    if exporter and (predictor := exporter(archive.decode_node(archive.root))):
        return _build_predictor(*_split_predictor(predictor))
    check_archive(archive, fitted.estimator_width)
    return skops_storage.load_estimator(path, archive, libraries, check_estimator)


def _load_transformer(path: Path, fitted: FittedClassifier, libraries: Mapping[str, str]) -> Any:
    check_archive(archive := SkopsArchive(path.read_bytes()), len(fitted.names))
    return skops_storage.load_estimator(
        path, archive, libraries, lambda loaded: replace(fitted, transformer=loaded).estimator_width
    )


def load_classifier(directory: Path, config: Config) -> FittedClassifier:
    """Load the classifier stage of the model `directory`. Raises `InputError` if malformed."""
    with _translate_load_errors(directory / METADATA_FILE):
        metadata = json.loads((directory / METADATA_FILE).read_bytes())
        settings, libraries = metadata.pop("predictor", None), metadata.pop("libraries", {})
        has_transformer = metadata.pop("has_transformer", False)
        fitted = _build_fitted(metadata)
    if has_transformer:
        with _translate_load_errors(path := directory / TRANSFORMER_FILE):
            fitted.transformer = _load_transformer(path, fitted, libraries)
    path = directory / (SKOPS_FILE if settings is None else ARRAYS_FILE)
    with _translate_load_errors(path):
        if settings is None:
            fitted.estimator = _load_skops_estimator(path, fitted, config, libraries)
        else:
            fitted.estimator = _build_predictor(settings, safetensors.numpy.load_file(path))
        if isinstance(fitted.estimator, Predictor):
            fitted.estimator.validate(fitted.estimator_width)
            fitted.compute_outputs(fitted.fill[None])
    return fitted
