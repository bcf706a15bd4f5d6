"""`tachy export --target dla`. ONNX Runtime judges the results, and `inspect` the fallbacks."""

import shlex
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto

import tachy
from exported_models import Export, distance, read_cache, run_by_name
from harness import command, refusal
from networks import Model, detector, encoder, random_array, yolo11n
from reduced_models import CNN_FEEDS, conv, noise, small_cnn

ORIN = "jetson-agx-orin-64gb-dla"
XAVIER = "jetson-xavier-nx-dla"


def for_dla(source, device=ORIN, **options):
    """In FP32 unless told otherwise, so that rewrites can be held to be exact."""
    if not isinstance(source, tachy.Engine):
        options = {"precision": "fp32"} | options
    return Export(source, "body.onnx", target="dla", device=device, **options)


def error_of(source, feed):
    """Of the body and its tail together."""
    found = feed | run_by_name("body.onnx", feed)
    if Path("body.tail.onnx").exists():
        onnx.checker.check_model("body.tail.onnx", full_check=True)
        found |= run_by_name("body.tail.onnx", found)
    return max(distance(found[name], wanted) for name, wanted in run_by_name(source, feed).items())


def fallbacks(path, device=ORIN):
    layers = tachy.inspect(path, device=device, precision="fp16")["layers"]
    return [layer["op"] for layer in layers if layer["fallback"]]


def shuffled(model, x, height, width):
    x = model.add("Reshape", x, model.integers(1, 2, 4, height, width))
    x = model.add("Transpose", x, perm=[0, 2, 1, 3, 4])
    return model.add("Reshape", x, model.integers(1, 8, height, width))


def excited(model, x, _height, _width):
    rows = model.add("ReduceMean", x, axes=[2, 3], keepdims=0)
    rows = model.add("Gemm", rows, model.weight(6, 8), model.weight(6), transB=1)
    rows = model.add("MatMul", model.add("Relu", rows), model.weight(6, 8))
    rows = model.add("HardSigmoid", model.add("Add", rows, model.weight(8)))
    return model.add("Mul", x, model.add("Reshape", rows, model.integers(1, 8, 1, 1)))


def flattened(model, x, height, width):
    rows = model.add("MatMul", model.add("Flatten", x), model.weight(8 * height * width, 8))
    return model.add("Unsqueeze", model.add("Softmax", rows), model.integers(2, 3))


def divided_rows(model, x, _height, _width):
    rows = model.add("Relu", model.add("ReduceMean", x, axes=[2, 3], keepdims=0))
    rows = model.add("Div", rows, model.constant(np.arange(1, 9)))
    return model.add("Mul", x, model.add("Reshape", rows, model.integers(1, 8, 1, 1)))


def tanh_gelu(model, x, _height, _width):
    cubic = model.add("Mul", model.add("Pow", x, model.constant(3)), model.constant(0.044715))
    inner = model.add("Mul", model.add("Add", x, cubic), model.constant((2 / np.pi) ** 0.5))
    gate = model.add("Add", model.add("Tanh", inner), model.constant(1))
    return model.add("Mul", model.add("Mul", x, gate), model.constant(0.5))


def pooled(op, **attributes):
    return lambda model, x, *_: model.add(op, x, **attributes)


# Each takes and gives 8 channels.
REWRITES = {
    "global average": pooled("GlobalAveragePool"),
    "mean of rows": pooled("ReduceMean", axes=[3]),
    "sum of planes": lambda m, x, *_: m.add("ReduceSum", x, m.integers(2, 3)),
    "whole window": lambda m, x, *size: m.add("AveragePool", x, kernel_shape=size),
    "wide blocks": pooled("MaxPool", kernel_shape=[10, 9], strides=[10, 9]),
    "pyramid": pooled("MaxPool", kernel_shape=[13, 9], pads=[6, 4, 6, 4]),
    "hard swish": pooled("HardSwish"),
    "hard sigmoid": pooled("HardSigmoid", alpha=0.3, beta=0.4),
    "negation": pooled("Neg"),
    "clip": lambda m, x, *_: m.add("Clip", x, m.constant(-0.5), m.constant(0.25)),
    "padded deconvolution": lambda m, x, *_: m.add(
        "ConvTranspose",
        x,
        m.weight(8, 8, 3, 4),
        strides=[2, 2],
        pads=[1] * 4,
        output_padding=[1, 0],
    ),
    "spatial attention": lambda m, x, *_: m.add("Mul", x, m.add("ReduceMean", x, axes=[1])),
    "square": lambda m, x, *_: m.add("Pow", x, m.constant(2)),
    "cube": lambda m, x, *_: m.add("Pow", x, m.constant(3)),
    "fourth power": lambda m, x, *_: m.add("Pow", x, m.constant(4)),
    "division": lambda m, x, *_: m.add("Div", m.add("Relu", x), m.constant(3)),
    "division of rows": divided_rows,
    "coordinate attention": lambda m, x, *_: m.add("Mul", x, m.add("ReduceMean", x, axes=[2])),
    "zeros": lambda m, x, *_: m.add("Relu", m.add("Pad", x, m.integers(0, 0, 2, 0, 0, 0, 1, 3))),
    "channel shuffle": shuffled,
    "squeeze and excitation": excited,
    "fully connected": flattened,
}


