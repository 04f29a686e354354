"""The commands that give verdicts, and those that read a herd file."""

__lazy_modules__ = ["contextlib", "pathlib"]

from argparse import Namespace
from contextlib import suppress
from functools import partial
from pathlib import Path

import mastiframe
from mastiframe.cli import commands
from mastiframe.cli.commands import HERD, MANIFEST, MODEL, MULTIRUN, OUT, OVERWRITE, Command, Option

RFID = Option("--rfid", "a tag reader's log, which names the cows of a lane recording", "FILE")
TAGS = Option("--tags", "a sheet that maps the log's electronic tags to cow numbers", "FILE")


def _print_screening(observations: "list[mastiframe.Observation]", out: "Path") -> int:
    from mastiframe.pipeline.identification import find_naming_hint
    from mastiframe.reporting.results_table import format_screening_summary

    lines = format_screening_summary(observations), find_naming_hint(observations)
    print(*filter(None, lines), f"Report: {out / 'report.html'}", sep="\n")
    return commands.get_exit_status(any(o.errors for o in observations))


def run_demo(arguments: Namespace) -> int:
    out = commands.resolve_output_directory(arguments)
    options = commands.select_options(arguments, "overwrite")
    return _print_screening(mastiframe.demo(out, **options), out)


def run_screen(arguments: Namespace) -> int:
    out = commands.resolve_output_directory(arguments)
    options = commands.select_options(
        arguments, "model", "manifest", "rfid", "tags", "herd", "overwrite"
    )
    return _print_screening(mastiframe.screen(arguments.paths, out, **options), out)


def run_watch(arguments: Namespace) -> int:
    options = commands.select_options(arguments, "out", "model", "manifest", "rfid", "tags")
    error_count = mastiframe.watch(arguments.paths, arguments.herd, **options)
    return commands.get_exit_status(error_count)


def run_manifest(arguments: Namespace) -> int:
    path = mastiframe.write_manifest(
        arguments.paths[0], **commands.select_options(arguments, "out")
    )
    print(f"Manifest: {path}\nFill in the cow column, then screen with --manifest.")
    return commands.EXIT_SUCCESS


def run_history(arguments: Namespace) -> int:
    from mastiframe.api.history import iterate_history_pages
    from mastiframe.reporting.results_table import format_history_table, stream_results_csv

    read_pages = partial(iterate_history_pages, arguments.paths[0], arguments.overrides)
    csv_chunks = stream_results_csv(read_pages) if arguments.csv else None
    with suppress(BrokenPipeError):  # the reader, such as `head`, has closed the pipe
        for chunk in csv_chunks or (f"{format_history_table(page)}\n" for page in read_pages()):
            print(chunk.replace("\r\n", "\n"), end="", flush=True)
    return commands.EXIT_SUCCESS


def run_milk(arguments: Namespace) -> int:
    from mastiframe.reporting.milk_report import format_milk_summary

    out = commands.resolve_output_directory(arguments)
    options = commands.select_options(arguments, "overwrite")
    result = mastiframe.milk(arguments.paths, arguments.herd, out, **options)
    print(f"{format_milk_summary(result)}\nReport: {out / 'report.html'}")
    return commands.get_exit_status(result.errors)


COMMANDS = (
    Command("demo", "screen a simulated herd", run_demo, options=(OUT, OVERWRITE)),
    Command(
        "screen",
        "list the cows to check",
        run_screen,
        "PATH...",
        (OUT, MODEL, MANIFEST, RFID, TAGS, HERD, OVERWRITE, MULTIRUN),
    ),
    Command(
        "watch",
        "screen files as they arrive",
        run_watch,
        "DIR...",
        (commands.REQUIRED_HERD, OUT, MODEL, MANIFEST, RFID, TAGS),
    ),
    Command(
        "manifest",
        "write a manifest to fill in, with the files and their times",
        run_manifest,
        "DIR",
        (Option("--out", "the CSV file to write, in place of DIR/manifest.csv", "FILE"),),
    ),
    Command(
        "history",
        "list a herd file's observations",
        run_history,
        "FILE",
        (Option("--csv", "print CSV"),),
    ),
    Command(
        "milk",
        "add milk tests, and score alerts by them",
        run_milk,
        "[SHEET...]",
        (commands.REQUIRED_HERD, OUT, OVERWRITE),
    ),
)
