"""The argument parser, built from each command module's `COMMANDS`."""

import argparse
import os
import re
import sys
from collections.abc import Iterable
from typing import Any

from mastiframe._version import __version__
from mastiframe.cli import analysis, diagnostics, herd, hydra_flags, modeling, screening, serve
from mastiframe.cli.commands import Command

COMMANDS = (
    *screening.COMMANDS,
    *serve.COMMANDS,
    *herd.COMMANDS,
    *modeling.COMMANDS,
    *analysis.COMMANDS,
    *diagnostics.COMMANDS,
)

_EXAMPLES = """\
examples:
  mastiframe demo
  mastiframe screen pictures/ --out today
  mastiframe screen pictures/ source.emissivity=0.98 rule=udder_minus_eye
  mastiframe screen pictures/ --herd farm.herd
  mastiframe milk test-day.csv --herd farm.herd
  mastiframe segment pictures/ --out outlines
  mastiframe train outlines --model shipped --out my-barn
  mastiframe evaluate pictures/ scc.csv experiment=zone_ann
  mastiframe evaluate -m herd.csv --out runs classifier=xgboost,random_forest

Paths are arguments; settings are key=value.
Exit status: 0 done, 1 some input could not be used, 2 wrong usage.
"""
_OVERRIDE_PATTERN = r"[+~]{0,2}(hydra/)?[A-Za-z_][\w.]*="


def _add_arguments(parser: argparse.ArgumentParser, command: Command, is_run: bool) -> None:
    if usage := f"{command.operands} {'[key=value ...]' * command.takes_overrides}".strip():
        parser.usage = f"%(prog)s [options] {usage}"
        positional: Any = parser.add_argument("words", nargs="*", help=argparse.SUPPRESS)
        positional.completer = hydra_flags.complete_word
    for option in command.options:
        flags = filter(None, (option.short_flag, option.flag))
        settings: dict[str, Any] = {"action": "store_true"}
        if option.metavar:
            settings = {"metavar": option.metavar, "type": option.type, "default": option.default}
        help_text = option.help + " (required)" * option.required
        parser.add_argument(*flags, help=help_text, required=option.required and is_run, **settings)
    if command.takes_overrides:
        hydra_flags.add_hydra_flags(parser)


def _add_commands(
    parser: argparse.ArgumentParser, commands: Iterable[Command], words: list[str], depth: int = 1
) -> None:
    """Add a subparser for each of `commands`, with arguments only if `words` name it."""
    subparsers = parser.add_subparsers(metavar="VERB", required=True)
    for command in commands:
        child = subparsers.add_parser(command.name, help=command.summary)
        child.description = command.summary
        child.set_defaults(command=command, parser=child, depth=depth)
        if command.name in words and command.subcommands:
            _add_commands(child, command.subcommands, words, depth + 1)
        elif command.name in words:
            _add_arguments(child, command, _is_run(words))


def _is_run(words: list[str]) -> bool:
    """Return False for --cfg and --info, which need neither paths nor required options."""
    return not {word.partition("=")[0] for word in words} & {"-c", "--cfg", "-i", "--info"}


def _check_operands(arguments: argparse.Namespace) -> None:
    names, count = arguments.command.operands.split(), len(arguments.paths)
    if missing := [name for name in names[count:] if not name.startswith("[")]:
        quantifier = "at least one " * missing[0].endswith("...")
        arguments.parser.error(f"give {quantifier}{' '.join(missing).rstrip('.')}")
    if count > len(names) and "..." not in arguments.command.operands:
        expected = f"; give only {' '.join(names)}" * bool(names)
        arguments.parser.error(
            f"{arguments.paths[len(names)]} is not a key=value setting{expected}"
        )


def _parse_arguments(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="mastiframe",
        description="Screen dairy cows for mastitis from thermal camera files.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"mastiframe {__version__}")
    hydra_flags.add_completion_flag(parser)
    _add_commands(parser, COMMANDS, words or os.environ.get("COMP_LINE", "").split())
    if "_ARGCOMPLETE" in os.environ:
        from argcomplete import autocomplete

        autocomplete(parser, always_complete_options=False, print_suppressed=True)
    # A parser with subparsers cannot intermix options and positionals, so the verb's parses again.
    verb = parser.parse_known_args(words or ["--help"])[0]
    arguments = verb.parser.parse_intermixed_args(words[verb.depth :])
    arguments.paths, arguments.overrides = [], []
    for word in getattr(arguments, "words", []):
        is_override = re.match(_OVERRIDE_PATTERN, word) and not os.path.exists(word)  # noqa: PTH110
        (arguments.overrides if is_override else arguments.paths).append(word)
    if arguments.command.takes_overrides:
        arguments.overrides[:0] = hydra_flags.list_flag_overrides(arguments)
    if _is_run(words):
        _check_operands(arguments)
    return arguments


def main(words: list[str] | None = None) -> int:
    """Run the command line `words`, by default the process's, and return the exit status."""
    arguments = _parse_arguments(sys.argv[1:] if words is None else words)
    from mastiframe.cli.dispatch import run_command

    return run_command(arguments)
