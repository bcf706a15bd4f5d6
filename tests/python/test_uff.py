"""UFF graphs, against what TensorFlow's operations mean, in NumPy."""

from pathlib import Path

import numpy as np
import pytest

import tachy
from harness import command, command_json, refusal
from vendor_models import Uff, convolve, deconvolve, padded, softmax, windows

GENERATOR = np.random.default_rng(9)


def normal(*shape: int) -> np.ndarray:
    return GENERATOR.standard_normal(shape, np.float32)


def last(x: np.ndarray) -> np.ndarray:
    return x.transpose(0, 2, 3, 1)


PLANES = normal(1, 4, 6, 6)
X = np.ascontiguousarray(last(PLANES))
W, BIAS = normal(5, 4, 3, 3), normal(5)


def conv(graph: Uff, source: str, **fields: object) -> str:
    return graph.add("Conv", source, W.transpose(2, 3, 1, 0), orders="N+C +CK", **fields)


def expect(graph: Uff, expected: dict[str, np.ndarray], x: np.ndarray = X) -> None:
    outputs = tachy.Session(tachy.build(graph.save(*expected)), threads=1).run({"x": x})
    for name, y in expected.items():
        assert outputs[name].shape == y.shape, name
        np.testing.assert_allclose(outputs[name], y, rtol=1e-4, atol=1e-4, err_msg=name)


def test_a_classifier_runs_fused_and_builds_the_same_bytes_twice() -> None:
    graph, matrix = Uff([-1, 6, 6, 4]), normal(45, 7) / 20
    y = conv(graph, "x", strides=[1, 1], implicit_padding="same")
    y = graph.add("Activation", graph.add("Binary", y, BIAS, func="add"), func="relu6")
    y = graph.add("Pool", y, orders="N+C", func="max", kernel=[2, 2], strides=[2, 2])
    y = graph.add("FullyConnected", graph.add("Flatten", y), matrix, orders="NC CK")
    y = graph.add("Softmax", y, orders="NC+", axis=0)
    maps = (convolve(padded(PLANES, 1, 1), W) + BIAS[:, None, None]).clip(0, 6)
    features = last(windows(maps, (2, 2), 2).max((4, 5))).reshape(1, -1)
    expect(graph, {y: softmax(features @ matrix, 1)})

    Path("net.uff").rename("nameless")
    ledger = command_json("inspect", "nameless", "--shape", "x=3x6x6x4")
    assert ledger["model_macs"] == 3 * (36 * W.size + matrix.size)
    assert "Conv+Clip" in [row["op"] for row in ledger["layers"]]
    command("build", "nameless", "-o", "a.engine")
    assert Path("a.engine").read_bytes() == tachy.build("nameless").serialize()


def test_windows() -> None:
    graph, depthwise = Uff([1, 6, 6, 4]), normal(3, 3, 4, 2)
    same = {"strides": [2, 2], "implicit_padding": "same"}
    by_filter = depthwise.transpose(2, 3, 0, 1).reshape(8, 1, 3, 3)
    grown = graph.add(
        "ConvTranspose",
        "x",
        W.transpose(2, 3, 0, 1),
        np.array([1, 12, 12, 5]),
        orders="N+C +KC",
        **same,
    )
    expected = {
        conv(graph, "x", **same): convolve(padded(PLANES, 0, 1), W, 2),
        conv(graph, "x", strides=[2, 2], padding=[1, 1]): convolve(padded(PLANES, 1, 1), W, 2),
        graph.add("Conv", "x", depthwise, orders="N+C +CK", number_groups=4): convolve(
            PLANES, by_filter, groups=4
        ),
        graph.add("Pool", "x", orders="N+C", func="avg", kernel=[3, 3], **same): np.nanmean(
            windows(padded(PLANES, 0, 1, np.nan), (3, 3), 2), (4, 5)
        ),
        grown: deconvolve(PLANES, W.swapaxes(0, 1), 2)[..., :12, :12],
    }
    expect(graph, {name: last(y) for name, y in expected.items()})


def test_channels_first() -> None:
    graph = Uff([1, 4, 6, 6])
    y = graph.add("Conv", "x", W.transpose(2, 3, 1, 0), orders="NC+ +CK")
    y = graph.add("Binary", y, BIAS[:, None, None], func="add")
    expect(graph, {y: convolve(PLANES, W) + BIAS[:, None, None]}, PLANES)


