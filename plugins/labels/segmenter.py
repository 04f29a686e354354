"""The `labels` segmenter: masks from Labelme files only."""

from pathlib import Path

from mastiframe import UsageError
from mastiframe.sdk import OutlineSegmenter


class Labels(OutlineSegmenter):
    """`folder` is the `segmenter.folder` setting."""

    def __init__(self, folder: str | None = None) -> None:
        super().__init__(None if folder is None else Path(str(folder)))
        if self.directory and not self.directory.is_dir():
            raise UsageError(f"segmenter.folder: {folder} is not a folder")
