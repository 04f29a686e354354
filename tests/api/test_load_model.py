import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.model_selection import GroupKFold, cross_val_score

import mastiframe
from mastiframe import InputError, UsageError
from mastiframe.pipeline.model_store import locate_model

pytestmark = pytest.mark.training
SETTINGS = {"classifier": "logistic_regression", "fit.validate": False, "fit.threshold": "youden"}


def make_frame(first_cow, cow_count=60):
    rng, cows = np.random.default_rng(first_cow), np.repeat(np.arange(cow_count) + first_cow, 2)
    labels = (cows % 3 == 0).astype(int)
    columns = {"Warmth (°C)": rng.normal(37 + labels, 0.6), "noise": rng.normal(size=len(cows))}
    breeds = rng.choice(["holstein", "jersey"], len(cows))
    return pd.DataFrame({"cow": cows, **columns, "breed": breeds, "label": labels})


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return mastiframe.train(make_frame(1), tmp_path_factory.mktemp("run") / "m", overrides=SETTINGS)


@pytest.fixture
def model(directory):
    return mastiframe.load_model(directory)


def test_load_model_gives_scores_and_verdicts_of_screen(model, directory, tmp_path):
    frame = make_frame(100).sample(frac=1, random_state=0)
    frame.iloc[:10, 2], frame.iloc[10:20, 3], frame.iloc[20, 1:4] = np.nan, "angus", np.nan
    frame.to_csv(tmp_path / "cows.csv", index=False)
    expected = mastiframe.screen(tmp_path / "cows.csv", model=directory).to_frame()
    expected = expected.sort_values("line")
    np.testing.assert_allclose(model.predict_proba(frame)[:, 1], expected["score"])
    assert model.predict_verdict(frame).tolist() == expected["verdict"].tolist()
    assert expected["verdict"].nunique() == 3 and model.threshold_ != 0.5
    assert model.predict(frame[:20]).tolist() == (expected["verdict"] == "suspect")[:20].tolist()
    with pytest.raises(ValueError, match="no feature, the first at position 20"):
        model.predict(frame)


def test_predict_matches_columns_by_name_or_position(model):
    frame = make_frame(100)
    assert model.feature_names_in_.tolist() == ["Warmth (°C)", "noise", "breed"]
    expected = model.predict_proba(frame)
    for table in (frame[frame.columns[::-1]], frame[model.feature_names_in_].to_numpy()):
        np.testing.assert_array_equal(model.predict_proba(table), expected)
    with pytest.raises(InputError, match="lacks noise"):
        model.predict(frame.drop(columns="noise"))
    with pytest.raises(ValueError, match="needs the columns"):
        model.predict(np.zeros((3, 2)))


def test_model_works_in_inspection_tools(model):
    frame = make_frame(100)
    features = frame[model.feature_names_in_]
    result = permutation_importance(model, features, frame["label"], scoring="roc_auc", n_repeats=2)
    assert is_classifier(model) and result.importances_mean.argmax() == 0
    curve = partial_dependence(model, features, ["Warmth (°C)"], grid_resolution=4)["average"][0]
    assert (np.diff(curve) > 0).all()


def test_clone_is_unfitted_and_cross_validation_refits(model):
    frame = make_frame(1)
    with pytest.raises(NotFittedError):
        clone(model).predict(frame)
    # The stored model ranks these inverted labels backwards, so only a refit scores well.
    options = {"groups": frame["cow"], "cv": GroupKFold(2), "scoring": "roc_auc"}
    assert cross_val_score(model, frame, 1 - frame["label"], **options).min() > 0.75


def test_fit_on_training_rows_reproduces_stored_model(model):
    frame = make_frame(1)
    refitted = clone(model).fit(frame, frame["label"])
    np.testing.assert_allclose(refitted.predict_proba(frame), model.predict_proba(frame))
    with pytest.raises(ValueError, match="y must be 0 or 1, but has 2"):
        refitted.fit(frame, 2 * frame["label"])


def test_load_model_threshold_override_applies(directory):
    model = mastiframe.load_model(directory, overrides={"rule.threshold": 0.0})
    assert model.predict(make_frame(100)).all()


def test_load_model_of_other_directory_raises(directory, tmp_path):
    shipped = shutil.copytree(locate_model("shipped"), tmp_path / "s")
    with pytest.raises(UsageError, match="was not trained on a table"):
        mastiframe.load_model(shipped)
    with pytest.raises(UsageError, match=r"has no model\.json"):
        mastiframe.load_model(tmp_path)
