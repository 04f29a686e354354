"""Hydra's command-line flags, for every command that takes overrides, and shell completion."""

import argparse
import os
from collections.abc import Iterable
from typing import Any

from mastiframe.cli.commands import EXIT_SUCCESS

_INFO_TOPICS = ("all", "config", "defaults", "defaults-tree", "groups", "plugins", "searchpath")
_SHELLS = ("bash", "zsh", "fish", "powershell")


def add_hydra_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("config").add_argument
    add("-cd", "--config-dir", metavar="DIR", action="append", help="add DIR/GROUP/*.yaml")
    add("-cn", "--config-name", "--config", metavar="FILE", help="start from a saved config.yaml")
    add("-cp", "--config-path", metavar="DIR", help="the directory of that file")
    add("-c", "--cfg", choices=("job", "hydra", "all"), help="print the config, and do not run")
    add("-p", "--package", metavar="KEY", help="print only this part of it")
    add("--resolve", action="store_true", help=argparse.SUPPRESS)  # --cfg always resolves
    add("-i", "--info", nargs="?", const="all", choices=_INFO_TOPICS, help="show its sources")


def list_flag_overrides(arguments: argparse.Namespace) -> list[str]:
    """Return the config files that the flags name, as the overrides that Python callers use."""
    directories = arguments.config_dir or []
    overrides = [f"config_dir={directory}" for directory in directories]
    if arguments.config_name or arguments.config_path:
        name, roots = arguments.config_name or "config", [arguments.config_path or "", *directories]
        paths = [os.path.join(root, name + suffix) for root in roots for suffix in ("", ".yaml")]  # noqa: PTH118
        overrides.append(f"config={next(filter(os.path.exists, paths), paths[0])}")
    return overrides


def show_config(arguments: argparse.Namespace) -> int:
    """Handle any command that is given `--cfg` or `--info`."""
    from mastiframe.api import configuration

    options: Any = {
        name: getattr(arguments, name, None) for name in ("model", "manifest", "overrides")
    }
    config = configuration.resolve_config(arguments.command.name, arguments.paths, **options)
    if arguments.info:
        configuration.print_hydra_info(config, arguments.info)
    else:
        package, overrides = arguments.package, arguments.overrides
        print(configuration.format_config(config, arguments.cfg, package, overrides), end="")
    return EXIT_SUCCESS


class _PrintCompletionScript(argparse.Action):
    def __call__(self, parser: Any, namespace: Any, value: Any, option_string: Any = None) -> None:
        from argcomplete import shellcode

        print(shellcode([parser.prog], shell=value.removeprefix("install=")))
        parser.exit()


def add_completion_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-sc",
        "--shell-completion",
        action=_PrintCompletionScript,
        choices=[prefix + shell for prefix in ("", "install=") for shell in _SHELLS],
        metavar="SHELL",
        help=f'eval "$(mastiframe -sc bash)" installs completion; also {", ".join(_SHELLS[1:])}',
    )


def complete_word(prefix: str, parsed_args: argparse.Namespace, **_: Any) -> Iterable[str]:
    """Return argcomplete's candidates for a positional word: paths, overrides or components."""
    from argcomplete.completers import FilesCompleter

    from mastiframe.config.catalog import complete_override
    from mastiframe.config.registry import list_plugins

    if parsed_args.command.name == "plugins":
        return {name for component in list_plugins() for name in (component.kind, component.name)}
    overrides = [word for word in parsed_args.words or () if "=" in word]
    overrides += [f"config_dir={directory}" for directory in parsed_args.config_dir or ()]
    return [*FilesCompleter()(prefix), *complete_override(prefix, overrides)]
