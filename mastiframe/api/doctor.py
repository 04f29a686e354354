"""`doctor`: which back end runs, and why."""

import platform
from typing import Any

import numpy as np

from mastiframe import ops
from mastiframe._version import __version__
from mastiframe.config.overrides import compose_config
from mastiframe.domain.frames import Frame
from mastiframe.errors import MastiframeError
from mastiframe.pipeline.model_store import load_segmenter
from mastiframe.pipeline.provenance import get_package_versions
from mastiframe.sdk.concurrency import resolve_worker_count


def _probe_default_model() -> dict[str, Any]:
    try:
        load_segmenter(compose_config(), None).segment([Frame(np.zeros((240, 320), np.float32))])
    except MastiframeError as error:
        return {"works": False, "reason": str(error)}
    return {"works": True, "reason": "it loads and segments a frame"}


def doctor() -> dict[str, Any]:
    """Return the versions, and the result of running each native back end and the default model."""
    return {
        "mastiframe": __version__,
        "python": platform.python_version(),
        "platform": platform.platform(),
        "cores": resolve_worker_count(None),
        "packages": get_package_versions(),
        "backends": ops.backends(),
        "model": _probe_default_model(),
    }