@pytest.mark.parametrize("name", REWRITES)
@pytest.mark.parametrize("seed", range(3))
def test_a_rewrite_is_exact_and_stays_on_the_dla(name, seed):
    height, width = (int(side) for side in np.random.default_rng(seed).integers(10, 32, 2))
    model = Model()
    x = conv(model, model.input("x", [1, 3, height, width]), 3, 8, "first")
    x = REWRITES[name](model, x, height, width)
    # So many MACs are worth keeping.
    source = model.save(conv(model, conv(model, x, 8, 64, "second"), 64, 512, "third"))
    assert fallbacks(source)
    export = for_dla(source)
    assert not fallbacks("body.onnx")
    assert not Path("body.tail.onnx").exists()
    assert export.report["dla"]["hand_overs"] == 0 < export.report["dla"]["source_hand_overs"]
    assert export.report["dla"]["rewritten"]
    assert error_of(source, {"x": random_array(1, 3, height, width)}) < 1e-5


@pytest.mark.parametrize(
    ("op", "attributes"),
    [("GlobalMaxPool", {}), ("ReduceMax", {"axes": [1]}), ("ReduceMax", {"axes": [2, 3]})],
)
@pytest.mark.parametrize("device", [ORIN, XAVIER])
def test_a_maximum_is_rewritten_only_for_xavier(op, attributes, device):
    model = Model()
    x = conv(model, model.input("x", [1, 3, 19, 12]), 3, 13, "first")
    source = model.save(model.add(op, x, **attributes))
    assert (op in for_dla(source, device).ops) == (device == ORIN)
    assert not fallbacks("body.onnx", device)
    assert not Path("body.tail.onnx").exists()
    assert error_of(source, {"x": random_array(1, 3, 19, 12)}) < 1e-5


@pytest.mark.parametrize("name", ["division", "power", "deconvolution"])
def test_what_no_rewrite_helps_stays_as_it_is_and_is_named(name):
    model = Model()
    x = conv(model, model.input("x", [1, 3, 6, 6]), 3, 8, "first")
    gate = model.add("Sigmoid", x)
    op, operand, attributes, rule = {
        "division": ("Div", model.add("Add", gate, gate), {}, "type"),
        "power": ("Pow", model.constant(1.5), {}, "type"),
        "deconvolution": (
            "ConvTranspose",
            model.weight(8, 8, 24, 24),
            {"pads": [6] * 4},
            "deconvolution",
        ),
    }[name]
    y = model.add(op, gate, operand, name="y", **attributes)
    source = model.save(conv(model, conv(model, y, 8, 64, "second"), 64, 512, "third"))
    split = for_dla(source).report["dla"]
    assert [(op in each["op"], each["rule"]) for each in split["fallbacks"]] == [(True, rule)]
    assert not split["rewritten"]
    assert error_of(source, {"x": random_array(1, 3, 6, 6)}) < 1e-5


def test_gelu_s_approximation_needs_no_power():
    model = Model()
    x = conv(model, model.input("x", [1, 3, 6, 6]), 3, 8, "first")
    source = model.save(conv(model, tanh_gelu(model, x, 6, 6), 8, 8, "second"))
    assert set(for_dla(source).ops) == {"Conv", "Mul", "Add", "Sigmoid"}
    assert error_of(source, {"x": random_array(1, 3, 6, 6)}) < 1e-5


