"""The nearly lossless compression of FLIR's CSQ recordings."""

import struct
from io import BytesIO

import numpy as np
from numpy.typing import NDArray

from mastiframe.sdk import DecodeError, translate_decoder_errors

from . import jpeg

SIGNATURE, END = b"\xff\xd8\xff\xf7", b"\xff\xd9"
_CORRUPT = "a compressed thermal image is cut off or corrupt"


def decode_counts(data: bytes, shape: tuple[int, int]) -> tuple[NDArray[np.uint16], int]:
    """Return the counts, and the encoder's error bound in counts."""
    from imagecodecs import jpegls_decode

    data, stream = data.rstrip(b"\0"), BytesIO(data)
    with translate_decoder_errors(_CORRUPT):
        bits, height, width, channels = struct.unpack_from(">BHHB", data, len(SIGNATURE) + 2)
        if bits <= 8 or (height, width, channels) != (*shape, 1) or not data.endswith(END):
            raise DecodeError(_CORRUPT)
        for _ in jpeg.iterate_segments(stream):
            pass
        # The walk stops inside the scan's header, which names one component and then the bound.
        _, _, _, error_counts = stream.read(4)
        return jpegls_decode(data, out=np.empty(shape, np.uint16)), error_counts