def test_axes_mean_the_same_after_a_convolution() -> None:
    graph = Uff([1, 6, 6, 4])
    c, y = graph.add("Identity", conv(graph, "x")), last(convolve(PLANES, W))
    one, variance, pads = np.array([1]), 1 + BIAS**2, [[0, 0], [1, 2], [0, 1], [3, 0]]
    side = graph.add("StridedSlice", graph.add("Shape", c), -one, 0 * one, one, shrink_axis_mask=1)
    energy = sum(np.pad(y**2, [(0, 0)] * 3 + [(1, 1)])[..., i : i + 5] for i in range(3))
    cut = np.array([[0, 1, 0, 2], [0, 3, 0, 0], [1, 1, -2, 1]])
    add = graph.add
    expected = {
        add("Concat", c, c, axis=3): np.concatenate([y, y], 3),
        add("Reduce", c, func="mean", axes=[1, 2], keepdims=False): y.mean((1, 2)),
        add("Reduce", c, func="max", axes=[-1], keepdims=True): y.max(-1, keepdims=True),
        add("Softmax", c, axis=0, orders="NC+"): softmax(y, -1),
        add("Transpose", c, permutation=[0, 2, 1, 3]): y.swapaxes(1, 2),
        add("Pad", c, np.array(pads)): np.pad(y, pads),
        add("Reshape", c, add("Stack", np.array(-1), side, axis=0)): y.reshape(-1, 5),
        add("StridedSlice", c, *cut, begin_mask=5, end_mask=13): y[:, 1:3, ::-2, 2:],
        add("Squeeze", add("ExpandDims", c, axis=2), axes=[0]): y[0, :, None],
        add("ArgMax", c, axis=3): y.argmax(3),
        add("GatherV2", c, np.array([4, 0]), axis=3): y[..., [4, 0]],
        add("Binary", BIAS, c, func="sub"): BIAS - y,
        add("_AddV2", add("Unary", c, func="square"), c): y**2 + y,
        add("LeakyRelu", c, alpha=0.25): np.maximum(y, y / 4),
        add("LRN", c, window_size=1, alpha=0.5, beta=0.75, k=2.0): y / (2 + energy / 2) ** 0.75,
        add("BatchNorm", c, BIAS, 2 * BIAS, 3 * BIAS, variance, orders="N+C", epsilon=0.5): (
            BIAS * (y - 3 * BIAS) / np.sqrt(variance + 0.5) + 2 * BIAS
        ),
    }
    expect(graph, expected)


def test_a_plugin_node_is_refused_counted_around_or_cut_off() -> None:
    graph = Uff([1, 6, 6, 4])
    net = graph.save(graph.add("_NMS_TRT", conv(graph, "x", name="features"), name="nms"))
    assert "_NMS_TRT ('nms')" in refusal("build", net, "-o", "a.engine")
    assert command_json("inspect", net)["model_macs"] == 16 * W.size
    assert tachy.build(net, output_names="features").outputs[0].shape == (1, 4, 4, 5)


@pytest.mark.parametrize(
    ("source", "shape", "cause"),
    [
        ("absent", [1, 6, 6, 4], "'absent' is read, but no node has that name"),
        ("y", [1, 6, 6, 4], "cycle"),
        ("x", [-1, -1, -1, 4], "--shape x=1xSIZExSIZEx4"),
        ("x", [1, 6, 6, 3], "node 'y' (Conv)"),
    ],
)
def test_a_bad_graph(source: str, shape: list[int], cause: str) -> None:
    graph = Uff(shape)
    assert cause in refusal("inspect", graph.save(conv(graph, source, name="y")))


def test_every_cut_of_a_file_is_an_error() -> None:
    graph = Uff([1, 6, 6, 4])
    data = graph.save(conv(graph, "x")).read_bytes()
    for length in range(len(data)):
        Path("cut.uff").write_bytes(data[:length])
        with pytest.raises(tachy.Error, match=r"cut\.uff: .*(empty|truncated|cut short)"):
            tachy.build("cut.uff")
