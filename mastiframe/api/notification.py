"""The call of the hook `mastiframe_run_finished`."""

import json
import logging
from pathlib import Path

from mastiframe.config.plugin_loading import get_plugin_manager
from mastiframe.config.schema import Config
from mastiframe.io.paths import PathLike
from mastiframe.sdk.hookspecs import FinishedRun

log = logging.getLogger("mastiframe")


def report_finished_run(verb: str, output_directory: PathLike, config: Config) -> None:
    """Tell each plugin about a run whose files are written. A plugin's failure is only logged."""
    path = Path(output_directory, "metrics.json")
    metrics = json.loads(path.read_bytes()) if verb != "screen" and path.is_file() else {}
    run, manager = FinishedRun(verb, path.parent, config.to_dict(), metrics), get_plugin_manager()
    hooks = manager.hook.mastiframe_run_finished.get_hookimpls()
    for hook in reversed(hooks):
        others = [other.plugin for other in hooks if other is not hook]
        try:
            manager.subset_hook_caller("mastiframe_run_finished", others)(run=run)
        except Exception as error:
            log.warning("The plugin %s failed to record this run: %r", hook.plugin_name, error)
