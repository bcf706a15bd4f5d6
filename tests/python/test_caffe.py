"""Caffe nets, against their layers' definitions in NumPy."""

from pathlib import Path
from typing import Any

import numpy as np
import pytest

import tachy
from harness import command, command_json, refusal
from vendor_models import (
    caffemodel,
    convolve,
    deconvolve,
    layer,
    padded,
    prototxt,
    softmax,
    windows,
)

GENERATOR = np.random.default_rng(9)


def normal(*shape: int) -> np.ndarray:
    return GENERATOR.standard_normal(shape, np.float32)


def per_channel(values: np.ndarray) -> np.ndarray:
    return values[:, None, None]


X = normal(2, 4, 6, 6)
W, GROUPED, TALL, BIAS = normal(5, 4, 3, 3), normal(6, 2, 3, 3), normal(5, 4, 3, 1), normal(5)
A, B, VARIANCE, MATRIX = normal(4), normal(4), 1 + normal(4) ** 2, normal(5, 144)
CENTRED = X - X.mean((2, 3), keepdims=True)
NORMALISED = (X - per_channel(A)) / np.sqrt(per_channel(VARIANCE) + 1e-5)
CHANNEL_ENERGY = sum(np.pad(X**2, [(0, 0), (1, 1), (0, 0), (0, 0)])[:, i : i + 4] for i in range(3))
CONV = layer("Convolution", "convolution_param { num_output: 5 kernel_size: 3 }")


def run(net: Path, x: np.ndarray = X, **options: Any) -> dict[str, np.ndarray]:
    return tachy.Session(tachy.build(net, **options), threads=1).run({"x": x})


def expect(actual: np.ndarray, expected: np.ndarray) -> None:
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-4)


