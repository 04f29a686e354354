"""Find the external files that an ONNX model names, without the cost of importing `onnx`."""

from collections.abc import Iterator

from mastiframe.io import protobuf

# For each message of onnx.proto that can contain a tensor: its fields that can, by field number.
_NESTED_MESSAGES = {
    "model": {7: "graph", 20: "training_info", 25: "function"},
    "training_info": {1: "graph", 2: "graph"},
    "function": {7: "node", 11: "attribute"},
    "graph": {1: "node", 5: "tensor", 15: "sparse_tensor"},
    "node": {5: "attribute"},
    "attribute": {
        5: "tensor",
        6: "graph",
        10: "tensor",
        11: "graph",
        22: "sparse_tensor",
        23: "sparse_tensor",
    },
    "sparse_tensor": {1: "tensor", 2: "tensor"},
    "tensor": {13: "external_data"},
}
_KEY_FIELD, _VALUE_FIELD = 1, 2


def _iterate_fields(message: memoryview) -> Iterator[tuple[int, memoryview]]:
    """Yield the number and the payload of each length-delimited field."""
    for number, wire_type, payload in protobuf.iterate_fields(message):
        if wire_type == protobuf.LENGTH_DELIMITED:
            yield number, payload


def find_external_locations(model: bytes) -> list[str]:
    """Return the `location` of every external tensor, in subgraphs, functions and attributes too.

    Raises `ValueError` if `model` is not a protobuf message.
    """
    locations, pending = [], [("model", memoryview(model))]
    while pending:
        message_type, message = pending.pop()
        if message_type == "external_data":
            entry = dict(_iterate_fields(message))
            if entry.get(_KEY_FIELD) == b"location":
                locations.append(bytes(entry.get(_VALUE_FIELD, b"")).decode(errors="replace"))
            continue
        nested = _NESTED_MESSAGES[message_type]
        pending += [(nested[n], payload) for n, payload in _iterate_fields(message) if n in nested]
    return locations
