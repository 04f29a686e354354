"""Each page's commands and Python examples, in order, on simulated files, with little training."""

import csv
import re
import shlex
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest

import mastiframe
from mastiframe.config import registry
from mastiframe.io.annotations.labelme import encode_proposal
from mastiframe.plugins.cameras.flir_writer import write_seq
from mastiframe.plugins.simulation.walk import Walk
from mastiframe.sdk import write_files

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FAST_OVERRIDES = ["train.steps=2", "train.batch_size=2", "train.crop=[64,64]", "fit.copies=0"]
FAST_OVERRIDES += [
    "folds.count=2",
    "folds.repeats=1",
    "evaluation.explained=0",
    "fit.inner_folds=2",
]
SMALL_NETWORK = ["segmenter.width=2", "segmenter.size=[64,64]"]


def write_table(path, header, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])


@pytest.fixture(scope="module")
def sample_directory(tmp_path_factory):
    root, rng, cows = tmp_path_factory.mktemp("farm"), np.random.default_rng(0), range(1224, 1236)
    (root / "barn").mkdir()
    for cow in cows:
        celsius, mask = Walk(seed=cow, frames=9, udder_minus_eye_c=1.6 * (cow % 2))[4]
        path = write_seq(root / "barn" / f"{cow}_left.seq", [celsius])
        annotation_files = encode_proposal(mastiframe.Frame(celsius), mask, path.stem)
        write_files(root / "barn", annotation_files)
        write_files(root / ("outlines" if cow < 1232 else "more"), annotation_files)
        class_directory = root / "sorted" / ("healthy", "mastitis")[cow % 2]
        write_files(class_directory, {path.name: path.read_bytes()})
    for name in ("exports", "tiffs", "pictures"):
        (root / name).mkdir()
    np.savetxt(root / "exports/1.csv", celsius * 1.8 + 32, "%.2f", ",")
    cv2.imwrite(str(root / "tiffs/1.tiff"), ((celsius + 273.15) / 0.04).astype(np.uint16))
    cv2.imwrite(str(root / "pictures/1.png"), np.interp(celsius, (20, 40), (0, 255)).astype("u1"))
    for name in ("morning", "camera", "camera-folder"):
        shutil.copytree(root / "barn", root / name)
    write_table(root / "cows.csv", ["file", "cow"], ((f"barn/{n}_left.seq", n) for n in cows))
    counts = [(cow, 80_000 + 900_000 * (cow % 2)) for cow in cows]
    write_table(root / "scc.csv", ["cow", "scc"], counts)
    write_table(root / "test-day.csv", ["cow", "scc", "date"], ((*c, "2025-05-12") for c in counts))
    for name, first in (("herd.csv", 0), ("new-cows.csv", 100)):
        rows = (
            (first + n, *rng.normal(2 * (n % 3 == 0), size=2), int(n % 3 == 0)) for n in range(90)
        )
        write_table(root / name, ["cow", "warmth", "conductivity", "label"], rows)
    days = [(cow, f"2025-05-{day:02d}") for day in range(1, 13) for cow in cows]
    cases = [(cow, day) for cow, day in days if cow % 2 and day == "2025-05-08"]
    rows = [(*key, round(rng.normal(10 + 2 * (key in cases)), 2)) for key in days]
    write_table(root / "sensors.csv", ["cow", "date", "conductivity"], rows[: -len(cows)])
    write_table(root / "today.csv", ["cow", "date", "conductivity"], rows[-len(cows) :])
    steps = ((*key, rng.integers(900)) for key in days)
    write_table(root / "activity.csv", ["cow", "date", "steps"], steps)
    write_table(root / "cases.csv", ["cow", "date"], cases)
    return root


def add_fast_overrides(words):
    if words[0] == "watch":
        return [*words, "watch.once=true", "watch.settle_s=0", "watch.wait_s=0"]
    if words[0] == "demo":
        return [*words, "demo.cows=2"]
    is_wide = words[0] == "train" and {"experiment=cle_unet", "segmenter=segnet"} & set(words)
    return [
        *words,
        *FAST_OVERRIDES * (words[0] in ("train", "evaluate")),
        *SMALL_NETWORK * bool(is_wide),
    ]


@pytest.mark.slow
@pytest.mark.training
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_commands_succeed(page, sample_directory, run_cli, tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "_from_python", {})
    shutil.copytree(sample_directory, tmp_path, dirs_exist_ok=True)
    if page.name == "adapting.md":  # its first step writes them
        shutil.rmtree("outlines")
    names, text = {"mastiframe": mastiframe}, page.read_text(encoding="utf-8")
    for language, block in re.findall(r"```(sh|python|yaml)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(block, names)
        elif language == "yaml":
            write_files(Path("conf/experiment"), {"mine.yaml": block})
        elif page.name != "plugins.md":  # nox runs the tutorial, and the README's venv commands
            for line in block.strip().splitlines():
                if "# needs " not in line and not line.lstrip().startswith("python3 -m venv"):
                    program, *words = shlex.split(line.partition(" > ")[0], comments=True)
                    assert program == "mastiframe", f"say what this needs that CI lacks: {line}"
                    result = run_cli(*add_fast_overrides(words))
                    assert result.status == 0, f"{line}\n{result.err}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_links_resolve(page):
    for link, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / link if link else page
        assert target.exists(), link
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles}
