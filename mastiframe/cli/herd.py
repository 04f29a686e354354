"""`mastiframe herd`: the commands that edit a herd file."""

__lazy_modules__ = ["mastiframe.reporting.text"]

from argparse import Namespace

import mastiframe
from mastiframe.cli.commands import EXIT_SUCCESS, REQUIRED_HERD, Command, Option, select_options
from mastiframe.reporting.text import format_table, sanitize_text

_FARM = Option("--farm", "her farm, if the herd file has several", "NAME")
_SIDE = Option("--side", "only this side: left or right", "SIDE")
_QUARTER = Option("--quarter", "LF, RF, LR or RR", "QUARTER")


def _print_edit(edit: "mastiframe.Edit") -> int:
    print(sanitize_text(f"{edit.description}. This is edit {edit.id}; `herd undo` reverses it."))
    return EXIT_SUCCESS


def run_rename(arguments: Namespace) -> int:
    options = select_options(arguments, "herd", "farm", "time", "side")
    return _print_edit(mastiframe.rename_cow(*arguments.paths, **options))


def run_event(arguments: Namespace) -> int:
    options = select_options(arguments, "herd", "farm", "quarter", "pen")
    return _print_edit(mastiframe.add_event(*arguments.paths, **options))


def run_import(arguments: Namespace) -> int:
    options = select_options(arguments, "herd")
    return _print_edit(mastiframe.import_events(*arguments.paths, **options))


def run_delete(arguments: Namespace) -> int:
    options = select_options(arguments, "herd", "farm", "side", "quarter", "milk", "event")
    return _print_edit(mastiframe.delete_records(*arguments.paths, **options))


def run_undo(arguments: Namespace) -> int:
    if not all(word.isdecimal() for word in arguments.paths):
        raise mastiframe.UsageError(f"EDIT is a number from `herd log`, not {arguments.paths[0]}")
    edit_id = int(arguments.paths[0]) if arguments.paths else None
    edit = mastiframe.undo_edit(edit_id=edit_id, **select_options(arguments, "herd"))
    print(sanitize_text(f"Undid edit {edit.id}: {edit.description}."))
    return EXIT_SUCCESS


def run_log(arguments: Namespace) -> int:
    rows = [
        (edit.id, f"{edit.time:%Y-%m-%d %H:%M}", edit.description + " (undone)" * edit.is_undone)
        for edit in reversed(mastiframe.list_edits(arguments.herd))
    ]
    print(format_table([("edit", "time", "change"), *rows]))
    return EXIT_SUCCESS


_SUBCOMMANDS = (
    Command(
        "rename",
        "give a cow another id, or merge her with the cow that has it",
        run_rename,
        "OLD NEW",
        (
            REQUIRED_HERD,
            Option("--time", "only observations of this day or time", "TIME"),
            _SIDE,
            _FARM,
        ),
    ),
    Command(
        "event",
        "record that a cow calved, was treated, dried_off, sold or moved, or has a blind_quarter",
        run_event,
        "COW KIND [DATE]",
        (REQUIRED_HERD, _QUARTER, Option("--pen", "her new pen", "PEN"), _FARM),
    ),
    Command(
        "import",
        "add pens, calving dates and other events from a sheet",
        run_import,
        "SHEET",
        (REQUIRED_HERD,),
    ),
    Command(
        "delete",
        "delete a cow's observations, milk tests or events, of one day or time if given",
        run_delete,
        "COW [TIME]",
        (
            REQUIRED_HERD,
            Option("--milk", "delete milk tests"),
            Option("--event", "delete events of this kind", "KIND"),
            *(_SIDE, _QUARTER, _FARM),
        ),
    ),
    Command(
        "undo", "reverse the last edit, or that numbered", run_undo, "[EDIT]", (REQUIRED_HERD,)
    ),
    Command("log", "list the edits", run_log, options=(REQUIRED_HERD,), takes_overrides=False),
)
COMMANDS = (Command("herd", "edit a herd file", subcommands=_SUBCOMMANDS),)
