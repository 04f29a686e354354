"""The wire format of protocol buffers, for files that come without a schema or a parser."""

from collections.abc import Iterator

VARINT, FIXED_64, LENGTH_DELIMITED, FIXED_32 = 0, 1, 2, 5
_FIXED_BYTE_COUNTS = {FIXED_64: 8, FIXED_32: 4}


def read_varint(data: memoryview, offset: int = 0) -> tuple[int, int]:
    """Return the value at `offset`, and the offset after it. Raises `ValueError` if truncated."""
    value = 0
    for index, byte in enumerate(data[offset : offset + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, offset + index + 1
    raise ValueError("a protobuf varint is truncated")


def iterate_fields(message: memoryview) -> Iterator[tuple[int, int, memoryview]]:
    """Yield each field's number, wire type and payload. Raises `ValueError` if it is invalid."""
    offset = 0
    while offset < len(message):
        tag, start = read_varint(message, offset)
        wire_type = tag & 7
        if tag >= 2**32:  # protobuf's own parser would truncate it to another field's tag
            raise ValueError("a protobuf tag exceeds 32 bits")
        if wire_type == VARINT:
            offset = read_varint(message, start)[1]
        elif wire_type == LENGTH_DELIMITED:
            byte_count, start = read_varint(message, start)
            offset = start + byte_count
        elif wire_type in _FIXED_BYTE_COUNTS:
            offset = start + _FIXED_BYTE_COUNTS[wire_type]
        else:
            raise ValueError(f"the protobuf wire type {wire_type} is not supported")
        if offset > len(message):
            raise ValueError("a protobuf field is truncated")
        yield tag >> 3, wire_type, message[start:offset]
