"""A YOLO label file or a PNG mask that lies beside its picture. Labelme has its own module."""

__lazy_modules__ = [
    f"mastiframe.io.annotations.{n}" for n in ("mask_classes", "rasterization", "yolo")
]

from collections.abc import Container
from pathlib import Path

from mastiframe.domain.annotations import PICTURE_SUFFIXES
from mastiframe.domain.frames import UDDER, Frame, Mask
from mastiframe.errors import InputError
from mastiframe.io.annotations.mask_classes import find_class_table, read_mask
from mastiframe.io.annotations.rasterization import AspectRatioError, resize_bitmap
from mastiframe.io.annotations.yolo import read_dataset

_MASK_SUFFIX = "_mask.png"
_YOLO_CLASS_LISTS = ("classes.txt", "obj.names", "data.yaml")


def _find_class_list(path: Path) -> Path | None:
    return next(filter(Path.is_file, map(path.with_name, _YOLO_CLASS_LISTS)), None)


def find_sidecar(path: Path) -> Path | None:
    """Return `STEM_mask.png` for the camera file `path`, or a picture's YOLO file `STEM.txt`.

    A text file counts only beside a class list, since it could be a temperature matrix.
    """
    if (mask_path := path.with_name(path.stem + _MASK_SUFFIX)).is_file():
        return mask_path
    is_picture, label_path = path.suffix.lower() in PICTURE_SUFFIXES, path.with_suffix(".txt")
    return label_path if is_picture and label_path.is_file() and _find_class_list(path) else None


def is_sidecar(path: Path, stems: Container[Path]) -> bool:
    """Whether `path` is such a sidecar or a class list. `stems` are the inputs without suffixes."""
    if path.name in (*_YOLO_CLASS_LISTS, "_classes.csv", "labelmap.txt"):
        return True
    if path.name.endswith(_MASK_SUFFIX):
        return path.parent / path.name.removesuffix(_MASK_SUFFIX) in stems
    if path.suffix != ".txt" or not _find_class_list(path):
        return False
    suffixes = (*PICTURE_SUFFIXES, *map(str.upper, PICTURE_SUFFIXES))
    return any(path.with_suffix(suffix).is_file() for suffix in suffixes)


def read_sidecar(path: Path, frame: Frame) -> Mask:
    """Return the mask in `path`, a result of `find_sidecar`. Raises `InputError` if it is invalid.

    White in a black and white mask is the udder.
    """
    if path.suffix == ".txt":
        files = list(filter(None, (_find_class_list(path), frame.path)))
        frames = read_dataset(path.parent, files, lambda picture: frame)
        if not frames:
            raise InputError(path, "its picture is in no split of data.yaml; add it there")
        return frames[0].load()[1]
    mask = read_mask(path, UDDER, find_class_table(path.parent, path.parent))
    try:
        return mask if mask.shape == frame.shape else resize_bitmap(mask, frame.shape)
    except AspectRatioError as error:
        raise InputError(path, f"{error}; export the mask at its picture's size") from None
