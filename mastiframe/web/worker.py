"""The entry point of a worker process: one JSON request on stdin, one JSON reply on stdout."""

import json
import logging
import os
import sys
from contextlib import redirect_stdout
from pkgutil import resolve_name
from threading import Thread

from mastiframe.api.workspace import Workspace
from mastiframe.errors import MastiframeError

_NICENESS = 10


def _exit_with_parent() -> None:
    """Exit once the server closes stdin or dies. Transactions and atomic writes make that safe."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def run_request() -> None:
    """Call the function that the request names, with its workspace and arguments."""
    function_name, workspace_fields, arguments = json.loads(sys.stdin.readline())
    Thread(target=_exit_with_parent, daemon=True).start()
    if sys.platform != "win32":
        os.nice(_NICENESS)
    logging.basicConfig(format="%(message)s")
    try:
        with redirect_stdout(sys.stderr):
            result = resolve_name(function_name)(Workspace(*workspace_fields), **arguments)
        reply = {"result": result}
    except (MastiframeError, OSError) as error:
        reply = {"error": str(error)}
    print(json.dumps(reply, default=str))


if __name__ == "__main__":
    run_request()
