import json
import shutil

import pytest

import mastiframe
from mastiframe import InputError, UsageError
from mastiframe.pipeline import model_store


@pytest.fixture
def edit_model(tmp_path):
    directory = shutil.copytree(model_store.locate_model("shipped"), tmp_path / "model")

    def edit_description(**changes):
        content = json.loads((directory / "model.json").read_text())
        content["format_version"] = changes.pop("format_version", 1)
        content["segmenter"] |= changes
        (directory / "model.json").write_text(json.dumps(content))
        return directory

    return edit_description


def test_shipped_model_is_small_and_matches_default_config():
    shipped = model_store.locate_model("shipped")
    assert sum(path.stat().st_size for path in shipped.iterdir()) < 15e6
    stored, default = (model_store.compose_with_model([], model) for model in (shipped, None))
    assert stored.to_dict() == default.to_dict()


def test_compose_with_model_override_precedes_stored_precedes_default(edit_model):
    directory = edit_model(min_confidence=0.6, ellipse=False)
    settings = model_store.compose_with_model(["segmenter.ellipse=true"], directory).segmenter
    assert (settings["min_confidence"], settings["ellipse"]) == (0.6, True)


def test_compose_with_model_stored_text_is_not_interpolated(edit_model):
    directory = edit_model(encoder="${oc.env:HOME}")
    assert model_store.compose_with_model([], directory).segmenter["encoder"] == "${oc.env:HOME}"


def test_screen_newer_model_format_raises(edit_model, write_recording):
    with pytest.raises(InputError, match="newer mastiframe"):
        mastiframe.screen(
            write_recording("1.seq"),
            model=edit_model(format_version=model_store.FORMAT_VERSION + 1),
        )


def test_screen_import_string_as_name_raises(edit_model, write_recording):
    with pytest.raises(InputError, match="damaged"):
        mastiframe.screen(write_recording("1.seq"), model=edit_model(name="os:system"))


def test_screen_model_with_other_segmenter_raises(edit_model, write_recording):
    with pytest.raises(UsageError):
        mastiframe.screen(
            write_recording("1.seq"), model=edit_model(), overrides=["segmenter=labels"]
        )


def test_screen_damaged_graph_names_file(edit_model, write_recording):
    directory = edit_model()
    (directory / "segmenter.onnx").write_bytes(b"half a file")
    with pytest.raises(InputError, match=r"segmenter\.onnx: is missing or damaged"):
        mastiframe.screen(write_recording("1.seq"), model=directory)
