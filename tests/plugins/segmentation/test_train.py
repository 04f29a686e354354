import json
import shutil
from functools import partial
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

import mastiframe
from mastiframe import InputError, UsageError
from mastiframe.config.overrides import compose_config
from mastiframe.config.registry import create_component
from mastiframe.pipeline import model_store
from mastiframe.plugins.cameras.flir_writer import write_seq
from mastiframe.plugins.segmentation.training import export, loop, weights
from mastiframe.plugins.simulation.walk import Walk

pytestmark = [pytest.mark.training, pytest.mark.slow]

STEPS = "train.steps=80"


@pytest.fixture(scope="module")
def trained_model(disc_dataset, tiny_model_overrides, tmp_path_factory):
    return mastiframe.train(
        disc_dataset,
        tmp_path_factory.mktemp("m") / "model",
        overrides=[*tiny_model_overrides, STEPS],
    )


def test_train_writes_model_directory_that_segments_test_split(
    trained_model, disc_dataset, run_cli
):
    assert {path.name for path in trained_model.iterdir()} == {
        "metrics.json", "run.json",
        "model.json", "segmenter.onnx", "segmenter.safetensors", "config.yaml", "splits.csv",
        "curves.csv", "curves.png", "MODEL_CARD.md", ".mastiframe",
    }  # fmt: skip
    assert "| discs | udder | 12 | 3 | 3 |" in (trained_model / "MODEL_CARD.md").read_text()
    assert json.loads((trained_model / "model.json").read_text())["segmenter"]["regions"] == [
        "udder"
    ]
    assert (
        run_cli("evaluate", disc_dataset, "--model", trained_model, "--out", "scores").status == 0
    )
    metrics = json.loads(Path("scores/metrics.json").read_text())
    assert metrics["frames"]["value"] == 3
    assert 0.8 < metrics["udder_iou"]["low"] <= metrics["udder_iou"]["value"]
    assert "eye_iou" not in metrics
    assert "udder_iou" in Path("scores/report.html").read_text(encoding="utf-8")


def test_compare_gives_paired_differences_between_segmenters(trained_model, disc_dataset, tmp_path):
    for name, setting in (
        ("good", "seed=0"),
        ("same", "seed=1"),
        ("blind", "segmenter.regions=[]"),
        ("other", "data.split=val"),
    ):
        mastiframe.evaluate(disc_dataset, tmp_path / name, model=trained_model, overrides=[setting])
    [best, same, blind] = mastiframe.compare([tmp_path / n for n in ("good", "same", "blind")])
    assert same["difference_low"] == same["difference_high"] == 0
    assert blind["difference"] == pytest.approx(-best["value"])
    assert blind["difference_low"] < blind["difference_high"] < -0.7
    [_, incomparable] = mastiframe.compare([tmp_path / "good", tmp_path / "other"])
    assert (incomparable["difference"], "not comparable" in incomparable["note"]) == (None, True)


def test_torch_and_exported_graph_give_same_scores(trained_model, disc_dataset, monkeypatch):
    exact = partial(mastiframe.sdk.Network, float32=True)
    monkeypatch.setattr("mastiframe.plugins.segmentation.learner.Network", exact)
    exported, in_torch = (
        mastiframe.evaluate(
            disc_dataset, model=trained_model, overrides=[f"segmenter.device={device}"]
        )
        for device in ("cpu", "auto")
    )
    assert in_torch["udder_iou"] == pytest.approx(exported["udder_iou"], abs=0.005)


def test_model_directory_stores_no_local_path(trained_model, disc_dataset):
    for path in trained_model.iterdir():
        for directory in (disc_dataset.parent, Path(torch.__file__).parent):
            assert bytes(directory) not in path.read_bytes()


def test_adapted_model_excludes_inherited_training_frames_from_scores(
    trained_model, disc_dataset, small_crop_overrides, tmp_path
):
    for kind in ("images", "masks"):
        shutil.copytree(disc_dataset / kind / "test", tmp_path / "new" / kind / "train")
        shutil.copytree(disc_dataset / kind / "train", tmp_path / "new" / kind / "val")
    overrides = [*small_crop_overrides, "train.steps=2", "train.decoys=1"]
    adapted = mastiframe.train(
        tmp_path / "new", tmp_path / "m", model=trained_model, overrides=overrides
    )
    assert "No validation split" in (adapted / "MODEL_CARD.md").read_text()
    with pytest.raises(UsageError, match="trained on all of these"):
        mastiframe.evaluate(tmp_path / "new", model=adapted)


def test_evaluate_excludes_training_frames_by_default(trained_model, disc_dataset, tmp_path):
    for kind in ("images", "masks"):
        shutil.copytree(disc_dataset / kind / "train", tmp_path / "renamed" / kind)
    with pytest.raises(UsageError, match="trained on all of these"):
        mastiframe.evaluate(tmp_path / "renamed", model=trained_model)
    requested = mastiframe.evaluate(
        tmp_path / "renamed", model=trained_model, overrides=["data.split=all"]
    )
    assert requested["frames"]["value"] == 12


