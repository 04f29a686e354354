"""`demo`: a simulated herd's camera files, screened like any others."""

from pathlib import Path

from mastiframe.api.decorators import Overrides, expand_overrides
from mastiframe.api.screen import screen
from mastiframe.api.screening_outputs import SCREENING_OUTPUT_NAMES
from mastiframe.config.overrides import compose_config
from mastiframe.config.registry import create_component
from mastiframe.io.output_lock import lock_output
from mastiframe.io.paths import PathLike
from mastiframe.io.writers import check_output_paths, create_run_directory, write_run
from mastiframe.reporting.result_lists import ObservationList
from mastiframe.sdk.protocols import Simulator


@expand_overrides
@lock_output
def demo(
    out: PathLike | None = None, *, overrides: Overrides = (), overwrite: bool = False
) -> ObservationList:
    """Write simulated camera files into `out`, screen them there, and return the observations.

    They are a lane recording with its tag reader's log, and handheld rear views. A simulator
    without the optional method `write_demo` gives the files of `write_herd`.
    """
    config = compose_config(overrides)
    directory = create_run_directory() if out is None else Path(out)
    check_output_paths(directory, (*SCREENING_OUTPUT_NAMES, "simulated"), overwrite)
    simulator: Simulator = create_component("simulator", {"name": config.data.simulator})
    write_run(directory, {})
    arguments = directory / "simulated", config.demo.cows, config.seed
    if write_demo := getattr(simulator, "write_demo", None):
        files, log = write_demo(*arguments)
    else:
        files, log = simulator.write_herd(*arguments), None
    return screen(files, directory, rfid=log, overrides=overrides, overwrite=overwrite)