LAYERS = [
    (
        "Convolution",
        "convolution_param { num_output: 5 kernel_size: 3 stride: 2 pad: 1 engine: CAFFE }",
        [W, BIAS],
        convolve(padded(X, 1, 1), W, 2) + per_channel(BIAS),
    ),
    (
        "Convolution",
        "convolution_param { num_output: 6 kernel_size: [3, 3] group: 2 bias_term: false }",
        [GROUPED],
        convolve(X, GROUPED, groups=2),
    ),
    (
        "Convolution",
        "convolution_param { num_output: 5 kernel_h: 3 kernel_w: 1 dilation: 2 bias_term: false }",
        [TALL],
        convolve(X, np.insert(TALL, [1, 2], 0, axis=2)),
    ),
    (
        "Deconvolution",
        "convolution_param { num_output: 5 kernel_size: 3 stride: 2 pad: 1 bias_term: false }",
        [W.swapaxes(0, 1)],
        deconvolve(X, W.swapaxes(0, 1), 2)[..., 1:-1, 1:-1],
    ),
    (
        "InnerProduct",
        "inner_product_param { num_output: 5 }",
        [MATRIX, BIAS],
        X.reshape(2, -1) @ MATRIX.T + BIAS,
    ),
    (
        "InnerProduct",
        "inner_product_param { num_output: 20 axis: 2 transpose: true bias_term: false }",
        [MATRIX.reshape(36, 20)],
        X.reshape(2, 4, 36) @ MATRIX.reshape(36, 20),
    ),
    (
        "Pooling",
        "pooling_param { kernel_size: 3 stride: 2 }",
        [],
        windows(padded(X, 0, 1, -np.inf), (3, 3), 2).max((4, 5)),
    ),
    (
        "Pooling",
        "pooling_param { kernel_size: 3 stride: 2 round_mode: FLOOR }",
        [],
        windows(X, (3, 3), 2).max((4, 5)),
    ),
    (
        "Pooling",  # Declared padding counts in the divisor; what rounding up adds does not.
        "pooling_param { pool: AVE kernel_size: 3 stride: 2 pad: 1 }",
        [],
        np.nanmean(windows(padded(padded(X, 1, 1), 0, 1, np.nan), (3, 3), 2), (4, 5)),
    ),
    (
        "Pooling",
        "pooling_param { kernel_size: 1 stride: 2 }",
        [],
        padded(X[..., ::2, ::2], 0, 1, float(np.finfo(np.float32).min)),
    ),
    (
        "Pooling",
        "pooling_param { pool: AVE global_pooling: true }",
        [],
        X.mean((2, 3), keepdims=True),
    ),
    ("BatchNorm", "", [8 * A, 8 * VARIANCE, np.float32([8])], NORMALISED),
    ("BatchNorm", "batch_norm_param { eps: 4 }", [A, VARIANCE, np.float32([0])], X / 2),
    (
        "BatchNorm",
        "batch_norm_param { scale_bias: true }",
        [A, VARIANCE, np.float32([7]), B, A],
        NORMALISED * per_channel(B) + per_channel(A),
    ),
    (
        "BatchNorm",  # The older order of NVIDIA's fork, whose last blob only counts.
        "batch_norm_param { scale_filler { value: 1 } }",
        [B, A, A, VARIANCE, np.float32([7])],
        NORMALISED * per_channel(B) + per_channel(A),
    ),
    ("Scale", "", [A], X * per_channel(A)),
    ("Scale", "scale_param { bias_term: true }", [A, B], X * per_channel(A) + per_channel(B)),
    ("Bias", "bias_param { axis: 2 num_axes: -1 }", [X[0, 0]], X + X[0, 0]),
    ("PReLU", "", [A], np.where(X > 0, X, X * per_channel(A))),
    ("PReLU", "prelu_param { channel_shared: true }", [A[:1]], np.where(X > 0, X, X * A[0])),
    ("ReLU", "relu_param { negative_slope: 0.1 }", [], np.maximum(X, X / 10)),
    ("ELU", "elu_param { alpha: 2 }", [], np.where(X > 0, X, 2 * np.expm1(X))),
    ("Clip", "clip_param { min: -1 max: .5 }", [], X.clip(-1, 0.5)),
    ("Swish", "swish_param { beta: 2 }", [], X / (1 + np.exp(-2 * X))),
    ("BNLL", "", [], np.log1p(np.exp(X))),
    ("Threshold", "threshold_param { threshold: 0.5 }", [], X > 0.5),
    ("Power", "power_param { power: 2 scale: 3 shift: 1 }", [], (1 + 3 * X) ** 2),
    ("Exp", "exp_param { base: 2 shift: 1 }", [], 2 ** (1 + X)),
    ("Log", "log_param { base: 10 shift: 9 }", [], np.log10(9 + X)),
    ("Dropout", "dropout_param { dropout_ratio: 0.3 }", [], X),
    ("Softmax", "", [], softmax(X, 1)),
    ("LRN", "lrn_param { local_size: 3 k: 2 }", [], X / (2 + CHANNEL_ENERGY / 3) ** 0.75),
    (
        "LRN",
        "lrn_param { local_size: 3 k: 2 norm_region: WITHIN_CHANNEL }",
        [],
        X / (1 + windows(padded(X**2, 1, 1), (3, 3)).mean((4, 5))) ** 0.75,
    ),
    ("MVN", "", [], CENTRED / X.std((2, 3), keepdims=True)),
    (
        "Normalize",
        "norm_param { across_spatial: false channel_shared: false }",
        [A],
        X / np.linalg.norm(X, axis=1, keepdims=True) * per_channel(A),
    ),
    (
        "Reduction",
        "reduction_param { operation: ASUM axis: 2 coeff: 2 }",
        [],
        2 * abs(X).sum((2, 3)),
    ),
    ("ArgMax", "argmax_param { axis: 1 }", [], X.argmax(1)[:, None]),
    ("ArgMax", "argmax_param { axis: 1 top_k: 3 }", [], np.argsort(-X, 1)[:, :3]),
    ("ArgMax", "argmax_param { top_k: 5 }", [], np.argsort(-X.reshape(2, 1, -1, 1), 2)[:, :, :5]),
    (
        "ArgMax",
        "argmax_param { out_max_val: true }",
        [],
        np.stack([X.reshape(2, -1).argmax(1), X.max((1, 2, 3))], 1)[..., None, None],
    ),
    ("Flatten", "flatten_param { end_axis: 2 }", [], X.reshape(2, 24, 6)),
    ("Reshape", "reshape_param { shape { dim: 0 dim: -1 dim: 3 } }", [], X.reshape(2, -1, 3)),
    (
        "Reshape",
        "reshape_param { shape { dim: 2 dim: 2 } axis: 1 num_axes: 1 }",
        [],
        X.reshape(2, 2, 2, 6, 6),
    ),
    ("Permute", "permute_param { order: 0 order: 2 }", [], X.transpose(0, 2, 1, 3)),
    ("Tile", "tile_param { tiles: 2 }", [], np.tile(X, (1, 2, 1, 1))),
    ("ShuffleChannel", "shuffle_channel_param { group: 2 }", [], X[:, [0, 2, 1, 3]]),
    ("Upsample", "upsample_param { scale: 2 }", [], X.repeat(2, 2).repeat(2, 3)),
    ("Interp", "interp_param { height: 2 width: 2 }", [], X[..., ::5, ::5]),
]


