import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

HEADER = "# @package _global_\n"
DIRECTORY = "my conf, é=1"


@pytest.fixture
def write_option(tmp_path):
    def write_file(text, name="experiment/mine"):
        path = tmp_path / DIRECTORY / f"{name}.yaml"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")

    return write_file


def test_cfg_prints_the_config_that_the_run_saves(run_cli, write_recording):
    arguments = ["screen", write_recording("1.seq"), "segmenter=labels", "rule.threshold_c=1.5"]
    printed = yaml.safe_load(run_cli(*arguments, "--cfg", "job").out)
    assert not Path("mastiframe-results").exists()
    assert run_cli(*arguments, "--out", "out").status == 0
    assert yaml.safe_load(Path("out/config.yaml").read_bytes()) == printed | {"model": None}
    assert run_cli("train", "--cfg", "job", "-p", "folds.count").out == "5\n"
    assert "BasicLauncher" in run_cli("evaluate", "-c", "hydra", "-p", "hydra.launcher").out


def test_rerun_from_saved_config_gives_the_same_files(run_cli, write_recording, build_celsius):
    path = write_recording("1_left.seq", build_celsius(37, 38.2))
    run_cli("screen", path, "segmenter=labels", "rule.threshold_c=2", "--out", "first")
    for index, flags in enumerate((["--config", "first"], ["-cp", "first", "-cn", "config"])):
        assert run_cli("screen", path, *flags, "--out", index).status == 0
        for name in ("config.yaml", "results.csv"):
            assert Path(str(index), name).read_bytes() == Path("first", name).read_bytes()
    result = run_cli("screen", path, "--config", "first", "rule.threshold_c=0.5", "--out", "third")
    assert result.status == 0
    assert ",suspect," in Path("third/results.csv").read_text("utf-8")
    assert ",suspect," not in Path("first/results.csv").read_text("utf-8")


@pytest.mark.training
@pytest.mark.parametrize("parent", ["", "table, ", "filter_forest, "])
def test_config_dir_experiment_builds_on_the_table_experiment(
    run_cli, write_option, write_table, build_herd_columns, parent
):
    write_option("name: knn\nn_neighbors: 3\n", "classifier/near")
    write_option(HEADER + f"defaults: [{parent}override /classifier: near]\nfolds: {{count: 4}}\n")
    arguments = ["--config-dir", DIRECTORY, "experiment=mine", "--cfg", "job"]
    result = run_cli("evaluate", write_table(**build_herd_columns()), *arguments)
    config = yaml.safe_load(result.out)
    assert config["classifier"] == {"name": "knn", "n_neighbors": 3}, result.err
    assert (config["source"]["name"], config["folds"]["count"]) == ("table", 4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed: 1", "# @package _global_"),
        (HEADER + "folds: {cout: 3}", "did you mean folds.count"),
        ("\ufeff" + HEADER, "byte order mark"),
        (HEADER + "seed: [", "mine.yaml"),
        (HEADER + "seed: ${nothing}", "nothing"),
        (HEADER + "seed: !!python/object/apply:os.mkdir [marker]", "python/object"),
        (HEADER + "rule: {_target_: os.mkdir, path: marker}", "is not a setting"),
        (HEADER + "rule: {name: os.mkdir}", "no rule named"),
        (
            HEADER + "hydra: {callbacks: {a: {_target_: os.mkdir, path: marker}}}",
            "configures Hydra",
        ),
        (HEADER + "cluster: tcp://127.0.0.1:1", "may not set cluster"),
    ],
)
def test_config_dir_invalid_or_unsafe_file_is_refused(
    run_cli, write_option, write_recording, text, message
):
    write_option(text)
    result = run_cli("screen", write_recording("1.seq"), "-cd", DIRECTORY, "experiment=mine")
    assert (result.status, len(result.err.splitlines())) == (2, 1)
    assert message in result.err
    assert not Path("marker").exists()


def test_config_dir_file_shadowed_by_an_installed_option_is_refused(run_cli, write_option):
    write_option("name: knn\n", "classifier/knn")
    assert (
        "rename the file" in run_cli("screen", "-cd", DIRECTORY, "classifier=knn", "-c", "job").err
    )


@pytest.mark.slow
def test_info_shows_search_path_defaults_and_groups(write_option, tmp_path):
    write_option(HEADER + "seed: 7")
    command = [
        sys.executable,
        "-m",
        "mastiframe",
        "train",
        "-cd",
        DIRECTORY,
        "experiment=mine",
        "-i",
    ]
    text = subprocess.check_output(command, cwd=tmp_path, encoding="utf-8")
    for expected in (DIRECTORY, "Defaults Tree", "experiment/mine", "xgboost", "seed: 7"):
        assert expected in text


def test_plugins_name_lists_settings_with_defaults_and_descriptions(run_cli):
    text = " ".join(run_cli("plugins", "udder_minus_eye").out.split())
    assert "rule.threshold_c 0.8 " in text
    assert "needs: temperatures" in text
    assert "experiment=table (preset)" in " ".join(run_cli("plugins", "table").out.split())
    assert {line.split()[0] for line in run_cli("plugins", "rule").out.splitlines()[1:]} == {"rule"}
    result = run_cli("plugins", "xgbost")
    assert (result.status, "did you mean xgboost" in result.err) == (2, True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("eval", ["evaluate"]),
        ("evaluate --man", ["--manifest"]),
        ("evaluate h", ["herd.", "herd.csv"]),
        ("evaluate herd.csv classifier=lda,xg", ["lda,xgboost"]),
        ("evaluate classifier=knn classifier.n_", ["classifier.n_neighbors="]),
        ("evaluate folds.kind=", ["cow", "farm", "holdout", "time"]),
    ],
)
def test_bash_completion_offers_verbs_paths_keys_and_values(run_cli, tmp_path, line, expected):
    Path("herd.csv").touch()
    script = run_cli("--shell-completion", "install=bash").out
    script += """
        compopt() { :; }
        COMP_POINT=${#COMP_LINE}; _python_argcomplete mastiframe; echo "${COMPREPLY[@]}"
    """
    search_path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"COMP_LINE": f"mastiframe {line}", "PATH": search_path}
    output = subprocess.check_output(["bash", "-c", script], env=environment, text=True)
    assert sorted(output.split()) == expected
