"""The component that a conformance check receives."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from mastiframe.config.overrides import compose_config
from mastiframe.config.registry import RegisteredComponent, create_component
from mastiframe.config.schema import Config
from mastiframe.sdk.protocols import Stored


@dataclass(frozen=True)
class Subject:
    """A component under test, with its sample file and config overrides."""

    component: RegisteredComponent
    sample: Path | None
    overrides: Sequence[str]

    @property
    def all_overrides(self) -> list[str]:
        kind, name = self.component.kind, self.component.name
        host = ["classifier=logistic_regression"] if kind in ("selector", "sampler") else []
        key = {"network": "segmenter", "identifier": "identifier.name"}.get(kind, kind)
        return [*host, f"{key}={name}", *self.overrides]

    @property
    def config(self) -> Config:
        return compose_config(self.all_overrides)

    def build_component(self, model_directory: Path | None = None) -> Any:
        kind, name = self.component.kind, self.component.name
        instance = create_component(kind, self.config.get_component(kind) | {"name": name})
        if kind == "extractor" and isinstance(instance, Stored):
            instance.load(model_directory)
        return instance

    def require_sample(self) -> Path:
        return self.sample or pytest.skip(f"give samples={{{self.component.name!r}: FILE}}")
