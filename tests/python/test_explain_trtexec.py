"""`tachy explain` on trtexec's reports, which are written here in its forms."""

import json
import struct
from pathlib import Path

import pytest

from harness import SHAPES_MODEL, command, command_json, refusal
from networks import Model
from vendor_models import layer as caffe_layer
from vendor_models import prototxt

INT8 = "Thirty-two wide channel vectorized row major Int8 format"
PREFIX = "[01/02/2026-03:04:05] [I] "


def tensor(name, *sizes, form=INT8):
    return {"Name": name, "Dimensions": sizes, "Format/Datatype": form}


def layer(name, kind, inputs=(), outputs=(), nodes=(), **keys):
    metadata = "\x1f".join(f"[ONNX Layer: {node}]" for node in nodes)
    entry = {"Name": name, "LayerType": kind, "Inputs": inputs, "Outputs": outputs}
    return entry | keys | {"Metadata": metadata}


def convolution(name, source, result, weights, kind="CaskConvolution", prefix="", **more):
    keys = {"Kernel": [3, 3], "Groups": 1, "Weights": {"Type": "Int8", "Count": weights}} | more
    return layer(name, kind, [source], [result], **{prefix + key: keys[key] for key in keys})


def write(path, text):
    Path(path).write_text(text)
    return path


def layer_info(layers, bindings=()):
    return write("layers.json", json.dumps({"Layers": layers, "Bindings": bindings}))


def profile_text(times):
    total = sum(time for _, time in times)
    rows = "".join(
        f', {{ "name" : "{name}", "timeMs" : {200 * time}, "averageMs" : {time}, '
        f'"percentage" : {100 * time / total} }}\n'
        for name, time in times
    )
    return f'[\n  {{ "count" : 200 }}\n{rows}]\n'


def log_text(*lines):
    body = "".join(f"{PREFIX}{line}\n" for line in lines)
    return f"&&&& RUNNING TensorRT.trtexec [TensorRT v8601] # trtexec\n{body}&&&& PASSED\n"


def summary(median):
    figures = f"min = 0.1 ms, max = 9 ms, mean = 3 ms, median = {median} ms, percentile(99%) = 8 ms"
    return ["Throughput: 400 qps", f"GPU Compute Time: {figures}", "Throughput: the number of ..."]


def column(report, key):
    return [row[key] for row in report["layers"]]


@pytest.mark.parametrize(
    ("entry", "macs"),
    [
        (convolution("c", tensor("x", 2, 8, 9, 9), tensor("y", 2, 4, 7, 7), 288), 2 * 49 * 288),
        # The weights are an input: 4 outputs of 8 / 2 channels.
        (
            convolution("c", tensor("x", 1, 8, 9, 9), tensor("y", 1, 4, 7, 7), 0, Groups=2),
            49 * 4 * 4 * 9,
        ),
        (
            convolution(
                "c", tensor("x", 1, 8, 5, 5), tensor("y", 1, 4, 11, 11), 288, "CaskDeconvolutionV2"
            ),
            25 * 288,
        ),
        # It computes 16x16, and lists what the pooling leaves.
        (
            convolution(
                *("c", tensor("x", 1, 3, 32, 32), tensor("y", 1, 4, 8, 8), 108),
                *("CaskConvActPool", "Conv"),
                Stride=[2, 2],
                PrePadding=[1, 1],
                PostPadding=[1, 1],
            ),
            256 * 108,
        ),
        (layer("g", "gemm", [tensor("a", 2, 5, 7)], [tensor("y", 2, 5, 3)]), 2 * 5 * 7 * 3),
        (layer("g", "gemm", [tensor("a", 7, 5)], [tensor("y", 5, 3)]), 5 * 7 * 3),
        (
            layer(
                *("_gemm_mha_v2_myl0_1", "kgen"),
                [tensor("q", 6, 5, 8), tensor("k", 6, 8, 7), tensor("v", 6, 7, 4)],
                [tensor("y", 6, 5, 4)],
            ),
            6 * 5 * 8 * 7 + 6 * 5 * 7 * 4,
        ),
        (layer("p", "CaskPooling", [tensor("x", 1, 8, 4, 4)], [tensor("y", 1, 8, 2, 2)]), 0),
        (layer("__myl_AddRelu_myl0_1", "kgen"), 0),
        (layer("__myl_MulSum_myl0_1", "kgen"), None),
        (layer("_gemm_mha_v2_myl0_1", "kgen"), None),
        (layer("{ForeignNode[a...b]}", "Myelin"), None),
        (layer("p", "PluginV2"), None),
        (convolution("c", tensor("x", -1, 8, 9, 9), tensor("y", -1, 4, 7, 7), 288), None),
    ],
)
def test_a_layer_has_the_macs_of_its_own_entry(entry, macs):
    report = command_json("explain", layer_info([entry]))
    assert report["model_macs"] == macs
    assert report["complete"] == (macs is not None)


