"""The `video` source: ordinary video files, and temperatures from those of known scale."""

__lazy_modules__ = ["cv2"]

import os
from collections import deque
from dataclasses import replace
from pathlib import Path
from threading import Lock
from typing import Any

import cv2
from numpy.typing import NDArray

from mastiframe import Frame, Recording, limits
from mastiframe.sdk import DecodeError

from . import luma_range
from .containers import has_lost_data
from .files import compile_signatures, describe_partial_read, open_camera_file
from .recordings import LazyRecording
from .scaled_images import ScaledImageSource, make_picture_frame

_detect_container = compile_signatures(
    # HEIC and AVIF stills share MP4's signature.
    MP4=rb"....ftyp(?!hei|mif1|avif)",
    AVI=rb"RIFF....AVI ",
    Matroska=rb"\x1a\x45\xdf\xa3",
    WMV=rb"\x30\x26\xb2\x75\x8e\x66\xcf\x11",
)
_LOSSLESS_CODECS = (b"ffv1", b"hfyu", b"ffvh", b"mpng", b"png ")
_LOSSLESS_STEPS, _LOSSY_STEPS = 1, 8
"""The error in gray levels. Even a lossless codec rounds, on the way to YUV and back."""
_LIMITED_RANGE_CODECS = (b"fmp4", b"mp4v", b"mpg1", b"mpg2", b"wmv1", b"wmv2", b"wmv3")
"""These have no full-range mode in common use."""
_PLANAR_YUV_FORMATS = (b"i420", b"y42b", b"444p", b"y41b", b"nv12")
_RETRY_COUNT = 16
"""Further packets that are tried after one fails, to tell corruption from the end of the file."""
_UNTAGGED_COLOR = (
    "the video is full-range but is not tagged so, which distorts its colours; export it again "
    "with the range stated, or in grey"
)
_CACHED_FRAME_COUNT = 2 * (os.cpu_count() or 1) + 16


def _open_capture(path: Path, is_luma: bool = False) -> "cv2.VideoCapture":
    # FFmpeg and OpenCV would log warnings that duplicate the `InputError`.
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    cv2.utils.logging.setLogLevel(0)
    # Absolute, because FFmpeg takes a name such as `http:x` for a URL.
    capture = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG)
    if not capture.isOpened():
        cause = "the video is cut off, corrupt or in a codec that is not supported"
        raise DecodeError(cause, "copy it again, or export it as MP4")
    if is_luma:  # without conversion, OpenCV gives the first plane
        capture.set(cv2.CAP_PROP_CONVERT_RGB, 0)
    return capture


def _get_fourcc(capture: "cv2.VideoCapture", property_id: int) -> bytes:
    return (int(capture.get(property_id)) % 2**32).to_bytes(4, "little").lower()


def _scan_frames(capture: "cv2.VideoCapture", check_range: bool) -> tuple[int, bool]:
    """Return the number of frames that decode, and whether any has full-range luma."""
    frame_count, is_full_range = 0, False
    while capture.grab():
        limits.check(frame_count := frame_count + 1, limits.MAX_FRAMES, "frames")
        if check_range and not is_full_range:
            is_decoded, luma = capture.retrieve()
            is_full_range = is_decoded and luma_range.is_full_range(luma)
    return frame_count, is_full_range


class VideoSource(ScaledImageSource):
    def accepts(self, head: bytes) -> bool:
        return _detect_container(head) is not None

    def open(self, path: Path) -> Recording | None:
        with open_camera_file(path) as file:
            if (container := _detect_container(file.read(16))) is None:
                return None
            capture = _open_capture(path)
            keys = cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT, cv2.CAP_PROP_FRAME_COUNT
            width, height, stated_count = (int(capture.get(key)) for key in keys)
            limits.check_pixels(width, height)
            limits.check(stated_count, limits.MAX_FRAMES, "frames")
            codec = _get_fourcc(capture, cv2.CAP_PROP_FOURCC)
            pixel_format = _get_fourcc(capture, cv2.CAP_PROP_CODEC_PIXEL_FORMAT)
            is_expanded = self._range_c is not None and pixel_format in _PLANAR_YUV_FORMATS
            if is_expanded:
                first_images = capture.read()[1], _open_capture(path, is_luma=True).read()[1]
                is_decoded = not any(image is None for image in first_images)
                is_expanded = is_decoded and luma_range.is_expanded(*first_images[::-1])
                capture = _open_capture(path, is_luma=True)
            frame_count, is_full_range = _scan_frames(capture, check_range=is_expanded)
            if not frame_count:
                raise DecodeError("the video is cut off or corrupt, and no frame can be decoded")
            is_damaged = any(capture.grab() for _ in range(_RETRY_COUNT))
            is_damaged = is_damaged or has_lost_data(file, container, stated_count, frame_count)
        loss_steps = _LOSSLESS_STEPS if codec in _LOSSLESS_CODECS else _LOSSY_STEPS
        is_range_assumed = is_expanded and codec not in _LIMITED_RANGE_CODECS
        decoder, luma_decoder = _Decoder(path, frame_count), _Decoder(path, frame_count, True)

        def read_frame(index: int) -> Frame:
            rgb = cv2.cvtColor(decoder.read_image(index), cv2.COLOR_BGR2RGB)
            frame = self.convert_pixels(rgb, loss_steps)
            if frame.celsius is None:
                return frame
            if not is_full_range:
                return self._add_range_error(frame, rgb) if is_range_assumed else frame
            if frame.picture is not None and frame.picture.ndim == 3:
                return make_picture_frame(rgb, _UNTAGGED_COLOR)
            return self.convert_pixels(luma_decoder.read_image(index), loss_steps)

        damage = describe_partial_read("cut off or corrupt", frame_count) if is_damaged else None
        name = f"{container} video"
        return LazyRecording(path, name, read_frame, frame_count, damage, thermal=False)

    def _add_range_error(self, frame: Frame, rgb: NDArray[Any]) -> Frame:
        """Widen `error_c` for luma that fits both ranges. `range_error_c` is the added part."""
        assert self._range_c is not None
        low_c, high_c = self._range_c
        error_c = round(luma_range.compute_range_error_steps(rgb) * (high_c - low_c) / 255, 3)
        parameters = {**frame.parameters, "range_error_c": error_c}
        return replace(frame, error_c=frame.error_c + error_c, parameters=parameters)


class _Decoder:
    """Decodes in order, since seeking can land on another frame than the one asked for.

    Threads ask slightly out of order, so the latest frames are kept.
    """

    def __init__(self, path: Path, frame_count: int, is_luma: bool = False) -> None:
        self._is_luma = is_luma
        self._path, self._frame_count, self._lock = path, frame_count, Lock()
        self._capture: cv2.VideoCapture | None = None
        self._recent: deque[NDArray[Any]] = deque(maxlen=_CACHED_FRAME_COUNT)
        self._next_index = 0

    def read_image(self, index: int) -> NDArray[Any]:
        with self._lock:
            if index < self._next_index - len(self._recent):
                self._capture, self._next_index = None, 0
                self._recent.clear()
            while self._next_index <= index:
                self._capture = self._capture or _open_capture(self._path, self._is_luma)
                is_decoded, image = self._capture.read()
                if not is_decoded:
                    raise DecodeError(f"frame {self._next_index} of the video is corrupt")
                self._recent.append(image)
                self._next_index += 1
            if self._next_index == self._frame_count:
                self._capture = None
            return self._recent[index - self._next_index]
