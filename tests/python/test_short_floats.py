"""Models of float16 and bfloat16, which compute in float32 between their ports."""

from typing import Any

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import tachy
import tachy.backend
from networks import Model, random_array

SHORT_FLOATS = [TensorProto.FLOAT16, TensorProto.BFLOAT16]


def session_of(model: Model, **outputs: int) -> tachy.Session:
    ports = [helper.make_tensor_value_info(name, type_, None) for name, type_ in outputs.items()]
    graph = helper.make_graph(model.nodes, "test", model.inputs, ports, model.constants)
    proto = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 22)])
    return tachy.backend.prepare(proto).session


def cast(values: Any, source: int, target: int) -> Any:
    model = Model()
    model.add("Cast", model.input("x", ["count"], source), name="y", to=target)
    return session_of(model, y=target).run({"x": values})["y"]


@pytest.mark.parametrize("element", SHORT_FLOATS)
def test_every_value_and_every_tie_converts_as_in_numpy(element: int) -> None:
    dtype = helper.tensor_dtype_to_np_dtype(element)
    every = np.arange(1 << 16, dtype=np.uint16).view(dtype)
    with np.errstate(all="ignore"):
        wide = every.astype(np.float32)
        np.testing.assert_equal(cast(every, element, TensorProto.FLOAT), wide)
        ties = ((wide[:-1].astype(np.float64) + wide[1:]) / 2).astype(np.float32)
        near = [np.nextafter(ties, np.float32(side)) for side in (-np.inf, np.inf)]
        values = np.concatenate([wide, ties, *near, np.array([65520, 1e30, 1e-30], np.float32)])
        found = cast(values, TensorProto.FLOAT, element)
        np.testing.assert_equal(found.astype(np.float32), values.astype(dtype).astype(np.float32))


@pytest.mark.parametrize("element", SHORT_FLOATS)
def test_a_model_with_late_sizes_runs_on_kernels_and_keeps_its_ports(element: int) -> None:
    dtype = helper.tensor_dtype_to_np_dtype(element)
    x, weights = random_array(5, 64).astype(dtype), random_array(64, 9).astype(dtype)
    model = Model()
    product = model.add(
        "MatMul", model.input("x", ["n", 64], element), model.constant(weights, dtype)
    )
    half = numpy_helper.from_array(np.array([0.5], dtype))
    filled = model.add("ConstantOfShape", model.add("Shape", product), value=half)
    model.add("Mul", product, filled, name="y")
    session = session_of(model, y=element)

    found = session.run({"x": x})["y"]
    assert found.dtype == dtype
    expected = x.astype(np.float64) @ weights.astype(np.float64) / 2
    np.testing.assert_allclose(found.astype(np.float64), expected, rtol=2**-8)
    assert "reference" not in [row["tactic"] for row in session.ledger({"x": x.shape})["layers"]]


def test_a_cast_inside_a_model_still_rounds() -> None:
    model = Model()
    short = model.add("Cast", model.input("x", [2]), to=TensorProto.FLOAT16)
    model.add("Cast", model.add("Relu", short), name="y", to=TensorProto.FLOAT)
    found = session_of(model, y=TensorProto.FLOAT).run({"x": np.array([2049, 1e5], np.float32)})
    assert found["y"].tolist() == [2048, np.inf]


def test_a_branch_mixes_captured_values_with_its_own() -> None:
    def branch(op: str) -> onnx.GraphProto:
        three = numpy_helper.from_array(np.array(3, np.float16), f"{op}_operand")
        port = helper.make_tensor_value_info(op, TensorProto.FLOAT16, [2])
        return helper.make_graph(
            [helper.make_node(op, ["x", three.name], [op])], op, [], [port], [three]
        )

    model = Model()
    model.input("x", [2], TensorProto.FLOAT16)
    flag = model.input("flag", [], TensorProto.BOOL)
    model.add("If", flag, name="y", then_branch=branch("Add"), else_branch=branch("Mul"))
    feed = {"x": np.array([1, 2], np.float16), "flag": np.array(False)}
    found = session_of(model, y=TensorProto.FLOAT16).run(feed)["y"]
    assert (found.dtype, found.tolist()) == (np.float16, [3, 6])
