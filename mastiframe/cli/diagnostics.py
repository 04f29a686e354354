"""The commands that show what a file holds, or what is installed."""

__lazy_modules__ = ["json", "mastiframe.reporting.text"]

import json
from argparse import Namespace

import mastiframe
from mastiframe.cli.commands import EXIT_SUCCESS, JSON, Command, get_exit_status
from mastiframe.reporting.text import format_mapping, format_table


def run_inspect(arguments: Namespace) -> int:
    files = mastiframe.inspect(arguments.paths, overrides=arguments.overrides)
    print(
        json.dumps(files, indent=2) if arguments.json else "\n\n".join(map(format_mapping, files))
    )
    return get_exit_status(any("error" in metadata for metadata in files))


def run_plugins(arguments: Namespace) -> int:
    components, name = mastiframe.list_plugins(), next(iter(arguments.paths), None)
    if components := [component for component in components if name in (None, component.kind)]:
        columns = ("kind", "name", "package", "summary")
        rows = ([getattr(component, column) for column in columns] for component in components)
        print(format_table([columns, *rows]))
    else:
        from mastiframe.api.configuration import describe_plugin

        print(describe_plugin(str(name)))
    return EXIT_SUCCESS


def run_doctor(arguments: Namespace) -> int:
    report = mastiframe.doctor()
    print(json.dumps(report, indent=2) if arguments.json else format_mapping(report))
    return EXIT_SUCCESS


COMMANDS = (
    Command("inspect", "show what camera files hold", run_inspect, "FILE...", (JSON,)),
    Command(
        "plugins",
        "list the installed components, or show the settings of one",
        run_plugins,
        "[KIND|NAME]",
        takes_overrides=False,
    ),
    Command("doctor", "show which back end runs, and why", run_doctor, "", (JSON,), False),
)
