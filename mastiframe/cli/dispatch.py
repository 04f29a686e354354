"""Run a parsed command, with its log and errors on standard error."""

import atexit
import gc
import io
import logging
import sys
import warnings
from argparse import Namespace

from mastiframe.cli.analysis import run_sweep
from mastiframe.cli.commands import EXIT_INPUT_ERROR, EXIT_INTERRUPTED, EXIT_USAGE_ERROR
from mastiframe.cli.hydra_flags import show_config
from mastiframe.errors import MastiframeError, UsageError
from mastiframe.reporting.text import sanitize_text

log = logging.getLogger("mastiframe")


class _StandardErrorHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time, because a progress bar replaces the stream to print above itself.
        print(sanitize_text(record.getMessage()), file=sys.stderr)


def run_command(arguments: Namespace) -> int:
    """Call the handler of `arguments.command`, and return the exit status."""
    # Imports and long tables allocate many objects and few cycles.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)  # spares the interpreter a full collection on exit
    # A damaged image is reported as an InputError, without the decoder's warnings.
    warnings.filterwarnings("ignore", module="PIL")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    log.addHandler(log_handler := _StandardErrorHandler())
    log.setLevel(logging.INFO)
    handler = run_sweep if getattr(arguments, "multirun", False) else arguments.command.handler
    if getattr(arguments, "cfg", None) or getattr(arguments, "info", None):
        handler = show_config
    try:
        return handler(arguments)
    except (MastiframeError, OSError) as error:
        log.error("mastiframe: %s", error)
        return EXIT_USAGE_ERROR if isinstance(error, UsageError) else EXIT_INPUT_ERROR
    except KeyboardInterrupt:
        log.error("mastiframe: stopped")
        return EXIT_INTERRUPTED
    finally:
        log.removeHandler(log_handler)