def test_the_padding_of_a_first_layer_is_not_the_models():
    padded = {"Name": "p", "Dimensions": [-1, 32, 8, 8], "Datatype": "Int8"}
    weights = {"Name": "w", "Dimensions": [16, 32, 3, 3], "Datatype": "Int8"}
    layers = [
        layer("__myl_CastReplConc_myl0_1", "kgen", [tensor("x", -1, 3, 8, 8)], [padded]),
        layer(
            "c_myl0_2", "correlation", [padded], [tensor("y", -1, 16, 4, 4)], Constants=[weights]
        ),
    ]
    report = command_json("explain", layer_info(layers), "--shape", "x=2x3x8x8")
    assert report["model_macs"] == 2 * 16 * 16 * 3 * 9
    assert report["layers"][1]["precision"] == "int8"


TIMED = [
    layer(
        "Reformatting CopyNode", "Reformat", [tensor("x", 1, 8, 9, 9)], [tensor("r", 1, 8, 9, 9)]
    ),
    convolution('a "b" \\c', tensor("r", 1, 8, 9, 9), tensor("y", 1, 4, 7, 7), 288),
    layer("twin", "CaskPooling"),
    layer("twin", "CaskPooling"),
]
TIMES = [(entry["Name"], time) for entry, time in zip(TIMED, [0.5, 1, 0, 0.25], strict=True)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_profile_is_joined_by_position(encoding):
    text = '{"step": 1}\n' + profile_text(TIMES) + '[{"ok": true}]\n'
    Path("profile").write_text(text, encoding, newline="\r\n")
    report = command_json("explain", "profile", layer_info(TIMED), "--device", "rtx-3080")
    assert column(report, "time_ms") == [0.5, 1, 0, 0.25]
    assert report["effective_tops"] == pytest.approx(2 * 49 * 288 / 1.75e9)
    assert report["utilisation"] == pytest.approx(report["effective_tops"] / 238)
    assert (report["layers_ms"], report["reformat_ms"]) == (1.75, 0.5)
    assert "conversions" in [advice["rule"] for advice in report["advice"]]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("   Layer   Time (ms)   Avg. Time (ms)   Time %", "  {0}  {1:.2f}  {2:.4f}  1.0"),
        ("Layer Time (ms) Avg. Time (ms) Median Time (ms) Time %", "{0} {1:.2f} {2:.4f} 7.0 1.0"),
        ("   Time(ms)  Avg.(ms)  Median(ms)  Time(%)  Layer", " {1:.2f}  {2:.4f}  7.0  1.0   {0}"),
    ],
)
def test_the_table_in_a_log_has_no_idle_layers(header, row):
    rows = [row.format(name, 200 * time, time) for name, time in [*TIMES[:2], ("Total", 1.5)]]
    lines = ["=== Profile (200 iterations ) ===", header, rows[0], "[TRT] noise 1", *rows[1:]]
    report = command_json("explain", write("log", log_text(*lines)), layer_info(TIMED))
    assert column(report, "time_ms") == [0.5, 1, 0, 0]
    assert "cut off" in refusal("explain", write("log", log_text(*lines[:-1])))
    assert "rows are missing" in refusal("explain", write("log", log_text(*lines[:2], *rows[1:])))


def test_dumped_layer_info_reads_as_its_json():
    dumped = (
        "Name: a + b, LayerType: CaskConvolution, Inputs: [ { Name: x, Location: Device, "
        "Dimensions: [1,8,9,9], Format/Datatype: Half }], Outputs: [ { Name: y, Location: Device, "
        "Dimensions: [1,4,7,7], Format/Datatype: Half }], Kernel: [3,3], Groups: 1, "
        'Weights: {"Type": "Half", "Count": 288}, Metadata: [ONNX Layer: a]\x1e[ONNX Layer: b]'
    )
    text = log_text(f"Layers:\n{dumped}\nWARNING: noise\n\nBindings:\nx\ny")
    (row,) = command_json("explain", write("log", text))["layers"]
    assert (row["model_macs"], row["precision"], row["sources"]) == (49 * 288, "fp16", ["a", "b"])
    assert row["bytes"] == 2 * (8 * 81 + 4 * 49 + 288)
    assert "cut off" in refusal("explain", write("log", text[: text.index("Bindings")]))


