"""`tachy export --target onnx`. ONNX's checker and ONNX Runtime judge the files."""

import os
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from onnx.helper import make_node as node

import tachy
from bare_graphs import constant, port, save
from exported_models import Export, distance, run_onnx
from harness import BUILD, command, command_json, refusal
from networks import Model, detector, encoder, random_array, residual_classifier, single_conv
from picture_models import with_metadata
from reduced_models import CNN_FEEDS, conv, save_feeds, small_cnn
from vendor_models import Uff, caffemodel, convolve, layer, prototxt

X = random_array(2, 4, 6, 6)


def axes(info):
    return [axis.dim_param or axis.dim_value for axis in info.type.tensor_type.shape.dim]


@pytest.mark.parametrize(
    ("make", "declared", "shapes"),
    [
        (residual_classifier, (1, 3, 20, 20), [(1, 3, 20, 20)]),
        (residual_classifier, ("n", 3, "h", "w"), [(1, 3, 20, 20), (3, 3, 17, 31)]),
        (detector, (2, 3, 12, 12), [(2, 3, 12, 12)]),
        (detector, ("n", 3, "h", "w"), [(2, 3, 12, 8)]),
        (encoder, (2, 5, 24), [(2, 5, 24)]),
        (encoder, ("n", "length", 24), [(1, 3, 24), (2, 7, 24)]),
    ],
)
def test_a_network_keeps_its_ports_and_its_results(make, declared, shapes):
    source = make(declared)
    export = Export(source)
    assert axes(export.model.graph.input[0]) == list(declared)
    outputs = [[info.name for info in m.graph.output] for m in (export.model, onnx.load(source))]
    assert outputs[0] == outputs[1]
    assert "BatchNormalization" not in export.ops
    assert export.report["read_back"]
    for shape in shapes:
        assert export.error(source, {"x": random_array(*shape)}) < 1e-5


@pytest.mark.parametrize("shape", [(1, 3, 12, 12), ("n", 3, 12, 12)])
def test_nodes_keep_their_names_and_the_model_its_metadata(shape):
    source = with_metadata(detector(shape), {"author": "Zoë", "empty": ""})
    export = Export(source)
    wanted = {(each.name, each.op_type) for each in onnx.load(source).graph.node}
    assert {(name, each.op_type) for name, each in export.nodes.items()} == wanted
    assert {p.key: p.value for p in export.model.metadata_props} == {"author": "Zoë", "empty": ""}

    cut = Export(source, output_names=["conv0"])
    assert not cut.model.metadata_props
    assert "the metadata describes other outputs" in cut.report.notes[-1]


def test_a_shape_fixes_the_dynamic_dimensions_of_a_model_and_of_an_engine():
    source = detector(("n", 3, "h", "w"))
    for model in (source, tachy.build(source)):
        export = Export(model, shapes={"x": (2, 3, 8, 12)})
        assert axes(export.model.graph.input[0]) == [2, 3, 8, 12]
        assert export.error(source, {"x": random_array(2, 3, 8, 12)}) < 1e-5


def random_graph(seed):
    """As tests/passes/random_graph_test.cpp draws them: any node fits on any 3x3x3x3 value."""
    model, rng = Model(), np.random.default_rng(seed)
    values = [model.input("x", [3 if seed % 2 == 0 else "n", 3, 3, 3])]

    def any_of(choices):
        return choices[rng.integers(len(choices))]

    def operand():
        return values[-1] if rng.integers(4) else any_of(values)

    def weight(*shape):
        return model.constant(rng.uniform(-1, 1, shape))

    def arithmetic(*both):
        return model.add(any_of(["Add", "Sub", "Mul"]), *both[:: any_of([1, -1])])

    def padded(x):
        return model.add("Pad", x, model.integers(0, 0, 1, 0, 0, 0, 0, 1))

    def norm(x):
        statistics = [model.weight(3, low=0.5, high=1.5) for _ in range(4)]
        return model.add("BatchNormalization", x, *statistics)

    broadcast = [(), (1,), (3,), (3, 1, 1), (1, 3, 1, 1), (3, 1, 1, 1)]
    steps = [
        lambda x: model.add("Conv", x, weight(3, 3, 1, 1), weight(3)),
        lambda x: model.add("Conv", padded(x), weight(3, 3, 2, 2)),
        lambda x: model.add("MatMul", x, weight(3, 3)),
        lambda x: model.add("MatMul", operand(), x),
        norm,
        lambda x: model.add("Mul", x, model.add("Sigmoid", operand())),
        lambda x: model.add("Transpose", x),
        lambda x: model.add(any_of(["Relu", "Identity"]), x),
        lambda x: arithmetic(x, any_of(values)),
        *[lambda x: arithmetic(x, weight(*any_of(broadcast)))] * 3,
    ]
    for _ in range(14):
        values.append(any_of(steps)(operand()))
    return model.save(values[-1], any_of(values[1:-1]))


