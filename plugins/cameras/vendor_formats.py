"""Detect vendor formats that open as images, whose gray levels must never be read as linear."""

from io import BytesIO
from typing import NamedTuple

from . import hti, infiray_jpeg, jpeg, testo, uni_t
from .fff import find_radiometric_block

_DJI_SENSOR_BYTE_COUNTS = {2 * width * (width * 4 // 5) for width in (320, 640, 1280)}


class VendorFormat(NamedTuple):
    format: str
    problem: str


UNI_T = VendorFormat(
    "UNI-T BMP",
    "a UNI-T camera stretches each picture's contrast unevenly, so its shades cannot be turned "
    "into degrees, even with source.range_c; export a matrix of temperatures from the maker's "
    "software if it offers one, or use a method that works on pictures",
)


def _refer_to_export(format: str, advice: str) -> VendorFormat:
    cause = f"this {format} file holds temperatures in a form that cannot be read reliably"
    return VendorFormat(format, f"{cause}, and source.range_c does not apply; {advice}")


_DJI = _refer_to_export("DJI R-JPEG", "export them with DJI's Thermal Analysis Tool or Thermal SDK")
_HIKMICRO = _refer_to_export("HIKMICRO JPEG", "export them as CSV from HIKMICRO Analyzer")
_TESTO_JPEG = _refer_to_export("Testo JPEG", testo.EXPORT_ADVICE)


def refer_to_source(source: str, format: str) -> VendorFormat:
    cause = f"this {format} file holds more than a picture of temperatures"
    return VendorFormat(format, f"{cause}; read it with the {source} source")


def _detect_jpeg_vendor_format(data: bytes) -> VendorFormat | None:
    if find_radiometric_block(BytesIO(data)):
        return refer_to_source("flir", "FLIR JPEG")
    if infiray_jpeg.has_infiray_header(BytesIO(data)):
        return refer_to_source("infiray", "InfiRay JPEG")
    if hti.find_matrix_offset(data) is not None:
        return refer_to_source("hti", "HTI JPEG")
    segments = list(jpeg.iterate_segments(BytesIO(data)))
    payloads = [body for marker, body in segments if marker == jpeg.APP3]
    trailer = data[jpeg.find_image_end(data) :]
    if b"HDRI" in trailer or any(body.startswith(b"SDMP") for body in payloads):
        return _HIKMICRO
    # DJI's visible-light photographs have APP3 segments too, but not of a sensor's size.
    is_dji = any(marker == jpeg.APP1 and b"DJI" in body for marker, body in segments)
    if is_dji and sum(map(len, payloads)) in _DJI_SENSOR_BYTE_COUNTS:
        return _DJI
    return _TESTO_JPEG if b"<ToFo" in trailer else None


def detect_vendor_format(data: bytes, format: str) -> VendorFormat | None:
    if format == "BMP" and testo.find_records_offset(data) is not None:
        return refer_to_source("testo", "Testo BMT")
    if format == "BMP" and uni_t.has_trailer(data):
        return UNI_T
    return _detect_jpeg_vendor_format(data) if format == "JPEG" else None
