"""The simulator that the plugin registers."""

from collections.abc import Sequence
from pathlib import Path

from mastiframe import Frame, Mask, OutlinedFrame

from .demo_farm import write_demo_farm
from .herd import write_herd
from .stills import render_still
from .textures import NO_TEXTURES, build_texture_bank


class LaneSimulator:
    """Cattle from the side, rear and front, as a 320x240 thermal camera records them."""

    def __init__(self) -> None:
        self._textures = NO_TEXTURES

    def borrow_textures(self, frames: Sequence[OutlinedFrame]) -> None:
        """Use skin and coat texture from `frames` in later stills. Pass training frames only."""
        self._textures = build_texture_bank(frames)

    def outlined_frame(self, seed: int) -> tuple[Frame, Mask]:
        """One independent frame and the true mask of its visible eyes and udders."""
        celsius, mask = render_still(seed, self._textures)
        return Frame(celsius=celsius, parameters={"camera": "Simulated"}), mask

    def write_herd(self, folder: Path, cows: int, seed: int) -> list[Path]:
        """Write one SEQ file a cow into `camera/`, and `truth.csv`. Returns the SEQ files."""
        return write_herd(Path(folder), cows, seed)

    def write_demo(self, directory: Path, cow_count: int, seed: int) -> tuple[list[Path], Path]:
        """Write a lane recording and handheld rear views. Returns them, and the tag log."""
        return write_demo_farm(Path(directory), cow_count, seed)
