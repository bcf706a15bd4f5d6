"""Local functions, If, Loop and Scan, against ONNX Runtime or arithmetic."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import AttributeProto, TensorProto, helper
from onnx.helper import make_node as node

import tachy
from bare_graphs import constant, failure, port, run
from networks import random_array

OPSETS = [helper.make_opsetid("", 17), helper.make_opsetid("local", 1)]
FLAG = port("flag", [], TensorProto.BOOL)
COUNT = port("count", [], TensorProto.INT64)
STEP = [port("i", [], TensorProto.INT64), port("go", [], TensorProto.BOOL)]


def graph(
    nodes: Sequence[onnx.NodeProto],
    inputs: Sequence[Any],
    outputs: Sequence[Any],
    *constants: TensorProto,
) -> onnx.GraphProto:
    ports = [[port(it) if isinstance(it, str) else it for it in side] for side in (inputs, outputs)]
    return helper.make_graph(nodes, "test", ports[0], ports[1], constants)


def save(main: onnx.GraphProto, *functions: onnx.FunctionProto) -> str:
    model = helper.make_model(main, opset_imports=OPSETS, ir_version=9, functions=functions)
    Path("model.onnx").write_bytes(model.SerializeToString())
    return "model.onnx"


def function(name: str, *nodes: onnx.NodeProto, inputs: str = "a", **options: Any) -> Any:
    return helper.make_function("local", name, list(inputs), ["b"], nodes, OPSETS, **options)


def call(name: str, inputs: Sequence[str], output: str, **attributes: Any) -> onnx.NodeProto:
    return node(name, inputs, [output], domain="local", **attributes)


def branches(then: onnx.NodeProto, otherwise: onnx.NodeProto) -> dict[str, Any]:
    return {
        "then_branch": graph([then], [], then.output),
        "else_branch": graph([otherwise], [], otherwise.output),
    }


def check(path: str, *feeds: dict[str, Any]) -> tachy.Session:
    """One session of the saved and loaded engine gives ONNX Runtime's results for every feed."""
    tachy.build(path).save("model.engine")
    session = tachy.Session(tachy.load("model.engine"), threads=2)
    peer = onnxruntime.InferenceSession(path)
    for given in feeds:
        feed = {name: np.asarray(value) for name, value in given.items()}
        for found, expected in zip(session.run(feed).values(), peer.run(None, feed), strict=True):
            assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
            np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5)
    return session


def test_each_call_of_a_function_has_its_own_tensors() -> None:
    # The function's inner tensor has the name of the model's input.
    twice = function("F", node("Add", ["a", "a"], ["x"]), node("Relu", ["x"], ["b"]))
    main = graph([call("F", ["x"], "t"), call("F", ["t"], "y")], [port("x", [2])], ["y"])
    assert run(save(main, twice), [-1, 2]).tolist() == [0, 8]


def test_attributes_come_from_the_call_the_function_or_the_operator() -> None:
    leaky = node("LeakyRelu", ["a"], ["b"])
    leaky.attribute.add(name="alpha", ref_attr_name="slope", type=AttributeProto.FLOAT)
    inner = call("Plain", ["a"], "b")
    inner.attribute.add(name="slope", ref_attr_name="outer", type=AttributeProto.FLOAT)
    functions = [
        function("Plain", leaky, attributes=["slope"]),
        function("Nested", inner, attribute_protos=[helper.make_attribute("outer", 0.5)]),
    ]
    calls = [call("Nested", ["x"], "p", outer=0.25), call("Nested", ["x"], "q")]
    calls += [call("Plain", ["x"], "r"), node("Concat", ["p", "q", "r"], ["y"], axis=0)]
    path = save(graph(calls, [port("x", [1])], ["y"]), *functions)
    assert run(path, [-100]).tolist() == pytest.approx([-25, -50, -1])


def test_a_function_may_miss_inputs_and_hold_branches() -> None:
    choice = branches(node("Clip", ["a", "", "m"], ["t"]), node("Neg", ["a"], ["t"]))
    pick = function("Pick", node("If", ["c"], ["b"], **choice), inputs="acm")
    calls = [call("Pick", ["x", "flag", "one"], "y"), call("Pick", ["x", "flag"], "z")]
    path = save(graph(calls, [port("x", [3]), FLAG], ["y", "z"], constant("one", 1)), pick)
    session = tachy.Session(tachy.build(path))
    x = np.array([0, 1, 2], np.float32)
    for flag, expected in [(True, [[0, 1, 1], [0, 1, 2]]), (False, [[0, -1, -2]] * 2)]:
        assert [it.tolist() for it in session.run({"x": x, "flag": flag}).values()] == expected


def test_bad_functions_are_refused() -> None:
    main = graph([call("F0", ["x"], "y")], [port("x", [1])], ["y"])
    assert "calls itself" in failure(save(main, function("F0", call("F0", ["a"], "b"))))
    assert "reads 'x'" in failure(save(main, function("F0", node("Relu", ["x"], ["b"]))))
    doubling = [
        function(f"F{level}", call(f"F{level + 1}", ["a"], "t"), call(f"F{level + 1}", ["t"], "b"))
        for level in range(40)
    ]
    assert "more than 262144 nodes" in failure(save(main, *doubling), "unsupported")
    main.node[0].attribute.append(helper.make_attribute("alpha", 1.0))
    relu = function("F0", node("Relu", ["a"], ["b"]))
    assert "no attribute 'alpha'" in failure(save(main, relu))


