"""The CLE-UNet paper's ablation and comparison of models, at a budget that two cores allow.

Udder IoU is on the real test days. Eye IoU, and so the ellipse, is on simulated frames.
"""

from pathlib import Path

from common import describe_hardware, parse_arguments, print_table, write_masks

import mastiframe
from mastiframe.io.images import compute_display_range, convert_to_gray
from mastiframe.plugins.simulation.stills import render_side_view

BUDGET = ["segmenter.size=[128,128]", "train.crop=[128,128]", "data.simulated=0.4"]
BUDGET += ["data.absent.eye=[udders]", "segmenter.ellipse=false", "segmenter.width=8"]
ABLATION = ["segmenter=cle_unet", "train.steps=600"]
ABLATION += ["segmenter.eca=false,true", "segmenter.centroid=none,corrected"]
COMPARISON = ["train.steps=200", "segmenter=cle_unet,segnet,unet,unetplusplus,deeplabv3plus,pspnet"]


def train_variants(udders: Path, output_directory: Path, overrides: list[str]) -> list[Path]:
    mastiframe.sweep("train", udders, output_directory, overrides=[*BUDGET, *overrides])
    return sorted(path.parent for path in output_directory.glob("*/model.json"))


def score_model(model: Path, udders: Path, simulated: Path) -> list[float]:
    real = mastiframe.evaluate(udders, model=model)
    eyes = [
        mastiframe.evaluate(simulated, model=model, overrides=[f"segmenter.ellipse={ellipse}"])
        for ellipse in ("false", "true")
    ]
    return [
        real["udder_iou"]["value"],
        *(result["eye_iou"]["value"] for result in eyes),
        1000 * real["seconds_per_frame"]["value"],
    ]


def main() -> None:
    options = parse_arguments(__doc__)
    udders, work = options.data / "udders", options.work
    frames = ((mastiframe.Frame(c), mask) for c, mask in map(render_side_view, range(200)))
    simulated = write_masks(
        work / "simulated",
        ((convert_to_gray(frame, compute_display_range([frame])), mask) for frame, mask in frames),
    )
    ablation = train_variants(udders, work / "ablation", ABLATION)
    comparison = train_variants(udders, work / "comparison", COMPARISON)

    print(describe_hardware(), end="\n\n")
    header = ("Udder IoU, real", "Eye IoU, simulated", "With ellipse, simulated", "ms a frame")
    for models in (ablation, comparison, [Path("shipped")]):
        rows = []
        for model in models:
            *ious, milliseconds = score_model(model, udders, simulated)
            name = model.name.replace("segmenter.", "").replace(",", ", ")
            rows.append((name, *(f"{iou:.3f}" for iou in ious), f"{milliseconds:.1f}"))
        print_table(("Run", *header), rows)


if __name__ == "__main__":
    main()