@pytest.mark.parametrize(
    ("op", "attributes"),
    [("SpaceToDepth", {}), ("DepthToSpace", {"mode": "DCR"}), ("DepthToSpace", {"mode": "CRD"})],
)
def test_a_block_shuffle_becomes_a_convolution(op, attributes):
    model = Model()
    x = conv(model, model.input("x", [2, 3, 6, 9]), 3, 18, "first")
    source = model.save(model.add(op, x, blocksize=3, **attributes))
    assert for_dla(source).ops == ["Conv", "Conv" if op == "SpaceToDepth" else "ConvTranspose"]
    assert error_of(source, {"x": random_array(2, 3, 6, 9)}) < 1e-6


@pytest.mark.parametrize(
    ("split", "order", "result"),
    [
        ((1, 8, 3, 2, 2, 2), [0, 1, 3, 5, 2, 4], (1, 32, 3, 2)),
        ((1, 2, 2, 2, 6, 4), [0, 1, 4, 2, 5, 3], (1, 2, 12, 8)),
    ],
)
def test_a_pixel_shuffle_in_six_axes_becomes_one_too(split, order, result):
    model = Model()
    x = conv(model, model.input("x", [1, 3, 6, 4]), 3, 8, "first")
    x = model.add("Transpose", model.add("Reshape", x, model.integers(*split)), perm=order)
    source = model.save(model.add("Reshape", x, model.integers(*result)))
    assert len(for_dla(source).ops) == 2
    assert error_of(source, {"x": random_array(1, 3, 6, 4)}) < 1e-6


@pytest.mark.parametrize("precision", [None, "fp32"])
def test_a_float16_model_keeps_its_ports(precision):
    model = Model()
    x = model.input("x", [1, 3, 6, 6], TensorProto.FLOAT16)
    source = model.save(model.add("Conv", x, model.constant(random_array(4, 3, 3, 3), np.float16)))
    assert not for_dla(source, precision=precision).report["warnings"]
    assert error_of(source, {"x": random_array(1, 3, 6, 6).astype(np.float16)}) < 2e-3


def test_bytes_are_cast_before_they_are_transposed():
    model = Model()
    x = model.add("Transpose", model.input("x", [1, 6, 6, 3], TensorProto.UINT8), perm=[0, 3, 1, 2])
    x = model.add("Mul", model.add("Cast", x, to=TensorProto.FLOAT), model.constant(1 / 255))
    source = model.save(conv(model, x, 3, 8, "first"))
    assert for_dla(source).ops == ["Cast", "Transpose", "Mul", "Conv"]
    assert error_of(source, {"x": np.arange(108, dtype=np.uint8).reshape(1, 6, 6, 3)}) < 1e-6


def test_a_cache_that_nobody_named_is_replaced_only_with_its_body():
    options = {"precision": "int8", "calibration": CNN_FEEDS}
    Path("body.cache").write_text("TRT-8601-EntropyCalibration2\n")
    with pytest.raises(tachy.Error, match="name it with --cache"):
        for_dla(small_cnn(), **options)
    for_dla("model.onnx", cache="body.cache", **options)
    with pytest.warns(tachy.EngineWarning, match="body.cache is no part of this export"):
        for_dla("model.onnx")


def test_a_head_is_cut_off_and_each_output_is_in_one_of_the_two():
    source = detector((1, 3, 12, 12))
    export = for_dla(source)
    assert [file["path"] for file in export.report["files"]] == ["body.onnx", "body.tail.onnx"]
    assert not fallbacks("body.onnx")
    body, tail = export.model.graph, onnx.load("body.tail.onnx").graph
    wanted = [info.name for info in onnx.load(source).graph.output]
    assert [info.name for info in tail.output] == wanted[:2]
    assert [info.name for info in body.output] == [wanted[2], tail.input[0].name]
    assert error_of(source, {"x": random_array(1, 3, 12, 12)}) < 1e-5
    names = {(node.name, node.op_type) for node in [*body.node, *tail.node]}
    assert names == {(node.name, node.op_type) for node in onnx.load(source).graph.node}


