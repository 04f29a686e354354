"""PNG masks: beside `images/` in `masks/`, in Pascal VOC's layout, or in Roboflow's."""

from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from mastiframe.domain.annotations import (
    PICTURE_SUFFIXES,
    FrameReader,
    OutlinedFrame,
    parse_split_name,
)
from mastiframe.domain.frames import REGIONS, Frame, Mask
from mastiframe.errors import InputError
from mastiframe.io.annotations.mask_classes import ROBOFLOW_TABLE, find_class_table, read_mask
from mastiframe.io.annotations.rasterization import AspectRatioError, resize_bitmap
from mastiframe.io.annotations.sidecars import list_mirrored_paths, read_lines

_VOC_PICTURES = "JPEGImages"
# Older Labelme exports keep NumPy files in `SegmentationClass`.
_VOC_MASKS = ("SegmentationClassPNG", "SegmentationClass")
_DIRECTORY_PAIRS = (("images", "masks"), *((_VOC_PICTURES, name) for name in _VOC_MASKS))
_ROBOFLOW_MASK_SUFFIX = "_mask.png"


def has_masks(root: Path, files: list[Path]) -> bool:
    """Return whether `files`, which are those below `root`, are in one of these layouts."""
    directories = {part for path in files for part in path.relative_to(root).parts[:-1]}
    return not directories.isdisjoint(("masks", *_VOC_MASKS)) or any(
        path.name.endswith(_ROBOFLOW_MASK_SUFFIX) and path.with_name(ROBOFLOW_TABLE).is_file()
        for path in files
    )


def _list_mask_candidates(picture: Path, root: Path) -> list[Path]:
    """Return where the mask of `picture` may be. Empty if it is no picture of the data set."""
    candidates = [
        path
        for names in _DIRECTORY_PAIRS
        for path in list_mirrored_paths(picture.with_suffix(".png"), root, *names)
    ]
    is_mask = picture.name.endswith(_ROBOFLOW_MASK_SUFFIX)
    if not is_mask and picture.with_name(ROBOFLOW_TABLE).is_file():
        candidates.insert(0, picture.with_name(picture.stem + _ROBOFLOW_MASK_SUFFIX))
    return candidates


def _read_voc_splits(files: list[Path]) -> dict[Path, str]:
    """Return the split of each picture, without its suffix, that `ImageSets` lists."""
    splits: dict[Path, str] = {}
    for path in files:
        if path.parts[-3:-1] == ("ImageSets", "Segmentation") and (
            split := parse_split_name(path.stem)
        ):
            for name in filter(None, read_lines(path)):
                if splits.setdefault(path.parents[2] / _VOC_PICTURES / name, split) != split:
                    raise InputError(path, f"{name} is in another split too; remove it from one")
    return splits


def read_dataset(
    root: Path, files: list[Path], read_frame: FrameReader, binary_region: int
) -> list[OutlinedFrame]:
    """Return a frame for each picture. White in a black and white mask is `binary_region`."""

    find_table = cache(partial(find_class_table, root=root))

    def load_mask(path: Path) -> Mask:
        return read_mask(path, binary_region, find_table(path.parent))

    def load_frame(picture: Path, mask_path: Path) -> tuple[Frame, Mask]:
        frame, mask = read_frame(picture), load_mask(mask_path)
        if mask.shape == frame.shape:
            return frame, mask
        # A radiometric file's visible picture is often larger than its matrix.
        if frame.picture is None:
            with suppress(AspectRatioError):
                return frame, resize_bitmap(mask, frame.shape)
        raise InputError(mask_path, f"is not the size of {picture.name}; export it again")

    candidates_by_picture = {
        path: _list_mask_candidates(path, root)
        for path in files
        if path.suffix.lower() in PICTURE_SUFFIXES
    }
    mask_paths = {path for candidates in candidates_by_picture.values() for path in candidates}
    pictures_by_mask: dict[Path, Path] = {}
    labelled: set[int] = set()
    for picture, candidates in candidates_by_picture.items():
        if not candidates or picture in mask_paths:
            continue
        if (mask_path := next(filter(Path.is_file, candidates), None)) is None:
            raise InputError(picture, f"has no mask; add {candidates[-1]} or remove the picture")
        if (other := pictures_by_mask.setdefault(mask_path, picture)) != picture:
            raise InputError(mask_path, f"fits both {other.name} and {picture.name}; remove one")
        mask = load_mask(mask_path)
        labelled.update(label for label in REGIONS.values() if (mask == label).any())
    voc_splits = _read_voc_splits(files)
    return [
        OutlinedFrame(
            picture,
            partial(load_frame, picture, mask_path),
            frozenset(labelled),
            split=voc_splits.get(picture.with_suffix("")),
        )
        for mask_path, picture in pictures_by_mask.items()
    ]
