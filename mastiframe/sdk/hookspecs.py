"""The plugin hooks, one per kind of component, and one that reports finished runs.

A hook returns names and import strings, once. A component is imported only when a run needs it,
and frames never pass through a hook call.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pluggy

# mypy: disable-error-code="empty-body"
hookspec = pluggy.HookspecMarker("mastiframe")
hookimpl = pluggy.HookimplMarker("mastiframe")


@dataclass(frozen=True)
class Component:
    """A named factory for one stage. Its settings become the factory's keyword arguments.

    Attributes:
        name: The identifier that selects it in a config, as in `rule=NAME`.
        factory: `"package.module:Class"`, or the callable itself.
        summary: One line for `mastiframe plugins`.
        needs: Its inputs, out of `frames`, `rows`, `masks`, `temperatures` and `score`. None is
            the default of its kind. A run with an unmet input raises `UsageError` at start-up.
        gives: Its outputs, in the same terms.
        trusts: Qualified names of the types, besides the factory, that a stored classifier holds.
        score_only: Whether this rule implements `ScoreRule`.
    """

    name: str
    factory: str | Callable[..., Any]
    summary: str
    needs: tuple[str, ...] | None = None
    gives: tuple[str, ...] | None = None
    trusts: tuple[str, ...] = ()
    score_only: bool = False


@dataclass(frozen=True)
class FinishedRun:
    """A run whose files are written.

    Attributes:
        verb: `screen`, `train` or `evaluate`.
        directory: Its output directory.
        config: Its settings, as in `config.yaml`.
        metrics: The content of `metrics.json`, which is empty for `screen`.
    """

    verb: str
    directory: Path
    config: dict[str, Any]
    metrics: dict[str, Any]


@hookspec
def mastiframe_sources() -> Iterable[Component]:
    """Return file readers, which implement `Source` or `RowSource`."""


@hookspec
def mastiframe_segmenters() -> Iterable[Component]:
    """Return segmenters, which implement `Segmenter`, and `Learner` if they train."""


@hookspec
def mastiframe_extractors() -> Iterable[Component]:
    """Return feature extractors, which implement `Extractor` or `RowExtractor`."""


@hookspec
def mastiframe_classifiers() -> Iterable[Component]:
    """Return scikit-learn classifiers or regressors: see `Classifier`."""


@hookspec
def mastiframe_rules() -> Iterable[Component]:
    """Return decision rules, which implement `Rule`."""


@hookspec
def mastiframe_networks() -> Iterable[Component]:
    """Return torch modules from pixels to logits of three classes, to train as segmenters."""


@hookspec
def mastiframe_selectors() -> Iterable[Component]:
    """Return feature selectors, which have `fit` and `get_support`."""


@hookspec
def mastiframe_samplers() -> Iterable[Component]:
    """Return imbalanced-learn samplers, which resample the training rows."""


@hookspec
def mastiframe_simulators() -> Iterable[Component]:
    """Return generators of synthetic cows, which implement `Simulator`."""


@hookspec
def mastiframe_identifiers() -> Iterable[Component]:
    """Return identifiers of cows, which implement `FileIdentifier` or `PassageIdentifier`."""


@hookspec
def mastiframe_run_finished(run: FinishedRun) -> None:
    """Receive each finished run, also each job of a sweep. An exception is logged as a warning."""
