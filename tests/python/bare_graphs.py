"""ONNX files from bare nodes, unchecked, for what `networks.Model` would not write."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import tachy


def port(
    name: str, shape: Sequence[int | str] | None = None, element: int = TensorProto.FLOAT
) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, element, shape)


def constant(name: str, values: Any, dtype: Any = np.float32) -> TensorProto:
    return numpy_helper.from_array(np.asarray(values, dtype), name)


def save(
    nodes: Sequence[onnx.NodeProto],
    inputs: Sequence[onnx.ValueInfoProto],
    constants: Sequence[TensorProto] = (),
    *,
    outputs: Sequence[onnx.ValueInfoProto] = (port("y"),),
    inner: Sequence[onnx.ValueInfoProto] = (),
    opset: int = 13,
    ir_version: int = 7,
    path: str = "model.onnx",
) -> str:
    graph = helper.make_graph(nodes, "test", inputs, outputs, constants, value_info=inner)
    opsets = [helper.make_opsetid("", opset)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=ir_version)
    Path(path).write_bytes(model.SerializeToString())
    return path


def run(path: str | Path, x: Any, dtype: Any = np.float32) -> Any:
    return tachy.Session(tachy.build(path)).run({"x": np.asarray(x, dtype)})["y"]


def failure(path: str | Path, kind: str = "invalid_input", **options: Any) -> str:
    with pytest.raises(tachy.Error) as caught:
        tachy.build(path, **options)
    assert caught.value.kind == kind
    assert str(path) in str(caught.value)
    return str(caught.value)
