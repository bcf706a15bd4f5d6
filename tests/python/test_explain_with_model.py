"""`tachy explain --model`: which nodes of the model each of TensorRT's layers computes."""

import pytest

from harness import command_json, refusal
from networks import Model
from trtexec_reports import (
    TIMED,
    column,
    convolution,
    layer,
    layer_info,
    log_text,
    profile_text,
    ran,
    summary,
    tensor,
    write,
)
from vendor_models import layer as caffe_layer
from vendor_models import prototxt

CONV = 8 * 8 * 9 * 16
ATTENTION = 2 * 8 * 8 * 16
TOTAL = 6 * CONV + ATTENTION


def branching_model(batch=1):
    """Convolutions 0 to 5, of which 2 and 3 are side by side, around two matrix products."""
    model = Model()

    def conv(source, index):
        weights = model.weight(8, 8, 3, 3)
        result = model.add("Conv", source, weights, name=f"/m.{index}/Conv", pads=[1] * 4)
        return model.add("Relu", result, name=f"/m.{index}/Relu")

    x = conv(conv(model.input("x", [batch, 8, 4, 4]), 0), 1)
    x = model.add("Add", conv(x, 2), conv(x, 3), name="sum")
    rows = model.add("Reshape", x, model.integers(-1, 8, 16), name="rows")
    scores = model.add("MatMul", rows, model.add("Transpose", rows, perm=[0, 2, 1]), name="qk")
    x = model.add("MatMul", model.add("Softmax", scores), rows, name="av")
    x = model.add("Reshape", x, model.integers(-1, 8, 4, 4), name="maps")
    return model.save(conv(conv(x, 4), 5))


def test_each_node_counts_once_in_the_layer_that_computes_it():
    layers = [
        "Reformatting CopyNode for Input Tensor 0 to /m.0/Conv + PWN(/m.0/Relu)",
        "weight + /m.0/Conv + PWN(/m.0/Relu)",
        layer("__myl_Move_myl0_0", "kgen", nodes=["/m.1/Conv"]),
        layer("__mye7_myl0_1", "correlation", nodes=["/m.1/Conv", "/m.1/Relu"]),
        "/m.2/Conv + /m.2/Relu || /m.3/Conv + /m.3/Relu",
        "PWN(sum)",
        "_gemm_mha_v2_myl1_0",
        "/m_4/Conv_myl1_1",
        "/m.5/Conv",
        "/m.5/Conv",
    ]
    report = command_json("explain", layer_info(layers), "--model", branching_model())
    assert column(report, "model_macs") == [0, CONV, 0, CONV, 2 * CONV, 0, ATTENTION, CONV, CONV, 0]
    assert report["complete"]


@pytest.mark.parametrize(
    "first",
    [
        "{ForeignNode[/m.0/Conv...sum]}",
        "{" + ",".join(f"/m.{index}/Conv" for index in range(4)) + ",sum}",
    ],
)
def test_macs_and_time_are_split_between_dla_and_gpu(first):
    times = [
        ("x to nvm", 0.25),
        (first, 0.125),
        ("sum from nvm", 4),
        ("qk", 1),
        ("Reformatting CopyNode for Input Tensor 0 to av", 0.5),
        ("av", 1),
        ("{ForeignNode[/m.4/Conv.../m.5/Relu]}", 2),
    ]
    profile = write("profile.json", profile_text(times))
    report = command_json("explain", profile, "--model", branching_model())
    assert (report["dla_model_macs"], report["gpu_model_macs"]) == (6 * CONV, ATTENTION)
    assert column(report, "model_macs")[1] == 4 * CONV
    assert (report["dla"]["hand_over_ms"], report["dla"]["wait_ms"]) == (4.25, 4)
    assert report["reformat_ms"] == 0.75
    assert report["layers"][1]["effective_tops"] is None
    (advice,) = [each for each in report["advice"] if each["rule"] == "fallbacks"]
    assert (advice["layers"], advice["saving_ms"]) == (["qk", "av"], None)


def test_a_build_log_says_which_foreign_nodes_are_the_dlas():
    names = ["{ForeignNode[/m.0/Conv...sum]}", "{ForeignNode[rows.../m.5/Relu]}"]
    log = write("log", log_text(f"[TRT] [DlaLayer] {names[0]}", f"[GpuLayer] MYELIN: {names[1]}"))
    for reports in ([log], [log, layer_info(names)]):
        report = command_json("explain", *reports, "--model", branching_model())
        assert (report["dla_model_macs"], report["model_macs"]) == (4 * CONV, TOTAL)


FOREIGN = [
    f"{{ForeignNode[{nodes}]}}"
    for nodes in ("/m.0/Conv...sum", "rows...maps", "/m.4/Conv.../m.5/Relu")
]


def test_bare_foreign_nodes_are_placed_by_their_nodes_and_the_device():
    def units(*words):
        return column(command_json("explain", layer_info(FOREIGN), *words), "unit")

    model = "--model", branching_model()
    assert units(*model) == ["dla", "gpu", "dla"]
    assert units(*model, "--device", "rtx-3080") == ["gpu"] * 3
    assert units(*model, write("log", log_text(f"[GpuLayer] {FOREIGN[0]}"))) == ["gpu"] * 3
    assert units() == ["gpu"] * 3
    assert units("--device", "jetson-agx-orin-64gb-dla") == ["dla"] * 3


