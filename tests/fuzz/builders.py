"""Small, valid files of every format that mastiframe parses, as bytes."""

import base64
import csv
import gzip
import io
import json
import struct
import tempfile
import zipfile
from datetime import date, time
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import tifffile
from PIL import Image

from mastiframe.plugins.cameras import fff_layout as layout
from mastiframe.plugins.cameras import testo
from mastiframe.plugins.cameras.flir_writer import pack_block, write_seq

_CAMERA = slice(128, 128 + layout.CAMERA.size)


def build_scene(height=24, width=32):
    """Return a noisy scene with one warm patch, off center so that every orientation differs."""
    y, x = np.mgrid[:height, :width]
    patch = np.exp(-(((x / width - 0.3) / 0.2) ** 2) - ((y / height - 0.35) / 0.2) ** 2)
    noise = np.random.default_rng(0).normal(0, 0.05, patch.shape)
    return (21 + 17 * patch + noise).round(2)


def convert_to_levels(celsius, low=20, high=40):
    return np.interp(celsius, (low, high), (0, 255)).round().astype(np.uint8)


def encode_picture(pixels, format="PNG", orientation=1, model="", capture_time="", **options):
    exif, file = Image.Exif(), io.BytesIO()
    exif.update({0x112: orientation, 0x110: model, 0x8769: {0x9003: capture_time}})
    tags = {"exif": exif} if format == "JPEG" else {}
    Image.fromarray(pixels).save(file, format, **tags, **options)
    return file.getvalue()


def encode_seq(frames, **conditions):
    with tempfile.TemporaryDirectory() as directory:
        return write_seq(Path(directory, "a"), frames, **conditions).read_bytes()


def encode_fff(celsius, encoding=None, near=0, order=layout.LITTLE, **changes):
    """Return one frame with raw, `png` or `jpeg-ls` counts, and `changes` in its camera record."""
    block = encode_seq([celsius])
    fields = layout.CAMERA.unpack(block[_CAMERA], layout.LITTLE) | changes
    counts = np.frombuffer(block[_CAMERA.stop + layout.IMAGE.size :], "<u2").reshape(celsius.shape)
    if encoding == "png":
        subtype, payload = 3, encode_picture(counts if order == layout.BIG else counts.byteswap())
    elif encoding == "jpeg-ls":
        stream = imagecodecs.jpegls_encode(counts, level=near)
        # FLIR writes no SPIFF header, and pads the stream.
        subtype, payload = 4, b"\xff\xd8" + stream[stream.index(b"\xff\xf7") :] + bytes(4)
    else:
        subtype, payload = 1 if order == layout.BIG else 2, counts.astype(order + "u2").tobytes()
    camera = (layout.CAMERA_RECORD, 1, layout.CAMERA.pack(fields, order))
    image = (layout.IMAGE_RECORD, subtype, layout.IMAGE.pack(fields, order) + payload)
    return pack_block([camera, image], order)


def encode_flir_jpeg(block, jpeg):
    segment = b"\xff\xe1" + struct.pack(">H", len(block) + 10) + b"FLIR\0\1\0\0" + block
    return jpeg[:2] + segment + jpeg[2:]


def encode_irg(celsius, signature=b"\xca\xac", flag=0, per_kelvin=16, emissivity=0.95, length=128):
    counts = np.rint((celsius + 273.15) * per_kelvin).astype("<u2")
    sizes = (counts.size, *counts.shape, flag, counts.nbytes, *counts.shape)
    header = struct.pack("<2sHIHHBIHH9xI", signature, length, *sizes, round(emissivity * 10_000))
    return header.ljust(length, b"\0") + convert_to_levels(celsius).tobytes() + counts.tobytes()


def encode_hti(celsius, emissivity=95):
    size, gray = struct.pack("<HH", *celsius.shape[::-1]), convert_to_levels(celsius)
    metadata = struct.pack("<I20s20x20s24xB23x", 112, b"HT-04D", b"2025/03/04-05:06:07", emissivity)
    tenths = np.rint(celsius * 10).astype("<i2").tobytes()
    return encode_picture(gray, "JPEG") * 2 + size + tenths + size + gray.tobytes() + metadata


