"""Which layers `tachy inspect --device` expects to fall back from a DLA."""

import pytest

from harness import command_json
from networks import Model, encoder

ORIN = "jetson-agx-orin-64gb"


def on_dla(path, board=ORIN, precision="int8"):
    report = command_json("inspect", path, "--device", f"{board}-dla", "--precision", precision)
    return report, {
        row["name"]: row["fallback"]["rule"] for row in report["layers"] if row["fallback"]
    }


@pytest.mark.parametrize(
    ("shape", "op", "weights", "attributes", "rule"),
    [
        ((1, 4, 64, 64), "Conv", (4, 4, 32, 32), {"strides": [8, 8]}, None),
        ((1, 4, 64, 64), "Conv", (4, 4, 33, 3), {}, "convolution"),
        ((1, 4, 64, 64), "Conv", (4, 4, 3, 3), {"strides": [9, 1]}, "convolution"),
        ((1, 4, 64, 64), "Conv", (4, 4, 3, 3), {"pads": [3] * 4}, "convolution"),
        ((1, 512, 4, 512), "Conv", (4, 512, 3, 3), {}, "convolution-buffer"),
        ((1, 4, 8, 8), "ConvTranspose", (4, 4, 2, 2), {"strides": [2, 2]}, None),
        ((1, 4, 8, 8), "ConvTranspose", (4, 4, 4, 4), {"pads": [1] * 4}, "deconvolution"),
        ((1, 4, 8, 8), "ConvTranspose", (4, 4, 1, 64), {}, None),
        ((1, 4, 8, 8), "ConvTranspose", (4, 4, 2, 64), {}, "deconvolution"),
        ((1, 4, 8, 8), "ConvTranspose", (4, 4, 22, 22), {}, None),
        ((1, 4, 8, 8), "ConvTranspose", (4, 4, 23, 23), {}, "deconvolution"),
        ((1, 4, 8, 8), "ConvTranspose", (4, 4, 32, 32), {}, "deconvolution"),
        ((1, 4, 8, 8), "ConvTranspose", (4, 4, 23, 32), {}, None),
        ((1, 4, 8, 8), "ConvTranspose", (4, 4, 2, 2), {"strides": [23, 23]}, "deconvolution"),
        ((1, 4, 2, 1024), "Softmax", None, {}, None),
        ((1, 4, 2, 1025), "Softmax", None, {}, "softmax"),
        ((2, 1025, 1, 2), "Softmax", None, {"axis": 1}, "softmax"),
        ((2, 8192, 1, 1), "Softmax", None, {"axis": 1}, None),
        ((2, 1, 1, 2000), "Softmax", None, {}, None),
        ((1, 4, 16, 16), "ReduceMax", None, {"axes": [1, 3]}, None),
        ((1, 4, 16, 16), "ReduceMax", None, {"axes": [0]}, "batch"),
        ((1, 4, 16, 16), "ReduceMax", None, {"axes": [1], "keepdims": 0}, "rank"),
        ((1, 4, 16, 16), "ReduceMin", None, {"axes": [1]}, "operator"),
        ((1, 4, 8, 8), "LRN", None, {"size": 5}, None),
        ((1, 4, 8, 8), "LRN", None, {"size": 11}, "lrn"),
        ((1, 4, 32, 32), "MaxPool", None, {"kernel_shape": [8, 8]}, None),
        ((1, 4, 32, 32), "MaxPool", None, {"kernel_shape": [9, 9]}, "pooling"),
        ((1, 4, 8, 8), "GlobalAveragePool", None, {}, "operator"),
        ((1, 4, 1, 8192), "Sigmoid", None, {}, None),
        ((1, 4, 1, 8400), "Sigmoid", None, {}, "axis-size"),
        ((1, 4, 64), "Sigmoid", None, {}, "rank"),
        ((2, 4, 8, 8), "Transpose", None, {"perm": [1, 0, 2, 3]}, "batch"),
        ((1, 16), "Gemm", (16, 8), {}, None),
    ],
)
def test_the_dla_has_limits(shape, op, weights, attributes, rule):
    model = Model()
    inputs = [model.input("x", shape), *([model.weight(*weights)] if weights else [])]
    _, rules = on_dla(model.save(model.add(op, *inputs, name="y", **attributes)))
    assert rules.get("y") == rule


