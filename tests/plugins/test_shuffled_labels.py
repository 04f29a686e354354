from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from mastiframe.modeling.classification.cross_validation import cross_validate
from mastiframe.modeling.classification.evaluator import Evaluator
from mastiframe.modeling.classification.folds import make_cow_folds
from mastiframe.modeling.datasets.default_experiment import compose_for_dataset
from mastiframe.modeling.datasets.file_labels import DatasetPaths

pytestmark = [pytest.mark.slow, pytest.mark.training]

COW_COUNT = 40
# Each method keeps all its steps, with smaller classifiers.
METHODS = {
    "zone_ann": ["segmenter=labels", "classifier.hidden=[10]"],
    "efficientnet": [
        "segmenter=labels",
        "fit.copies=1",
        "fit.inner_folds=2",
        "classifier.hidden_layer_sizes=[8]",
        "classifier.max_iter=15",
    ],
    "filter_forest": ["classifier.n_estimators=15", "sampler=smote"],
}


@pytest.mark.filterwarnings("ignore:Stochastic Optimizer")
@pytest.mark.parametrize("method", METHODS)
def test_cross_validation_shuffled_labels_score_chance(
    method, input_directory, write_recording, build_celsius, write_table, build_herd_columns
):
    """A cow's two observations are nearly the same, so any leak between them would show."""
    rng = np.random.default_rng(0)
    if method == "filter_forest":
        signature = {
            name: np.repeat(rng.normal(size=90), 2) + rng.normal(0, 0.01, 180) for name in "abc"
        }
        data = write_table(**build_herd_columns(cows=90, visits=2) | signature)
    else:
        for cow in range(COW_COUNT):
            signature = np.kron(rng.normal(0, 1.5, (6, 8)), np.ones((10, 10)))
            for side in ("left", "right"):
                celsius = build_celsius(37, 35) + signature + rng.normal(0, 0.02, (60, 80))
                write_recording(
                    f"{('healthy', 'mastitis')[cow % 2]}/{cow}_{side}.seq", celsius.astype("f4")
                )
        data = input_directory
    paths = DatasetPaths.from_paths([data])
    config = compose_for_dataset(paths, [f"experiment={method}", *METHODS[method]], None)
    dataset, aucs = Evaluator(paths, config).dataset, []
    by_group = np.zeros(dataset.groups.max() + 1, int)
    by_group[dataset.groups] = dataset.labels
    for seed in range(20):
        shuffled = replace(dataset, labels=rng.permutation(by_group)[dataset.groups])
        predictions = cross_validate(shuffled, make_cow_folds(shuffled, 5, 1, seed), config)[0]
        aucs.append(roc_auc_score(shuffled.labels, predictions.scores[0]))
    print(f"{method}: mean AUC {np.mean(aucs):.3f}")
    assert 0.45 <= np.mean(aucs) <= 0.55
