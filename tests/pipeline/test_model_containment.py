import json
import os
import shutil

import numpy as np
import pytest

import mastiframe
from mastiframe import InputError, UsageError
from mastiframe.io.onnx_scan import find_external_locations
from mastiframe.pipeline import model_store

pytestmark = pytest.mark.training
onnx = pytest.importorskip("onnx")
TensorProto, helper = onnx.TensorProto, onnx.helper


@pytest.fixture
def model(tmp_path):
    return shutil.copytree(model_store.locate_model("shipped"), tmp_path / "model")


def build_external_tensor(location):
    tensor = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=[1])
    tensor.data_location = TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value=location)
    return tensor


def list_tensor_routes(descriptor, visited=()):
    """Yield each chain of fields from `descriptor` to a tensor, with one level of subgraphs."""
    if descriptor.name == "TensorProto":
        yield []
    elif visited.count(descriptor.name) < (2 if descriptor.name == "GraphProto" else 1):
        for field in descriptor.fields:
            if field.message_type:
                routes = list_tensor_routes(field.message_type, (*visited, descriptor.name))
                yield from ([field, *route] for route in routes)


def test_find_external_locations_any_tensor_field_is_found():
    routes = list(list_tensor_routes(onnx.ModelProto.DESCRIPTOR))
    assert len(routes) > 40
    for route in routes:
        message = root = onnx.ModelProto()
        for field in route:
            message = getattr(message, field.name)
            message = message.add() if field.is_repeated else message
        message.CopyFrom(build_external_tensor("../secret"))
        assert find_external_locations(root.SerializeToString()) == ["../secret"]


@pytest.mark.parametrize("location", ["../secret", "/barn/secret", "C:\\secret", "a/../../secret"])
def test_screen_graph_with_outside_location_raises(model, write_recording, location):
    graph = onnx.load(model / "segmenter.onnx")
    graph.graph.initializer.append(build_external_tensor(location))
    (model / "segmenter.onnx").write_bytes(graph.SerializeToString())
    with pytest.raises(InputError, match="outside the model directory"):
        mastiframe.screen(write_recording("1.seq"), model=model)


def test_network_location_in_working_directory_raises(tmp_path, model, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.float32([7]).tofile("secret")
    nodes = [helper.make_node("Constant", [], ["w"], value=build_external_tensor("secret"))]
    nodes.append(helper.make_node("Add", ["x", "w"], ["y"]))
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1]) for name in "xy")
    graph = helper.make_model(helper.make_graph(nodes, "add", [x], [y]))
    (model / "segmenter.onnx").write_bytes(graph.SerializeToString())
    with pytest.raises(InputError, match="external file 'secret'"):
        mastiframe.sdk.Network(model / "segmenter.onnx")


@pytest.mark.parametrize(
    "command",
    [
        "screen barn",
        "screen -m barn seed=0,1",
        "segment barn",
        "watch barn --herd farm.herd watch.once=true",
        "evaluate barn",
        "train barn",
        "train barn labels.csv experiment=zone_ann",
    ],
)
def test_cli_model_with_outside_symlink_exits_1(
    run_cli, model, write_recording, write_table, tmp_path, command
):
    write_recording("1_left.seq")
    write_table("labels.csv", cow=[1], label=[1])
    (tmp_path / "private").mkdir()
    (tmp_path / "private/secret").touch()
    (model / ".cache").mkdir()
    (model / ".cache/notes").symlink_to(tmp_path / "private")
    result = run_cli(*command.split(), "--model", "model", "--out", "out")
    assert result.status == 1
    assert "notes: is a symbolic link" in result.err
    assert list(tmp_path.rglob("secret")) == [tmp_path / "private/secret"]


@pytest.mark.parametrize("name", ["model.json", "splits.csv", "segmenter.onnx"])
def test_locate_model_symlink_is_accepted_only_inside_model(model, tmp_path, name):
    (model / name).symlink_to((model / name).rename(model / "moved").name)
    (tmp_path / "latest").symlink_to(model)
    assert model_store.locate_model(tmp_path / "latest") == tmp_path / "latest"
    (model / "moved").symlink_to((model / "moved").rename(tmp_path / "outside"))
    with pytest.raises(InputError, match="symbolic link"):
        model_store.locate_model(model)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_locate_model_named_pipe_raises(model):
    os.mkfifo(model / "pipe")
    with pytest.raises(InputError, match="not a regular file"):
        model_store.locate_model(model)


def store_segmenter(model, section):
    content = json.loads((model / "model.json").read_text())
    (model / "model.json").write_text(json.dumps(content | {"segmenter": section}))


def test_screen_stored_annotation_directory_is_ignored(
    model, write_recording, input_directory, tmp_path
):
    path = write_recording("1_left.seq")
    (tmp_path / "private").mkdir()
    path.with_suffix(".json").rename(tmp_path / "private/1_left.json")
    store_segmenter(model, {"name": "labels", "folder": str(tmp_path / "private")})
    [observation] = mastiframe.screen(input_directory, model=model)
    assert "has no outlines" in observation.reason
    overrides = [f"segmenter.folder='{tmp_path / 'private'}'"]
    assert (
        mastiframe.screen(input_directory, model=model, overrides=overrides)[0].udder_c is not None
    )


@pytest.mark.parametrize("path", ["/home/vet/table.csv", "../table.csv", "~/table.csv"])
def test_load_run_config_outside_path_raises(model, path):
    store_segmenter(model, {"name": "torch_module", "options": {"tables": [path]}})
    with pytest.raises(UsageError, match=r"set segmenter\.options yourself"):
        model_store.load_run_config([], model)


def test_load_run_config_pretrained_path_is_kept(model):
    store_segmenter(model, {"name": "compact", "pretrained": "/home/vet/encoder.safetensors"})
    config, _ = model_store.load_run_config([], model)
    assert config.segmenter["pretrained"] == "/home/vet/encoder.safetensors"
