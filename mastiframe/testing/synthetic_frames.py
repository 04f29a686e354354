"""Synthetic inputs of the conformance checks."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from mastiframe.domain.frames import EYE, UDDER, Frame, Mask
from mastiframe.io.annotations.labelme import encode_proposal
from mastiframe.io.images import convert_to_gray, encode_image
from mastiframe.io.writers import write_files


class InMemoryClip(list[tuple[Frame, Mask]]):
    """A `Clip` that is held in memory."""

    trusted = True


def make_scene(height: int = 96, width: int = 128, seed: int = 0) -> tuple[Frame, Mask]:
    """Return a frame and its mask: an eye at 37 °C and an udder at 38 °C, in air at 20 °C."""
    rng, mask = np.random.default_rng(seed), np.zeros((height, width), np.uint8)
    cv2.circle(mask, (width // 6, height // 4), max(height // 16, 2), EYE, cv2.FILLED)
    cv2.circle(mask, (width * 2 // 3 + seed % 5, height * 2 // 3), height // 5, UDDER, cv2.FILLED)
    celsius = np.array([20, 37, 38])[mask] + rng.normal(0, 0.03, mask.shape)
    return Frame(celsius.astype(np.float32)), mask


def write_annotated_frame(directory: Path, name: str, frame: Frame, mask: Mask) -> Frame:
    """Write `frame` as `name`.png with a Labelme file of `mask`, and return it with that path."""
    picture = {f"{name}.png": encode_image(".png", convert_to_gray(frame, (15, 45)))}
    write_files(directory, encode_proposal(frame, mask, name) | picture)
    return replace(frame, path=directory / f"{name}.png")