@pytest.mark.parametrize(("kind", "rest", "blobs", "y"), LAYERS, ids=[row[0] for row in LAYERS])
def test_a_layer(kind: str, rest: str, blobs: list[np.ndarray], y: np.ndarray) -> None:
    weights = caffemodel({"y": blobs, "a head that only training has": [A]})
    expect(run(prototxt(X.shape, layer(kind, rest)), weights=weights)["y"], y)


def test_layers_with_several_bottoms_and_tops() -> None:
    net = prototxt(
        X.shape,
        layer("Slice", "slice_param { slice_point: 1 slice_point: 2 }", "x", "a b c"),
        layer("Split", "", "c", "d e"),
        layer("Eltwise", "eltwise_param { coeff: [1, -2] }", "a b", "difference"),
        layer("Eltwise", "eltwise_param { operation: MAX }", "a b", "greater"),
        layer("Concat", "concat_param { concat_dim: 2 }", "d e", "joined"),
        layer("Pooling", "pooling_param { kernel_size: 2 stride: 2 }", "x", "small"),
        layer("Crop", "crop_param { offset: 1 offset: 2 }", "x small", "cut"),
        layer("Reduction", "reduction_param { operation: MEAN axis: 2 }", "x", "mean"),
        layer("Scale", "scale_param { axis: 0 }", "x mean", "scaled"),
    )
    outputs = run(net)
    assert list(outputs) == ["difference", "greater", "joined", "cut", "scaled"]
    expect(outputs["difference"], X[:, :1] - 2 * X[:, 1:2])
    expect(outputs["greater"], X[:, :2].max(1, keepdims=True))
    expect(outputs["joined"], np.tile(X[:, 2:], (1, 1, 2, 1)))
    expect(outputs["cut"], X[..., 1:4, 2:5])
    expect(outputs["scaled"], X * X.mean((2, 3), keepdims=True))


def test_a_bottom_is_the_latest_state_of_its_blob() -> None:
    net = prototxt(
        X.shape,
        layer("Power", "power_param { scale: 2 }", "x", "x", "double"),
        CONV,
        layer("TanH", "", "y", "early"),
        layer("ReLU", "", "y", "y", "relu"),
        layer("Dropout", "", "y", "y", "drop"),
    )
    weights = caffemodel({"y": [W, BIAS]})
    y = convolve(2 * X, W) + per_channel(BIAS)
    outputs = run(net, weights=weights)
    expect(outputs["early"], np.tanh(y))
    expect(outputs["y"], np.maximum(y, 0))
    assert list(run(net, weights=weights, output_names=["y"])) == ["y"]


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_v1_files_and_every_type_of_blob(dtype: type) -> None:
    Path("old").write_text("""# recognised by its contents
        input: 'x' input_dim: 2 input_dim: 4 input_dim: 6 input_dim: 6
        layers { name: "ip" type: INNER_PRODUCT bottom: "x" top: "ip" blobs_lr: 1 weight_decay: 0
                 inner_product_param: < num_output: 5; weight_filler { type: "xavier" } > }
        layers { name: "relu" type: RELU bottom: "ip" top: "ip" }""")
    matrix, bias = MATRIX.astype(dtype), BIAS.astype(dtype)
    y = run(Path("old"), weights=caffemodel({"ip": [matrix, bias]}, v1=True))["ip"]
    expect(y, np.maximum(X.reshape(2, -1) @ matrix.T + bias, 0))


