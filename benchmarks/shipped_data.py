"""Two data sets with no udder, derived from DATA, for training and scoring a segmenter.

    python benchmarks/shipped_data.py DATA WORK

`WORK/heads` holds close crops of the cattle heads in `DATA/eyes`, each in its source's split.
`WORK/negatives` holds `DATA/negatives`, split into consecutive runs of each source's pictures,
since neighbouring numbers are often frames of one scene.
"""

import re
import shutil
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
from common import parse_arguments

EYE_CLASS, HEAD_CLASS = 0, 1
CROP_SIZE = np.array([320, 240])
# A crop's height over the head's: the face alone, with the chest, and with the forelegs.
CROP_SCALES = (1.3, 2.0, 3.0)
NEGATIVE_SPLIT_ENDS = {"train": 0.7, "val": 0.85, "test": 1.0}


def write_head_crops(image_path: Path, output_directory: Path) -> None:
    label_path = image_path.parents[1] / "labels" / f"{image_path.stem}.txt"
    rows = np.array(label_path.read_text().split(), float).reshape(-1, 5)
    image = cv2.imread(str(image_path), cv2.IMREAD_GRAYSCALE)
    image_size = np.array(image.shape[::-1])
    boxes = rows[:, 1:].reshape(-1, 2, 2) * image_size
    for head_index, (center, head_size) in enumerate(boxes[rows[:, 0] == HEAD_CLASS]):
        for scale in CROP_SCALES:
            size = np.minimum(CROP_SIZE / CROP_SIZE[1] * scale * head_size.max(), image_size)
            size = size.astype(int)
            corner = np.clip(center - size * (0.5, 0.45 / scale**0.5), 0, image_size - size)
            left, top = corner = corner.astype(int)
            crop = cv2.resize(image[top : top + size[1], left : left + size[0]], CROP_SIZE)
            eyes = (boxes[rows[:, 0] == EYE_CLASS] - [corner, (0, 0)]) / size
            lines = [
                " ".join(["0", *(f"{value:.4f}" for value in eye.ravel())])
                for eye in eyes
                if ((eye[0] > 0) & (eye[0] < 1)).all()
            ]
            name = f"{image_path.stem}_head{head_index}_x{scale}"
            stretched = cv2.normalize(crop, crop, 0, 255, cv2.NORM_MINMAX)
            cv2.imwrite(str(output_directory / "images" / f"{name}.jpg"), stretched)
            (output_directory / "labels" / f"{name}.txt").write_text("\n".join(lines))


def write_heads(eyes_directory: Path, output_directory: Path) -> Path:
    for split in ("train", "val", "test"):
        for kind in ("images", "labels"):
            (output_directory / split / kind).mkdir(parents=True, exist_ok=True)
        for image_path in sorted((eyes_directory / split / "images").iterdir()):
            write_head_crops(image_path, output_directory / split)
    (output_directory / "data.yaml").write_text("names: [eye]\n")
    return output_directory


def write_negatives(negatives_directory: Path, output_directory: Path) -> Path:
    numbered_by_source = defaultdict(list)
    for path in negatives_directory.glob("*.jpg"):
        source, index = re.findall(r"\D+|\d+", path.stem)
        numbered_by_source[source].append((int(index), path))
    for numbered in numbered_by_source.values():
        for index, (_, path) in enumerate(sorted(numbered)):
            split = next(s for s, end in NEGATIVE_SPLIT_ENDS.items() if index < end * len(numbered))
            (output_directory / split).mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, output_directory / split / path.name)
    return output_directory


def main() -> None:
    options = parse_arguments(__doc__)
    write_heads(options.data / "eyes", options.work / "heads")
    write_negatives(options.data / "negatives", options.work / "negatives")


if __name__ == "__main__":
    main()
