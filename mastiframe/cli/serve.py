"""The command that starts the browser application."""

import sys
from argparse import Namespace

import mastiframe
from mastiframe.cli import commands
from mastiframe.cli.commands import MANIFEST, MODEL, REQUIRED_HERD, Command, Option
from mastiframe.cli.screening import RFID, TAGS


def _announce_urls(urls: list[str], opens_browser: bool) -> None:
    import webbrowser
    from threading import Thread

    import segno

    print("Open in a browser:", *urls, sep="\n  ")
    if "token=" in urls[0]:
        print("Or scan this with a phone on the same network:")
        segno.make_qr(urls[0]).terminal(compact=True)
    print("Press Ctrl-C to stop.", flush=True)
    if opens_browser:
        Thread(target=webbrowser.open, args=[urls[-1]], daemon=True).start()


def run_serve(arguments: Namespace) -> int:
    opens_browser = sys.stdout.isatty() and not arguments.no_browser
    mastiframe.serve(
        arguments.herd,
        *arguments.paths,
        on_start=lambda urls: _announce_urls(urls, opens_browser),
        **commands.select_options(arguments, "host", "port", "model", "manifest", "rfid", "tags"),
    )
    return commands.EXIT_SUCCESS


COMMANDS = (
    Command(
        "serve",
        "open the browser application, and watch DIR if it is given",
        run_serve,
        "[DIR]",
        (
            REQUIRED_HERD,
            Option("--host", "0.0.0.0 lets phones in, with a token", "H", default="127.0.0.1"),
            Option("--port", "8470 unless given", "N", type=int, default=8470),
            Option("--no-browser", "do not open a browser window"),
            MODEL,
            MANIFEST,
            RFID,
            TAGS,
        ),
    ),
)