def test_a_training_net_is_read_as_at_test_time() -> None:
    Path("train.prototxt").write_text(
        layer("Data", "include { phase: TRAIN }", "", "x label")
        + layer("Data", "include { phase: TEST } transform_param { scale: 0.5 }", "", "x label")
        + layer("Noise", "exclude { phase: TEST }", "x", "x")
        + layer("Accuracy", "", "x label", "accuracy")
        + layer("SoftmaxWithLoss", "", "x label", "loss")
    )
    assert "--shape x=1xSIZExSIZExSIZE" in refusal("inspect", "train.prototxt")
    engine = tachy.build("train.prototxt", shapes={"x": X.shape})
    assert "--scale 0.5" in engine.notes[0]
    expect(tachy.Session(engine).run({"x": X})["prob"], softmax(X, 1))


def with_random_weights(net: Path | str, **options: Any) -> tachy.Engine:
    with pytest.warns(tachy.EngineWarning, match="the weights are random"):
        return tachy.build(net, allow_placeholders=True, **options)


def test_a_prototxt_alone_gets_the_same_random_weights_every_time() -> None:
    net = prototxt(X.shape, CONV)
    built = command("build", net, "--allow-placeholders", "-o", "a.engine")
    assert "warning: without a caffemodel" in built.stderr
    engine = with_random_weights(net)
    assert Path("a.engine").read_bytes() == engine.serialize()
    assert 0.5 < tachy.Session(engine).run({"x": X})["y"].std() < 3
    ledger = command_json("inspect", net, "--shape", "x=1x4x9x9")
    assert (ledger["model_macs"], ledger["parameters"]) == (7 * 7 * W.size, W.size + 5)


def test_a_net_that_tis_fork_would_quantize_is_read_as_floats() -> None:
    plain = with_random_weights(prototxt(X.shape, CONV)).serialize()
    engine = with_random_weights(prototxt(X.shape, "quantize: true\n", CONV))
    assert "'quantize' of TI's fork has no effect" in engine.notes[0]
    assert engine.serialize() == plain


def test_a_bilinear_filler_needs_no_weights() -> None:
    block = "num_output: 1 kernel_size: 4 stride: 2 bias_term: false"
    block += ' weight_filler { type: "bilinear" }'
    net = prototxt((1, 1, 1, 1), layer("Deconvolution", f"convolution_param {{ {block} }}"))
    y = run(net, np.ones((1, 1, 1, 1), np.float32), weights=caffemodel({"other": [A]}))["y"]
    expect(y[0, 0], np.outer([0.25, 0.75, 0.75, 0.25], [0.25, 0.75, 0.75, 0.25]))


def test_a_batch_norm_that_trains_is_refused() -> None:
    net = prototxt(X.shape, layer("BatchNorm", "batch_norm_param { use_global_stats: false }"))
    with pytest.raises(tachy.Error, match="normalises by each batch"):
        run(net, weights=caffemodel({"y": [A, VARIANCE, np.float32([1])]}))