def test_random_graphs_keep_their_results():
    for seed in range(150):
        source = random_graph(seed)
        assert Export(source).error(source, {"x": random_array(3, 3, 3, 3)}) < 1e-4, seed


SCALES = [constant("s", [1, 1, 1.5, 0.7])]
NORM = [constant("g", [1, 2]), constant("b", [0.5, -1]), constant("to", [0, 2, -1], np.int64)]
POOL = {"kernel_shape": [2, 2], "ceil_mode": 1}
SPELLINGS = {
    "flattened softmax": (11, 13, [node("Softmax", ["x"], ["y"], axis=2)], []),
    "old resize": (10, 13, [node("Resize", ["x", "s"], ["y"])], SCALES),
    "upsample": (9, 13, [node("Upsample", ["x", "s"], ["y"])], [constant("s", [1, 1, 2, 1.5])]),
    "tensorflow's resize": (
        11,
        13,
        [
            node(
                "Resize",
                ["x", "roi", "s"],
                ["y"],
                coordinate_transformation_mode="tf_half_pixel_for_nn",
                nearest_mode="floor",
            )
        ],
        [constant("roi", []), constant("s", [1, 1, 2, 0.5])],
    ),
    "axes of a mean": (18, 13, [node("ReduceMean", ["x", "a"], ["y"])], [constant("a", [1], int)]),
    "gelu": (20, 13, [node("Gelu", ["x"], ["y"])], []),
    "tanh gelu": (20, 13, [node("Gelu", ["x"], ["y"], approximate="tanh")], []),
    "mish": (18, 13, [node("Mish", ["x"], ["y"])], []),
    "hard swish": (20, 14, [node("HardSwish", ["x"], ["y"])], []),
    "unused indices": (13, 13, [node("TopK", ["x", "k"], ["y", "i"])], [constant("k", [2], int)]),
    "guarded softmax": (
        13,
        13,
        [
            node("Softmax", ["x"], ["p"]),
            node("IsNaN", ["p"], ["nan"]),
            node("Where", ["nan", "zero", "p"], ["y"]),
        ],
        [constant("zero", 0)],
    ),
    "group norm": (
        13,
        13,
        [
            node("Reshape", ["x", "to"], ["groups"]),
            node("InstanceNormalization", ["groups", "g", "b"], ["normed"]),
            node("Shape", ["x"], ["back"]),
            node("Reshape", ["normed", "back"], ["y"]),
        ],
        NORM,
    ),
}


@pytest.mark.parametrize("batch", [2, "n"])
@pytest.mark.parametrize("case", SPELLINGS)
def test_the_opset_is_the_oldest_that_will_do(case, batch):
    given, wanted, nodes, constants = SPELLINGS[case]
    source = save(nodes, [port("x", [batch, 4, 6, 6])], constants, opset=given, ir_version=9)
    export = Export(source)
    assert export.opset == wanted
    assert export.error(source, {"x": X}) < 1e-6


@pytest.mark.parametrize(
    ("strides", "pads", "opset"),
    [([4, 4], 0, 13), ([3, 3], 0, 13), ([3, 3], 1, 13), ([3, 4], 0, 22)],
)
def test_a_window_that_would_start_in_the_padding_stays_dropped(strides, pads, opset):
    pool = node("MaxPool", ["x"], ["y"], strides=strides, pads=[pads] * 4, **POOL)
    source = save([pool], [port("x", [1, 1, 6, 5])], opset=22, ir_version=10)
    export = Export(source)
    assert export.opset == opset
    assert export.error(source, {"x": random_array(1, 1, 6, 5)}) == 0


