"""The types that a skops archive may name, beyond the public estimators that skops trusts.

Only this list and installed plugins extend the trust. A model directory cannot.
"""

from collections.abc import Iterable
from contextlib import suppress
from fnmatch import fnmatchcase
from importlib import import_module

from mastiframe.config.registry import get_components
from mastiframe.errors import UsageError

# Numerical code only: nothing here opens a file, imports a module or starts a process.
_LIBRARY_PATTERNS = (
    "imblearn.combine._*",
    "imblearn.ensemble._*",
    "imblearn.over_sampling._*",
    "imblearn.pipeline.Pipeline",
    "imblearn.under_sampling._*",
    "sklearn._loss.loss.*",
    "sklearn.calibration._*",
    "sklearn.feature_selection._mutual_info.mutual_info_*",
    "sklearn.feature_selection._univariate_selection.*",
    "sklearn.gaussian_process.kernels.*",
    "sklearn.metrics._classification.*",
    "sklearn.metrics._ranking.*",
    "sklearn.metrics._regression.*",
    "sklearn.metrics._scorer._*Scorer",
    "sklearn.model_selection._split.*",
    "sklearn.neural_network._stochastic_optimizers.*",
    "xgboost.sklearn.XGB*",
)
# `skops_checks` checks the indexes in the trees, boosters, sparse matrices and weighted distances.
_LIBRARY_TYPES = {
    *(f"numpy.{name}" for name in ("dtype", "max", "mean", "median", "min", "sum")),
    "scipy.interpolate._bsplines.BSpline",
    "scipy.interpolate._bsplines._BSpline",
    "scipy.sparse._csc.csc_array",
    "scipy.sparse._csc.csc_matrix",
    "scipy.sparse._csr.csr_array",
    "scipy.sparse._csr.csr_matrix",
    "sklearn.cluster._bisect_k_means._BisectingTree",
    "sklearn.cluster._kmeans._kmeans_single_lloyd",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.gaussian_process._gpc._BinaryGaussianProcessClassifierLaplace",
    "sklearn.metrics._dist_metrics.ChebyshevDistance64",
    "sklearn.metrics._dist_metrics.EuclideanDistance64",
    "sklearn.metrics._dist_metrics.ManhattanDistance64",
    "sklearn.metrics._dist_metrics.MinkowskiDistance64",
    "sklearn.multiclass._ConstantPredictor",
    "sklearn.neighbors._ball_tree.BallTree",
    "sklearn.neighbors._kd_tree.KDTree",
    "sklearn.tree._tree.Tree",
    "sklearn.utils._bunch.Bunch",
    "sklearn.utils._metadata_requests.MetadataRequest",
    "sklearn.utils._metadata_requests.MethodMetadataRequest",
    "xgboost.core.Booster",
}


def _is_library_type(name: str) -> bool:
    """A pattern covers only what a module defines, and not the names that it imports."""
    if not any(fnmatchcase(name, pattern) for pattern in _LIBRARY_PATTERNS):
        return name in _LIBRARY_TYPES
    module_name, _, attribute = name.rpartition(".")
    with suppress(ImportError, AttributeError):
        return getattr(import_module(module_name), attribute).__module__ == module_name
    return False


def find_untrusted_types(names: Iterable[str]) -> set[str]:
    """Return the `names` that are no library type, no component's class, and in no `trusts`."""
    untrusted = {name for name in names if not _is_library_type(name)}
    components = [*get_components("classifier").values(), *get_components("selector").values()]
    untrusted.difference_update(*(component.trusts for component in components))
    for component in components:
        with suppress(UsageError):  # A plugin that fails to import is trusted with nothing.
            if untrusted and isinstance(factory := component.load(), type):
                untrusted.discard(f"{factory.__module__}.{factory.__name__}")
    return untrusted
