"""Every setting of a built-in classifier is stored as plain arrays that give the same scores."""

import json
from copy import replace

import numpy as np
import pytest

import mastiframe
from mastiframe import UsageError
from mastiframe.config.overrides import compose_config
from mastiframe.pipeline import model_store
from mastiframe.pipeline.classifier import store
from mastiframe.pipeline.classifier.exporters import _EXPORTERS, get_type_name

pytestmark = [pytest.mark.training, pytest.mark.filterwarnings("ignore")]

SMALL = {
    "extra_trees": "n_estimators=7",
    "levenberg_marquardt": "hidden=[4,3] max_epochs=10",
    "mlp": "hidden_layer_sizes=[6,4] max_iter=30",
    "random_forest": "n_estimators=7",
    "xgboost": "n_estimators=7",
}
SETTINGS = {
    "adaboost": ["learning_rate=0.3"],
    "decision_tree": ["criterion=entropy splitter=random", "max_leaf_nodes=9", "ccp_alpha=1.0"],
    "extra_trees": ["bootstrap=true min_samples_leaf=5"],
    "knn": [
        "weights=distance p=3", "algorithm=ball_tree metric=canberra", "metric=manhattan",
        "algorithm=brute metric=cosine", "metric=seuclidean metric_params={V:[1,2,3]}",
        "algorithm=brute metric=mahalanobis metric_params={VI:[[1,0,0],[0,2,0],[0,0,3]]}",
        "metric=hamming",
    ],
    "lda": ["solver=lsqr shrinkage=auto", "solver=eigen priors=[0.5,0.5]"],
    "levenberg_marquardt": ["hidden=[]"],
    "logistic_regression": ["solver=liblinear l1_ratio=1", "solver=saga fit_intercept=false"],
    "mlp": [
        "activation=tanh solver=lbfgs", "activation=logistic solver=sgd", "activation=identity",
        "early_stopping=true", "hidden_layer_sizes=5",
    ],
    "naive_bayes": ["priors=[0.2,0.8] var_smoothing=0.1", "priors=[1,0]"],
    "random_forest": ["class_weight=balanced max_depth=3", "monotonic_cst=[1,1,0]"],
    "ridge": ["fit_intercept=false cv=3"],
    "svm": [
        "kernel=linear", "kernel=poly degree=5 coef0=1.0", "kernel=poly degree=0",
        "kernel=sigmoid gamma=auto coef0=-0.5", "gamma=0.3 class_weight=balanced",
        "probability=true", "probability=true kernel=linear C=100",
    ],
    "xgboost": [
        "booster=dart", "booster=gblinear", "missing=0.0", "booster=gblinear missing=0.0",
        "tree_method=exact gamma=3 max_depth=8", "grow_policy=lossguide max_leaves=5",
        "num_parallel_tree=3 subsample=0.7", "base_score=0.2 scale_pos_weight=3",
        "multi_strategy=multi_output_tree",
        *(f"objective={name}" for name in (
            "binary:logitraw", "binary:hinge", "reg:logistic", "reg:squarederror", "count:poisson",
            "reg:tweedie", "reg:absoluteerror", "reg:pseudohubererror", "reg:squaredlogerror",
            "rank:pairwise", "rank:ndcg", "rank:map", "survival:cox",
        )),
    ],
}  # fmt: skip


def build_overrides(name, settings=""):
    pairs = f"{SMALL.get(name, '')} {settings}".split()
    return " ".join([name, *(f"++classifier.{pair}" for pair in pairs)])


def assert_round_trip(directory, fitted, config, row_count=400):
    assert {path.name for path in directory.iterdir()} == {
        "classifier.json",
        "classifier.safetensors",
    }
    rows = np.random.default_rng(1).normal(0.5, 1.5, (row_count, 3))
    rows[:, 2] = np.arange(row_count) % 3
    tolerance = 1e-5 if config.classifier["name"] == "xgboost" else 1e-10
    actual = store.load_classifier(directory, config).compute_scores(rows)
    np.testing.assert_allclose(actual, fitted.compute_scores(rows), tolerance, tolerance)


@pytest.mark.parametrize(
    ("name", "settings"), [(name, text) for name in SETTINGS for text in ("", *SETTINGS[name])]
)
def test_stored_arrays_give_the_estimators_scores(store_classifier, tmp_path, name, settings):
    assert_round_trip(tmp_path, *store_classifier(build_overrides(name, settings)))


@pytest.mark.parametrize("name", SETTINGS)
def test_float32_features_are_stored(store_classifier, tmp_path, name):
    assert_round_trip(tmp_path, *store_classifier(build_overrides(name), np.float32))


@pytest.mark.parametrize("name", ["random_forest", "svm", "xgboost"])
def test_large_table_is_scored_in_blocks(store_classifier, tmp_path, name):
    assert_round_trip(tmp_path, *store_classifier(build_overrides(name)), row_count=20_000)


@pytest.mark.parametrize("name", ["decision_tree", "extra_trees", "xgboost"])
def test_values_at_a_threshold_take_the_librarys_branch(store_classifier, tmp_path, name):
    fitted, config = store_classifier(build_overrides(name))
    predictor = store.load_classifier(tmp_path, config).estimator
    values = np.concatenate(
        [predictor.thresholds, *(np.nextafter(predictor.thresholds, to) for to in (-9, 9))]
    )
    rows = np.repeat(values[:, None], 3, axis=1).astype(float)
    expected = fitted.estimator.predict_proba(rows)[:, 1]
    np.testing.assert_allclose(predictor.predict(rows), expected, atol=1e-6)


def test_export_that_changes_the_scores_is_refused(store_classifier, monkeypatch):
    export = _EXPORTERS["sklearn.SVC"]
    monkeypatch.setitem(_EXPORTERS, "sklearn.SVC", lambda svm: replace(export(svm), gamma=0.3))
    with pytest.raises(UsageError, match="svm cannot be stored: its stored form's outputs differ"):
        store_classifier("svm")


def test_train_writes_format_2(write_table, build_herd_columns, tmp_path):
    path, overrides = (
        write_table(**build_herd_columns()),
        ["classifier=decision_tree", "fit.validate=false"],
    )
    model = mastiframe.train(path, tmp_path / "model", overrides=overrides)
    assert json.loads((model / "model.json").read_text())["format_version"] == 2
    assert not (model / "classifier.skops").exists()
    scores = {(row.cow, row.score) for row in mastiframe.screen(path, model=model)}
    assert scores == set(
        zip(build_herd_columns()["cow"], build_herd_columns()["label"].tolist(), strict=True)
    )


def test_segmenter_directory_stays_at_format_1():
    assert json.loads(model_store.serialize_description(compose_config()))["format_version"] == 1


@pytest.mark.parametrize("max_depth", [3, None])
def test_large_batches_get_the_scores_of_scikit_learn(max_depth):
    from sklearn.ensemble import ExtraTreesClassifier

    generator = np.random.default_rng(0)
    rows = generator.normal(size=(70_000, 3))
    forest = ExtraTreesClassifier(5, max_depth=max_depth, random_state=0)
    forest.fit(rows[:500], generator.integers(0, 2, 500))
    thresholds = forest.estimators_[0].tree_.threshold
    rows[: len(thresholds)] = thresholds[:, None]  # float32 rounds these to either side
    predictor = _EXPORTERS[get_type_name(type(forest))](forest)
    assert predictor.predict(rows) == pytest.approx(forest.predict_proba(rows)[:, 1], abs=1e-12)
