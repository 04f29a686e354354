"""Any scikit-learn estimator trains, and reloads from a directory that cannot run code."""

import os

import numpy as np
import pytest
from sklearn import (
    calibration,
    cross_decomposition,
    decomposition,
    ensemble,
    feature_selection,
    gaussian_process,
    naive_bayes,
    neighbors,
    preprocessing,
    random_projection,
)
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.multioutput import ClassifierChain
from sklearn.pipeline import make_pipeline

import mastiframe
from mastiframe import InputError, UsageError
from mastiframe.config import registry
from mastiframe.pipeline.classifier import store
from mastiframe.pipeline.classifier.skops_trust import find_untrusted_types

pytestmark = [pytest.mark.training, pytest.mark.filterwarnings("ignore")]

LOGISTIC = LogisticRegression()
STACK = ensemble.StackingClassifier([("a", LOGISTIC), ("b", naive_bayes.GaussianNB())], cv=2)
CLASSIFIERS = [
    ensemble.HistGradientBoostingClassifier(max_iter=3, early_stopping=True, scoring="accuracy"),
    calibration.CalibratedClassifierCV(cv=2),
    gaussian_process.GaussianProcessClassifier(optimizer=None),
    naive_bayes.CategoricalNB(),
    naive_bayes.MultinomialNB(),
    GridSearchCV(LOGISTIC, {"C": [1, 2]}, scoring="roc_auc", cv=2),
    STACK,
    make_pipeline(feature_selection.SelectKBest(k=2), neighbors.KNeighborsClassifier(p=3)),
]
TRANSFORMERS = [
    decomposition.PCA(2),
    decomposition.NMF(2, max_iter=20),
    cross_decomposition.PLSRegression(1),
    preprocessing.KBinsDiscretizer(3, strategy="uniform"),
    preprocessing.SplineTransformer(),
    random_projection.SparseRandomProjection(2),
]
ROWS = np.random.default_rng(1).normal(size=(40, 3))


def replace_archive(path, estimator):
    import skops.io

    skops.io.dump(estimator, path)


@pytest.mark.parametrize("estimator", CLASSIFIERS, ids=lambda value: type(value).__name__)
def test_classifier_reloads_with_same_scores(store_classifier, tmp_path, estimator):
    mastiframe.register("classifier", "subject", estimator)
    fitted, config = store_classifier("subject")
    scores = store.load_classifier(tmp_path, config).compute_scores(ROWS)
    assert np.ptp(scores) > 0
    np.testing.assert_array_equal(scores, fitted.compute_scores(ROWS))


@pytest.mark.parametrize("transformer", TRANSFORMERS, ids=lambda value: type(value).__name__)
def test_transformer_reloads_before_array_predictor(store_classifier, tmp_path, transformer):
    mastiframe.register("selector", "subject", transformer)
    fitted, config = store_classifier("logistic_regression selector=subject")
    loaded = store.load_classifier(tmp_path, config)
    assert (tmp_path / store.ARRAYS_FILE).exists() and loaded.estimator_width != 3
    np.testing.assert_allclose(loaded.compute_scores(ROWS), fitted.compute_scores(ROWS))


def test_register_pipeline_takes_nested_settings_and_seed(store_classifier):
    pipeline = make_pipeline(decomposition.PCA(), ensemble.ExtraTreesClassifier(3))
    mastiframe.register("classifier", "subject", pipeline)
    steps = store_classifier("subject classifier.pca__n_components=2 seed=7")[0].estimator
    assert (steps[0].n_components_, steps[1].random_state) == (2, 7)
    assert pipeline[0].n_components is None and not hasattr(pipeline[0], "n_components_")


def test_screen_model_of_unregistered_classifier_gives_same_scores(
    write_table, build_herd_columns, tmp_path
):
    mastiframe.register("classifier", "boosting", ensemble.HistGradientBoostingClassifier)
    table = write_table(**build_herd_columns())
    overrides = ["classifier=boosting", "classifier.max_iter=5"]
    model = mastiframe.train(
        table, tmp_path / "model", overrides=[*overrides, "fit.validate=false"]
    )
    expected = [row.score for row in mastiframe.screen(table, model=model)]
    registry._from_python.clear()
    assert [row.score for row in mastiframe.screen(table, model=model)] == expected
    with pytest.raises(UsageError, match="can score but not train"):
        mastiframe.evaluate(table, overrides=overrides[:1])


