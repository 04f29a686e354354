"""Read a skops archive as data, without importing or constructing any type that it names."""

import io
import json
import zipfile
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np

from mastiframe import limits
from mastiframe.domain.predictors.base import check_condition

Node = dict[str, Any]
_SEQUENCE_LOADERS = ("ListNode", "TupleNode")


class StoredObject(SimpleNamespace):
    """The pickled state of an object, as attributes. A state that is no dict is in `state`."""

    stored_type_name: str


def _shorten_type_name(module: str, class_name: str) -> str:
    return f"{module.partition('.')[0]}.{class_name}"


def get_type_name(value: Any) -> str:
    """Return `package.Class` for a class, an instance or a `StoredObject`.

    Submodules are omitted, because libraries rename their private ones.
    """
    if isinstance(value, StoredObject):
        return value.stored_type_name
    cls = value if isinstance(value, type) else type(value)
    return _shorten_type_name(cls.__module__, cls.__name__)


def get_node_type_name(node: Node) -> str:
    return _shorten_type_name(node["__module__"], node["__class__"])


class SkopsArchive:
    def __init__(self, data: bytes) -> None:
        archive = zipfile.ZipFile(io.BytesIO(data))
        # A forest can exceed any fixed size, so the limit applies only to what inflates.
        limits.check_bytes(sum(item.file_size - item.compress_size for item in archive.infolist()))
        self.data, self.archive = data, archive
        self.root: Node = json.loads(archive.read("schema.json"))

    def iterate_nodes(self) -> Iterator[tuple[Node, int | None]]:
        """Yield every node, with the `n_features_in_` of the nearest estimator that holds it."""
        stack: list[tuple[Any, int | None]] = [(self.root, None)]
        while stack:
            value, input_width = stack.pop()
            if isinstance(value, list):
                stack += ((child, input_width) for child in value)
            elif isinstance(value, dict):
                if isinstance(value.get("__loader__"), str):
                    yield value, input_width
                if "n_features_in_" in value:
                    input_width = self.decode_node(value["n_features_in_"])
                stack += ((child, input_width) for child in value.values())

    def decode_node(self, node: Node) -> Any:
        """Return JSON values, arrays, bytes, lists and dicts as such, and else `StoredObject`."""
        loader = node["__loader__"]
        if loader == "JsonNode":
            return json.loads(node["content"])
        if loader == "NdArrayNode" and node["type"] == "numpy":
            return np.load(io.BytesIO(self.archive.read(node["file"])), allow_pickle=False)
        if loader in ("BytesNode", "BytearrayNode"):
            return self.archive.read(node["file"])
        if loader in (*_SEQUENCE_LOADERS, "NdArrayNode"):
            return [self.decode_node(child) for child in node["content"]]
        if loader == "DictNode":
            return {key: self.decode_node(child) for key, child in node["content"].items()}
        state = {}
        if loader in ("ObjectNode", "TreeNode") and "content" in node:
            state = self.decode_node(node["content"])
        attributes = state if isinstance(state, dict) else {"state": state}
        return StoredObject(**attributes | {"stored_type_name": get_node_type_name(node)})

    def check_references(self) -> None:
        """skops builds one node per `__id__`, so a repeated id must not hide other content."""
        signatures: dict[Any, Any] = {}
        for node, _ in self.iterate_nodes():
            loader, content = node["__loader__"], node.get("content")
            if "file" in node:
                content = self.archive.read(node["file"])
            elif loader == "DictNode":
                content = {key: child["__id__"] for key, child in node["content"].items()}
            elif loader in _SEQUENCE_LOADERS:
                content = [child["__id__"] for child in node["content"]]
            elif loader != "JsonNode":
                content = None
            signature = loader, node["__module__"], node["__class__"], content
            check_condition(
                "__id__" not in node
                or signatures.setdefault(node["__id__"], signature) == signature,
                f"two different objects have the id {node.get('__id__')}",
            )
