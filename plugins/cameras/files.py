"""Byte-level helpers for camera files."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from mastiframe import limits
from mastiframe.sdk import DecodeError, translate_read_errors

COPY_ADVICE = "copy it from the camera again"
ZIP_SIGNATURE = b"PK\x03\x04"


@contextmanager
def open_camera_file(path: Path) -> Iterator[BinaryIO]:
    """Open `path`, and translate the errors of the `with` block into `InputError`."""
    with translate_read_errors(path), path.open("rb") as file:
        yield file


def compile_signatures(**patterns: bytes) -> Callable[[bytes], str | None]:
    """Return a function that names the first of the regular expressions that matches a head."""
    groups = (b"(?P<%s>%s)" % (name.encode(), pattern) for name, pattern in patterns.items())
    match_head = re.compile(b"|".join(groups), re.DOTALL).match
    return lambda head: match.lastgroup if (match := match_head(head)) else None


def describe_partial_read(fault: str, frame_count: int) -> str:
    frames = "1 whole frame was" if frame_count == 1 else f"{frame_count} whole frames were"
    return f"the file is {fault}, and only {frames} read; {COPY_ADVICE}"


def decode_text_field(field: bytes) -> str:
    text = field.partition(b"\0")[0].decode("latin-1")
    return "".join(filter(str.isprintable, text)).strip()


def read_exactly(file: BinaryIO, offset: int, length: int) -> bytes:
    file.seek(offset)
    if len(data := file.read(length)) < length:
        raise DecodeError("the file is cut off")
    return data


def read_all_bytes(file: BinaryIO) -> bytes:
    if not (size := file.seek(0, os.SEEK_END)):
        raise DecodeError("the file is empty")
    limits.check_bytes(size)
    return read_exactly(file, 0, size)
