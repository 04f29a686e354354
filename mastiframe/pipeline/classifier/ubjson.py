"""A decoder for UBJSON, XGBoost's binary encoding. Typed arrays become NumPy arrays."""

from typing import Any

import numpy as np

from mastiframe.domain.predictors.base import check_condition

_DTYPES: dict[bytes, np.dtype[Any]] = {
    b"i": np.dtype("i1"), b"U": np.dtype("u1"), b"I": np.dtype(">i2"), b"l": np.dtype(">i4"),
    b"L": np.dtype(">i8"), b"d": np.dtype(">f4"), b"D": np.dtype(">f8"),
}  # fmt: skip
_CONSTANTS = {b"Z": None, b"T": True, b"F": False}


class _Decoder:
    def __init__(self, data: bytes) -> None:
        self.data, self.offset = data, 0

    def read_bytes(self, count: int) -> bytes:
        check_condition(0 <= count <= len(self.data) - self.offset, "the UBJSON data is truncated")
        self.offset += count
        return self.data[self.offset - count : self.offset]

    def skip_marker(self, marker: bytes) -> bool:
        is_next = self.data.startswith(marker, self.offset)
        self.offset += is_next
        return is_next

    def read_numbers(self, marker: bytes, count: int) -> Any:
        check_condition(marker in _DTYPES, f"the UBJSON data has the unexpected marker {marker!r}")
        dtype = _DTYPES[marker]
        numbers = np.frombuffer(self.read_bytes(count * dtype.itemsize), dtype)
        return numbers.astype(dtype.newbyteorder("="))

    def read_length(self) -> int:
        return int(self.read_numbers(self.read_bytes(1), 1)[0])

    def read_string(self) -> str:
        return self.read_bytes(self.read_length()).decode()

    def read_array(self) -> Any:
        if self.skip_marker(b"$"):
            marker = self.read_bytes(1)
            check_condition(self.skip_marker(b"#"), "a typed UBJSON array has no length")
            return self.read_numbers(marker, self.read_length())
        if self.skip_marker(b"#"):
            return [self.read_value() for _ in range(self.read_length())]
        items = []
        while not self.skip_marker(b"]"):
            items.append(self.read_value())
        return items

    def read_object(self) -> dict[str, Any]:
        members = {}
        while not self.skip_marker(b"}"):
            key = self.read_string()
            check_condition(key not in members, f"a UBJSON object repeats the key {key!r}")
            members[key] = self.read_value()
        return members

    def read_value(self) -> Any:
        match marker := self.read_bytes(1):
            case b"{":
                return self.read_object()
            case b"[":
                return self.read_array()
            case b"S":
                return self.read_string()
        return _CONSTANTS[marker] if marker in _CONSTANTS else self.read_numbers(marker, 1).item()


def decode_ubjson(data: bytes | bytearray) -> Any:
    return _Decoder(bytes(data)).read_value()
