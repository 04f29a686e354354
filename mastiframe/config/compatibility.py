"""Check that a config's components fit together, without importing them or reading input."""

from mastiframe.config.registry import STAGES, resolve_components
from mastiframe.config.schema import Config
from mastiframe.errors import UsageError

_ADVICE = {
    "frames": "camera files, and the source gives a table's rows; choose parts for one of them",
    "rows": "a table's rows; add experiment=table",
    "masks": "a segmenter; remove segmenter=null",
    "temperatures": "temperatures; add extractor=region_temperatures, or a classifier",
    "score": "a classifier's score; give a trained one with --model",
}


def has_row_source(config: Config) -> bool:
    return any("rows" in source.gives for source in resolve_components("source", config.source))


def check_compatibility(config: Config) -> None:
    """Raise `UsageError` if a stage is missing, or needs what no earlier stage gives."""
    for stage in ("source", "extractor", "rule"):
        if config.get_component(stage) is None:
            raise UsageError(f"a run needs a {stage}; remove {stage}=null")
    available: set[str] = set()
    for stage in STAGES:
        components = resolve_components(stage, config.get_component(stage))
        # In a list of rules, those that lack their inputs return no decision.
        if components and not any(available >= set(component.needs) for component in components):
            name, needs = components[0].name, components[0].needs
            missing = next(need for need in needs if need not in available)
            raise UsageError(f"the {stage} {name} needs {_ADVICE.get(missing, missing)}")
        available.update(*(component.gives for component in components))


def is_classifier_used(config: Config) -> bool:
    """Return False if there is no classifier, or if no rule needs its score."""
    rules = resolve_components("rule", config.rule)
    return bool(config.classifier) and any(not r.needs or "score" in r.needs for r in rules)
