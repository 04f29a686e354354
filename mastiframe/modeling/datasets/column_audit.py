"""The column audit: which of a table's columns leak the label, and which may be learned from."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mastiframe.config.schema import DataConfig
from mastiframe.domain.features import Columns, Features
from mastiframe.errors import UsageError
from mastiframe.io.tables import Sheet
from mastiframe.io.tables.milk_results import infer_test_kind
from mastiframe.modeling.datasets import label_rules
from mastiframe.modeling.datasets.dataset import Finding, encode_labels
from mastiframe.modeling.datasets.fill_values import find_blank_marker, find_fill_values
from mastiframe.modeling.datasets.separability import is_separable_by_chance
from mastiframe.modeling.datasets.stumps import Stumps
from mastiframe.modeling.datasets.table_columns import LABEL, read_measurement_columns

_NEAR_SINGLE_YOUDEN_INDEX = 0.9
_TIMING_ADVICE = "Check that {} known before the diagnosis."


def _join_names(names: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))


def _compute_youden_index(values: NDArray[Any], labels: NDArray[Any]) -> float:
    weights = label_rules.compute_class_weights(labels)
    if values.dtype == object:
        return float(np.bincount(encode_labels(values.tolist()), weights).clip(0).sum())
    return Stumps(values[:, None]).find_best(weights).gain


def _report_exact_rule(
    text: str, names: Sequence[str], matrix: NDArray[Any], labels: Any, groups: Any
) -> Finding:
    """Labels are usually derived from milk tests. A rule on other columns may fit by chance."""
    if any(map(infer_test_kind, names)) or not is_separable_by_chance(matrix, labels, groups):
        return Finding(text, columns=names)
    return Finding(
        f"A rule on {_join_names(names)} tells the classes apart, which may be chance with so few "
        f"cows. If the label was derived from it, add data.exclude=[{','.join(names)}]."
    )


def _audit_measurements(
    measured: Columns, selected: Sequence[str], labels: NDArray[Any], groups: NDArray[Any]
) -> Iterator[Finding]:
    """Audit each column alone, and then combinations of those that do not encode the label."""
    youden_indices = {}
    for name, values in measured.items():
        youden_index = _compute_youden_index(values, labels)
        if youden_index >= label_rules.EXACT_YOUDEN_INDEX:
            text = f"{name} is the label: alone, it tells the classes apart."
            yield _report_exact_rule(text, [name], values[:, None], labels, groups)
        elif markers := ", and ".join(find_fill_values(values, labels, groups)):
            text = f"{name} has a fill value that marks a class: it is {markers}."
            yield Finding(text, columns=[name])
        else:
            youden_indices[name] = youden_index
            if name in selected and (marker := find_blank_marker(values, labels, groups)):
                text = f"Missing values mark a class: {name} is {marker}."
                yield Finding(f"{text} Add it to data.exclude, or remove those rows.", is_leak=True)
            elif youden_index >= _NEAR_SINGLE_YOUDEN_INDEX:
                yield Finding(
                    f"{name} nearly gives the label away (balanced accuracy "
                    f"{(1 + youden_index) / 2:.3f} on its own). {_TIMING_ADVICE.format('it is')}"
                )
    yield from _audit_combinations(measured, youden_indices, labels, groups)


def _audit_combinations(
    measured: Columns, youden_indices: dict[str, float], labels: NDArray[Any], groups: NDArray[Any]
) -> Iterator[Finding]:
    blocks = {n: Features.from_columns({n: measured[n]}, 0).matrix for n in youden_indices}
    while sources := [name for name, block in blocks.items() for _ in block.T]:
        matrix = np.hstack([block for block in blocks.values() if block.size])
        if (rule := label_rules.find_label_rule(matrix, labels, groups)) is None:
            return
        names = list(dict.fromkeys(sources[index] for index in sorted(rule.indices)))
        subject = f"{_join_names(names)} {'together give' if len(names) > 1 else 'gives'}"
        if rule.youden_index < label_rules.EXACT_YOUDEN_INDEX:
            if max(youden_indices[name] for name in names) < _NEAR_SINGLE_YOUDEN_INDEX:
                yield Finding(
                    f"{subject} the label away in nearly every row (balanced accuracy "
                    f"{(1 + rule.youden_index) / 2:.3f}). {_TIMING_ADVICE.format('they are')}"
                )
            return
        text = f"{subject} the label: a simple rule reproduces it."
        yield (finding := _report_exact_rule(text, names, matrix[:, rule.indices], labels, groups))
        blocks = {n: blocks[n] for n in blocks if n not in names} if finding.columns else {}


def _describe_exclusion(finding: Finding, requested: Sequence[str]) -> Finding:
    """Columns that encode the label are excluded, or are a leak if `requested` names them."""
    subject, pronoun = ("They were", "them") if len(finding.columns) > 1 else ("It was", "it")
    outcome = f"{subject} left out; name {pronoun} in data.features to use {pronoun}."
    if named := [name for name in finding.columns if name in requested]:
        outcome = f"You named {_join_names(named)}, a part of the label."
    if len(named) == len(finding.columns):
        outcome = f"You named {pronoun}, so the figures measure this leak."
    return Finding(f"{finding.text} {outcome}", bool(named)) if finding.columns else finding


def audit_columns(
    sheet: Sheet, labels: Any, groups: Any, roles: Mapping[str, str], data: DataConfig
) -> tuple[list[str], Columns, list[Finding]]:
    """Audit the columns of `sheet` that have none of the `roles`.

    Returns the names to learn from, the values of every measurement column, and the findings.
    """
    candidates, measured, unused = read_measurement_columns(sheet, roles, data)
    findings = list(_audit_measurements(measured, list(candidates), labels, groups))
    excluded = {name for finding in findings for name in finding.columns}
    selected = [name for name in candidates if data.features or name not in excluded]
    findings = [_describe_exclusion(finding, selected) for finding in findings]
    notes = [f"{n} ({role})" for n, role in unused.items() if role != LABEL and n not in candidates]
    if notes:
        findings.append(Finding(f"Not used as features: {', '.join(notes)}."))
    if not selected:
        raise UsageError(
            f"{sheet.path} has no column left to learn from; name some with data.features=[A,B]. "
            + " ".join(finding.text for finding in findings if not finding.is_leak)
        )
    return selected, measured, findings
