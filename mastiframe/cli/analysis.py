"""Sweeps, and the commands that analyze runs and tables."""

__lazy_modules__ = ["mastiframe.reporting.comparison_report", "mastiframe.reporting.text"]

from argparse import Namespace

import mastiframe
from mastiframe.cli import commands
from mastiframe.cli.commands import MANIFEST, MODEL, OUT, OVERWRITE, Command
from mastiframe.reporting.comparison_report import format_comparison
from mastiframe.reporting.text import format_number, format_table, sanitize_text


def run_sweep(arguments: Namespace) -> int:
    """Handle any command that is given `--multirun`."""
    out = commands.resolve_output_directory(arguments)
    names = (option.flag[2:].replace("-", "_") for option in arguments.command.options)
    options = commands.select_options(arguments, *set(names) - {"out", "multirun"})
    jobs = mastiframe.sweep(arguments.command.name, arguments.paths, out, **options)
    rows = [
        (
            job.name,
            "failed" if job.error else "done before" if job.skipped else "done",
            "" if job.value is None else f"{job.value:.3f}" + " (not sound)" * job.has_leaks,
        )
        for job in jobs
    ]
    print(f"{format_table(rows)}\nRuns: {out}")
    if any(job.has_usage_error for job in jobs):
        return commands.EXIT_USAGE_ERROR
    return commands.get_exit_status(any(job.error or job.unreadable for job in jobs))


def run_compare(arguments: Namespace) -> int:
    out = commands.resolve_output_directory(arguments)
    runs = mastiframe.compare(
        arguments.paths, out, **commands.select_options(arguments, "overwrite")
    )
    print(f"{format_comparison(runs)}\nReport: {out / 'report.html'}")
    return commands.EXIT_SUCCESS


def run_associate(arguments: Namespace) -> int:
    out = commands.resolve_output_directory(arguments)
    options = commands.select_options(arguments, "model", "manifest", "overwrite")
    result = mastiframe.associate(arguments.paths, out, **options)
    keys = ("odds_ratio", "low", "high", "p", "p_adjusted")
    rows = [(e.name, *(format_number(getattr(e, key)) for key in keys)) for e in result.effects]
    print(format_table([("variable", *keys), *rows]))
    print("\n".join([*map(sanitize_text, result.notes), f"Report: {out / 'report.html'}"]))
    return commands.EXIT_SUCCESS


COMMANDS = (
    Command("compare", "rank the evaluations below DIR", run_compare, "DIR...", (OUT, OVERWRITE)),
    Command(
        "associate",
        "relate biomarkers and rations to mastitis, or to a --model's verdicts",
        run_associate,
        "TABLE [PATH...]",
        (OUT, MODEL, MANIFEST, OVERWRITE),
    ),
)
