"""The one versioned state that `save`, pickle and skops all hold.

It is JSON, arrays and a checksum. Records appear under their tags, so it names no internal class.
"""

import json
import zlib
from dataclasses import fields
from pathlib import Path, PurePath
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator

from skts2vec.data.records import RECORDS, TAGS

FORMAT_VERSION = 2
# The public classes that a state may hold, by name. Each has the `Stored` mixin.
ESTIMATORS: dict[str, Any] = {}
BIT_GENERATORS = "MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64"


def pack(attributes: dict[str, Any]) -> dict[str, Any]:
    """Objects that are not ours go in `foreign`, which only pickle and skops can store."""
    packer = _Packer()
    tree = json.dumps(packer.pack(attributes))
    state = {"format_version": FORMAT_VERSION, "tree": tree, "arrays": packer.arrays}
    return state | {"checksum": _checksum(tree, packer.arrays), "foreign": packer.foreign}


def unpack(state: dict[str, Any]) -> dict[str, Any]:
    require_known_version(state["format_version"])
    expected = FORMAT_VERSION, _checksum(state["tree"], state["arrays"])
    if (state["format_version"], state["checksum"]) != expected:
        raise ValueError("The stored model is damaged: its checksum does not match.")
    return _unpack(json.loads(state["tree"]), state)


def require_known_version(version: int) -> None:
    if version > FORMAT_VERSION:
        raise ValueError(
            f"The stored model has format version {version}, which is newer than this skts2vec "
            f"reads ({FORMAT_VERSION}). Upgrade skts2vec, unless the file is damaged."
        )


def _checksum(tree: str, arrays: dict[str, np.ndarray]) -> int:
    total = zlib.crc32(tree.encode())
    for name, array in sorted(arrays.items()):
        total = zlib.crc32(f"{name} {array.dtype.name} {array.shape}".encode(), total)
        total = zlib.crc32(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data, total)
    return total


class _Packer:
    """Every JSON object is `{"is": kind, ...}`, so users' keys and text stay plain data."""

    def __init__(self) -> None:
        self.arrays: dict[str, np.ndarray] = {}
        self.foreign: list[Any] = []
        self._seen: dict[int, tuple[np.ndarray, str]] = {}

    def pack(self, value: Any) -> Any:
        kind = type(value)
        if value is None or kind in (bool, int, float, str):
            return value
        if isinstance(value, np.generic):
            return {"is": "scalar", "of": self._array(np.array([value]))}
        if isinstance(value, np.ndarray):
            return self._array(value)
        if kind in (list, tuple):
            return {"is": kind.__name__, "of": [self.pack(item) for item in value]}
        if kind is dict:
            return {"is": "dict", "of": [[self.pack(k), self.pack(v)] for k, v in value.items()]}
        if kind in TAGS:
            named = {field.name: self.pack(getattr(value, field.name)) for field in fields(value)}
            return {"is": "record", "tag": TAGS[kind], "of": named}
        if ESTIMATORS.get(kind.__name__) is kind:
            return {"is": "estimator", "name": kind.__name__, "of": self.pack(value._stored())}
        if kind is FrozenEstimator:
            return {"is": "frozen", "of": self.pack(value.estimator)}
        if isinstance(value, PurePath):
            return {"is": "path", "of": str(value)}
        if kind is np.random.RandomState:
            return {"is": "random_state", "of": self.pack(value.get_state(legacy=False))}
        self.foreign.append(value)
        return {"is": "foreign", "of": len(self.foreign) - 1}

    def _array(self, array: np.ndarray) -> dict[str, Any]:
        if array.dtype.kind not in "biufmM":
            items = [self.pack(item) for item in array.ravel().tolist()]
            return {"is": "items", "dtype": array.dtype.str, "shape": array.shape, "of": items}
        if id(array) not in self._seen:
            name = f"{len(self.arrays):04}"
            self._seen[id(array)] = array, name
            plain = np.asarray(array, array.dtype.newbyteorder("="), order="C")
            self.arrays[name] = plain.view(np.int64) if array.dtype.kind in "mM" else plain
        return {"is": "array", "dtype": array.dtype.name, "of": self._seen[id(array)][1]}


def _unpack(node: Any, state: dict[str, Any]) -> Any:
    if not isinstance(node, dict):
        return node
    kind, content = node["is"], node["of"]
    match kind:
        case "array":  # joblib gives its workers read-only arrays
            return np.require(state["arrays"][content], requirements=["W", "E"]).view(node["dtype"])
        case "items":
            items = (_unpack(item, state) for item in content)
            return (
                np.fromiter(items, object, len(content))
                .astype(node["dtype"])
                .reshape(node["shape"])
            )
        case "scalar":
            return _unpack(content, state)[0]
        case "list" | "tuple":
            return (list if kind == "list" else tuple)(_unpack(item, state) for item in content)
        case "dict":
            return {_unpack(key, state): _unpack(item, state) for key, item in content}
        case "record":
            return RECORDS[node["tag"]](**{k: _unpack(item, state) for k, item in content.items()})
        case "estimator":
            estimator = object.__new__(ESTIMATORS[node["name"]])
            estimator._restore(_unpack(content, state))
            return estimator
        case "frozen":
            return FrozenEstimator(_unpack(content, state))
        case "path":
            return Path(content)
        case "random_state":
            return random_state_from(_unpack(content, state))
        case "foreign":
            return state["foreign"][content]
    raise ValueError(f"it holds a part of unknown kind {kind!r}")


def random_state_from(stored: dict[str, Any]) -> np.random.RandomState:
    if stored["bit_generator"] not in BIT_GENERATORS:
        raise ValueError(f"random_state must use one of {BIT_GENERATORS}")
    generator = np.random.RandomState(getattr(np.random, stored["bit_generator"])(0))
    if stored["bit_generator"] == "MT19937":
        generator.seed(0)  # drops the seed sequence, as `RandomState(seed)` does
    generator.set_state(stored)
    return generator