def test_ssd_is_counted_and_builds_up_to_its_decoder() -> None:
    priors = "prior_box_param { min_size: 2 max_size: 8 aspect_ratio: 4 variance: [1, 2, 3, 4] }"
    net = prototxt(
        X.shape,
        CONV,
        layer("PriorBox", priors, "y x", "priors"),
        layer("DetectionOutput", "", "y y priors", "boxes"),
    )
    assert "DetectionOutput ('boxes')" in refusal("build", net, "-o", "a.engine")
    assert command_json("inspect", net)["model_macs"] == 2 * 4 * 4 * W.size
    session = tachy.Session(with_random_weights(net, output_names="y,priors"))
    corners, variances = session.run({"x": X})["priors"].reshape(2, 16, 4, 4)
    halves = np.array([[1, 1], [2, 2], [2, 0.5], [0.5, 2]])
    centre = np.array([2.25, 0.75])
    expect(corners[1], np.hstack([centre - halves, centre + halves]) / 6)
    assert (variances == [1, 2, 3, 4]).all()


def test_compare_gives_the_weights_to_the_side_that_needs_them() -> None:
    net, weights = prototxt(X.shape, CONV), caffemodel({"y": [W, BIAS]})
    command("build", net, "--weights", weights, "-o", "a.engine")
    command("compare", net, "a.engine", "--weights", weights, "--tolerance", 0)
    assert "this is an engine" in refusal("inspect", "a.engine", "--weights", weights)
    assert "would replace" in refusal("build", net, "--weights", weights, "-o", weights)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_prototxt_from_windows(encoding: str) -> None:
    net = prototxt(X.shape, "# größer\n", CONV)
    Path("saved.txt").write_text(net.read_text(), encoding, newline="\r\n")
    assert with_random_weights("saved.txt").serialize() == with_random_weights(net).serialize()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CONV[:-4], "line 3: 'convolution_param' is never closed"),
        (CONV.replace(": 5", ": 5.5"), "line 3: expected a 32-bit integer for 'num_output'"),
        (CONV.replace("kernel_size: 3", ""), "'kernel_size' is missing"),
        (CONV.replace(": 3", ": 3 strid: 2"), "the field 'strid' of 'convolution_param'"),
        (CONV.replace(": 3", ": 3 group: 3"), "3 groups do not divide"),
        (CONV.replace(": 3", ": 9"), "node 'y' (Convolution): a window of 9"),
        (CONV + CONV, "line 4: layer 'y' writes 'y', which has another source"),
        (layer("ReLU", bottoms="z"), "reads 'z'"),
        (layer("Pooling", "pooling_param { pool: MEAN }"), "one of MAX, AVE"),
        (layer("Python") + layer("LSTM", tops="z"), "2 unsupported nodes"),
        ("a {" * 99, "nested too deeply"),
    ],
)
def test_a_bad_prototxt(text: str, cause: str) -> None:
    assert cause in refusal("build", prototxt(X.shape, text), "-o", "a.engine")


def test_a_bad_caffemodel() -> None:
    def refused(weights: object) -> str:
        return refusal("inspect", prototxt(X.shape, CONV), "--weights", weights)

    assert "no weights for a layer of this name" in refused(caffemodel({"z": [W, BIAS]}))
    assert "expected the shape 5x4x3x3" in refused(caffemodel({"y": [W.swapaxes(0, 1), BIAS]}))
    tall = prototxt(X.shape, CONV.replace("kernel_size: 3", "kernel_h: 3 kernel_w: 1"))
    wide = caffemodel({"y": [TALL.swapaxes(2, 3), BIAS]})
    assert "has 5x4x1x3" in refusal("inspect", tall, "--weights", wide)
    assert "more than the 1 blobs" in refused(caffemodel({"y": [W]}))
    assert "expected 2 blobs" in refused(caffemodel({"y": [W, BIAS, BIAS]}))
    Path("weights").write_bytes(caffemodel({"y": [W, BIAS]}).read_bytes()[:-9])
    assert "truncated" in refused("weights")
    assert "give its prototxt as the model" in refusal("inspect", "weights")
    assert "no tensor 'z'" in refusal("inspect", "net.prototxt", "--output-names", "z")