def test_sklearn_components_build_estimators_by_name(store_classifier):
    fitted, _ = store_classifier(
        "sklearn classifier.estimator=LinearSVC +classifier.C=0.5 "
        "selector=sklearn +selector.n_components=2"
    )
    assert (fitted.estimator.C, fitted.estimator.n_features_in_) == (0.5, 2)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("classifier.estimator=os.system", "no estimator named os.system"),
        ("+classifier.max_itr=3", "did you mean max_iter"),
        ("classifier.estimator=VotingClassifier", "give it to `register`"),
        ("selector=sklearn selector.estimator=FeatureAgglomeration +selector.memory=x", "memory"),
        ("selector=sklearn selector.estimator=TSNE", "needs `fit`, and `get_support` or"),
    ],
)
def test_sklearn_component_invalid_setting_raises(store_classifier, overrides, message):
    with pytest.raises(UsageError, match=message):
        store_classifier(f"sklearn {overrides}")


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (ClassifierChain(LOGISTIC), "several labels per row"),
        (make_pipeline(preprocessing.FunctionTransformer(np.fliplr), LOGISTIC), "numpy.fliplr"),
    ],
)
def test_unsupported_classifier_raises_usage_error(store_classifier, estimator, message):
    mastiframe.register("classifier", "subject", estimator)
    with pytest.raises(UsageError, match=message):
        store_classifier("subject")


def test_trust_pattern_excludes_imported_names():
    imported = {"sklearn.metrics._ranking.partial", "sklearn.model_selection._split.warnings"}
    assert find_untrusted_types({*imported, "sklearn.metrics._ranking.roc_auc_score"}) == imported


def test_load_transformer_with_untrusted_function_does_not_call_it(store_classifier, tmp_path):
    _, config = store_classifier("lda selector=sklearn")
    replace_archive(tmp_path / store.TRANSFORMER_FILE, preprocessing.FunctionTransformer(os.getcwd))
    with pytest.raises(InputError, match=r"transformer\.skops: holds .*getcwd"):
        store.load_classifier(tmp_path, config)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("stack_method_", ["tofile"]),
        ("final_estimator_", CountVectorizer(input="filename")),
        ("final_estimator_", make_pipeline(LOGISTIC, memory="cache")),
    ],
)
def test_load_stored_method_name_or_path_raises(store_classifier, tmp_path, name, value):
    mastiframe.register("classifier", "subject", STACK)
    fitted, config = store_classifier("subject")
    setattr(fitted.estimator, name, value)
    replace_archive(tmp_path / store.SKOPS_FILE, fitted.estimator)
    with pytest.raises(InputError, match="is not allowed"):
        store.load_classifier(tmp_path, config)


def test_load_boosting_with_extra_output_raises(store_classifier, tmp_path):
    mastiframe.register(
        "classifier", "subject", ensemble.GradientBoostingClassifier(n_estimators=2)
    )
    fitted, config = store_classifier("subject")
    fitted.estimator.estimators_ = fitted.estimator.estimators_.reshape(1, 2)
    replace_archive(tmp_path / store.SKOPS_FILE, fitted.estimator)
    with pytest.raises(InputError, match="not one binary tree"):
        store.load_classifier(tmp_path, config)


def test_load_sparse_index_out_of_range_raises(store_classifier, tmp_path):
    mastiframe.register("selector", "subject", random_projection.SparseRandomProjection(2))
    fitted, config = store_classifier("lda selector=subject")
    fitted.transformer.components_.indices[0] = 10**6
    replace_archive(tmp_path / store.TRANSFORMER_FILE, fitted.transformer)
    with pytest.raises(InputError, match=r"transformer\.skops: is missing or damaged"):
        store.load_classifier(tmp_path, config)