@pytest.mark.parametrize("form", ["{}[{}({})]", "{} ({}[{}])"])
def test_a_verbose_build_describes_its_layers(form):
    x, y = form.format("x", "Int8", "5,7:4"), form.format("(a* 1) [b]_output", "Int8", "7,3")
    lines = [
        "Engine Layer Information:",
        f"Layer(CaskConvolution): calibrated, Tactic: 0, {x} -> {y}",
        "Engine Layer Information:",
        f"Layer(DLANative): {{a,b}}, Tactic: 0, {x} -> {y}",
        f"Layer(MatrixMultiply): m, Tactic: -1, {x}, {y} -> {form.format('z', 'Half', '5,3')}",
    ]
    log = write("log", log_text(*lines))
    profile = write("profile", profile_text([("{a,b}", 1), ("m", 2)]))
    for reports, times in [([log], [None, None]), ([profile, log], [1, 2])]:
        report = command_json("explain", *reports)
        assert column(report, "time_ms") == times
        assert column(report, "unit") == ["dla", "gpu"]
        assert column(report, "model_macs") == [None, 5 * 7 * 3]
        assert column(report, "bytes") == [35 + 21, 35 + 21 + 2 * 15]
    assert "another build" in refusal("explain", log, layer_info(["other"]))
    assert "may be cut off" in command("explain", write("log", "\n".join(lines))).stderr


def test_times_have_trtexecs_percentiles_and_runs_stay_apart():
    runs = [json.dumps([{"computeMs": k * time} for time in range(1, 101)]) for k in (1, 2)]
    path = write("times.json", "\n".join(runs))
    first = command_json("explain", path)
    assert first["latency_ms"] == {"min": 1, "median": 50.5, "p90": 90, "p99": 99}
    assert first["model_macs"] is None
    assert "holds 2 runs" in first["notes"][0]
    assert command_json("explain", path, "--run", 2)["latency_ms"]["median"] == 101
    assert "--run" in refusal("explain", path, "--run", 3)


def test_both_layouts_of_the_summary():
    old = ["Host Latency", "median: 9 ms (end to end 9 ms)", "throughput: 400 qps", "GPU Compute"]
    old += ["min: 0.1 ms", "median: 2 ms", "percentile: 8 ms at 99%"]
    for lines in (old, summary(2)):
        report = command_json("explain", write("log", log_text(*lines)), layer_info(TIMED))
        assert report["latency_ms"] == {"min": 0.1, "median": 2, "p90": None, "p99": 8}
        assert report["throughput_per_second"] == 400
        assert report["effective_tops"] == pytest.approx(2 * 49 * 288 / 2e9)


def test_reports_that_do_not_belong_together_are_refused():
    layers = layer_info(TIMED)
    other = write("other.json", profile_text([TIMES[0], ("new", 1), *TIMES[2:]]))
    assert "another build" in refusal("explain", layers, other)
    assert "cut off" in refusal("explain", write("cut.json", profile_text(TIMES)[:-40]))
    binding = "Input binding for x with dimensions 4x8x9x9 is created."
    assert "4x8x9x9" in refusal("explain", layers, write("log", log_text(binding, *summary(2))))
    assert "tda4vm" in refusal("explain", layers, "--device", "tda4vm")
    assert "--model" in refusal("explain", SHAPES_MODEL)
    assert "expected a report" in refusal("explain", write("notes.txt", "hello\n"))


def ran(binding, path="log"):
    return write(path, log_text(f"Input binding for {binding} is created.", *summary(2)))