def encode_uni_t(gray, fahrenheit=0, tenths=(380, 210, 250)):
    readings = struct.pack("<Bhh2xhB16x", fahrenheit, *tenths, 95)
    return encode_picture(np.dstack([gray] * 3), "BMP") + gray.tobytes() + bytes(512) + readings


def encode_protobuf(fields):
    """Return a message of (number, value) pairs. A list is a nested message."""

    def encode_varint(value):
        return (
            bytes([value])
            if value < 128
            else bytes([value & 127 | 128]) + encode_varint(value >> 7)
        )

    data = b""
    for number, value in fields:
        if isinstance(value, float):
            data += encode_varint(number << 3 | 5) + struct.pack("<f", value)
        elif isinstance(value, int):
            data += encode_varint(number << 3) + encode_varint(value)
        else:
            payload = value if isinstance(value, bytes) else encode_protobuf(value)
            data += encode_varint(number << 3 | 2) + encode_varint(len(payload)) + payload
    return data


FLUKE_PIECES = [(-273.0, 0.0, 0.0, 0.0), (-50.0, 3000.0, 50.0, 0.25), (0.0, 3000.0, 55.0, 0.4)]
"""Each piece's lower end in °C, then c, b and a."""


def build_is2_members(
    celsius, emissivity=0.97, reflected_c=22.0, transmission=1.0, pieces=FLUKE_PIECES, table_count=1
):
    def compute_signal(t):
        return 3000 + np.where(t < 0, 50 * t + 0.25 * t**2, 55 * t + 0.4 * t**2)

    signal = emissivity * transmission * compute_signal(celsius)
    counts = np.rint(signal + (1 - emissivity) * compute_signal(np.float64(reflected_c)))
    height, width = celsius.shape
    table = [
        (3, -20.0),
        (4, 100.0),
        *((9, list(zip((1, 3, 4, 5), p, strict=True))) for p in pieces),
    ]
    info = [(10, emissivity), (11, reflected_c), (12, transmission)]
    return {
        "CameraInfo.gpbenc": encode_protobuf([(7, width), (8, height), (23, b"Ti401P-123")]),
        "CalibrationData.gpbenc": encode_protobuf([(3, table)] * table_count),
        "Images/Main/IRImageInfo.gpbenc": encode_protobuf(info),
        "Images/Main/IR.data": b"\xff" * 2 * width + counts.astype("<u2").tobytes(),
    }


def encode_is2(celsius, **options):
    return encode_zip(build_is2_members(celsius, **options))


def encode_bmt(celsius, settings_length=58, **changes):
    celsius, (height, width) = celsius.astype("<f4"), celsius.shape
    settings = {"width": width, "height": height, "emissivity": 0.95, "humidity_percent": 50}
    settings |= {"lowest_c": -20, "highest_c": 100}
    for name, index in (("max", celsius.argmax()), ("min", celsius.argmin())):
        y, x = divmod(index, width)
        settings |= {f"{name}_c": celsius[y, x], f"{name}_x": x, f"{name}_y": y}
    records = {
        0: testo.SETTINGS.pack(settings | changes)[:settings_length],
        1: celsius.tobytes(),
        6: struct.pack("<Q", (11_644_473_600 + 1_741_064_767) * 10**7),  # 2025-03-04 05:06:07
        7: bytes(4) + "testo 882\0\0".encode("utf-16-le"),
    }
    data = encode_picture(np.dstack([convert_to_levels(celsius)] * 3), "BMP")
    data += b"".join(struct.pack("<II", tag, len(body)) + body for tag, body in records.items())
    return data[:2] + struct.pack("<I", len(data)) + data[6:]


def insert_segments(jpeg, *segments):
    encoded = (struct.pack(">BBH", 255, marker, len(body) + 2) + body for marker, body in segments)
    return jpeg[:2] + b"".join(encoded) + jpeg[2:]


