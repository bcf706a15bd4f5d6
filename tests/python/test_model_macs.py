"""Counts that other tools get wrong, from a model file to the ledger of its optimised engine."""

from typing import Any

import onnx
import pytest
from onnx import TensorProto, helper
from onnx.helper import make_node

import tachy


def save(nodes: list[onnx.NodeProto], shapes: list[list[int]]) -> str:
    """The inputs are called a, b and c, and the output y."""
    inputs = [
        helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)
        for name, shape in zip("abc", shapes, strict=False)
    ]
    graph = helper.make_graph(nodes, "test", inputs, [helper.make_empty_tensor_value_info("y")])
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 23)]), "model.onnx")
    return "model.onnx"


def only(op: str, inputs: str = "ab", **attributes: Any) -> list[onnx.NodeProto]:
    return [make_node(op, list(inputs), ["y"], **attributes)]


SPELLED_OUT = [
    make_node("MatMul", ["a", "b"], ["scores"]),
    make_node("Softmax", ["scores"], ["weights"]),
    make_node("MatMul", ["weights", "c"], ["y"]),
]
CASES = {
    "depthwise": (
        only("Conv", group=8, pads=[1] * 4),
        [[1, 8, 8, 8], [8, 1, 3, 3]],
        (1, 8, 8, 8),
        4_608,
    ),
    "grouped": (
        only("Conv", group=2, pads=[1] * 4),
        [[1, 8, 8, 8], [8, 4, 3, 3]],
        (1, 8, 8, 8),
        18_432,
    ),
    "transposed": (
        only("ConvTranspose", strides=[2, 2]),
        [[1, 3, 2, 2], [3, 1, 2, 2]],
        (1, 1, 4, 4),
        48,
    ),
    "dilated": (
        only("Conv", dilations=[2, 2], auto_pad="SAME_UPPER"),
        [[1, 16, 16, 16], [16, 16, 3, 3]],
        (1, 16, 16, 16),
        589_824,
    ),
    "spelled_out_attention": (
        SPELLED_OUT,
        [[1, 2, 400, 32], [1, 2, 32, 400], [1, 2, 400, 64]],
        (1, 2, 400, 64),
        30_720_000,
    ),
    "attention": (
        only("Attention", "abc"),
        [[1, 2, 800, 32], [1, 2, 800, 32], [1, 2, 800, 64]],
        (1, 2, 800, 64),
        4 * 30_720_000,
    ),
    "lstm": (
        only("LSTM", "abc", hidden_size=64),
        [[100, 1, 64], [1, 256, 64], [1, 256, 64]],
        (100, 1, 1, 64),
        3_276_800,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_count(name: str) -> None:
    nodes, shapes, output, macs = CASES[name]
    session = tachy.Session(tachy.build(save(nodes, shapes)))
    assert (session.output_shapes()["y"], session.ledger()["model_macs"]) == (output, macs)
