"""ONNX's own node cases, for every operator that docs/operators.md lists."""

import re
import warnings
from typing import Any

import numpy as np
import onnx
import pytest
from onnx import TensorProto, numpy_helper
from onnx.backend.test.case import node as node_cases

import tachy
from harness import ROOT

pytest.importorskip("onnx", minversion="1.24", reason="older cases contradict the specification")

TABLE = (ROOT / "docs/operators.md").read_text().split("\n## ")[1]
OPERATORS = set(re.findall(r"`([A-Z]\w+)`", TABLE))
# NumPy has no bfloat16, so the C++ tests cover it.
ELEMENT_TYPES = set(range(TensorProto.FLOAT, TensorProto.COMPLEX64)) - {TensorProto.STRING}
# The limits that the table states.
REFUSALS = "training mode|a left operand of rank"
# Cases whose expected values their own graphs do not give.
FAULTY_CASES = {
    "logsoftmax_small_log_probability.*_expanded": "1 + tiny rounds to 1 in the expanded graph",
    "attention_4d_causal_fp16_expanded": "rounds to float16 inside Softmax",
    "dilations_large_count_include_pad_is_1_ceil_mode_is_True": "counts taps beyond the padding",
}
# Their first input decides a shape.
SHAPE_READERS = {"ConstantOfShape", "Range"}


def is_in_scope(model: onnx.ModelProto) -> bool:
    graph = model.graph
    types = {port.type.tensor_type.elem_type for port in [*graph.input, *graph.output]}
    return (
        {node.op_type for node in graph.node} <= OPERATORS
        and types <= ELEMENT_TYPES
        and all(opset.domain == "" and opset.version >= 7 for opset in model.opset_import)
    )


def collect_cases() -> list[Any]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the cases overflow and divide by zero on purpose
        cases = node_cases.collect_testcases(None)
    return [case for case in cases if case.model and is_in_scope(case.model)]


CASES = collect_cases()


def as_array(value: Any) -> Any:
    return numpy_helper.to_array(value) if isinstance(value, TensorProto) else np.asarray(value)


def test_every_operator_has_cases() -> None:
    covered = {node.op_type for case in CASES for node in case.model.graph.node}
    # Silu is our own, and the cases of the other two are written for opset 1.
    assert OPERATORS - covered <= {"Silu", "Not", "GlobalMaxPool"}


@pytest.mark.parametrize("fed", [0, 1], ids=["folded", "run"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case(case: Any, fed: int) -> None:
    """All inputs but the first `fed` are constants, as a shape must not depend on a run."""
    for pattern, fault in FAULTY_CASES.items():
        if re.search(pattern, case.name):
            pytest.skip(fault)
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    graph = model.graph
    if any(node.op_type in SHAPE_READERS for node in graph.node if len(graph.node) == 1):
        fed = 0
    inputs, outputs = case.data_sets[0]
    arrays = [(port.name, as_array(value)) for port, value in zip(graph.input, inputs, strict=True)]
    graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in arrays[fed:])
    onnx.save(model, "case.onnx")

    try:
        results = tachy.Session(tachy.build("case.onnx"), threads=1).run(dict(arrays[:fed]))
    except tachy.Error as error:
        if error.kind == "unsupported" and re.search(REFUSALS, str(error)):
            pytest.skip(str(error))
        raise
    for found, expected in zip(results.values(), map(as_array, outputs), strict=True):
        assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
        if expected.dtype.kind == "f":
            np.testing.assert_allclose(found, expected, rtol=case.rtol, atol=case.atol)
        else:
            np.testing.assert_array_equal(found, expected)
