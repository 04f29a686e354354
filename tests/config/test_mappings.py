from pathlib import Path

import numpy as np
import pytest
import yaml

import mastiframe
from mastiframe import UsageError
from mastiframe.api.configuration import resolve_config
from mastiframe.config.overrides import list_options
from mastiframe.io.writers import format_yaml

TEXTS = [
    "it's",
    'a "b", c=[d]',
    "Größe 体温",
    "${oc.env:HOME}",
    "\\${x}",
    "C:\\a\\",
    "\\'",
    "07",
    "null",
]


def resolve_settings(overrides):
    return resolve_config("screen", overrides=overrides).to_dict()


def test_dict_values_arrive_unchanged():
    overrides = {
        "data.exclude": TEXTS,
        "data.label": TEXTS[3],
        "folds": {"count": np.int64(3), "file": Path("a=b/folds.csv"), "repeats": None},
        "classifier": {"name": "xgboost", "learning_rate": 1e-05},
        "fit.tune": True,
        "segmenter": None,
    }
    config = resolve_config("screen", overrides=overrides)
    assert (config.data.exclude, config.data.label) == (TEXTS, TEXTS[3])
    assert (config.folds.count, Path(config.folds.file)) == (3, Path("a=b/folds.csv"))
    assert (config.classifier["learning_rate"], config.rule["name"]) == (1e-05, "threshold")
    assert (config.fit.tune, config.segmenter) == (True, None)


@pytest.mark.training
def test_every_verb_accepts_a_dict():
    functions = [getattr(mastiframe, name) for name in mastiframe.__all__ if name.islower()]
    verbs = [
        function
        for function in functions
        if "overrides" in (getattr(function, "__kwdefaults__", None) or ())
        or hasattr(function, "__wrapped__")
    ]
    assert len(verbs) >= 12
    for verb in verbs:
        with pytest.raises(UsageError, match="seed must be a number, text, list or dict"):
            verb(overrides={"seed": object()})


@pytest.mark.slow
@pytest.mark.parametrize(
    "choices",
    [[f"experiment={name}"] for name in list_options("experiment")]
    + [["selector=f2", "rule=three_signs", f"data.exclude=[{TEXTS[2]}]", "+note=1"]],
    ids=str,
)
@pytest.mark.training
def test_saved_config_restores_every_setting(choices, tmp_path):
    saved = resolve_settings(choices)
    (tmp_path / "config.yaml").write_text(format_yaml(saved), "utf-8")
    assert resolve_settings({"config": tmp_path}) == saved


def test_saved_config_yields_to_overrides_and_drops_the_cluster(tmp_path):
    saved = resolve_settings(["classifier=xgboost", "classifier.max_depth=9", "seed=4"])
    saved |= {"cluster": "tcp://127.0.0.1:1", "card": {"limits": TEXTS, "credits": []}}
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(saved))
    settings = resolve_settings([f"config={tmp_path}", "classifier=lda", "folds.count=3"])
    assert settings["classifier"] == resolve_settings(["classifier=lda"])["classifier"]
    assert (settings["seed"], settings["folds"]["count"], settings["cluster"]) == (4, 3, None)
    assert settings["card"]["limits"] == TEXTS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed: !!python/object/apply:os.mkdir [marker]", "cannot read"),
        ("seed: [", "cannot read"),
        ("seed: &a [*a]", "limit of 100,000 values"),
        ("- seed", "must map sections"),
        ("hydra: {callbacks: {a: {_target_: os.mkdir}}}", "not a saved config"),
        ("folds: {cout: 3}", "did you mean folds.count"),
        ("sed: 3\nrule: {name: nothing}", "no rule named nothing"),
    ],
)
def test_saved_config_invalid_file_is_refused(text, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("config.yaml").write_text(text)
    with pytest.raises(UsageError, match=message):
        resolve_settings(["config=config.yaml"])
    assert not Path("marker").exists()
