"""A malformed classifier file raises `InputError`, and never crashes or hangs the process."""

import io
import json
import shutil
import struct
import zipfile

import numpy as np
import pytest
import safetensors.numpy
import sklearn
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier
from sklearn.neighbors import RadiusNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PolynomialFeatures
from sklearn.svm import NuSVC
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBRegressor

import mastiframe
from mastiframe import InputError
from mastiframe.pipeline.classifier import store as classifier_store

pytestmark = pytest.mark.training

PLUGINS = {
    "boosting": lambda: GradientBoostingClassifier(n_estimators=3),
    "histogram": lambda: HistGradientBoostingClassifier(max_iter=3),
    "radius": lambda: RadiusNeighborsClassifier(radius=50, weights="distance"),
    "nu": NuSVC,
    "booster": lambda: XGBRegressor(n_estimators=3),
    "wide": lambda: make_pipeline(PolynomialFeatures(), DecisionTreeClassifier()),
}
TREE_FAULTS = [
    ("left", 10**6, "child index out of range"),
    ("left", -7, "child index out of range"),
    ("left", -1, "child index out of range"),
    ("left", 0, "cycle"),
    ("feature", 10**6, "feature index out of range"),
    ("feature", -3, "feature index out of range"),
]


@pytest.fixture
def store_plugin(store_classifier):
    def register_and_store(name):
        mastiframe.register("classifier", name, PLUGINS[name])
        return store_classifier(name)

    return register_and_store


@pytest.fixture
def copy_model(format_1, tmp_path):
    return lambda name: shutil.copytree(format_1 / "models" / name, tmp_path / name)


def edit_members(directory, suffix, edit):
    path = directory / "classifier.skops"
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    edited = {name: edit(data) if name.endswith(suffix) else data for name, data in members.items()}
    assert edited != members
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in edited.items():
            archive.writestr(name, data)


def set_root_field(directory, field, value):
    def edit_content(data):
        array = np.load(io.BytesIO(data))
        if field not in (array.dtype.names or ()):
            return data
        array[field][0] = value
        np.save(stream := io.BytesIO(), array)
        return stream.getvalue()

    edit_members(directory, ".npy", edit_content)


def set_booster_root(directory, field, value):
    def edit_content(data):
        start = data.index(field.encode() + b"[$l#L") + len(field) + 13
        return data[:start] + struct.pack(">i", value) + data[start + 4 :]

    edit_members(directory, ".bin", edit_content)


def edit_arrays(directory, edit):
    path = directory / "classifier.safetensors"
    arrays = safetensors.numpy.load(path.read_bytes())
    edit(arrays)
    path.write_bytes(safetensors.numpy.save(arrays))


@pytest.mark.parametrize(("field", "value", "message"), TREE_FAULTS)
class TestMalformedTree:
    @pytest.mark.parametrize("name", ["random_forest", "adaboost"])
    def test_screen_format_1_tree_exits_with_message(
        self, format_1, copy_model, run_cli, name, field, value, message
    ):
        model = copy_model(name)
        set_root_field(model, field.replace("left", "left_child"), value)
        result = run_cli("screen", format_1 / "cows.csv", "--model", model)
        assert result.status != 0 and message in " ".join(result.err.split())

    def test_screen_format_1_booster_raises(self, format_1, copy_model, field, value, message):
        model = copy_model("xgboost")
        set_booster_root(model, "left_children" if field == "left" else "split_indices", value)
        with pytest.raises(InputError, match=message):
            mastiframe.screen(format_1 / "cows.csv", model=model)

    def test_load_format_2_tree_raises(self, store_classifier, tmp_path, field, value, message):
        _, config = store_classifier("decision_tree")
        name = "left_children" if field == "left" else "features"
        edit_arrays(tmp_path, lambda arrays: arrays[name].put(0, value))
        with pytest.raises(InputError, match=message):
            classifier_store.load_classifier(tmp_path, config)

    def test_load_plugin_tree_raises(self, store_plugin, tmp_path, field, value, message):
        _, config = store_plugin("boosting")
        set_root_field(tmp_path, field.replace("left", "left_child"), value)
        with pytest.raises(InputError, match=message):
            classifier_store.load_classifier(tmp_path, config)

    def test_load_plugin_booster_raises(self, store_plugin, tmp_path, field, value, message):
        _, config = store_plugin("booster")
        set_booster_root(tmp_path, "left_children" if field == "left" else "split_indices", value)
        with pytest.raises(InputError, match=message):
            classifier_store.load_classifier(tmp_path, config)


@pytest.mark.parametrize(("name", "field"), [("histogram", "left"), ("radius", "idx_end")])
def test_other_index_in_plugin_is_checked(store_plugin, tmp_path, name, field):
    _, config = store_plugin(name)
    set_root_field(tmp_path, field, 10**6)
    with pytest.raises(InputError, match="index out of range"):
        classifier_store.load_classifier(tmp_path, config)