def test_branches_capture_tensors_and_weights_and_differ_in_shape() -> None:
    choice = branches(node("MatMul", ["r", "w"], ["t"]), node("Concat", ["x", "r"], ["e"], axis=0))
    # The If comes first, so only what it captures puts the nodes in order.
    nodes = [node("If", ["flag"], ["c"], **choice), node("Relu", ["x"], ["r"])]
    nodes.append(node("Softmax", ["c"], ["y"]))
    weight = constant("w", random_array(8, 5))
    path = save(graph(nodes, [port("x", ["n", 8]), FLAG], ["y"], weight))
    feeds = [{"x": random_array(n, 8), "flag": flag} for n in (1, 3) for flag in (True, False)]
    ledger = check(path, *feeds).ledger()
    assert (ledger["model_macs"], ledger["complete"], ledger["parameters"]) == (None, False, 40)


@pytest.mark.parametrize("rows", [1, "n"])
def test_an_if_that_shapes_decide_is_inlined(rows: int | str) -> None:
    choice = branches(node("MatMul", ["x", "w"], ["t"]), node("Neg", ["x"], ["t"]))
    nodes = [node("Size", ["x"], ["size"]), node("Equal", ["size", "eight"], ["flag"])]
    nodes += [node("If", ["flag"], ["c"], **choice), node("Relu", ["c"], ["y"])]
    constants = constant("w", random_array(8, 5)), constant("eight", 8, np.int64)
    path = save(graph(nodes, [port("x", [rows, 8])], ["y"], *constants))
    sizes = [1] if rows == 1 else [2, 1]
    ledger = check(path, *({"x": random_array(n, 8)} for n in sizes)).ledger()
    assert [row["op"] for row in ledger["layers"] if row["sources"]] == ["MatMul+Relu"]
    assert (ledger["model_macs"], ledger["complete"]) == (40, True)


def test_a_loop_carries_a_growing_state_through_a_nested_branch() -> None:
    choice = branches(node("MatMul", ["state", "w"], ["t"]), node("Neg", ["state"], ["e"]))
    steps = [node("Less", ["i", "two"], ["early"]), node("If", ["early"], ["next"], **choice)]
    steps += [
        node("Concat", ["next", "x"], ["longer"], axis=0),
        node("Less", ["i", "five"], ["on"]),
    ]
    steps.append(node("ReduceMax", ["longer"], ["most"], axes=[0], keepdims=0))
    results = [port("on", [], TensorProto.BOOL), "longer", port("most", [4])]
    body = graph(steps, [*STEP, "state"], results, constant("two", 2, np.int64))
    loop = node("Loop", ["count", "flag", "x"], ["y", "z"], body=body)
    constants = constant("w", random_array(4, 4)), constant("five", 5, np.int64)
    path = save(graph([loop], [port("x", [1, 4]), COUNT, FLAG], ["y", "z"], *constants))
    cases = [(3, True), (100, True), (0, True), (3, False)]
    session = check(path, *({"x": random_array(1, 4), "count": n, "flag": f} for n, f in cases))
    x = random_array(1, 4)
    assert not np.shares_memory(session.run({"x": x, "count": 0, "flag": True})["y"], x)


def test_a_scan_honours_axes_and_directions() -> None:
    steps = [node("MatMul", ["state", "w"], ["m"]), node("Sum", ["m", "p", "q"], ["next"])]
    body = graph([*steps, node("Tanh", ["next"], ["out"])], ["state", "p", "q"], ["next", "out"])
    lists: dict[str, Any] = {"scan_input_axes": [0, -1], "scan_input_directions": [0, 1]}
    lists |= {"scan_output_axes": [1], "scan_output_directions": [1]}
    scan = node("Scan", ["h", "a", "b"], ["y", "z"], body=body, num_scan_inputs=2, **lists)
    inputs = [port("h", [2, 3]), port("a", ["t", 2, 3]), port("b", [2, 3, "t"])]
    path = save(graph([scan], inputs, ["y", "z"], constant("w", random_array(3, 3))))
    h = random_array(2, 3)
    check(path, *({"h": h, "a": random_array(t, 2, 3), "b": random_array(2, 3, t)} for t in (4, 1)))


def test_a_failure_in_a_body_names_the_way_there() -> None:
    body = graph([node("Gather", ["x", "i"], ["item"], "pick")], STEP, ["go", "item"])
    body.output[0].CopyFrom(STEP[1])
    loop = node("Loop", ["count", ""], ["y"], "walk", body=body)
    session = tachy.Session(tachy.build(save(graph([loop], [port("x", [2]), COUNT], ["y"]))))
    x = np.array([5, 7], np.float32)
    with pytest.raises(tachy.Error, match=r"'walk' \(Loop\): iteration 2: node 'pick'.*index 2"):
        session.run({"x": x, "count": 3})
    assert session.run({"x": x, "count": 2})["y"].tolist() == [5, 7]


def test_bad_subgraphs_are_refused() -> None:
    def with_branch(inner: onnx.NodeProto) -> str:
        choice = node("If", ["flag"], ["y"], **branches(inner, node("Neg", ["x"], ["e"])))
        return save(graph([choice], [port("x", [1]), FLAG], ["y"]))

    message = failure(with_branch(node("Warp", ["x"], ["t"], "odd")), "unsupported")
    assert "then_branch: node 'odd' (Warp)" in message
    assert "reads 'missing'" in failure(with_branch(node("Neg", ["missing"], ["t"])))
    assert "cycle" in failure(with_branch(node("Neg", ["y"], ["t"])))

    # Grown in place, since protobuf itself refuses to copy so deep a message.
    model = onnx.load(with_branch(node("Neg", ["x"], ["t"])))
    innermost = model.graph
    for _ in range(40):
        innermost = innermost.node.add(op_type="If").attribute.add(name="then_branch").g
    Path("deep.onnx").write_bytes(model.SerializeToString())
    assert "nested more than 32 deep" in failure("deep.onnx", "unsupported")
