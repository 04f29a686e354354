"""An annotated frame of a dataset, independent of the annotation format."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from mastiframe.domain.anatomy import parse_quarter
from mastiframe.domain.frames import REGIONS, Frame, Mask

SPLITS = ("train", "val", "test")
PICTURE_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".fff"}
_SPLIT_ALIASES = {"training": "train", "valid": "val", "validation": "val", "testing": "test"}
_SPLIT_ALIASES |= {split: split for split in SPLITS}
_SIDE = "(?:left|right|l|r)?"
_REGION_LABEL = re.compile(f"{_SIDE}(?:cows?)?{_SIDE}({'|'.join(REGIONS)})s?{_SIDE}")

FrameReader = Callable[[Path], Frame]


@dataclass(frozen=True)
class OutlinedFrame:
    """One annotated image. `load()` returns its frame and mask, or raises `InputError`."""

    path: Path
    load: Callable[[], tuple[Frame, Mask]]
    labelled: frozenset[int]
    """The regions that the dataset annotates. For any other, 0 in the mask means unknown."""
    dataset: str = ""
    name: str = ""
    """`path` relative to the dataset's directory."""
    group: str | None = None
    """Frames of one group, usually a cow, always share a split."""
    split: str | None = None
    cow: str = ""
    """The cow id, or empty. Unlike `group`, it is comparable between datasets."""
    farm: str = ""
    has_annotation_file: bool = True
    """False if its YOLO label file is missing, or its COCO file has no annotations."""
    is_prediction: bool = False
    """Whether a model drew the outlines, and nobody has checked them."""
    is_group_inferred: bool = False
    """Whether `group` is only a run of consecutive file names, and not stated by the data."""

    def compute_fingerprint(self) -> str:
        """Return a hash of the pixels. Raises `InputError` if the frame cannot be loaded."""
        return hashlib.sha256(self.load()[0].image.tobytes()).hexdigest()[:12]


def parse_region_label(label: str) -> int | None:
    """Return the region for a `label` such as `cowEye`, `left eye`, `udder-2` or `LF`, or None."""
    match = _REGION_LABEL.fullmatch(re.sub(r"[\W\d_]", "", label).lower())
    return REGIONS.get(match[1] if match else "udder" if parse_quarter(label) else "")


def parse_split_name(word: str) -> str | None:
    """Return the split for a `word` such as `Validation` or COCO's `train2017`, or None."""
    return _SPLIT_ALIASES.get(re.sub(r"20\d\d$", "", word.strip().lower()))


def infer_split_from_path(path: Path, root: Path) -> str | None:
    """Return the split that a directory between `root` and `path` names, as in `images/val/`."""
    return next(filter(None, map(parse_split_name, path.relative_to(root).parent.parts)), None)
