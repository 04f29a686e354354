"""`--cfg`, `--info` and `plugins NAME`: the config that a command would use, and its sources."""

import inspect
import json

from mastiframe.api.decorators import Overrides, expand_overrides
from mastiframe.config import catalog
from mastiframe.config.hydra_compose import CompositionError, HydraRequest, open_hydra
from mastiframe.config.overrides import GROUPS, REGISTRY_GROUPS, Override, list_options
from mastiframe.config.registry import KINDS, RegisteredComponent, list_plugins
from mastiframe.config.schema import Config
from mastiframe.domain.validation import suggest_choice
from mastiframe.errors import UsageError
from mastiframe.io.paths import PathLike, Paths, parse_existing_paths
from mastiframe.io.writers import format_yaml
from mastiframe.pipeline import model_store
from mastiframe.reporting.text import format_table
lazy from mastiframe.modeling.datasets.default_experiment import compose_for_dataset
lazy from mastiframe.modeling.datasets.file_labels import DatasetPaths


@expand_overrides
def resolve_config(
    verb: str,
    paths: Paths = (),
    *,
    model: PathLike | None = None,
    manifest: PathLike | None = None,
    overrides: Overrides = (),
) -> Config:
    """Return the config that `verb` would run with. `paths` choose its default experiment."""
    overrides = [text for text in overrides if not Override.parse(text).is_for_hydra]
    directory = model_store.locate_model(model)
    if paths and verb in ("train", "evaluate"):
        dataset_paths = DatasetPaths.from_paths(parse_existing_paths(paths), manifest)
        config = compose_for_dataset(dataset_paths, overrides, directory)
    else:
        config = model_store.compose_with_model(overrides, directory)
    return config.replace_fields(model=str(model)) if model else config


def _compose_hydra_node(overrides: Overrides) -> object:
    from hydra import compose
    from omegaconf import OmegaConf

    overrides = [text for text in overrides if Override.parse(text).is_for_hydra]
    try:
        with open_hydra(HydraRequest()):
            return OmegaConf.to_container(compose(None, overrides, return_hydra_config=True).hydra)
    except CompositionError as error:
        raise UsageError(f"cannot understand {' '.join(overrides)} ({error})") from error


def format_config(config: Config, scope: str, package: str | None, overrides: Overrides) -> str:
    """Return YAML for the `scope` `job`, `hydra` or `all`, or only for its key `package`."""
    node = {} if scope == "job" else {"hydra": _compose_hydra_node(overrides)}
    node |= {} if scope == "hydra" else config.to_dict()
    selected: object = node
    for key in package.split(".") if package else ():
        children = selected if isinstance(selected, dict) else {}
        if key not in children:
            raise UsageError(f"--package={package} has no {key}; {suggest_choice(key, children)}")
        selected = children[key]
    return format_yaml(selected) if isinstance(selected, dict) else f"{json.dumps(selected)}\n"


def print_hydra_info(config: Config, topic: str) -> None:
    """Print Hydra's own account of how `config` was composed, as its `--info` does."""
    request = config.request
    with open_hydra(request) as hydra:
        for name in ("plugins", "searchpath", "defaults-tree", "defaults"):
            if topic in (name, "all"):
                hydra.show_info(name, "config", request.list_arguments())
    if topic in ("groups", "all"):
        options = (", ".join(list_options(group, request.user_directories)) for group in GROUPS)
        print(
            f"\nConfig groups\n*************\n{format_table([*zip(GROUPS, options, strict=True)])}"
        )
    if topic in ("config", "all"):
        print(f"\nConfig\n******\n{format_yaml(config.to_dict())}", end="")


def _format_component(component: RegisteredComponent) -> str:
    group = "segmenter" if component.kind == "network" else component.kind
    prefix = "segmenter.options" if component.kind == "network" else group
    lines = [f"{group}={component.name}  ({component.package}) {component.summary}"]
    lines += [f"{k}: {', '.join(v)}" for k in ("needs", "gives") if (v := getattr(component, k))]
    rows = [
        (
            f"{prefix}.{key}",
            "(required)" if value is inspect.Parameter.empty else json.dumps(value, default=str),
            description,
        )
        for key, (value, description) in catalog.list_settings(component).items()
        if group in REGISTRY_GROUPS
    ]
    return "\n".join([*lines, format_table([("setting", "default", ""), *rows]) if rows else ""])


def describe_plugin(name: str) -> str:
    """Return the settings of each component and preset called `name`. Raises `UsageError`."""
    components = [component for component in list_plugins() if component.name == name]
    blocks = list(map(_format_component, components))
    for group, path in catalog.find_presets(name):
        if group not in {component.kind for component in components}:
            blocks.append(f"{group}={name}  (preset)\n{path.read_text('utf-8')}")
    if not blocks:
        names = {*KINDS, *(option for group in GROUPS for option in list_options(group))}
        raise UsageError(f"there is no component named {name}; {suggest_choice(name, names)}")
    return "\n\n".join(block.rstrip() for block in blocks)
