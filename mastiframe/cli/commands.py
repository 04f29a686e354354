"""Types that declare a command, and the arguments and helpers that commands share.

A module of this package lists its commands in `COMMANDS`, and is named in `parser`. `--help`
imports each such module, so it must import lazily whatever only its handlers need.
"""

__lazy_modules__ = ["pathlib", "mastiframe.io.writers"]

from argparse import Namespace
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mastiframe.io.writers import create_run_directory

EXIT_SUCCESS, EXIT_INPUT_ERROR, EXIT_USAGE_ERROR, EXIT_INTERRUPTED = 0, 1, 2, 130


@dataclass(frozen=True)
class Option:
    """A flag such as `--out`. It takes a value if it has a `metavar`."""

    flag: str
    help: str
    metavar: str | None = None
    short_flag: str | None = None
    required: bool = False
    type: Callable[[str], Any] = str
    default: Any = None


@dataclass(frozen=True)
class Command:
    """One verb. `handler` returns the exit status; a command with `subcommands` has none.

    The handler's namespace holds each option, the `key=value` words as `overrides`, and the other
    positional words as `paths`.
    """

    name: str
    summary: str
    handler: Callable[[Namespace], int] | None = None
    operands: str = ""
    """The positional words in usage syntax: `FILE`, `[DIR]`, `PATH...` or `COW KIND [DATE]`."""
    options: tuple[Option, ...] = ()
    takes_overrides: bool = True
    subcommands: tuple["Command", ...] = ()


OUT = Option("--out", "the output directory", "DIR")
MODEL = Option("--model", "a directory that `train` wrote, or `shipped`", "DIR")
MANIFEST = Option("--manifest", "a sheet with file, cow and optionally side, time", "FILE")
HERD = Option("--herd", "the herd file that keeps earlier visits", "FILE")
REQUIRED_OUT, REQUIRED_HERD = (
    Option(o.flag, o.help, o.metavar, required=True) for o in (OUT, HERD)
)
OVERWRITE = Option("--overwrite", "replace earlier results in --out")
MULTIRUN = Option("--multirun", "sweep key=a,b: one directory in --out for each", short_flag="-m")
JSON = Option("--json", "print JSON")


def select_options(arguments: Namespace, *names: str) -> dict[str, Any]:
    """Return `overrides` and the options `names`, as keyword arguments of a verb."""
    return {name: getattr(arguments, name) for name in ("overrides", *names)}


def resolve_output_directory(arguments: Namespace) -> "Path":
    """Return `--out`, or else a new directory below `mastiframe-results`."""
    return Path(arguments.out) if arguments.out else create_run_directory()


def get_exit_status(has_input_errors: object) -> int:
    """Return the status of a run that finished, with or without unusable inputs."""
    return EXIT_INPUT_ERROR if has_input_errors else EXIT_SUCCESS