@pytest.mark.parametrize("overrides", ["adaboost", "knn", "lda", "naive_bayes", "svm", "xgboost"])
def test_every_array_is_validated(store_classifier, tmp_path, overrides):
    _, config = store_classifier(overrides)
    path = tmp_path / "classifier.safetensors"
    original = safetensors.numpy.load(path.read_bytes())
    for name, array in original.items():
        others = {key: value for key, value in original.items() if key != name}
        variants = [array[1:], array[None], array.astype(np.uint8), np.full(array.shape, np.nan)]
        for arrays in (others, *(others | {name: variant} for variant in variants)):
            path.write_bytes(safetensors.numpy.save(arrays))
            with pytest.raises(InputError, match=r"classifier\.safetensors: is damaged: "):
                classifier_store.load_classifier(tmp_path, config)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("spread", [1, 0, 1]),
        ("mean", [0, float("nan"), 0]),
        ("low", [0]),
        ("names", [1, 2, 3]),
        ("sigmoid", [float("inf"), 0]),
        ("categories", {"a": 3}),
        ("predictor", {"type": "os.system"}),
    ],
)
def test_metadata_is_validated(store_classifier, tmp_path, key, value):
    _, config = store_classifier("lda")
    path = tmp_path / "classifier.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {key: value}))
    with pytest.raises(InputError, match="is damaged: "):
        classifier_store.load_classifier(tmp_path, config)


def test_truncated_file_is_named(store_classifier, tmp_path):
    _, config = store_classifier("lda")
    path = tmp_path / "classifier.safetensors"
    path.write_bytes(path.read_bytes()[:-8])
    with pytest.raises(InputError, match=r"classifier\.safetensors: is missing or damaged"):
        classifier_store.load_classifier(tmp_path, config)


@pytest.mark.parametrize("name", PLUGINS)
def test_plugin_is_stored_through_skops(store_plugin, tmp_path, name, caplog):
    fitted, config = store_plugin(name)
    rows = np.random.default_rng(1).normal(size=(50, 3))
    assert (tmp_path / "classifier.skops").exists()
    np.testing.assert_array_equal(
        classifier_store.load_classifier(tmp_path, config).compute_scores(rows),
        fitted.compute_scores(rows),
    )
    assert not caplog.records


def test_untrusted_type_is_refused(format_1, copy_model):
    import skops.io

    model = copy_model("lda")
    skops.io.dump(FunctionTransformer(print), model / "classifier.skops")
    with pytest.raises(InputError, match="no installed plugin lists"):
        mastiframe.screen(format_1 / "cows.csv", model=model)


def test_repeated_id_cannot_replace_a_checked_tree(store_plugin, tmp_path):
    def edit_content(data):
        schema = json.loads(data)
        state = schema["content"]["content"]
        state["train_score_"]["__id__"] = state["classes_"]["__id__"]
        return json.dumps(schema).encode()

    _, config = store_plugin("boosting")
    edit_members(tmp_path, "schema.json", edit_content)
    with pytest.raises(InputError, match="two different objects have the id"):
        classifier_store.load_classifier(tmp_path, config)


def test_version_mismatch_is_reported_as_such(store_plugin, tmp_path, caplog):
    _, config = store_plugin("booster")
    path = tmp_path / "classifier.json"
    metadata = json.loads(path.read_text())
    [library] = (name for name in metadata["libraries"] if name.startswith("xgboost"))
    path.write_text(json.dumps(metadata | {"libraries": {library: "0.1"}}))
    classifier_store.load_classifier(tmp_path, config)
    assert f"was written with {library} 0.1 (installed: " in caplog.text
    edit_members(tmp_path, "schema.json", lambda data: data.replace(b'"_Booster"', b'"renamed"'))
    with pytest.raises(InputError, match=f"was written with {library} 0.1") as raised:
        classifier_store.load_classifier(tmp_path, config)
    assert "damaged" not in raised.value.cause


def test_format_1_version_mismatch_is_reported_as_such(store_plugin, tmp_path):
    def edit_content(data):
        schema = json.loads(data.replace(b'"estimators_"', b'"renamed_"'))
        return json.dumps(schema).replace(sklearn.__version__, "0.24.2").encode()

    _, config = store_plugin("boosting")
    metadata = json.loads((tmp_path / "classifier.json").read_text())
    del metadata["libraries"]
    (tmp_path / "classifier.json").write_text(json.dumps(metadata))
    edit_members(tmp_path, "schema.json", edit_content)
    with pytest.raises(InputError, match=r"was written with scikit-learn 0\.24\.2"):
        classifier_store.load_classifier(tmp_path, config)
