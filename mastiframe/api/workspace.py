"""A herd file with the settings and the directory that the browser application uses with it."""

from collections.abc import Sequence
from pathlib import Path

from mastiframe.config.schema import Config
from mastiframe.herd.repository import model_switches
from mastiframe.herd.service import Herd
from mastiframe.io.paths import PathLike
from mastiframe.io.writers import write_run
from mastiframe.pipeline import model_store
from mastiframe.pipeline.runner import Pipeline


class Workspace:
    """The first argument of the functions in `imports`, `review`, `teach` and `today`.

    Args:
        herd: the herd file, which is created if it is missing.
        model: the model to use until a taught one is accepted; None is the shipped one.
        overrides: `key=value` settings.

    Raises:
        UsageError: if a setting or `model` is invalid.
        InputError: if `herd` is not a herd file.
    """

    def __init__(
        self, herd: PathLike, model: PathLike | None = None, overrides: Sequence[str] = ()
    ) -> None:
        self.herd_path = Path(herd).absolute()
        self.base_model = str(model) if model else None
        self.overrides = tuple(overrides)
        self.config: Config = model_store.load_run_config(overrides, model)[0]
        self.directory = Path(f"{self.herd_path}-files")
        self._pipeline: tuple[str | None, Pipeline] | None = None
        with Herd(self.herd_path, self.config, create=True):
            write_run(self.directory, {})

    def open_herd(self) -> Herd:
        """Return a new connection, for a `with` block in one thread."""
        return Herd(self.herd_path, self.config)

    def get_version(self) -> str:
        """Return a value that changes with each write to the herd file."""
        status = self.herd_path.stat()
        return f"{status.st_mtime_ns}-{status.st_size}"

    def get_run_directory(self, run_id: int) -> Path:
        """Return the directory of the teaching run `run_id`."""
        return self.directory / "models" / str(run_id)

    def get_active_run_id(self) -> int | None:
        """Return the id of the teaching run whose model is in use, or None for `base_model`."""
        with self.open_herd() as herd, herd.open_transaction() as db:
            return model_switches.load_active_run_id(db)

    def get_active_model(self) -> str | None:
        """Return the `model` argument that screens with the model in use."""
        run_id = self.get_active_run_id()
        return self.base_model if run_id is None else str(self.get_run_directory(run_id) / "model")

    def load_pipeline(self) -> Pipeline:
        """Return the pipeline of the model in use. It is cached until that model changes."""
        model = self.get_active_model()
        if self._pipeline is None or self._pipeline[0] != model:
            self._pipeline = model, Pipeline(*model_store.load_run_config(self.overrides, model))
        return self._pipeline[1]