def test_operators_that_only_tachy_takes_apart_stay_whole():
    model = Model()
    x = model.add("DepthToSpace", model.input("x", X.shape), blocksize=2)
    x = model.add("Pad", x, model.integers(0, 0, 1, 1, 0, 0, 1, 1), mode="reflect")
    source = model.save(model.add("Tile", x, model.integers(1, 2, 1, 1)))
    assert Export(source).ops == ["DepthToSpace", "Pad", "Tile"]
    assert Export(tachy.build(source)).error(source, {"x": X}) == 0


def test_outputs_may_be_inputs_constants_or_each_other():
    nodes = [node("Relu", ["x"], ["a"]), node("Identity", ["a"], ["b"]), node("Neg", ["c"], ["d"])]
    outputs = [port(name) for name in "xabd"]
    source = save(nodes, [port("x", X.shape)], [constant("c", 3)], outputs=outputs)
    assert Export(source).error(source, {"x": X}) == 0


def branching_model():
    """A Loop whose body holds an If, which captures a weight and an input from two levels up."""
    product = helper.make_graph([node("MatMul", ["s", "w"], ["p"])], "then", [], [port("p")])
    same = helper.make_graph([node("Identity", ["x"], ["q"])], "else", [], [port("q")])
    step = [port("i", [], TensorProto.INT64), port("go", [], TensorProto.BOOL)]
    inside = [
        node("If", ["flag"], ["t"], then_branch=product, else_branch=same),
        node("Sigmoid", ["t"], ["gate"]),
        node("Mul", ["t", "gate"], ["next"]),
        node("Identity", ["go"], ["again"]),
    ]
    results = [port("again", [], TensorProto.BOOL), port("next"), port("t")]
    body = helper.make_graph(inside, "body", [*step, port("s")], results)
    return save(
        [node("Loop", ["count", "", "x"], ["y", "all"], body=body)],
        [port("x", [2, 6]), port("flag", [], TensorProto.BOOL)],
        [constant("w", random_array(6, 6)), constant("count", 3, np.int64)],
        outputs=[port("y"), port("all")],
    )


def test_branches_and_loops_keep_what_they_capture():
    source = branching_model()
    export = Export(source)
    for flag in (True, False):
        assert export.error(source, {"x": X[0, 0, :2], "flag": np.array(flag)}) < 1e-6


def test_a_fixed_input_is_gone_so_that_no_other_value_is_ignored():
    source = branching_model()
    export = Export(source, input_values={"flag": True})
    assert [info.name for info in export.model.graph.input] == ["x"]
    assert "input 'flag' is fixed at true, so the export does not have it" in export.report.notes
    feed = {"x": X[0, 0, :2]}
    wanted = run_onnx(source, feed | {"flag": np.array(True)})[0]
    assert distance(run_onnx(export.path, feed)[0], wanted) < 1e-6


def test_caffe_and_uff_become_onnx():
    weights = random_array(5, 4, 3, 3)
    wanted = convolve(X, weights).clip(0).astype(np.float32)
    parameters = "convolution_param { num_output: 5 kernel_size: 3 bias_term: false }"
    net = prototxt(
        X.shape,
        layer("Convolution", parameters, name="conv"),
        layer("ReLU", bottoms="y", name="relu"),
    )
    export = Export(net, weights=caffemodel({"conv": [weights]}))
    assert list(export.nodes) == ["conv", "relu"]
    assert distance(run_onnx(export.path, {"x": X})[0], wanted) < 1e-6

    graph = Uff([2, 6, 6, 4])
    y = graph.add("Conv", "x", weights.transpose(2, 3, 1, 0), orders="N+C +CK")
    export = Export(graph.save(graph.add("Activation", y, func="relu")))
    (found,) = run_onnx(export.path, {"x": X.transpose(0, 2, 3, 1).copy()})
    assert distance(found, wanted.transpose(0, 2, 3, 1)) < 1e-6


