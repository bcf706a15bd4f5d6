"""Caffe and UFF files, written field by field."""

import struct
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np


def varint(number: int) -> bytes:
    number &= 2**64 - 1
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number: int, value: float | str | bytes) -> bytes:
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    if isinstance(value, float):
        return varint(number << 3 | 1) + struct.pack("<d", value)
    data = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(data)) + data


def integer_list(values: Sequence[int]) -> bytes:
    return field(1, b"".join(map(varint, values)))


def blob(array: np.ndarray, v1: bool) -> bytes:
    if v1:
        sizes = (1,) * (4 - array.ndim) + array.shape
        shape = b"".join(field(axis + 1, size) for axis, size in enumerate(sizes))
    else:
        shape = field(7, integer_list(array.shape))
    if array.dtype == np.float16:
        return shape + field(10, 2) + field(12, array.tobytes())
    return shape + field(8 if array.dtype == np.float64 else 5, array.tobytes())


def caffemodel(layers: Mapping[str, Sequence[np.ndarray]], v1: bool = False) -> Path:
    in_net, name_field, blob_field = (2, 4, 6) if v1 else (100, 1, 7)
    data = field(1, "net")
    for name, arrays in layers.items():
        blobs = b"".join(field(blob_field, blob(array, v1)) for array in arrays)
        data += field(in_net, field(name_field, name) + blobs)
    Path("net.caffemodel").write_bytes(data)
    return Path("net.caffemodel")


def layer(kind: str, rest: str = "", bottoms: str = "x", tops: str = "y", name: str = "") -> str:
    ports = [f'bottom: "{each}"' for each in bottoms.split()]
    ports += [f'top: "{each}"' for each in tops.split()]
    return f'layer {{ name: "{name or tops}" type: "{kind}" {" ".join(ports)} {rest} }}\n'


def prototxt(shape: Sequence[int], *layers: str) -> Path:
    sizes = " ".join(f"dim: {size}" for size in shape)
    Path("net.prototxt").write_text(f'input: "x"\ninput_shape {{ {sizes} }}\n' + "".join(layers))
    return Path("net.prototxt")


AND_SO_ON = 2**31 - 1
ORDERS = {
    "NC": [0, 1],
    "KC": [0, 1],
    "CK": [1, 0],
    "NC+": [0, 1, 2, AND_SO_ON],
    "N+C": [0, 2, AND_SO_ON, 1],
    "+CK": [2, AND_SO_ON, 1, 0],
    "+KC": [2, AND_SO_ON, 0, 1],
}


class Uff:
    """A graph whose nodes are saved last to first, as the converter does it."""

    def __init__(self, shape: Sequence[int]) -> None:
        self.nodes: list[bytes] = []
        self.data = b""
        self.add("Input", name="x", shape=list(shape), dtype=field(101, 0x20020))

    def add(
        self, op: str, *inputs: str | np.ndarray, name: str = "", orders: str = "", **fields: Any
    ) -> str:
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        name = name or f"{op}_{len(self.nodes)}"
        if orders:
            entries = [field(1, -1) + field(2, integer_list(ORDERS[o])) for o in orders.split()]
            listed = b"".join(field(1, field(1, entry)) for entry in entries)
            fields["inputs_orders"] = self.refer(field(104, listed))
        node = field(1, name) + b"".join(field(2, each) for each in names) + field(3, op)
        for key, value in fields.items():
            node += field(4, field(1, key) + field(2, self.datum(value)))
        self.nodes.append(node)
        return name

    def constant(self, array: np.ndarray) -> str:
        real = array.dtype.kind == "f"
        values = self.refer(field(9, array.astype(np.float32 if real else np.int32).tobytes()))
        code = field(101, 0x20020 if real else 0x10020)
        return self.add("Const", shape=list(array.shape), dtype=code, values=values)

    def refer(self, datum: bytes) -> bytes:
        key = f"data_{len(self.data)}"
        self.data += field(5, field(1, key) + field(2, datum))
        return field(100, key)

    @staticmethod
    def datum(value: Any) -> bytes:
        if isinstance(value, bytes):
            return value
        if isinstance(value, list):
            return field(8, integer_list(value))
        return field({str: 1, float: 3, bool: 5, int: 7}[type(value)], value)

    def save(self, *outputs: str) -> Path:
        for output in outputs:
            self.add("MarkOutput", output)
        graph = field(1, "main") + b"".join(field(2, node) for node in reversed(self.nodes))
        Path("net.uff").write_bytes(field(1, 1) + field(2, 1) + field(4, graph) + self.data)
        return Path("net.uff")


def windows(x: np.ndarray, kernel: Sequence[int], stride: int = 1) -> np.ndarray:
    """Batch, channel, row, column, then the window's own rows and columns."""
    view = np.lib.stride_tricks.sliding_window_view(x, tuple(kernel), axis=(2, 3))
    return view[:, :, ::stride, ::stride]


def padded(x: np.ndarray, before: int, after: int, value: float = 0) -> np.ndarray:
    return np.pad(x, [(0, 0), (0, 0), (before, after), (before, after)], constant_values=value)


def convolve(x: np.ndarray, w: np.ndarray, stride: int = 1, groups: int = 1) -> np.ndarray:
    parts = zip(np.split(x, groups, 1), np.split(w, groups), strict=True)
    sums = [np.einsum("ncyxij,kcij->nkyx", windows(a, w.shape[2:], stride), b) for a, b in parts]
    return np.concatenate(sums, 1)


def deconvolve(x: np.ndarray, w: np.ndarray, stride: int) -> np.ndarray:
    """With weights of channels x filters, and nothing cut off."""
    spread = np.zeros((*x.shape[:2], *((size - 1) * stride + 1 for size in x.shape[2:])))
    spread[:, :, ::stride, ::stride] = x
    reach = w.shape[2] - 1
    return convolve(padded(spread, reach, reach), w.swapaxes(0, 1)[:, :, ::-1, ::-1])


def softmax(x: np.ndarray, axis: int) -> np.ndarray:
    return np.asarray(np.exp(x) / np.exp(x).sum(axis, keepdims=True))
