"""Attributes, old opsets and sizes that ONNX's node suite leaves out, against ONNX Runtime."""

from typing import Any

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper

import tachy.backend

RANDOM = np.random.default_rng(0)
Case = tuple[str, int, list[Any], dict[str, Any], int]


def real(*shape: int, reach: float = 1) -> Any:
    return RANDOM.uniform(-reach, reach, shape).astype(np.float32)


def whole(dtype: Any, *shape: int) -> Any:
    return RANDOM.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype)


def case(op: str, opset: int, *inputs: Any, outputs: int = 1, **attributes: Any) -> Case:
    return op, opset, list(inputs), attributes, outputs


def recurrent(op: str, direction: str, **attributes: Any) -> Case:
    sides = 2 if direction == "bidirectional" else 1
    rows = 3 * {"RNN": 1, "GRU": 3, "LSTM": 4}[op]
    inputs = [real(5, 3, 4), real(sides, rows, 4), real(sides, rows, 3), real(sides, 2 * rows)]
    inputs += [np.array([5, 2, 0], np.int32), real(sides, 3, 3)]
    if op == "LSTM":
        inputs += [real(sides, 3, 3), real(sides, 9)]
    outputs = 3 if op == "LSTM" else 2
    return case(op, 14, *inputs, outputs=outputs, direction=direction, hidden_size=3, **attributes)


def transposed(**attributes: Any) -> Case:
    inputs = real(2, 4, 5, 4), real(4, 3, 3, 4), real(6)
    return case("ConvTranspose", 11, *inputs, group=2, strides=[2, 3], **attributes)


def roi_align(opset: int, **attributes: Any) -> Case:
    boxes = np.array([[1, 2, 9, 7], [-6, -3, 5, 30], [3, 3, 3.2, 3.2]], np.float32)
    inputs = real(2, 2, 6, 7), boxes, np.array([1, 0, 1])
    return case("RoiAlign", opset, *inputs, output_height=2, output_width=3, **attributes)


SCALE, ZERO = np.array(0.03, np.float32), np.array(120, np.uint8)
MASK = np.array([[1, 0, 1, 1, 0], [0, 0, 1, 0, 0], [1, 1, 1, 1, 1]], bool)
CASES = [
    recurrent("RNN", "bidirectional", activations=["Relu", "Softsign"]),
    recurrent("GRU", "reverse"),
    recurrent("GRU", "bidirectional", linear_before_reset=1),
    recurrent("LSTM", "bidirectional"),
    recurrent("LSTM", "reverse", input_forget=1, clip=0.5),
    recurrent(
        "LSTM",
        "forward",
        activations=["HardSigmoid", "LeakyRelu", "Tanh"],
        activation_alpha=[0.3, 0.1],
        activation_beta=[0.4],
    ),
    transposed(pads=[1, 0, 2, 1], output_padding=[1, 2], dilations=[2, 1]),
    transposed(auto_pad="SAME_UPPER"),
    transposed(auto_pad="SAME_LOWER"),
    transposed(output_shape=[8, 12]),
    roi_align(10, spatial_scale=0.5),
    roi_align(16),
    roi_align(16, mode="max", sampling_ratio=1),
    *(
        case(
            "GridSample",
            16,
            real(2, 2, 4, 5),
            real(2, 6, 6, 2, reach=3),
            mode=mode,
            padding_mode=outside,
            align_corners=align,
        )
        for mode in ["bilinear", "nearest", "bicubic"]
        for outside in ["zeros", "border", "reflection"]
        for align in [0, 1]
    ),
    case(
        "Attention",
        23,
        real(2, 3, 16),
        real(2, 5, 8),
        real(2, 5, 6),
        MASK,
        q_num_heads=4,
        kv_num_heads=2,
    ),
    case("Einsum", 12, real(2, 3, 4), real(4, 4), real(5, 4), equation="...i,ii,ji->j..."),
    case("Einsum", 12, real(2, 3, 4, 5), real(2, 6, 3, 4), equation="bmch,bnmc->bmhn"),
    case("InstanceNormalization", 7, real(2, 3, 7), real(3), real(3)),
    case("LRN", 7, real(2, 6, 3, 3), size=3, alpha=0.5),
    case("LpNormalization", 7, real(3, 4), axis=0, p=1),
    case("GlobalLpPool", 7, real(2, 3, 4), p=3),
    case("Hardmax", 11, real(2, 3, 4)),
    case("TopK", 9, real(4, 9).round(), outputs=2, k=3, axis=1),
    case("Sin", 7, real(64, reach=1e4)),
    case("DFT", 17, real(2, 21, 3, 2), np.array(32)),
    case(
        "ConvInteger",
        10,
        whole(np.uint8, 1, 4, 5, 5),
        whole(np.uint8, 6, 2, 3, 3),
        ZERO,
        ZERO,
        group=2,
        pads=[1] * 4,
    ),
    case(
        "MatMulInteger",
        10,
        whole(np.uint8, 2, 3, 9),
        whole(np.uint8, 9, 4),
        ZERO,
        whole(np.uint8, 4),
    ),
    case(
        "QLinearConv",
        10,
        whole(np.uint8, 2, 2, 4, 4),
        SCALE,
        ZERO,
        whole(np.uint8, 3, 2, 3, 3),
        abs(real(3)) / 50,
        ZERO,
        SCALE * 3,
        ZERO,
        np.array([900, 0, -900], np.int32),
        pads=[1] * 4,
    ),
]


def model_of(
    op: str, opset: int, feeds: dict[str, Any], attributes: dict[str, Any], outputs: int
) -> onnx.ModelProto:
    ports = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in feeds.items()
    ]
    names = [f"y{index}" for index in range(outputs)]
    node = helper.make_node(op, list(feeds), names, **attributes)
    graph = helper.make_graph([node], op, ports, [*map(helper.make_empty_tensor_value_info, names)])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)


@pytest.mark.parametrize("given", CASES, ids=lambda given: given[0])
def test_matches_onnx_runtime(given: Case) -> None:
    op, opset, inputs, attributes, outputs = given
    feeds = {f"x{index}": np.asarray(x) for index, x in enumerate(inputs)}
    model = model_of(op, opset, feeds, attributes, outputs)
    expected = onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)
    for ours, theirs in zip(tachy.backend.run_model(model, feeds), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=2e-5, strict=True)


def test_integer_products_do_not_saturate() -> None:
    node = helper.make_node("MatMulInteger", ["a", "b"], ["y"])
    factors = [np.full((4, 64), 255, np.uint8), np.full((64, 16), 127, np.int8)]
    assert (tachy.backend.run_node(node, factors)[0] == 2_072_640).all()
