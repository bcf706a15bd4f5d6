"""`tachy explain` on trtexec's reports alone."""

import json
import struct
from pathlib import Path

import pytest

from harness import SHAPES_MODEL, command, command_json, refusal
from trtexec_reports import (
    TIMED,
    TIMES,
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


@pytest.mark.parametrize("size", [1e38, 2.5, "8"])
def test_a_size_is_a_whole_number(size):
    report = layer_info(
        [convolution("c", tensor("x", 1, size, 9, 9), tensor("y", 1, 4, 7, 7), 288)]
    )
    assert "expected a whole number" in refusal("explain", report)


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


@pytest.mark.parametrize("order", ["qkmv", "qkmpv", "qkbv", "qskvs", "qkvm", "mqkv"])
def test_attention_finds_its_factors_among_masks_and_scales(order):
    inputs = {
        "q": tensor("q", 6, 5, 8),
        "k": tensor("k", 6, 8, 7),
        "v": tensor("v", 6, 7, 4),
        "m": tensor("mask", 1, 1, 5, 7),
        "p": tensor("padding", -1, 1, 1, 7),
        "b": tensor("causal", 5, 7, form="Bool"),
        "s": tensor("scale", 1),
    }
    entry = layer("_gemm_mha_v2", "kgen", [inputs[key] for key in order], [tensor("y", 6, 5, 4)])
    assert command_json("explain", layer_info([entry]))["model_macs"] == 6 * 5 * 7 * (8 + 4)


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


def test_a_log_has_to_be_of_the_same_inputs():
    layers = layer_info(["a"], ["x", "y"])
    assert command_json("explain", layers, ran("x with dimensions 1x8"))["gpu_compute_ms"] == 2
    build = write("build", log_text("[TRT] Input inference shape: x=2x8"))
    assert command_json("explain", build, "log")["gpu_compute_ms"] == 2
    table = ["Time(ms) Avg.(ms) Time(%) Layer", "1.0 1.0 100 a", "1.0 1.0 100 Total"]
    profiled = write("profiled", log_text("Input inference shape: x=2x8", *table))
    assert "another log as 1x8" in refusal("explain", "log", profiled)
    assert "no input 'image'" in refusal("explain", layers, ran("image with dimensions 1x8"))


@pytest.mark.parametrize(("median", "warnings"), [(2, 0), (3, 1), (30, 2)])
def test_times_of_another_run_get_a_warning(median, warnings):
    times = write("times.json", json.dumps([{"computeMs": median}]))
    others = write("log", log_text(*summary(2))), write("profile", profile_text(TIMES))
    assert command("explain", times, *others).stderr.count("from another run") == warnings


def test_a_profile_has_to_add_up():
    lines = profile_text(TIMES).splitlines(keepends=True)
    for rows, cause in [(lines[:2] + lines[3:], "missing"), (lines[:3] + lines[2:], "repeated")]:
        assert f"some are {cause}" in command("explain", write("profile", "".join(rows))).stderr


LINK_MACS = 49 * 288


def chain(name="conv{}"):
    """Six convolutions in a row, from 't0' to 't6'."""
    maps = [tensor(f"t{index}", 1, 4, 7, 7) for index in range(7)]
    return [convolution(name.format(index), *maps[index : index + 2], 288) for index in range(6)]


@pytest.mark.parametrize("name", ["conv{}", "conv_myl0_{}"])
@pytest.mark.parametrize(
    ("kept", "bindings"),
    [
        ([0, 1, 4, 5], ["t0", "t6"]),
        ([0, 1, 4, 5], []),
        ([2, 3, 4, 5], ["t0", "t6"]),
        ([0, 1, 2, 3], ["t0", "t6"]),
    ],
)
def test_a_list_that_lacks_layers_is_incomplete(name, kept, bindings):
    layers = chain(name)
    assert command_json("explain", layer_info(layers, bindings))["complete"]
    report = command_json("explain", layer_info([layers[index] for index in kept], bindings))
    assert (report["model_macs"], report["complete"]) == (4 * LINK_MACS, False)
    assert "layers are missing" in report["warnings"][0]


def test_the_bindings_of_every_form_show_a_missing_end():
    ports = [{"Name": "t0"}, {"Name": "t6"}]
    exported = json.dumps({"Layers": chain()[:4], "I/O Tensors": ports})
    dumped = log_text(
        "Layers:\nName: pool, LayerType: CaskPooling, Inputs: [ { Name: t0, Dimensions: [8] }], "
        "Outputs: [ { Name: t1, Dimensions: [4] }]\n\nBindings:\nt0\nt6"
    )
    for text in (exported, dumped):
        assert "the engine's 't6'" in command_json("explain", write("list", text))["warnings"][0]


def test_what_real_lists_have_is_no_damage():
    half = tensor("joined", 1, 4, 7, 7)
    copy = layer("t6 copy", "Reformat", [tensor("t6", 1, 4, 7, 7)], [half])
    last = layer("__myl_Mul_myl8_0", "kgen", [half, tensor("c_dconst", 1)], [tensor("y", 8)])
    layers = layer_info([*chain(), copy, copy, last], ["t0", "unused", "y"])
    report = command_json("explain", layers)
    assert (len(report["layers"]), report["complete"]) == (9, True)


@pytest.mark.parametrize("order", [[*range(6)] * 2, [*range(6)] * 3, [0, 1, 2, 3, 2, 3, 4, 5]])
def test_layers_that_are_listed_again_count_once(order):
    layers = layer_info([chain()[index] for index in order])
    times = [(entry["Name"], 1) for entry in chain()]
    for profile in (times, times * 2):
        report = command_json("explain", layers, write("profile", profile_text(profile)))
        assert (report["model_macs"], report["layers_ms"]) == (6 * LINK_MACS, 6)
        assert not report["complete"]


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


def test_the_commands_for_a_dla_use_it():
    dla = "--device", "jetson-agx-orin-64gb-dla"
    header = json.dumps({"dla": "0"}).encode()
    Path("yolo.engine").write_bytes(struct.pack("<i", len(header)) + header + b"ftrt\0\0")
    Path("bare").write_bytes(b"ftrt\0\0")
    log = log_text(*summary(2))
    write("gpu.log", log)
    write("dla.log", log.replace("# trtexec", "# trtexec --useDLACore=1"))
    for words in [("yolo.engine",), ("bare", *dla), ("gpu.log", *dla), ("dla.log",)]:
        assert "--useDLACore=0" in command_json("explain", *words)["command"]
    assert "DLA" not in command_json("explain", "gpu.log")["command"]


def test_names_stay_text_in_every_form():
    name = "=<script>\x1b[2J"
    layers = layer_info([convolution(name, tensor("x", 1, 8, 9, 9), tensor("y", 1, 4, 7, 7), 288)])
    assert "\x1b" not in command("explain", layers, "--html", "page.html").stdout
    assert "=<script>" not in Path("page.html").read_text()
    assert command("explain", layers, "--csv").stdout.splitlines()[1].startswith("'=<script>")
    assert "layers.json" in refusal("explain", layers, "--html", layers)
