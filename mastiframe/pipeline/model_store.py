"""Model directories: `model.json` names each trained stage, and the stage stores its own files."""

import json
import os
from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from mastiframe._version import __version__
from mastiframe.config.overrides import Override, compose_config, get_group_choices
from mastiframe.config.registry import STAGES, create_component, get_components, register
from mastiframe.config.schema import Config
from mastiframe.errors import InputError, UsageError
from mastiframe.io.containment import check_model_directory, confine_settings
from mastiframe.io.paths import PathLike
from mastiframe.sdk.protocols import Learner, Segmenter

FORMAT_VERSION = 2
# Format 2 changed only pipelines, so older releases can still open a new segmenter.
_SEGMENTER_FORMAT_VERSION = 1
DESCRIPTION_FILE = "model.json"
SEGMENTER_DIRECTORY = "segmenter"
"""The subdirectory of a trained pipeline that holds a copy of its segmenter's model."""


def locate_model(model: PathLike | None) -> Path | None:
    """Return the checked directory that `model` names. `shipped` is the default segmenter's."""
    if model is None:
        return None
    if os.fspath(model) == "shipped" and not Path(model).exists():
        return create_component("segmenter", compose_config().segmenter).shipped
    check_model_directory(Path(model))
    return Path(model)


def serialize_description(config: Config, stages: Sequence[str] = ("segmenter",)) -> str:
    """Return the text of `DESCRIPTION_FILE`, with the sections `stages` of `config`."""
    version = FORMAT_VERSION if "classifier" in stages else _SEGMENTER_FORMAT_VERSION
    content = {"format_version": version, "written_by": f"mastiframe {__version__}"}
    return json.dumps(content | config.to_dict(*stages), indent=2) + "\n"


def _read_stage_sections(directory: Path) -> dict[str, Any]:
    path = directory / DESCRIPTION_FILE
    if not path.is_file():
        raise UsageError(
            f"{directory} has no {DESCRIPTION_FILE}; give a directory that `train` wrote"
        )
    try:
        content = json.loads(path.read_bytes())
        if content["format_version"] > FORMAT_VERSION:
            raise InputError(path, "was written by a newer mastiframe; upgrade to open it")
        stages = STAGES if "classifier" in content else ["segmenter"]
        stored = {stage: content[stage] for stage in stages}
        for section in filter(None, stored.values()):
            if not _get_first_name(section).isidentifier():
                raise ValueError(section["name"])
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(path, f"is damaged ({error!r}); copy the model directory again") from error
    return stored


def _get_first_name(section: dict[str, Any]) -> str:
    return section["name"][0] if isinstance(section["name"], list) else section["name"]


def is_pipeline(model: Path | None) -> bool:
    """Return whether `model` holds a classifier with its other stages, and not only a segmenter."""
    return model is not None and "classifier" in _read_stage_sections(model)


def _reject_training(classifier_name: str, /, **settings: Any) -> NoReturn:
    raise UsageError(
        f"the classifier {classifier_name} is known only from a model directory, which can score "
        "but not train; install its plugin, or call `mastiframe.register` again"
    )


def compose_with_model(overrides: Collection[str], model: Path | None) -> Config:
    """Compose the defaults, then the settings stored in `model`, then `overrides`.

    Raises:
        UsageError: An override changes a setting that the model was trained with.
    """
    if model is None:
        return compose_config(overrides)
    stored, choices = _read_stage_sections(model), get_group_choices(overrides)
    names = {stage: _get_first_name(stored[stage]) if stored[stage] else "null" for stage in stored}
    has_classifier = "classifier" in stored
    trained_stages = ("extractor", "classifier") if has_classifier else ("segmenter",)
    for stage, name in names.items():
        if (choice := choices.get(stage, name)) != name:
            if stage in trained_stages:
                raise UsageError(f"{model} holds the {stage} {name}, not {choice}; drop one")
            del stored[stage]
    if stored.get("classifier") and (name := names["classifier"]) not in get_components(
        "classifier"
    ):
        # Scoring needs only the stored form, so a model that a notebook trained works anywhere.
        register("classifier", name, partial(_reject_training, name), "Stored in a model directory")
    config = compose_config([*(f"{stage}={name}" for stage, name in names.items()), *overrides])
    overridden_keys = {Override.parse(text).key for text in overrides}
    # Stored values are added after Hydra has finished, so that none is ever interpolated.
    for stage, stored_section in stored.items():
        section = config.get_component(stage)
        for key, value in confine_settings(model, stage, stored_section, overridden_keys).items():
            is_frozen = stage in trained_stages and (has_classifier or key == "name")
            if f"{stage}.{key}" not in overridden_keys:
                section[key] = value
            elif section[key] != value and is_frozen:
                raise UsageError(f"{model} was trained with {stage}.{key}={value}; leave it so")
    if has_classifier and config.classifier:
        # A default that is newer than the directory did not take part in its training.
        return config.replace_fields(classifier=stored["classifier"])
    return config


def load_run_config(
    overrides: Collection[str], model: PathLike | None
) -> tuple[Config, Path | None]:
    """Return a run's config, which records `model` as it was typed, and the model directory."""
    config = compose_with_model(overrides, directory := locate_model(model))
    return config.replace_fields(model=model and os.fspath(model)), directory


def find_segmenter_directory(
    segmenter: Segmenter, config: Config, model: Path | None
) -> Path | None:
    """Return the directory with the weights of `segmenter`, or None if it is no `Learner`."""
    if not isinstance(segmenter, Learner):
        return None
    name = config.segmenter["name"]
    if model and is_pipeline(model):
        stored_name = (_read_stage_sections(model)["segmenter"] or {}).get("name")
        model = model / SEGMENTER_DIRECTORY if stored_name == name else None
    if (directory := model or segmenter.shipped) is None:
        raise UsageError(
            f"no trained {name} comes with mastiframe; make one with `mastiframe train` and give "
            "it with --model"
        )
    return directory


def load_segmenter(config: Config, model: Path | None) -> Segmenter:
    """Build the segmenter of `config`, with the weights in `model` or else the shipped ones."""
    if (segmenter := create_component("segmenter", config.segmenter)) is None:
        raise UsageError("this needs a segmenter; remove segmenter=null")
    if directory := find_segmenter_directory(segmenter, config, model):
        segmenter.load(directory)
    return segmenter