def test_a_plugin_stays_a_custom_node():
    model = Model()
    x = conv(model, model.input("x", X.shape), 4, 8, "conv")
    source = model.save(model.add("Leaky", x, domain="com.example", name="leaky", alpha=0.25))
    command("export", source, "--plugin", BUILD / "examples/leaky.so", "-o", "out.onnx")
    onnx.checker.check_model("out.onnx", full_check=True)
    export = onnx.load("out.onnx")
    assert export.graph.node[-1] == onnx.load(source).graph.node[-1]
    assert [each.domain for each in export.opset_import] == ["", "com.example"]


# Files and refusals


def test_the_same_model_gives_the_same_bytes():
    source, data = small_cnn(), save_feeds(CNN_FEEDS)
    flags = ["export", source, "--precision", "int8", "--calibration"]
    command(*flags, data, "-o", "a.onnx", "--save-calibration", "saved.txt", "--threads", 2)
    command(*flags, data, "-o", "b.onnx", "--threads", 1, env={"TACHY_ISA": "portable"})
    command(*flags, "saved.txt", "-o", "c.onnx")
    assert Path("a.onnx").read_bytes() == Path("b.onnx").read_bytes() == Path("c.onnx").read_bytes()

    message = refusal("build", *flags[1:], "saved.txt", "-o", "model.engine")
    assert "it was made for 'tachy export --target onnx'" in message


def test_the_report_has_the_file_and_the_check():
    report = command_json("export", single_conv(), "-o", "out.onnx")
    assert report["files"] == [{"path": "out.onnx", "bytes": Path("out.onnx").stat().st_size}]
    assert (report["target"], report["opset"], report["nodes"]) == ("onnx", 13, 2)
    assert report["read_back"] == [{"output": "out", "relative_l2": 0, "limit": 0.001}]


def test_only_an_earlier_export_is_replaced():
    source = single_conv()
    before = source.read_bytes()
    Path("other.onnx").write_bytes(before)
    assert "would replace a file of another kind" in refusal("export", source, "-o", "other.onnx")
    assert "this command reads that file" in refusal("export", source, "-o", source)
    assert Path("other.onnx").read_bytes() == source.read_bytes() == before

    for precision in ("fp32", "fp16"):
        command("export", source, "-o", "out.onnx", "--precision", precision)
    assert onnx.load("out.onnx").graph.node[0].op_type == "Cast"
    assert "would replace an ONNX export" in refusal("build", source, "-o", "out.onnx")


def test_what_cannot_be_expressed_is_one_error_and_no_file(monkeypatch):
    tachy.build(small_cnn(), precision="bf16").save("bf16.engine")
    monkeypatch.setenv("TMPDIR", str(Path.cwd()))
    message = refusal("export", "bf16.engine", "-o", "out.onnx")
    assert "Conv ('stem', 'block', 'closing', 'depthwise', 'mixer'): no target has BF16" in message
    assert "Gemm ('head')" in message
    command("export", "model.onnx", "-o", "good.onnx")
    assert sorted(os.listdir()) == ["bf16.engine", "good.onnx", "model.onnx"]  # noqa: PTH208


def test_a_model_that_refuses_made_up_inputs_is_exported_with_a_warning():
    inputs = [port("x", [6]), port("to", [2], TensorProto.INT64)]
    source = save([node("Reshape", ["x", "to"], ["y"])], inputs, outputs=[port("y", ["a", "b"])])
    with pytest.warns(tachy.ReportWarning, match="the export was not run"):
        export = Export(source)
    assert export.error(source, {"x": X[0, 0, 0], "to": np.array([2, 3])}) == 0


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--target", "tflite"], "unknown target 'tflite'; expected onnx, tensorrt, dla or tidl"),
        (["--precision", "bf16"], "the target onnx has no bf16; it has fp32, fp16, int16, int8"),
        (["--exclude-tactics", "conv.*"], "tactics and back ends are Tachy's own"),
        (["--cache", "scales.cache"], "--cache needs --target tensorrt"),
    ],
)
def test_a_wrong_call_is_refused_before_any_work(flags, message):
    assert message in refusal("export", "missing.onnx", "-o", "out.onnx", *flags, status=2)


def test_an_export_does_not_take_an_engine_s_name():
    assert "an export is an ONNX model" in refusal("export", "m.onnx", "-o", "m.plan", status=2)
