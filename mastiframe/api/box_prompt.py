"""Box to outline for stored frames, with their embeddings computed ahead in a thread."""

from collections import OrderedDict
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from enum import StrEnum
from importlib.util import find_spec
from pathlib import Path
from threading import Lock
from typing import Any

from mastiframe.api.review import load_frame
from mastiframe.api.workspace import Workspace
from mastiframe.errors import UsageError
from mastiframe.herd.review_state import Polygon, extract_polygons
from mastiframe.pipeline import box_prompt

_MAX_EMBEDDINGS = 12


class ProposerStatus(StrEnum):
    NOT_INSTALLED = "not_installed"
    NOT_DOWNLOADED = "not_downloaded"
    READY = "ready"


def download_box_model(workspace: Workspace) -> None:
    """Download SAM 2.1 (156 MB) to the Hugging Face cache. Raises `UsageError` if that fails."""
    box_prompt.download_weights()


class OutlineProposer:
    """Proposes an outline from a box. `serve.sam_directory` names local weights."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._lock = workspace, Lock()
        self._prompter: box_prompt.BoxPrompter | None = None
        self._executor = ThreadPoolExecutor(1, "embedding")
        self._embeddings: OrderedDict[int, Future[Any]] = OrderedDict()
        self._requested: set[int] = set()
        """The frames whose embedding a caller is waiting for, which must not be canceled."""
        directory = workspace.config.serve.sam_directory
        self._directory = None if directory is None else Path(str(directory))
        if self._directory and not box_prompt.has_weights(self._directory):
            names = " and ".join(box_prompt.WEIGHT_FILES)
            raise UsageError(f"serve.sam_directory={directory} must hold {names}")

    def get_status(self) -> ProposerStatus:
        """Return whether `propose_outline` can be used. This never accesses the network."""
        if find_spec("transformers") is None:
            return ProposerStatus.NOT_INSTALLED
        self._directory = self._directory or box_prompt.find_downloaded_weights()
        return ProposerStatus.READY if self._directory else ProposerStatus.NOT_DOWNLOADED

    def _embed_frame(self, frame_id: int) -> Any:
        assert self._directory
        self._prompter = self._prompter or box_prompt.BoxPrompter(self._directory)
        return self._prompter.embed_frame(load_frame(self._workspace, frame_id))

    def schedule_embeddings(self, frame_ids: Sequence[int]) -> list[Future[Any]]:
        """Embed `frame_ids` in order, in place of whatever has not started yet."""
        if self.get_status() != ProposerStatus.READY:
            return []
        with self._lock:
            for frame_id, future in list(self._embeddings.items()):
                is_unused = (
                    not future.done() and frame_id not in self._requested and future.cancel()
                )
                if is_unused or (future.done() and future.exception()):
                    del self._embeddings[frame_id]
            for frame_id in frame_ids:
                if frame_id not in self._embeddings:
                    self._embeddings[frame_id] = self._executor.submit(self._embed_frame, frame_id)
                self._embeddings.move_to_end(frame_id)
            while len(self._embeddings) > _MAX_EMBEDDINGS:
                self._embeddings.popitem(last=False)
            return [self._embeddings[frame_id] for frame_id in frame_ids]

    def propose_outline(self, frame_id: int, box: box_prompt.Box) -> list[Polygon]:
        """Return the outline of the object in `box`, which is (left, top, right, bottom).

        Raises:
            UsageError: if SAM is not ready, or finds nothing in `box`.
        """
        if self.get_status() != ProposerStatus.READY:
            raise UsageError("The box tool is not set up. Draw the outline with Polygon instead.")
        with self._lock:
            self._requested.add(frame_id)
            future = self._embeddings.get(frame_id)
        try:
            embedding = (future or self.schedule_embeddings([frame_id])[0]).result()
        finally:
            self._requested.discard(frame_id)
        assert self._prompter
        if not (polygons := extract_polygons(self._prompter.predict_region(embedding, box))):
            raise UsageError("Nothing was found in that box. Try another box, or use Polygon.")
        return polygons

    def stop_embedding(self) -> None:
        self._executor.shutdown(wait=False, cancel_futures=True)