def test_a_tail_takes_inputs_and_shapes_that_depend_on_data():
    model = Model()
    x = conv(model, model.input("x", [1, 3, 6, 6]), 3, 8, "first")
    source = model.save(model.add("NonZero", model.add("Greater", x, model.input("limit", [1]))))
    assert for_dla(source).ops == ["Conv"]
    feed = {"x": random_array(1, 3, 6, 6), "limit": np.ones(1, np.float32)}
    assert error_of(source, feed) == 0


def test_yolo11n_s_attention_stays_in_the_body_and_is_named():
    export = for_dla(yolo11n())
    split = export.report["dla"]
    assert split["hand_overs"] < split["source_hand_overs"]
    assert "computed-weights" in {layer["rule"] for layer in split["fallbacks"]}
    assert split["mac_share"] > 0.95
    assert "still falls back" in str(export.report)


def test_a_model_that_the_dla_hardly_runs_stays_whole_with_a_warning():
    with pytest.warns(tachy.EngineWarning, match="--target tensorrt suits this model better"):
        export = for_dla(encoder((2, 5, 24)))
    assert len(export.report["files"]) == 1


def with_roundings(export, scales, path="rounded.onnx"):
    """As the DLA would run it: each tensor that has a scale is stored in int8."""
    model = onnx.load(export.path)
    nodes = []

    def add_rounding(name):
        scale, zero = f"{name}:scale", f"{name}:zero"
        model.graph.initializer.append(onnx.helper.make_tensor(scale, 1, [], [scales[name]]))
        model.graph.initializer.append(onnx.helper.make_tensor(zero, TensorProto.INT8, [], [0]))
        nodes.append(onnx.helper.make_node("QuantizeLinear", [name, scale, zero], [f"{name}:q"]))
        nodes.append(
            onnx.helper.make_node("DequantizeLinear", [f"{name}:q", scale, zero], [f"{name}:dq"])
        )

    add_rounding("x")
    for node in model.graph.node:
        node.input[:] = [f"{name}:dq" if name in scales else name for name in node.input]
        nodes.append(onnx.NodeProto.FromString(node.SerializeToString()))
        if node.output[0] in scales:
            add_rounding(node.output[0])
    model.graph.output[0].name += ":dq"
    del model.graph.node[:]
    model.graph.node.extend(nodes)
    onnx.save(model, path)
    return path


def gated_blocks():
    model = Model()
    x = model.input("x", [1, 3, 16, 16])
    for index, gate in enumerate(["Sigmoid", "Relu", "HardSwish", "Sigmoid"]):
        y = conv(model, x, 16 if index else 3, 16, f"conv{index}")
        y = model.add("Mul", y, model.add(gate, y)) if gate == "Sigmoid" else model.add(gate, y)
        x = model.add("Add", x, y) if index else y
    return model.save(conv(model, x, 16, 4, "last", size=1))


def test_int8_is_a_float_model_and_a_scale_for_every_tensor_between_int8_layers():
    export = for_dla(gated_blocks(), precision="int8", calibration=CNN_FEEDS, accept_loss=True)
    assert not any(op.endswith("uantizeLinear") for op in export.ops)
    assert set(export.types.values()) == {TensorProto.FLOAT}
    assert set(read_cache("body.cache")) == {"x", *export.writers}
    assert export.report["mac_shares"] == {"int8": 1}
    (step,) = export.report["commands"]
    assert "--useDLACore=0 --allowGPUFallback --int8 --fp16 --calib=body.cache" in step["command"]


@pytest.mark.parametrize("op", ["GlobalMaxPool", "ReduceMax", "Abs", "Sin"])
def test_a_layer_that_stays_as_it_is_has_its_scales(op):
    model = Model()
    x = conv(model, model.input("x", [1, 3, 16, 16]), 3, 8, "first")
    x = model.add(op, x, **({"axes": [3]} if op == "ReduceMax" else {}))
    source = model.save(conv(model, x, 8, 8, "last"))
    export = for_dla(source, precision="int8", calibration=CNN_FEEDS, accept_loss=True)
    assert export.ops == ["Conv", op, "Conv"]
    assert set(read_cache("body.cache")) == {"x", *export.writers}
    assert not export.report["dla"]["fallbacks"]


