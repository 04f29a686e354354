"""The model card and training curves of a model directory."""

import io
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mastiframe.config.overrides import COMPONENT_GROUPS
from mastiframe.config.schema import Config
from mastiframe.domain.annotations import SPLITS, OutlinedFrame
from mastiframe.domain.frames import CLASS_NAMES
from mastiframe.domain.metrics import has_leaks
from mastiframe.modeling.segmentation.splits import has_known_group

Curve = Sequence[Mapping[str, float]]

_LEAK_NOTICE = (
    "**These figures are not sound:** the audit found that the label leaks into the features or "
    "the folds. `audit.txt` lists the findings."
)


def render_training_curves(curve: Curve) -> bytes:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 3.2), layout="constrained")
    loss, scores = figure.subplots(1, 2)
    steps = [row["step"] for row in curve]
    loss.plot(steps, [row["loss"] for row in curve], marker=".")
    loss.set(xlabel="step", title="Training loss")
    scores.set(xlabel="step", title="Validation IoU", ylim=(0, 1))
    for name in CLASS_NAMES[1:]:
        if any(f"{name}_iou" in row for row in curve):
            scores.plot(steps, [row.get(f"{name}_iou", 0) for row in curve], ".-", label=name)
            scores.legend()
    png = io.BytesIO()
    figure.savefig(png, dpi=80)
    return png.getvalue()


def _format_data_table(frames: Sequence[OutlinedFrame]) -> list[str]:
    sizes = Counter((frame.dataset, frame.split) for frame in frames)
    lines = ["| Data set | Regions taught | Train | Validation | Test (unused) |", "|---" * 5 + "|"]
    for dataset, labels in {frame.dataset: frame.labelled for frame in frames}.items():
        regions = ", ".join(CLASS_NAMES[label] for label in sorted(labels))
        counts = " | ".join(str(sizes[dataset, split]) for split in SPLITS)
        lines.append(f"| {dataset} | {regions} | {counts} |")
    return lines


def _get_component_names(config: Config) -> dict[str, str]:
    sections = {group: config.get_component(group) for group in COMPONENT_GROUPS}
    return {group: section["name"] for group, section in sections.items() if section}


def _describe_ungrouped(frames: Sequence[OutlinedFrame]) -> list[str]:
    ungrouped = (f.dataset for f in frames if f.split == "val" and not has_known_group(f))
    if not (names := ", ".join(dict.fromkeys(ungrouped))):
        return []
    return [
        "",
        f"No cow or group is known for validation frames of: {names}. One cow may be in both "
        "splits, which would raise these scores.",
    ]


def render_segmenter_card(
    config: Config,
    frames: Sequence[OutlinedFrame],
    curve: Curve,
    scores: Mapping[str, float],
    start: Path | None,
) -> str:
    origin = f" It started from the model `{start.resolve().name}`." if start else ""
    lines = [
        f"# Model card: {_get_component_names(config)['segmenter']} segmenter",
        "",
        "Outlines eyes and udders in thermal frames. Finding a region is not a diagnosis: nothing "
        "here measures how well mastitis is detected.",
        "",
        "## Training",
        "",
        f"{curve[-1]['step']:.0f} steps of {config.train['batch_size']} frames, of which "
        f"{config.data.simulated:.0%} were simulated.{origin} `config.yaml` has every setting, and "
        "`splits.csv` every file's group and split.",
        "",
        *_format_data_table(frames),
        "",
        "![Training curves](curves.png)",
        "",
        "## Validation",
        "",
        *([f"- {name}: {value:.3f}" for name, value in scores.items()] or ["No validation split."]),
        *_describe_ungrouped(frames),
    ]
    return _append_statements(lines, config)


def _append_statements(lines: list[str], config: Config) -> str:
    for title, statements in (("Limits", config.card.limits), ("Credits", config.card.credits)):
        if statements:
            lines += ["", f"## {title}", "", *(f"- {text}" for text in statements)]
    return "\n".join(lines) + "\n"


def render_pipeline_card(config: Config, labels: Any, metrics: Mapping[str, Any]) -> str:
    names = _get_component_names(config)
    parts = ", ".join(f"{group} {name}" for group, name in names.items())
    metric_lines = [
        f"- {name}: {metric['value']:.3f} ({metric['low']:.3f} to {metric['high']:.3f})"
        for name in ("auc", "accuracy", "sensitivity", "specificity", "majority_accuracy")
        if (metric := metrics.get(name)) and metric["value"] is not None
    ]
    lines = [
        f"# Model card: {names['classifier']} classifier",
        "",
        f"Trained on {len(labels):,} observations, of which {labels.sum():,} are mastitic, with "
        f"{parts}. `config.yaml` has every setting. It screens, and does not diagnose.",
        "",
        "## Cross-validation",
        "",
        *([_LEAK_NOTICE, ""] if has_leaks(metrics) else []),
        "The same recipe on held-out cows of its training data, with 95 % intervals. Another farm "
        "or camera can score much lower."
        if metric_lines
        else "None was run.",
        *(["", *metric_lines] if metric_lines else []),
    ]
    return _append_statements(lines, config)
