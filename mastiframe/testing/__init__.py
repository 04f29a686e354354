"""Conformance checks for plugins, as one parametrized pytest test:

@parametrize_with_checks("my-package")
def test_plugin(check, tmp_path):
    check(tmp_path)
"""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pytest

from mastiframe.config.registry import list_plugins
from mastiframe.domain.validation import suggest_choice
from mastiframe.io.paths import PathLike
lazy from mastiframe.testing.checks import CHECKS, check_hooks
lazy from mastiframe.testing.subject import Subject

pytest.register_assert_rewrite(f"{__name__}.checks", f"{__name__}.identifier_checks")


def parametrize_with_checks(
    package: str,
    samples: Mapping[str, PathLike] | None = None,
    overrides: Mapping[str, Sequence[str]] | None = None,
    expected_failures: Mapping[str, str] | None = None,
) -> Any:
    """Parametrize a test's argument `check` with every check of every component of `package`.

    Args:
        package: The name of an installed distribution.
        samples: A valid input file for each source or identifier, by component name.
        overrides: Config overrides, by component name.
        expected_failures: The reason for a strict xfail, by test id, such as
            `rule-mine-answers_each_observation`.

    Returns:
        A pytest mark. Each `check` takes an empty directory, and raises `AssertionError`.

    Raises:
        ValueError: `package` has no components, or a mapping has a key that `package` lacks.
    """
    samples, overrides, expected_failures = samples or {}, overrides or {}, expected_failures or {}
    normalized = package.replace("_", "-")
    components = [item for item in list_plugins() if item.package.replace("_", "-") == normalized]
    if not components:
        raise ValueError(f"{package} has no components; install it, and see `mastiframe plugins`")
    checks = {"plugin-loads_with_known_hooks": partial(check_hooks, components[0].package)}
    for component in components:
        sample = Path(samples[component.name]) if component.name in samples else None
        subject = Subject(component, sample, overrides.get(component.name, ()))
        for check_id, check in CHECKS[component.kind].items():
            checks[f"{component.kind}-{component.name}-{check_id}"] = partial(check, subject)
    names = {component.name for component in components}
    for keys, valid_keys in (({*samples, *overrides}, names), ({*expected_failures}, {*checks})):
        for key in keys - valid_keys:
            raise ValueError(
                f"{package} has nothing named {key}; {suggest_choice(key, valid_keys)}"
            )
    cases = []
    for test_id, run_check in checks.items():
        reason = expected_failures.get(test_id)
        marks = [pytest.mark.xfail(reason=reason, strict=True)] if reason else []
        cases.append(pytest.param(run_check, id=test_id, marks=marks))
    return pytest.mark.parametrize("check", cases)