def encode_p2_pro(celsius, pixels=None, emissivity=0.98, bit_count=8):
    """`pixels` is the visible picture, by default `celsius` rotated clockwise."""
    counts = np.rint((celsius + 273.15) * 64).astype("<u2").tobytes()
    part = struct.pack("<Q2xHHBx", len(counts), celsius.shape[1], 2 * len(celsius), bit_count)
    header = b"\0\2\0\1IJPEG".ljust(32, b"\0") + part * 2 + bytes(16)
    payload = bytes(len(counts)) + counts
    chunks = [(0xE3, payload[start : start + 999]) for start in range(0, len(payload), 999)]
    pixels = np.rot90(convert_to_levels(celsius), -1) if pixels is None else pixels
    image, exif = Image.fromarray(pixels), Image.Exif()
    exif.update({0x110: "P2_USB_IR", 0x132: "2025:03:04 05:06:07"})
    image.save(file := io.BytesIO(), "JPEG", exif=exif)
    conditions = struct.pack("<4f", 24, 0.25, emissivity, 0.5)
    return insert_segments(file.getvalue(), (0xE2, header), *chunks, (0xE5, conditions))


def format_cells(values, decimals=2, point="."):
    return [[f"{value:.{decimals}f}".replace(".", point) for value in row] for row in values]


def encode_text(rows, separator=",", end="\n", encoding="utf-8"):
    file = io.StringIO()
    csv.writer(file, delimiter=separator, lineterminator=end).writerows(rows)
    return file.getvalue().encode(encoding)


def encode_xlsx(*sheets, far_cell=None):
    import openpyxl

    workbook, file = openpyxl.Workbook(), io.BytesIO()
    for rows in sheets:
        sheet = workbook.create_sheet()
        for row in rows:
            sheet.append(list(row))
    if far_cell:
        sheet[far_cell] = 1
    workbook.save(file)
    return file.getvalue()


def encode_xls(*sheets, far_cell=None):
    import xlwt

    workbook, date_style = xlwt.Workbook(), xlwt.easyxf(num_format_str="yyyy-mm-dd hh:mm")
    for index, rows in enumerate(sheets):
        sheet = workbook.add_sheet(f"Sheet{index}")
        for y, row in enumerate(rows):
            for x, cell in enumerate(row):
                sheet.write(y, x, cell, *([date_style] if isinstance(cell, date | time) else []))
        if far_cell:
            sheet.write(*far_cell, 1)
    workbook.save(file := io.BytesIO())
    return file.getvalue()


def encode_parquet(columns, **options):
    import pyarrow as pa
    import pyarrow.parquet as pq

    pq.write_table(pa.table(columns), file := io.BytesIO(), **options)
    return file.getvalue()


def encode_tiff(*pages, **options):
    file = io.BytesIO()
    with tifffile.TiffWriter(file, bigtiff=options.pop("bigtiff", False)) as writer:
        for page in pages:
            writer.write(page, **options)
    return file.getvalue()


def encode_npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def encode_zip(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return file.getvalue()


def encode_video(frames, codec="mp4v", suffix="mp4"):
    """`frames` are gray or BGR."""
    with tempfile.TemporaryDirectory() as directory:
        path, size = Path(directory, f"a.{suffix}"), frames[0].shape[1::-1]
        writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*codec), 15, size)
        for frame in frames:
            writer.write(frame if frame.ndim == 3 else np.dstack([frame] * 3))
        writer.release()
        return path.read_bytes()


