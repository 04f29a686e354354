"""The commands that make and score models."""

__lazy_modules__ = ["json", "mastiframe.domain.metrics", "mastiframe.reporting.text"]

import json
from argparse import Namespace
from typing import Any

import mastiframe
from mastiframe.cli import commands
from mastiframe.cli.commands import MANIFEST, MODEL, MULTIRUN, OUT, OVERWRITE, REQUIRED_OUT, Command
from mastiframe.domain.metrics import has_leaks
from mastiframe.reporting.text import format_number, format_table

_EVENTS = commands.Option("--events", "a case list with cow and date, which labels tables", "FILE")
_HERD = commands.Option("--herd", "a herd file whose thermal readings join the tables", "FILE")
_ESTIMATE_KEYS = ("value", "low", "high")
_HEADLINE_METRICS = (
    "auc", "accuracy", "sensitivity", "specificity", "precision", "f1", "r", "kappa",
    "tp", "fn", "fp", "tn", "undetermined", "majority_accuracy", "one_rule_accuracy",
    "baseline_auc", "background_auc", "published_protocol_accuracy",
    "cases", "cases_caught", "lead_days", "false_alerts_per_1000",
    "auc_0_days_ahead", "auc_1_days_ahead", "auc_2_days_ahead", "auc_3_days_ahead",
)  # fmt: skip


def _get_exit_status(metrics: dict[str, Any]) -> int:
    return commands.get_exit_status(metrics.get("unreadable", {}).get("value"))


def run_segment(arguments: Namespace) -> int:
    options = commands.select_options(arguments, "out", "model")
    files = mastiframe.segment(arguments.paths, **options)
    frame_count = sum(len(file.written) for file in files)
    print(f"Wrote outlines for {frame_count} frames in {arguments.out}")
    if kept_count := sum(len(file.kept) for file in files):
        print(f"Kept {kept_count} that were already there")
    return commands.get_exit_status(any(file.error for file in files))


def run_train(arguments: Namespace) -> int:
    options = commands.select_options(arguments, "out", "model", "manifest", "events", "herd")
    directory = mastiframe.train(arguments.paths, **options)
    print(f"Model: {directory} (see MODEL_CARD.md there)")
    return _get_exit_status(json.loads((directory / "metrics.json").read_bytes()))


def run_evaluate(arguments: Namespace) -> int:
    out = commands.resolve_output_directory(arguments)
    options = commands.select_options(arguments, "model", "manifest", "events", "herd", "overwrite")
    metrics = mastiframe.evaluate(arguments.paths, out, **options)
    names = filter(metrics.__contains__, _HEADLINE_METRICS) if "per_cow" in metrics else metrics
    rows = [
        (name, *(format_number(metrics[name][key]) for key in _ESTIMATE_KEYS)) for name in names
    ]
    if has_leaks(metrics):
        print("These figures are not sound: the audit found a leak. Do not quote them.")
    print(f"{format_table([('score', *_ESTIMATE_KEYS), *rows])}\nReport: {out / 'report.html'}")
    return _get_exit_status(metrics)


COMMANDS = (
    Command(
        "segment",
        "write masks, and Labelme outlines to correct",
        run_segment,
        "PATH...",
        (REQUIRED_OUT, MODEL),
    ),
    Command(
        "train",
        "train a segmenter on outlines, or a classifier on labels",
        run_train,
        "DATA...",
        (REQUIRED_OUT, MODEL, MANIFEST, _EVENTS, _HERD, MULTIRUN),
    ),
    Command(
        "evaluate",
        "cross-validate a method, or score a saved --model",
        run_evaluate,
        "DATA...",
        (OUT, MODEL, MANIFEST, _EVENTS, _HERD, OVERWRITE, MULTIRUN),
    ),
)
