"""Reading each camera format into degrees, beside the library that reads it, and at ten times
the size. Each time is the least of several runs, taken in turn with the other reader's."""

import argparse
import io
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import flyr
import infiray_irg
import numpy as np
import openpyxl
import tifffile
from common import describe_hardware, print_table
from flirpy.io.fff import Fff
from flirpy.io.seq import Seq
from python_calamine import CalamineWorkbook

from mastiframe.config.overrides import compose_config
from mastiframe.pipeline.frame_reader import RecordingReader
from mastiframe.plugins.cameras import flir
from mastiframe.plugins.cameras.flir_writer import write_seq

SETTINGS = ["source.scale=0.04", "source.range_c=[10,45]"]
READER = RecordingReader(compose_config(SETTINGS).source)

Read = Callable[[Path], object]


def read_with_mastiframe(path: Path) -> None:
    # Other readers convert afresh for every file, so no table is carried over here either.
    flir._build_conversion.cache_clear()
    for _ in READER.open(path):
        pass


def read_with_flirpy(path: Path) -> None:
    for frame in Seq(str(path)) if path.suffix == ".seq" else [Fff(str(path))]:
        frame.get_radiometric_image()


def read_with_tifffile(path: Path) -> object:
    values = tifffile.imread(path)
    return values if values.dtype.kind == "f" else values * np.float32(0.04) - np.float32(273.15)


def read_with_numpy(path: Path, **options: Any) -> object:
    text = path.read_text(encoding="utf-8-sig")
    return np.loadtxt(io.StringIO(text), delimiter=";" if ";" in text[:100] else ",", **options)


def read_with_calamine(path: Path) -> object:
    tab = CalamineWorkbook.from_path(path).get_sheet_by_index(0)
    return np.array(tab.to_python(), np.float32)


def read_with_opencv(path: Path) -> None:
    table = np.linspace(10, 45, 256, dtype=np.float32)
    if path.suffix != ".mp4":
        table.take(cv2.imread(path, cv2.IMREAD_GRAYSCALE))
        return
    capture = cv2.VideoCapture(path)
    while (image := capture.read()[1]) is not None:
        table.take(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY))


Comparison = tuple[str, str, str, Read | None]
"""A format, the pattern of its files, and a library's name and reader if there is one."""
REAL_FILES: list[Comparison] = [
    ("FLIR JPEG", "cameras/flir_jpeg/*", "flyr", lambda path: flyr.unpack(str(path)).celsius),
    ("FLIR FFF", "cameras/flir_fff/*", "flirpy", read_with_flirpy),
    ("FLIR SEQ", "cameras/flir_seq/*", "flirpy", read_with_flirpy),
    ("FLIR CSQ", "cameras/flir_csq/*", "", None),
    ("IRG", "cameras/infiray/*", "infiray-irg", lambda path: infiray_irg.load(path.read_bytes())),
    ("Float TIFF", "cameras/tiff/*float*", "tifffile", read_with_tifffile),
    ("Integer TIFF", "cameras/tiff/*uint*", "tifffile", read_with_tifffile),
    ("CSV", "cameras/csv/*", "numpy.loadtxt", read_with_numpy),
    ("HTI JPEG", "cameras/hti/*", "", None),
    ("UNI-T BMP", "cameras/unit_bmp/*", "", None),
    ("Fluke IS2", "more_cameras/fluke_is2/*", "", None),
    ("Testo BMT", "more_cameras/testo_bmt/*", "", None),
    ("P2 Pro JPEG", "more_cameras/infiray_jpeg/*", "", None),
]
GENERATED_FILES: list[Comparison] = [
    ("CSV with titles", "*.csv", "numpy.loadtxt", partial(read_with_numpy, skiprows=2)),
    ("xlsx", "*.xlsx", "python-calamine", read_with_calamine),
    ("Float TIFF", "*.tiff", "tifffile", read_with_tifffile),
    ("NumPy", "*.npy", "numpy.load", np.load),
    ("PNG", "*.png", "OpenCV", read_with_opencv),
    ("JPEG", "*.jpg", "OpenCV", read_with_opencv),
    ("MP4", "*.mp4", "OpenCV", read_with_opencv),
]


def measure_min_ms(jobs: Sequence[Callable[[], object]], seconds: float) -> list[float]:
    best, end = [np.inf] * len(jobs), time.perf_counter() + seconds
    for job in jobs:  # imports and the disk cache
        job()
    while True:
        for index, job in enumerate(jobs):
            start = time.perf_counter()
            job()
            best[index] = min(best[index], 1000 * (time.perf_counter() - start))
        if time.perf_counter() > end:
            return best


def is_readable(read: Read, path: Path) -> bool:
    try:
        read(path)
    except Exception as error:
        print(f"Left out {path.name}, which the other library cannot read: {error!r}")
        return False
    return True


