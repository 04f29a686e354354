"""Matrices as programs and people save them give the same temperatures, or say why not."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from mastiframe import InputError, UsageError

FLIR_TITLES = [
    ["File:", r"C:\Kühe\IR_0001.jpg"],
    [],
    ["Parameters:", "Emissivity:", "0.98"],
    ["", "Refl. temp.:", "20.0 °C"],
    ["", "Distance:", "1.0 m"],
    [],
]


def add_indices(rows, start, corner=""):
    heading = [corner, *range(start, start + len(rows[0]))]
    return [heading, *([number, *row] for number, row in enumerate(rows, start))]


LAYOUTS = {
    "bare": lambda rows: rows,
    "flir tools": lambda rows: [
        *FLIR_TITLES,
        *(["" if index else "Frame 1", *row] for index, row in enumerate(rows)),
    ],
    "hikmicro": lambda rows: [["发射率", "0.97", *[""] * 640], *add_indices(rows, 0, "Y/X")],
    "pandas": lambda rows: add_indices(rows, 0),
    "pandas without index": lambda rows: [range(len(rows[0])), *rows],
    "from one": lambda rows: add_indices(rows, 1),
    "cropped": lambda rows: add_indices(rows, 35),
    "r": lambda rows: [[f"V{n + 1}" for n in range(len(rows[0]))], *add_indices(rows, 1)[1:]],
    "row names": lambda rows: [[f"row {n}", *row] for n, row in enumerate(rows)],
    "size first": lambda rows: [[len(rows[0]), len(rows)], *rows],
    "closing separator": lambda rows: [[*row, ""] for row in rows],
    "empty rows": lambda rows: [[], *rows[:3], [""] * 5, *rows[3:], [], []],
    "notes": lambda rows: [[*rows[0], "", "cow 12", 7], *rows[1:], [], ["Max", 38]],
    "unit in cells": lambda rows: [[f"{cell}°C" for cell in row] for row in rows],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_matrix_any_layout_and_dialect_is_read(open_bytes, builders, layout):
    rng = np.random.default_rng(list(LAYOUTS).index(layout))
    for separator in ",;\t|":
        for point in ".,":
            celsius = builders.build_scene(*rng.integers(10, 30, 2)) - rng.choice([0, 25])
            rows = LAYOUTS[layout](builders.format_cells(celsius, rng.integers(2, 5), point))
            end = rng.choice(["\n", "\r\n", "\r"])
            encoding = rng.choice(["utf-8", "utf-8-sig"])
            (frame,) = open_bytes(builders.encode_text(rows, separator, str(end), encoding))
            assert_allclose(frame.celsius, celsius, atol=1e-5, err_msg=f"{separator!r} {point}")
            assert (frame.problem, frame.error_c, frame.approximate) == (None, 0, False)


@pytest.mark.parametrize("layout", ["bare", "flir tools", "hikmicro", "notes"])
def test_matrix_workbook_is_read(open_bytes, builders, celsius, layout):
    recording = open_bytes(builders.encode_xlsx([["About"]], LAYOUTS[layout](celsius.tolist())))
    assert recording.format == "xlsx matrix"
    assert_allclose(recording[0].celsius, celsius, atol=1e-5)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_matrix_tall_enough_for_bulk_parsing_is_read(open_bytes, builders, layout):
    celsius = builders.build_scene(60, 12)
    rows = LAYOUTS[layout](builders.format_cells(celsius))
    (frame,) = open_bytes(builders.encode_text(rows, ";", "\r\n"))
    assert_allclose(frame.celsius, celsius, atol=1e-5)


@pytest.mark.parametrize("index", [3, 30, 58])
def test_matrix_tall_with_short_row_raises_with_line_number(open_bytes, builders, index):
    rows = builders.format_cells(builders.build_scene(60, 12))
    del rows[index][-2:]
    with pytest.raises(InputError, match=f"line {index + 2} has 10 numbers"):
        open_bytes(builders.encode_text([["Title"], *rows]))


def test_matrix_space_padded_columns_are_read(open_bytes, celsius):
    lines = ("".join(f"{value:8.2f}" for value in row) for row in celsius)
    assert_allclose(open_bytes("\n".join(lines).encode())[0].celsius, celsius, atol=1e-5)


@pytest.mark.parametrize(
    ("title", "encoding"),
    [("Unit: °F", "utf-8"), ("Unit: °F", "latin-1"), ("单位 ℉", "utf-8"), ("Fahrenheit", "ascii")],
)
def test_matrix_unit_in_title_is_used(open_bytes, builders, celsius, title, encoding):
    data = builders.encode_text(
        [[title], *builders.format_cells(celsius * 1.8 + 32, 3)], encoding=encoding
    )
    for settings in ({}, {"unit": "K"}):
        assert_allclose(open_bytes(data, **settings)[0].celsius, celsius, atol=1e-4)


@pytest.mark.parametrize("titles", [[], [["Air: 4 °C"]], [[r"C:\barn", "F:"]]])
@pytest.mark.parametrize("barn_c", [21, -5])
def test_matrix_fahrenheit_is_not_read_as_celsius(open_bytes, builders, celsius, barn_c, titles):
    celsius[celsius < 30] = barn_c
    data = builders.encode_text([*titles, *builders.format_cells(celsius * 1.8 + 32, 3)])
    (frame,) = open_bytes(data)
    assert (frame.celsius, frame.picture.shape) == (None, celsius.shape)
    assert "source.unit" in frame.problem
    assert_allclose(open_bytes(data, unit="F")[0].celsius, celsius, atol=1e-4)


def test_matrix_wrong_unit_has_problem(open_bytes, builders, celsius):
    assert "source.unit" in open_bytes(builders.encode_npy(celsius + 273.15))[0].problem
    assert_allclose(
        open_bytes(builders.encode_npy(celsius + 273.15), unit="k")[0].celsius, celsius, atol=1e-4
    )
    assert open_bytes(builders.encode_npy(celsius), unit="K")[0].celsius is None
    assert "whether it is in °C" in open_bytes(builders.encode_npy(celsius), unit="F")[0].problem
    assert open_bytes(builders.encode_npy(celsius / celsius.max()))[0].celsius is None


@pytest.mark.parametrize("form", ["text", "tiff", "npy", "float npy"])
def test_matrix_counts_need_plausible_scale(open_bytes, builders, celsius, form):
    counts = np.rint((celsius + 273.15) * 100).astype(np.uint16)
    data = getattr(builders, f"encode_{form.split()[-1]}")(
        counts * 1.0 if "float" in form else counts
    )
    for settings in ({}, {"unit": "C"}, {"range_c": [20, 40]}, {"scale": 0.04}):
        (frame,) = open_bytes(data, **settings)
        assert (frame.celsius, frame.picture.shape) == (None, celsius.shape)
        assert "source.scale" in frame.problem
    assert_allclose(open_bytes(data, scale=0.01)[0].celsius, celsius, atol=0.006)


def test_matrix_small_integers_are_degrees_only_in_text(open_bytes, builders, celsius):
    whole = celsius.round().astype(np.int16)
    assert open_bytes(builders.encode_tiff(whole))[0].celsius is None
    for frame in (
        open_bytes(builders.encode_text(whole))[0],
        open_bytes(builders.encode_tiff(whole), scale=1, offset_c=0)[0],
    ):
        assert_allclose(frame.celsius, whole)
        assert frame.error_c == 0.5


@pytest.mark.parametrize("mark", ["", "NaN", "NA", "-9999", "inf"])
def test_matrix_missing_value_is_nan(open_bytes, builders, celsius, mark):
    rows = builders.format_cells(celsius)
    rows[0][0] = rows[3][-1] = rows[5][6] = mark
    celsius[0, 0] = celsius[3, -1] = celsius[5, 6] = np.nan
    assert_allclose(open_bytes(builders.encode_text(rows))[0].celsius, celsius, atol=1e-5)


@pytest.mark.parametrize(
    ("corrupt", "cause"),
    [
        (lambda rows: [*rows[:-1], rows[-1][:20]], "line 24 has 20 numbers"),
        (lambda rows: [*rows[:-1], rows[-1][:3]], "line 24 has 3 numbers"),
        (lambda rows: [*rows[:4], [26, 5, *rows[4][1:]], *rows[5:]], "line 5 has 33 numbers"),
        (lambda rows: [*rows[:4], [">40.0", *rows[4][1:]], *rows[5:]], "line 5 .* '>40.0'"),
        (lambda rows: [*rows, [], *rows], "line 26 seems to start another frame"),
        (lambda rows: [*rows, ["Frame 2"], *rows], "line 25 has 'Frame 2'"),
        (lambda rows: [*(["", *row] for row in rows), ["Mean", *rows[0]]], "'Mean'"),
        (lambda rows: [".".join(row).split(".") for row in rows], "columns and its decimals"),
    ],
)
def test_matrix_ambiguous_rows_raise_with_line_number(
    open_bytes, builders, celsius, corrupt, cause
):
    with pytest.raises(InputError, match=cause):
        open_bytes(builders.encode_text(corrupt(builders.format_cells(celsius, 1))))


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252", "gb18030"])
def test_matrix_in_windows_encoding_is_read(open_bytes, builders, celsius, encoding):
    titles = [["发射率", "0.97", *[""] * 640]] if encoding == "gb18030" else FLIR_TITLES
    rows = [*titles, *builders.format_cells(celsius, point=",")]
    (frame,) = open_bytes(builders.encode_text(rows, "\t", "\r\n", encoding))
    assert_allclose(frame.celsius, celsius, atol=1e-5)


def test_matrix_xls_workbook_is_read(open_bytes, builders, celsius):
    recording = open_bytes(builders.encode_xls(LAYOUTS["flir tools"](celsius.tolist())))
    assert recording.format == "xls matrix"
    assert_allclose(recording[0].celsius, celsius, atol=1e-5)


def test_matrix_two_tabs_raises_input_error(open_bytes, builders, celsius):
    with pytest.raises(InputError, match="2 of its sheets"):
        open_bytes(builders.encode_xlsx(celsius.tolist(), celsius.tolist()))


@pytest.mark.parametrize("form", ["text", "xlsx"])
@pytest.mark.parametrize("table", ["named", "days", "numbered days", "no header", "manifest"])
def test_matrix_herd_table_is_rejected(open_bytes, builders, form, table):
    rng = np.random.default_rng(0)
    body = [
        [n + 1, *row] for n, row in enumerate(rng.normal(38.5, 0.3, (30, 10)).round(1).tolist())
    ]
    rows = {
        "named": [["cow", *"abcdefghij"], *body],
        "days": [["cow", *(f"day {n}" for n in range(10))], *body],
        "numbered days": [["Cow", *range(1, 11)], *body],
        "no header": (rng.normal([3, 38, 0, 25, 4, 50, 1, 12, 39], 0.3, (30, 9))).tolist(),
        "manifest": [["file", "cow", "time"], *[["1.seq", 12, "2025-01-02 03:04:05.6"]] * 30],
    }[table]
    with pytest.raises(InputError, match=r"is a table|not a camera file"):
        open_bytes(getattr(builders, f"encode_{form}")(rows))


@pytest.mark.parametrize("dtype", ["<f2", "<f4", ">f4", "<f8"])
def test_matrix_any_float_dtype_is_read(open_bytes, builders, celsius, dtype):
    frames = np.stack([celsius, celsius + 1, celsius + 2]).astype(dtype)
    for data in (
        builders.encode_npy(frames),
        builders.encode_npy(np.asfortranarray(frames[..., None])),
        builders.encode_zip({"frames.npy": builders.encode_npy(np.asfortranarray(frames))}),
        builders.encode_tiff(
            frames[0], frames[0, ::2, ::2], *frames[1:], compression="zlib", bigtiff=True
        ),
    ):
        recording = open_bytes(data)
        assert_allclose([frame.celsius for frame in recording], frames, atol=1e-5)
        assert (recording[2].celsius.dtype, recording.damage) == (np.float32, None)
        del recording  # Windows cannot replace a file that is still mapped


@pytest.mark.parametrize("fraction", [0.7, 0.95])
def test_tiff_truncated_keeps_complete_pages(open_bytes, builders, celsius, fraction):
    data = builders.encode_tiff(*[celsius] * 3)
    recording = open_bytes(data[: int(fraction * len(data))])
    assert "only 2 whole frames" in recording.damage
    assert_allclose(recording[-1].celsius, celsius, atol=1e-5)


@pytest.mark.parametrize(
    "array", [np.ones(9), np.ones((9, 9, 3)), np.ones((0, 9)), np.array([["a"]]), np.array([[{}]])]
)
def test_array_non_image_is_rejected_without_unpickling(open_bytes, builders, array):
    for data in (
        builders.encode_npy(array),
        builders.encode_zip({"a.npy": builders.encode_npy(array)}),
    ):
        with pytest.raises(InputError, match="save one array of numbers"):
            open_bytes(data)


@pytest.mark.parametrize(("name", "value"), [("unit", "R"), ("scale", 0), ("offset_c", "cold")])
def test_matrix_invalid_setting_raises_usage_error(open_bytes, name, value):
    with pytest.raises(UsageError, match=f"source.{name}"):
        open_bytes(b"", **{name: value})
