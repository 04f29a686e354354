"""Native operators, each with a plain reference that takes over where it cannot run.

Names load on first use, and the NumPy paths never import torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mastiframe.ops._backends import backends
    from mastiframe.ops._functional import centroid_loss, eca, literal_centroid_loss, lovasz_softmax
    from mastiframe.ops._regions import RegionStats, region_max, region_stats

_MODULES = {
    "backends": "_backends",
    **dict.fromkeys(
        ("centroid_loss", "eca", "literal_centroid_loss", "lovasz_softmax"), "_functional"
    ),
    **dict.fromkeys(("RegionStats", "region_max", "region_stats"), "_regions"),
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    return globals()[name]