def test_interrupted_run_resumes_to_same_weights(
    trained_model, disc_dataset, tiny_model_overrides, tmp_path, monkeypatch
):
    out, run_step, steps = tmp_path / "model", loop._Trainer._run_step, []

    def interrupt_once(self, batch):
        steps.append(self.step)
        if len(steps) == 44:
            raise KeyboardInterrupt
        return run_step(self, batch)

    monkeypatch.setattr(loop._Trainer, "_run_step", interrupt_once)
    with pytest.raises(KeyboardInterrupt):
        mastiframe.train(disc_dataset, out, overrides=[*tiny_model_overrides, STEPS])
    assert not out.exists()
    with pytest.raises(UsageError, match="unfinished run with other data or settings"):
        mastiframe.train(disc_dataset, out, overrides=[*tiny_model_overrides, "train.steps=81"])
    mastiframe.train(disc_dataset, out, overrides=[*tiny_model_overrides, STEPS])
    assert steps[44:] == list(range(40, 80))
    torch.testing.assert_close(
        *(load_file(item / "segmenter.safetensors") for item in (out, trained_model))
    )
    assert list(tmp_path.iterdir()) == [out]


def test_start_blend_averages_weights_with_start(trained_model, disc_dataset, tmp_path):
    overrides = ["train.steps=2", "train.batch_size=2", "train.crop=[32,32]", "data.simulated=0"]
    models = [trained_model]
    for blend in (0, 0.25):
        settings = [*overrides, f"train.start_blend={blend}"]
        out = tmp_path / str(blend)
        models.append(mastiframe.train(disc_dataset, out, model=trained_model, overrides=settings))
    start, plain, blended = (load_file(m / "segmenter.safetensors")["head.weight"] for m in models)
    assert not torch.allclose(plain, start)
    torch.testing.assert_close(blended, 0.75 * plain + 0.25 * start)


def test_model_is_never_replaced(trained_model, disc_dataset, tiny_model_overrides):
    with pytest.raises(UsageError, match="never replaced"):
        mastiframe.train(disc_dataset, trained_model, overrides=tiny_model_overrides)


def test_invalid_file_raises_before_training(disc_dataset, tiny_model_overrides, tmp_path):
    data = shutil.copytree(disc_dataset, tmp_path / "data")
    (data / "images/train/3.png").write_bytes(b"")
    with pytest.raises(InputError, match=r"3\.png: the file is empty"):
        mastiframe.train(data, tmp_path / "model", overrides=tiny_model_overrides)
    assert list(tmp_path.iterdir()) == [data]


def test_invalid_setting_leaves_no_staging_directory(disc_dataset, tiny_model_overrides, tmp_path):
    with pytest.raises(UsageError, match=r"train\.steps"):
        mastiframe.train(
            disc_dataset, tmp_path / "model", overrides=[*tiny_model_overrides, "train.steps=many"]
        )
    assert mastiframe.train(
        disc_dataset, tmp_path / "model", overrides=[*tiny_model_overrides, "train.steps=1"]
    ).is_dir()


def test_shipped_model_adapts_to_segment_output(run_cli, write_recording, input_directory):
    for cow in range(5):
        write_recording(f"{cow}_left.fff")
    assert run_cli("segment", input_directory, "--out", "outlines", "segmenter=labels").status == 0
    quick = ["train.steps=2", "train.batch_size=2"]
    assert run_cli("train", "outlines", "--model", "shipped", "--out", "mine", *quick).status == 0
    before, after = (
        load_file(directory / "segmenter.safetensors")["head.weight"]
        for directory in (model_store.locate_model("shipped"), Path("mine"))
    )
    assert 0 < (after - before).abs().max() < 0.01
    assert run_cli("screen", input_directory, "--model", "mine").status == 0


def test_shipped_graph_and_weights_agree(real_data):
    shipped, segmenter = (
        model_store.locate_model("shipped"),
        create_component("segmenter", compose_config().segmenter),
    )
    network = weights.load_weights(
        segmenter.build_network(is_fresh=False), shipped / "segmenter.safetensors"
    )
    paths = sorted((real_data / "udders/images/val").iterdir())[::16]
    paths += [real_data / "cameras/flir_jpeg/flirone_mug.jpg"]
    inputs = [
        segmenter.prepare_input(mastiframe.intensity(mastiframe.read(path)[0])) for path in paths
    ]
    exported = mastiframe.sdk.Network(shipped / "segmenter.onnx", float32=True)
    assert (
        export.measure_agreement(weights.create_predictor(network.eval()), exported, inputs)
        >= 0.995
    )
    assert (
        export.measure_agreement(lambda pixels: exported(pixels)[..., ::-1], exported, inputs) < 0.5
    )


def test_published_recipe_runs_with_either_centroid_term(disc_dataset, run_cli):
    arguments = [
        "experiment=cle_unet",
        "segmenter.width=2",
        "segmenter.size=[32,32]",
        "train.epochs=2",
    ]
    result = run_cli(
        "train",
        "-m",
        disc_dataset,
        "--out",
        "m",
        *arguments,
        "segmenter.centroid=literal,corrected",
    )
    assert result.status == 0
    literal, corrected = (
        Path(f"m/segmenter.centroid={term}/curves.csv").read_text().splitlines()[-1].split(",")
        for term in ("literal", "corrected")
    )
    assert literal[0] == corrected[0] == "3"
    assert literal[2] != corrected[2]


def test_unchecked_predictions_are_not_scored(run_cli, input_directory):
    for cow in range(5):
        celsius, _ = Walk(seed=cow, frames=9)[4]
        write_seq(input_directory / f"{cow}_left.seq", [celsius])
    assert run_cli("segment", input_directory, "--out", "outlines").status == 0
    result = run_cli("evaluate", "outlines")
    assert (result.status, "nobody has checked them" in result.err) == (2, True)
    quick = ["train.steps=1", "train.batch_size=2", "data.simulated=0"]
    assert run_cli("train", "outlines", "--model", "shipped", "--out", "mine", *quick).status == 0
    assert json.loads(Path("mine/metrics.json").read_text()) == {}
