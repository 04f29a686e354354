"""Screen dairy cows for mastitis from thermal camera files.

Public names load on first use, so that `--help` and plugin listings start at once.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from mastiframe._version import __version__

# These libraries report usage to their makers unless told otherwise before they are imported.
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
# Some machines set this to years, meaning "no timeout", and httpcore2 then raises OverflowError.
if (_timeout_s := os.environ.get("HF_HUB_ETAG_TIMEOUT", "")).isdecimal():
    os.environ["HF_HUB_ETAG_TIMEOUT"] = str(min(int(_timeout_s), 600))

if TYPE_CHECKING:
    from mastiframe.api.associate import associate
    from mastiframe.api.compare import compare
    from mastiframe.api.demo import demo
    from mastiframe.api.doctor import doctor
    from mastiframe.api.edits import (
        add_event,
        delete_records,
        import_events,
        list_edits,
        rename_cow,
        undo_edit,
    )
    from mastiframe.api.evaluate import evaluate
    from mastiframe.api.history import history
    from mastiframe.api.inspect import inspect, read
    from mastiframe.api.load_model import load_model
    from mastiframe.api.manifest_template import write_manifest
    from mastiframe.api.milk import milk
    from mastiframe.api.screen import screen
    from mastiframe.api.segment import segment
    from mastiframe.api.sweep import sweep
    from mastiframe.api.train import train
    from mastiframe.api.watch import watch
    from mastiframe.config.registry import create_component, list_plugins, register
    from mastiframe.domain.annotations import OutlinedFrame
    from mastiframe.domain.features import Columns, FeatureRow
    from mastiframe.domain.frames import (
        BACKGROUND,
        CLASS_NAMES,
        EYE,
        REGIONS,
        UDDER,
        Frame,
        Mask,
        Recording,
    )
    from mastiframe.domain.history import History, Visit
    from mastiframe.domain.metrics import Confusion
    from mastiframe.domain.milkings import milkings
    from mastiframe.domain.observations import Decision, Evidence, Extraction, Observation, Verdict
    from mastiframe.errors import InputError, MastiframeError, UsageError
    from mastiframe.herd.repository.edit_log import Edit
    from mastiframe.io.annotations.labelme import Labelme
    from mastiframe.io.images import intensity
    from mastiframe.io.tables import Sheet
    from mastiframe.sdk.hookspecs import Component, FinishedRun, hookimpl
    from mastiframe.sdk.protocols import (
        Augmenting,
        Classifier,
        Clip,
        Controlled,
        Explaining,
        Extractor,
        Learner,
        RowExtractor,
        RowSource,
        Rule,
        ScoreRule,
        Segmenter,
        Simulator,
        Source,
        Stored,
        TrainingJob,
    )
    from mastiframe.sdk.temperature_rules import Judge
    from mastiframe.sdk.udder_crop import UdderView
    from mastiframe.web.server import serve

# Not `lazy import`: mastiframe.ops must also load on GPU hosts, whose Python is often older.
_PUBLIC = {
    "api.associate": "associate",
    "api.compare": "compare",
    "api.demo": "demo",
    "api.doctor": "doctor",
    "api.edits": "add_event delete_records import_events list_edits rename_cow undo_edit",
    "api.evaluate": "evaluate",
    "api.history": "history",
    "api.inspect": "inspect read",
    "api.load_model": "load_model",
    "api.milk": "milk",
    "api.screen": "screen",
    "api.segment": "segment",
    "api.sweep": "sweep",
    "api.train": "train",
    "api.watch": "watch",
    "web.server": "serve",
    "api.manifest_template": "write_manifest",
    "config.registry": "create_component list_plugins register",
    "domain.annotations": "OutlinedFrame",
    "domain.features": "Columns FeatureRow",
    "domain.frames": "BACKGROUND CLASS_NAMES EYE REGIONS UDDER Frame Mask Recording",
    "domain.history": "History Visit",
    "domain.metrics": "Confusion",
    "domain.milkings": "milkings",
    "domain.observations": "Decision Evidence Extraction Observation Verdict",
    "errors": "InputError MastiframeError UsageError",
    "herd.repository.edit_log": "Edit",
    "io.annotations.labelme": "Labelme",
    "io.images": "intensity",
    "io.tables": "Sheet",
    "sdk.hookspecs": "Component FinishedRun hookimpl",
    "sdk.protocols": (
        "Augmenting Classifier Clip Controlled Explaining Extractor Learner RowExtractor "
        "RowSource Rule ScoreRule Segmenter Simulator Source Stored TrainingJob"
    ),
    "sdk.temperature_rules": "Judge",
    "sdk.udder_crop": "UdderView",
}
_SUBMODULES = ("limits", "ops", "sdk")
_MODULE_OF = {name: module for module, names in _PUBLIC.items() for name in names.split()}
__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"mastiframe.{name}")
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'mastiframe' has no attribute {name!r}")
    return getattr(import_module(f"mastiframe.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, *_SUBMODULES]
