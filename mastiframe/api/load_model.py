"""`load_model`: a trained table model as a scikit-learn estimator."""

import os

from mastiframe.api.decorators import Overrides, expand_overrides
from mastiframe.io.paths import PathLike
from mastiframe.modeling.classification.table_model import TableModel


@expand_overrides
def load_model(directory: PathLike, *, overrides: Overrides = ()) -> TableModel:
    """Load the table model in `directory` as a fitted scikit-learn classifier.

    Args:
        directory: A directory that `train` wrote from a table. Loading runs no code from it.
        overrides: Settings, such as `{"rule.threshold": 0.3}`.

    Returns:
        An estimator with `predict`, `predict_proba`, `predict_verdict` and `feature_names_in_`.
        Its `fit` trains anew with the same settings, so `cross_val_score` tests the method.

    Raises:
        UsageError: `directory` holds no model, or one for camera files.
        InputError: A file of the model is damaged, or names a type that is not trusted.
    """
    return TableModel(os.path.abspath(directory), tuple(overrides)).load_weights()  # noqa: PTH100