def build_camera_files():
    celsius = build_scene()
    gray, counts = convert_to_levels(celsius), np.rint((celsius + 273.15) / 0.04).astype(np.uint16)
    rainbow = cv2.applyColorMap(convert_to_levels(build_scene(64, 80)), cv2.COLORMAP_JET)[..., ::-1]
    numbered = [[n, *row] for n, row in enumerate(format_cells(celsius, point=","))]
    return {
        "seq": encode_seq([celsius] * 3),
        "csq": encode_fff(celsius, "jpeg-ls", near=3) * 2,
        "flir jpeg": encode_flir_jpeg(
            encode_fff(celsius, "png"), encode_picture(gray, "JPEG", orientation=6)
        ),
        "irg": encode_irg(celsius),
        "hti": encode_hti(celsius),
        "is2": encode_is2(celsius),
        "bmt": encode_bmt(celsius),
        "p2 pro": encode_p2_pro(celsius),
        "xls": encode_xls([["Title"], *celsius[:12, :12].tolist()]),
        "utf-16 csv": encode_text(format_cells(celsius), "\t", encoding="utf-16"),
        "rainbow jpeg": encode_picture(rainbow, "JPEG"),
        "uni-t": encode_uni_t(gray),
        "bare csv": encode_text(format_cells(celsius)),
        "titled csv": encode_text([["Unit: °C"], ["Y/X", *range(32)], *numbered], ";", "\r\n"),
        "tall csv": encode_text(
            [["Title"], *(["", *row] for row in format_cells(build_scene(40, 9)))]
        ),
        "xlsx": encode_xlsx([["Title"], *celsius[:12, :12].tolist()]),
        "float tiff": encode_tiff(*[celsius.astype(np.float32)] * 3),
        "integer tiff": encode_tiff(counts, compression="lzw", tile=(16, 16)),
        "npy": encode_npy(np.stack([celsius] * 2)),
        "npz": encode_zip({"a.npy": encode_npy(counts)}),
        "png": encode_picture(cv2.applyColorMap(gray, cv2.COLORMAP_INFERNO)[..., ::-1]),
        "jpeg": encode_picture(gray, "JPEG"),
        "mp4": encode_video([gray] * 3),
        "avi": encode_video([gray] * 3, "MJPG", "avi"),
    }


def build_milk_sheets():
    header = ["ID", "TDAT", "Quarter", "SCC", "Note"]
    rows = [
        [n, date(2027, 3, 20 + n), "LF", count, "Zoë"] for n, count in enumerate((45, 900, 120))
    ]
    bands = [[7, "25.03.2027", "RH", band, "Bärbel"] for band in ("0-200", "800+", "<90", "dry")]
    return {
        "csv sheet": encode_text([header, *bands], ";", encoding="cp1252"),
        "gzip sheet": gzip.compress(encode_text([header, *rows]), mtime=0),
        "xlsx sheet": encode_xlsx([header, *rows]),
        "xls sheet": encode_xls([header, *rows]),
        "parquet sheet": encode_parquet(dict(zip(header, zip(*rows, strict=True), strict=True))),
    }


def build_annotation_datasets():
    """Return each dataset's files, with the annotation file first."""
    image = encode_picture(convert_to_levels(build_scene()))
    bitmap = base64.b64encode(encode_picture(np.ones((4, 5), np.uint8))).decode()
    corners = [[3, 4], [7.5, 7]]
    shapes = [
        {"label": "eye", "shape_type": kind, "points": corners, "mask": bitmap}
        for kind in ("rectangle", "circle", "mask")
    ]
    shapes.append({"label": "udder", "points": [*corners, [20, 20]]})
    labelme = {"shapes": shapes, "imagePath": "a.png", "imageHeight": 24, "imageWidth": 32}
    outlines = ([[1, 1, 9, 2, 5, 9]], {"counts": [100, 68, 600]}, {"counts": "T3T2hb0"}, [])
    coco = {
        "images": [{"id": 1, "file_name": "a.png", "height": 24, "width": 32}],
        "categories": [{"id": 1, "name": "udder"}],
        "annotations": [
            {"image_id": 1, "category_id": 1, "segmentation": segmentation, "bbox": [1, 2, 9, 8]}
            for segmentation in outlines
        ],
    }
    boxes, names = b"0 .5 .5 .2 .2\n1 .1 .1 .9 .1 .5 .9\n", b"names: [eye, udder]\n"
    return {
        "labelme": {"a.json": json.dumps(labelme).encode(), "a.png": image},
        "coco": {"set.json": json.dumps(coco).encode(), "a.png": image},
        "yolo boxes": {"labels/a.txt": boxes, "data.yaml": names, "images/a.png": image},
        "yolo names": {"data.yaml": names, "labels/a.txt": boxes, "images/a.png": image},
        "masks": {
            "masks/a.png": encode_picture(convert_to_levels(build_scene()) // 100),
            "images/a.png": image,
        },
    }