def compare_with_libraries(
    directory: Path, comparisons: list[Comparison], seconds: float
) -> Iterator[tuple[object, ...]]:
    for format, pattern, name, library in comparisons:
        files = [
            p for p in sorted(directory.glob(pattern)) if not library or is_readable(library, p)
        ]
        readers = [read_with_mastiframe, library] if library else [read_with_mastiframe]
        timings = [measure_min_ms([partial(read, p) for read in readers], seconds) for p in files]
        actual_ms, *library_ms = np.mean(timings, axis=0)
        cells = (
            [f"{library_ms[0]:.2f}", f"{actual_ms / library_ms[0]:.2f}"] if library else ["", ""]
        )
        yield format, len(files), f"{actual_ms:.2f}", name, *cells


def write_xlsx(path: Path, frames: np.ndarray) -> None:
    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet()
    for row in np.vstack(frames[:, ::2, ::2]).astype(float).round(2).tolist():
        sheet.append(row)
    workbook.save(path)


def convert_to_gray(celsius: np.ndarray) -> np.ndarray:
    return np.interp(celsius, (10, 45), (0, 255)).astype(np.uint8)


def write_video(path: Path, frames: np.ndarray) -> None:
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), 15, (320, 240), False)
    for frame in convert_to_gray(frames):
        writer.write(frame)
    writer.release()


def write_generated_files(cameras: Path, directory: Path) -> None:
    """Write a real 640x480 scene in each format of which there is no real sample of that size."""
    scene = READER.read_first_frame(cameras / "flir_jpeg/sc660_iguana.jpg").celsius
    np.savetxt(directory / "a.csv", scene, "%.2f", ",", header="File:,a.jpg\nUnit:,C", comments="")
    write_xlsx(directory / "a.xlsx", scene[None])
    tifffile.imwrite(directory / "a.tiff", scene)
    np.save(directory / "a.npy", scene)
    for suffix in ("png", "jpg"):
        cv2.imwrite(directory / f"a.{suffix}", convert_to_gray(scene))
    write_video(directory / "a.mp4", np.stack([np.roll(scene[::2, ::2], n, 1) for n in range(60)]))


def measure_scaling(cameras: Path, directory: Path, seconds: float) -> Iterator[tuple[object, ...]]:
    """Recordings get ten times the frames, and stills ten times the rows."""
    scene = cv2.resize(
        READER.read_first_frame(cameras / "flir_jpeg/e60_floor.jpg").celsius, (320, 240)
    )
    # The sample's last frame is short, so only the others can be laid end to end.
    csq = (cameras / "flir_csq/t1030sc_hand.csq").read_bytes()
    csq_frame = csq[: csq.index(csq[:24], 1)]
    writers: dict[str, tuple[int, Callable[[Path, np.ndarray], object]]] = {
        "seq": (30, write_seq),
        "csq": (1, lambda path, frames: path.write_bytes(csq_frame * len(frames))),
        "tiff": (30, partial(tifffile.imwrite, photometric="minisblack")),
        "npy": (30, np.save),
        "mp4": (30, write_video),
        "csv": (1, lambda path, frames: np.savetxt(path, np.vstack(frames), "%.2f", ",")),
        "xlsx": (1, write_xlsx),
        "png": (1, lambda path, frames: cv2.imwrite(str(path), convert_to_gray(np.vstack(frames)))),
    }
    for suffix, (frame_count, write) in writers.items():
        paths = [directory / f"{times}.{suffix}" for times in (1, 10)]
        for path in paths:
            write(path, np.repeat(scene[None], frame_count * int(path.stem), axis=0))
        small, large = measure_min_ms(
            [partial(read_with_mastiframe, path) for path in paths], seconds
        )
        yield suffix, f"{small:.1f}", f"{large:.1f}", f"{large / small:.1f}x"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data", type=Path, help="the directory that holds cameras/ and more_cameras/"
    )
    parser.add_argument("--seconds", type=float, default=0.5, help="spent on each file")
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # the other readers take logarithms of negative counts
    print(describe_hardware(), end="\n\n")
    header = ("Format", "Files", "ms a file", "Library", "Its ms", "Ratio")
    print_table(header, compare_with_libraries(options.data, REAL_FILES, options.seconds))
    with tempfile.TemporaryDirectory() as temporary_directory:
        write_generated_files(options.data / "cameras", directory := Path(temporary_directory))
        print_table(header, compare_with_libraries(directory, GENERATED_FILES, options.seconds))
        rows = measure_scaling(options.data / "cameras", directory, options.seconds)
        print_table(("File", "Usual, ms", "Ten times, ms", "Ratio"), list(rows))