def test_the_floors_of_a_gpu_are_for_the_dlas_layers_too():
    words = layer_info(FOREIGN), "--model", branching_model(), "--device", "jetson-agx-orin-64gb"
    floors = {floor["precision"]: floor for floor in command_json("explain", *words)["floors"]}
    for precision, tops in {"fp32": 5.3, "fp16": 42.6, "int8": 85}.items():
        assert floors[precision]["macs_ms"] == pytest.approx(2 * TOTAL / (tops * 1e9))


@pytest.mark.parametrize(
    "binding",
    [
        "Input binding for x with dimensions 3x8x4x4 and type fp32 is created.",
        "Input inference shape: x=3x8x4x4",
    ],
)
def test_the_log_gives_a_dynamic_model_its_shape(binding):
    model = branching_model("batch")
    report = command_json("explain", write("log", log_text(binding, *summary(2))), "--model", model)
    assert report["effective_tops"] == pytest.approx(2 * 3 * TOTAL / 2e9)
    assert "--shape" in refusal("explain", write("log", log_text(*summary(2))), "--model", model)


def test_a_log_has_to_be_of_the_models_sizes():
    model = branching_model()
    report = command_json("explain", ran("other with dimensions 1x8x4x4"), "--model", model)
    assert report["model_macs"] == TOTAL
    assert "2x8x4x4" in refusal("explain", ran("other with dimensions 2x8x4x4"), "--model", model)


def test_another_model_is_refused():
    model = branching_model()
    assert "not built from" in refusal("explain", layer_info(["a", "b"]), "--model", model)
    larger = [
        convolution(f"/m.{index}/Conv", tensor("t", 1, 8, 8, 8), tensor("t", 1, 8, 8, 8), 576)
        for index in range(6)
    ]
    assert "at these sizes" in refusal("explain", layer_info(larger), "--model", model)


def test_a_model_with_other_names_has_to_match_in_every_size():
    model = Model()
    path = model.save(model.add("Conv", model.input("x", [1, 8, 9, 9]), model.weight(4, 8, 3, 3)))
    report = command_json("explain", layer_info(TIMED), "--model", path)
    assert column(report, "sources") == [[], ["conv0"], [], []]
    second = convolution("second", tensor("r", 1, 8, 9, 9), tensor("z", 1, 4, 7, 7), 288)
    assert "not built from" in refusal("explain", layer_info([*TIMED, second]), "--model", path)


def test_an_implicit_batch_multiplies_the_counts():
    log = write("log", log_text("Batch: 8", *summary(2)))
    assert command_json("explain", log, "--model", branching_model())["model_macs"] == 8 * TOTAL


@pytest.mark.parametrize("batch", [1, 8])
def test_the_batch_of_a_prototxt_is_ignored(batch):
    conv = caffe_layer("Convolution", "convolution_param { num_output: 4 kernel_size: 3 }")
    words = write("log", log_text(f"Batch: {batch}", *summary(2))), "--model"
    report = command_json("explain", *words, prototxt((64, 3, 8, 8), conv))
    assert report["model_macs"] == batch * 36 * 108


@pytest.mark.parametrize(
    "head",
    [
        "/head/Conv",
        "fc6 + relu6",
        "head.weight + classifier",
        "{ForeignNode[/m.5/Relu.../head/Softmax]}",
        "{fc6,fc7}",
        layer("head", "gemm"),
        layer("head", "PluginV2"),
    ],
)
def test_a_model_without_the_engines_head_is_incomplete(head):
    words = "--model", branching_model()
    body = [*FOREIGN, "(Unnamed Layer* 3) [Shuffle]", "m.0.conv.weight", "constant0", "rows_1"]
    whole = command_json("explain", layer_info(body), *words)
    assert (whole["warnings"], whole["complete"]) == ([], True)
    report = command_json("explain", layer_info([*body, head]), *words)
    (warning,) = report["warnings"]
    assert "leave out 1 layer that the model lacks" in warning
    assert (column(report, "model_macs")[-1], report["complete"]) == (None, False)


@pytest.mark.parametrize(("output", "is_complete"), [("/m.5/Relu", True), ("logits", False)])
def test_a_model_has_to_have_the_outputs_of_a_log(output, is_complete):
    bindings = [
        "Input binding for x with dimensions 1x8x4x4 is created.",
        f"Output binding for {output} with dimensions 1x8x4x4 is created.",
    ]
    log = write("log", log_text(*bindings, *summary(2)))
    assert command_json("explain", log, "--model", branching_model())["complete"] == is_complete


def test_layers_that_lack_a_part_of_the_model_are_incomplete():
    report = command_json(
        "explain", layer_info([FOREIGN[0], "qk", "av"]), "--model", branching_model()
    )
    assert (report["model_macs"], report["complete"]) == (TOTAL, False)
