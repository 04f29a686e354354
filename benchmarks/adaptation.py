"""How much twenty outlines from a new camera position give, beside all 148. Real data."""

import csv
import random
import shutil
from pathlib import Path

from common import describe_hardware, format_metric, parse_arguments, print_table

import mastiframe


def write_subset(udders: Path, rows: list[dict[str, str]], directory: Path) -> Path:
    """These pictures with no split stated, as a user's own folder would be."""
    for row in rows:
        for column, kind in (("image", "images"), ("mask", "masks")):
            (directory / kind).mkdir(parents=True, exist_ok=True)
            shutil.copyfile(udders / row[column], directory / kind / Path(row[column]).name)
    return directory


def main() -> None:
    options = parse_arguments(__doc__)
    udders, work = options.data / "udders", options.work
    with (udders / "index.csv").open() as file:
        rows = list(csv.DictReader(file))

    def select_rows(split: str, camera: str) -> list[dict[str, str]]:
        return [row for row in rows if (row["split"], row["camera"]) == (split, camera)]

    handheld, no_validation = select_rows("train", "handheld"), ["data.val_share=0"]
    twenty = random.Random(0).sample(handheld, 20)
    runs = {
        "fixed": (select_rows("train", "fixed"), None, [*no_validation, "train.steps=1000"]),
        "twenty": (twenty, work / "fixed", []),
        "all": (handheld, work / "fixed", no_validation),
    }
    test = write_subset(udders, select_rows("test", "handheld"), work / "test-data")
    table, iou = [], {}
    for name, (selected_rows, start, overrides) in runs.items():
        if not (work / name).exists():
            data = write_subset(udders, selected_rows, work / f"{name}-data")
            mastiframe.train(data, work / name, model=start, overrides=overrides)
        with (work / name / "curves.csv").open() as file:
            minutes = float(list(csv.DictReader(file))[-1]["minutes"])
        metric = mastiframe.evaluate(test, model=work / name)["udder_iou"]
        iou[name] = metric["value"]
        table.append((name, len(selected_rows), f"{minutes:.1f}", format_metric(metric)))
    print(describe_hardware(), end="\n\n")
    print_table(("Model", "Frames", "Minutes", "Handheld test IoU"), table)
    print(f"Share of the gain: {(iou['twenty'] - iou['fixed']) / (iou['all'] - iou['fixed']):.0%}")


if __name__ == "__main__":
    main()