@pytest.mark.parametrize(
    ("op", "operands", "rule"),
    [
        ("Mul", [(1, 4, 1, 1)], None),
        ("Mul", [(1, 1, 8, 8)], "broadcast"),
        ("PRelu", [(1, 4, 1, 1)], "activation"),
        ("Pow", [1.5], None),
        ("Pow", [[[[1.5]], [[2.5]], [[1.5]], [[1.5]]]], "operand"),
        ("Pow", [(1, 4, 8, 8)], "operand"),
        ("Div", [3], None),
        ("Div", [[[[3]], [[5]], [[3]], [[3]]]], "operand"),
        ("Clip", [0, 6], None),
        ("Clip", [-1, 1], "activation"),
        ("Clip", [0, 255], "activation"),
    ],
)
def test_the_dla_limits_operands(op, operands, rule):
    """An operand is the shape of an input, or a constant."""
    model = Model()
    x = model.input("x", (1, 4, 8, 8))
    others = [model.input("z", o) if isinstance(o, tuple) else model.constant(o) for o in operands]
    assert on_dla(model.save(model.add(op, x, *others, name="y")))[1].get("y") == rule


@pytest.mark.parametrize(
    ("op", "arity", "in_fp16", "on_xavier"),
    [
        ("Abs", 1, None, None),
        ("GlobalMaxPool", 1, None, "operator"),
        ("Sin", 1, "type", "operator"),
        ("Cos", 1, "type", "operator"),
        ("Atan", 1, "type", "operator"),
        ("Div", 2, "type", "operator"),
        ("Greater", 2, "type", "operator"),
        ("Equal", 2, "type", None),
    ],
)
def test_the_dla_s_operators_depend_on_precision_and_generation(op, arity, in_fp16, on_xavier):
    model = Model()
    inputs = [model.input(name, (1, 4, 16, 16)) for name in "ab"[:arity]]
    path = model.save(model.add(op, *inputs, name="y"))
    assert on_dla(path)[1] == {}
    assert on_dla(path, precision="fp16")[1].get("y") == in_fp16
    assert on_dla(path, "jetson-xavier-nx")[1].get("y") == on_xavier


def test_an_activation_that_is_spelled_with_a_division_needs_int8():
    model = Model()
    x = model.input("x", (1, 4, 8, 8))
    gate = model.add("Clip", model.add("Add", x, model.constant(3)), *map(model.constant, (0, 6)))
    path = model.save(model.add("Div", model.add("Mul", x, gate), model.constant(6)))
    assert not on_dla(path)[1]
    assert on_dla(path, precision="fp16")[1]


def test_a_network_of_late_layers_alone_stays_off_the_dla():
    model = Model()
    path = model.save(model.add("NonZero", model.input("x", (1, 4, 8, 8)), name="y"))
    assert on_dla(path)[1] == {"y": "late-shape"}


def test_attention_falls_back_and_so_does_softmax_on_xavier():
    report, rules = on_dla(encoder((1, 8, 24)))
    attention = [
        row for row in report["layers"] if len(row["input_shapes"]) == 2 and row["model_macs"]
    ]
    assert [rules[row["name"]] for row in attention[:2]] == ["computed-weights"] * 2
    model = Model()
    path = model.save(model.add("Softmax", model.input("x", (1, 4, 8, 8)), axis=1, name="y"))
    assert (on_dla(path)[1], on_dla(path, "jetson-agx-xavier")[1]) == ({}, {"y": "operator"})


def test_branches_share_their_hand_overs():
    model = Model()

    def conv(x):
        return model.add("Conv", x, model.weight(4, 4, 1, 1))

    x = model.input("x", (1, 4, 8, 8))
    branches = [conv(model.add("Erf", conv(x))) for _ in range(3)]
    report, rules = on_dla(model.save(model.add("Concat", *branches, axis=1)))
    assert report["complete"]
    assert report["dla"] == {"parts": 2, "hand_overs": 2}
    assert list(rules.values()) == ["operator"] * 3
    # Only the Erf of each layer leaves the DLA.
    assert [(path["unit"], path["model_macs"]) for path in report["paths"]] == [("dla", 6 * 1024)]
    assert "fallbacks" in [advice["rule"] for advice in report["advice"]]