def test_a_log_has_to_be_of_the_same_inputs():
    layers = layer_info(["a"], ["x", "y"])
    assert command_json("explain", layers, ran("x with dimensions 1x8"))["gpu_compute_ms"] == 2
    build = write("build", log_text("[TRT] Input inference shape: x=2x8"))
    assert command_json("explain", build, "log")["gpu_compute_ms"] == 2
    table = ["Time(ms) Avg.(ms) Time(%) Layer", "1.0 1.0 100 a", "1.0 1.0 100 Total"]
    profiled = write("profiled", log_text("Input inference shape: x=2x8", *table))
    assert "another log as 1x8" in refusal("explain", "log", profiled)
    assert "no input 'image'" in refusal("explain", layers, ran("image with dimensions 1x8"))

    model = branching_model()
    report = command_json("explain", ran("other with dimensions 1x8x4x4"), "--model", model)
    assert report["model_macs"] == TOTAL
    assert "2x8x4x4" in refusal("explain", ran("other with dimensions 2x8x4x4"), "--model", model)


@pytest.mark.parametrize(("median", "warnings"), [(2, 0), (3, 1), (30, 2)])
def test_times_of_another_run_get_a_warning(median, warnings):
    times = write("times.json", json.dumps([{"computeMs": median}]))
    others = write("log", log_text(*summary(2))), write("profile", profile_text(TIMES))
    assert command("explain", times, *others).stderr.count("from another run") == warnings


def test_a_profile_has_to_add_up():
    lines = profile_text(TIMES).splitlines(keepends=True)
    for rows, cause in [(lines[:2] + lines[3:], "missing"), (lines[:3] + lines[2:], "repeated")]:
        assert f"some are {cause}" in command("explain", write("profile", "".join(rows))).stderr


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
    assert (report["dla_hand_over_ms"], report["dla_wait_ms"]) == (4.25, 4)
    assert report["reformat_ms"] == 0.75
    assert report["layers"][1]["effective_tops"] is None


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
    assert "not built from" in refusal("explain", layer_info(TIMED * 2), "--model", path)


def test_an_implicit_batch_multiplies_the_counts():
    log = write("log", log_text("Batch: 8", *summary(2)))
    assert command_json("explain", log, "--model", branching_model())["model_macs"] == 8 * TOTAL


@pytest.mark.parametrize("batch", [1, 8])
def test_the_batch_of_a_prototxt_is_ignored(batch):
    conv = caffe_layer("Convolution", "convolution_param { num_output: 4 kernel_size: 3 }")
    words = write("log", log_text(f"Batch: {batch}", *summary(2))), "--model"
    report = command_json("explain", *words, prototxt((64, 3, 8, 8), conv))
    assert report["model_macs"] == batch * 36 * 108


@pytest.mark.parametrize("head", ["/head/Conv", layer("head", "gemm")])
def test_a_model_without_the_engines_head_gets_a_warning(head):
    words = "--model", branching_model()
    body = [*FOREIGN, "(Unnamed Layer* 3) [Shuffle]", "m.0.conv.weight"]
    assert command_json("explain", layer_info(body), *words)["warnings"] == []
    (warning,) = command_json("explain", layer_info([*body, head]), *words)["warnings"]
    assert "leave out 1 product that the model lacks" in warning


def test_only_the_optimisation_profile_that_ran_counts():
    second = [entry | {"Name": entry["Name"] + " [profile 1]"} for entry in TIMED]
    layers = layer_info(TIMED + second)
    profile = write("profile.json", profile_text([(entry["Name"], 1) for entry in second]))
    for reports in ([layers], [layers, profile]):
        assert command_json("explain", *reports)["model_macs"] == 49 * 288


def test_an_engine_is_opaque_but_for_its_header():
    header = json.dumps({"task": "detect", "imgsz": [640, 640]}).encode()
    Path("a b.engine").write_bytes(struct.pack("<i", len(header)) + header + b"ftrt\0\0")
    text = command("explain", "a b.engine").stdout
    assert "opaque" in text
    assert "detect" in text
    assert f"tail -c +{len(header) + 5} < 'a b.engine'" in text
    Path("bare").write_bytes(b"ftrt\0\0")
    answer = command_json("explain", "bare")
    assert answer["header"] is None
    assert answer["command"].startswith("trtexec --loadEngine=bare ")


def test_names_stay_text_in_every_form():
    name = "=<script>\x1b[2J"
    layers = layer_info([convolution(name, tensor("x", 1, 8, 9, 9), tensor("y", 1, 4, 7, 7), 288)])
    assert "\x1b" not in command("explain", layers, "--html", "page.html").stdout
    assert "=<script>" not in Path("page.html").read_text()
    assert command("explain", layers, "--csv").stdout.splitlines()[1].startswith("'=<script>")
    assert "layers.json" in refusal("explain", layers, "--html", layers)