def test_the_expected_error_is_that_of_rounding_every_one_of_them():
    source = gated_blocks()
    export = for_dla(source, precision="int8", calibration=CNN_FEEDS, accept_loss=True)
    rounded = with_roundings(export, read_cache("body.cache"))
    errors = [
        distance(run_by_name(rounded, feed)["last:dq"], run_by_name(source, feed)["last"])
        for feed in CNN_FEEDS[1::4]  # These are held out.
    ]
    expected = export.report["expected_error"]["percent"]
    assert 100 * np.mean(errors) == pytest.approx(expected, rel=0.1)


def test_an_input_of_a_gate_spends_no_levels_on_its_negative_tail():
    model = Model()
    x = model.add("Conv", model.input("x", [1, 1, 8, 8]), model.constant([[[[1]]], [[[-50]]]]))
    y = model.add("Mul", x, model.add("Sigmoid", x))
    feeds = [{"x": x} for x in np.random.default_rng(0).random((16, 1, 1, 8, 8), np.float32)]
    for_dla(
        model.save(conv(model, y, 2, 2, "last")),
        precision="int8",
        calibration=feeds,
        accept_loss=True,
    )
    assert read_cache("body.cache")[x] == pytest.approx(8 / 127)


def test_a_widened_layer_is_fp16_without_float16_types():
    options = {"calibration": CNN_FEEDS, "layer_precision": {"closing": "fp16"}}
    export = for_dla(small_cnn(), precision="int8", **options)
    assert TensorProto.FLOAT16 not in export.types.values()
    assert export.nodes["closing"].output[0] not in read_cache("body.cache")
    assert set(export.report["mac_shares"]) == {"int8", "fp16"}
    assert error_of("model.onnx", CNN_FEEDS[0]) < 0.02


@pytest.mark.parametrize("has_other_layers", [False, True])
@pytest.mark.parametrize("has_options", [False, True])
@pytest.mark.filterwarnings("ignore:the DLA runs only")
def test_what_overflows_float16_is_pinned_and_falls_back(has_other_layers, has_options):
    model = Model()
    x = model.add(
        "Conv",
        model.input("x", [1, 2, 4, 4]),
        model.constant(np.full((2, 2, 1, 1), 5e4)),
        name="huge",
    )
    x = model.add("Conv", x, model.constant(np.full((2, 2, 1, 1), 1e-4)), name="tiny")
    source = model.save(conv(model, x, 2, 2, "usual") if has_other_layers else x)
    options = {"precision": "fp16", "calibration": noise(12, x=(1, 2, 4, 4))} if has_options else {}
    export = Export(source, "body.onnx", target="dla", device=ORIN, **options)
    words = shlex.split(export.report["commands"][0]["command"])
    assert words[-1] == "--layerPrecisions=huge:fp32,tiny:fp32"
    assert [layer["name"] for layer in export.report["dla"]["fallbacks"]] == ["huge", "tiny"]


def test_the_same_input_gives_the_same_bytes_also_from_a_saved_calibration():
    options = {"precision": "int8", "calibration": CNN_FEEDS, "save_calibration": "saved.txt"}
    paths = [Path(file["path"]) for file in for_dla(small_cnn(), **options).report["files"][:3]]
    first = [path.read_bytes() for path in paths]
    for_dla("model.onnx", precision="int8", calibration="saved.txt")
    assert [path.read_bytes() for path in paths] == first


def test_an_engine_is_rewritten_too():
    source = small_cnn()
    assert for_dla(tachy.build(source)).report["dla"]["hand_overs"] == 0
    assert error_of(source, CNN_FEEDS[0]) < 1e-5


def test_bad_options_write_nothing():
    flags = ["export", small_cnn("n"), "--target", "dla", "-o", "body.onnx"]
    assert "give --shape x=SIZE" in refusal(*flags)
    assert "h100 has no DLA" in refusal(*flags, "--device", "h100", status=2)
    Path("body.tail.onnx").write_bytes(Path("model.onnx").read_bytes())
    assert "would replace a file of another kind" in refusal(*flags, "--shape", "x=1x3x16x16")
    assert not Path("body.onnx").exists()


def test_advice_on_fallbacks_ends_in_a_command_that_removes_them():
    flags = ["--device", ORIN, "--precision", "int8", "--shape", "x=2x3x16x16"]
    lines = command("inspect", small_cnn("n"), *flags).stdout.splitlines()
    (words,) = (shlex.split(line) for line in lines if "tachy export" in line)
    command(*words[1:])
    assert not fallbacks("body.onnx")
