"""Readers for thermal camera files, exported temperatures, and plain images and video."""

from mastiframe import Component, hookimpl

_SOURCES = (
    ("flir", "FlirSource", "FLIR radiometric JPEG, FFF, SEQ and CSQ"),
    ("infiray", "InfiraySource", "InfiRay and Topdon IRG, and InfiRay P2 Pro JPEG"),
    ("fluke", "FlukeSource", "Fluke IS2"),
    ("testo", "TestoSource", "Testo BMT"),
    ("hti", "HtiSource", "HTI radiometric JPEG"),
    ("matrix", "MatrixSource", "Temperatures or counts in CSV, xlsx, TIFF or a NumPy array"),
    ("picture", "PictureSource", "JPEG, PNG, BMP and TIFF; temperatures with source.range_c"),
    ("video", "VideoSource", "MP4, MOV, AVI, MKV and WMV; temperatures with source.range_c"),
)


@hookimpl
def mastiframe_sources() -> list[Component]:
    return [
        Component(name, f"{__name__}.{name}:{factory}", summary)
        for name, factory, summary in _SOURCES
    ]
