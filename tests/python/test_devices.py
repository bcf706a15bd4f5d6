"""`tachy device`, sheets, and `tachy inspect --device`."""

import json
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto

import tachy
from harness import command, command_json, refusal
from networks import Model, random_array, single_conv

ORIN = "jetson-agx-orin-64gb"
SHEET = """
title = "Board"
[[peaks]]
unit = "npu"
precision = "int8"
tops = 2
[[memory]]
gigabytes_per_second = 1
"""


def peak(sheet, precision):
    peaks = [each for each in sheet["peaks"] if each["unit"].split(".")[0] == sheet["processor"]]
    return max(each["tops"] for each in peaks if each["precision"] == precision)


def words(result):
    return " ".join(result.stdout.split())


def wide_conv():
    """6,400 pixels x 256 filters x 256 channels x 9 taps."""
    model = Model()
    x = model.input("x", (1, 256, 80, 80))
    return model.save(
        model.add("Relu", model.add("Conv", x, model.weight(256, 256, 3, 3), pads=[1] * 4))
    )


def test_this_machine_is_measured_and_can_be_kept_as_a_sheet():
    capped = {"TACHY_ISA": "portable"}
    machine = command_json("device", "--threads", 1, "--save", "here.toml", env=capped)
    native = {each["precision"]: each["native"] for each in machine["peaks"]}
    assert native == {"fp32": True, "fp16": False, "bf16": False, "int16": True, "int8": False}
    assert all(each["tops"] == each["per_core"] > 0 for each in machine["peaks"])
    assert {each["basis"] for each in machine["peaks"] + machine["memory"]} == {"measured"}
    assert machine["memory"][-1]["name"] == "main memory"
    assert machine["board"] is None or Path("/proc/device-tree").exists()
    kept = command_json("inspect", single_conv(), "--device", "here.toml")["device"]
    assert peak(kept, "int8") == pytest.approx(peak(machine, "int8"), rel=1e-4)


def test_every_figure_has_a_source_and_headlines_follow_from_the_peaks():
    sheets = {each["name"]: each for each in command_json("device", "--list")["sheets"]}
    for sheet in sheets.values():
        assert all(len(each["source"]) > 16 for each in sheet["peaks"] + sheet["memory"])
    dlas = {"agx-orin-64gb": 2, "agx-orin-32gb": 2, "orin-nx-16gb": 2, "orin-nx-8gb": 1}
    dlas |= {
        "orin-nx-16gb-super": 2,
        "orin-nano-8gb": 0,
        "orin-nano-8gb-super": 0,
        "orin-nano-4gb": 0,
        "orin-nano-4gb-super": 0,
        "orin-nx-8gb-super": 1,
    }
    for name, count in dlas.items():
        sheet = sheets[f"jetson-{name}"]
        assert (f"jetson-{name}-dla" in sheets) == (count > 0)
        dense = peak(sheet, "int8") + (count and count * peak(sheets[f"jetson-{name}-dla"], "int8"))
        assert 2 * dense == pytest.approx(sheet["headline"]["tops"], rel=0.03)
    assert peak(sheets[f"{ORIN}-30w"], "fp16") / peak(sheets[ORIN], "fp16") == pytest.approx(
        41 / 171, rel=0.03
    )
    for name in ("tda4vm", "am62a", "am67a", "am68a", "am69a"):
        assert peak(sheets[name], "int8") == 4 * peak(sheets[name], "int16")


@pytest.mark.parametrize(
    ("name", "sms", "megahertz", "macs", "bandwidth"),
    [
        ("t4", 40, 1590, (64, 512, 1024), 320),
        ("l4", 58, 2040, (128, 512, 1024), 300),
        ("a100", 108, 1410, (64, 1024, 2048), 2039),
        ("a100-40gb", 108, 1410, (64, 1024, 2048), 1555),
        ("jetson-agx-thor", 20, 1575, (128, 4096, 8192), 273),
        ("jetson-xavier-nx", 6, 1109.25, (64, 512, 1024), 59.7),
    ],
)
def test_a_gpu_s_peaks_are_those_of_its_sms(name, sms, megahertz, macs, bandwidth):
    sheet = tachy.device(name)
    found = [peak(sheet, precision) for precision in ("fp32", "fp16", "int8")]
    assert found == pytest.approx([2 * sms * megahertz * each / 1e6 for each in macs], rel=0.01)
    assert sheet["memory"][0]["gigabytes_per_second"] == bandwidth


def test_sheets_that_are_a_multiple_of_another():
    h100, h200 = tachy.device("h100"), tachy.device("h200")
    assert (h200["peaks"], h200["memory"][0]["gigabytes_per_second"]) == (h100["peaks"], 4800)
    am67a = tachy.device("am67a")
    assert 2 * peak(am67a, "int8") == pytest.approx(am67a["headline"]["tops"], rel=0.03)
    assert am67a["memory"][0]["gigabytes_per_second"] == 4000 * 4 / 1000
    assert peak(tachy.device("jetson-t4000"), "int8") == 1200 / 2 / 2


def test_a_jetson_s_sheet_names_its_mode_and_the_one_at_boot():
    text = words(command("device", "jetson-orin-nx-16gb"))
    assert text.startswith("Jetson Orin NX 16 GB, MAXN ")
    assert "boots at 15 W, or with Super at 40 W" in text
    slow = tachy.device("jetson-orin-nx-16gb-15w")
    assert (slow["title"], slow["headline"]) == ("Jetson Orin NX 16 GB, 15 W", None)
    for board in (ORIN, "jetson-agx-orin-32gb"):
        assert "sources conflict" in words(command("device", f"{board}-15w"))


def test_the_fp16_rate_of_orin_s_dla_is_a_bound_and_says_so():
    """It is below Xavier's, so floors hold, and a latency that beats 0.6 TOPS is no mistake."""
    bound = peak(tachy.device(f"{ORIN}-dla"), "fp16")
    assert bound == peak(tachy.device("jetson-agx-xavier-dla"), "fp16")
    assert bound == pytest.approx(11.4 / 2 / 2, rel=0.01)
    flags = ["--device", f"{ORIN}-dla", "--precision", "fp16", "--latency", 8]
    result = command("inspect", wide_conv(), *flags)
    assert "(estimated, unconfirmed)" in words(result)
    assert "This is an upper bound" in words(result)
    assert not result.stderr


def test_explain_counts_no_memory_of_thor_s_gpu():
    assert "dram__bytes" not in command("explain", "--device", "jetson-agx-thor").stdout
    for name in ("t4", "l4", "a100"):
        assert "dram__bytes" in command("explain", "--device", name).stdout


@pytest.mark.parametrize("name", [ORIN, f"{ORIN}-dla", f"{ORIN}-15w", "gtx-1080-ti", "am69a"])
def test_a_saved_sheet_says_the_same(name):
    assert (
        command("device", name, "--save", "copy.toml").stdout
        == command("device", "copy.toml").stdout
    )


def test_what_is_sparse_or_unconfirmed_is_marked():
    assert "275 TOPS is sparse INT8" in words(command("device", ORIN))
    assert "45.0 estimated, unconfirmed" in words(command("device", "gtx-1080-ti"))
    text = words(command("inspect", single_conv(), "--device", "tda4vm"))
    assert "17.1 GB/s of main memory (estimated, unconfirmed)" in text


def test_floors_and_utilisation_follow_from_the_sheet():
    flags = ["--device", ORIN, "--precision", "int8", "--latency", 2]
    report = command_json("inspect", wide_conv(), *flags)
    ops = 2 * 6400 * 256 * 256 * 9
    (row,) = report["layers"]
    assert row["bytes"] == 2 * 256 * 6400 + 256 * 256 * 9
    assert row["floors_ms"] == pytest.approx(
        {"fp32": ops / 5.3e9, "fp16": ops / 42.6e9, "bf16": ops / 42.6e9, "int8": ops / 85e9}
    )
    assert (row["bound"], row["executed_macs"], report["executed_ops"]) == ("compute", None, None)
    assert report["effective_tops"] == pytest.approx(ops / 2e9)
    assert (
        report["paths"][0]["utilisation"] == report["utilisation"] == pytest.approx(ops / 2e9 / 85)
    )
    assert "4.4% of the dense int8 gpu peak of 85.0 TOPS" in words(
        command("inspect", "model.onnx", *flags)
    )
    assert report == command_json("inspect", "model.onnx", *flags, env={"TACHY_ISA": "portable"})


def test_an_engine_has_its_own_precision_unless_another_is_asked_for():
    model = single_conv()
    tachy.build(model, precision="int8", calibration=[{"x": random_array(1, 3, 8, 8)}]).save(
        "m.engine"
    )
    for flags, precision in [([], "int8"), (["--precision", "fp16"], "fp16")]:
        (path,) = command_json("inspect", "m.engine", "--device", ORIN, *flags)["paths"]
        assert (path["source_type"], path["model_macs"]) == (precision, 108 * 64)
    assert (
        "has no fp32, so int8 is assumed" in command("inspect", model, "--device", "am62a").stderr
    )
    assert "it has fp32, fp16" in refusal(
        "inspect", model, "--device", "p100", "--precision", "int8"
    )


@pytest.mark.parametrize(
    "flags",
    [[], ["--layer-precision", "*=fp16"], ["--layer-precision", "*=int8"], ["--precision", "int8"]],
)
def test_the_floor_of_a_precision_is_the_same_from_any_other(flags):
    model = Model()
    path = model.save(model.add("Conv", model.input("x", (1, 8, 64, 64)), model.weight(8, 8, 1, 1)))
    result = command("inspect", path, "--device", ORIN, "--json", *flags)
    floors = {each["precision"]: each["floor_ms"] for each in json.loads(result.stdout)["floors"]}
    int8_ms = (2 * 8 * 4096 + 64) / 204.8e6
    assert floors == pytest.approx(
        {"fp32": 4 * int8_ms, "fp16": 2 * int8_ms, "bf16": 2 * int8_ms, "int8": int8_ms}
    )
    assert "this CPU" not in result.stderr


def test_a_precision_that_the_sheet_lacks_is_refused_beside_other_options():
    flags = ["--device", ORIN, "--precision", "int16", "--weight-bits", 8]
    assert "no peak for int16" in refusal("inspect", single_conv(), *flags)


def test_a_widened_precision_does_not_raise_the_peak_of_its_path():
    Path("board.toml").write_text("""
        [[peaks]]
        unit = "cpu"
        precision = "fp32"
        tops = 1
        [[peaks]]
        unit = "cpu"
        precision = "fp16"
        source_type = "fp32"
        accumulator_type = "fp32"
        native = false
        tops = 2
        [[memory]]
        gigabytes_per_second = 1
        """)
    flags = ["--device", "board.toml", "--precision", "fp32", "--latency", 1]
    report = command_json("inspect", single_conv(), *flags)
    assert report["utilisation"] == pytest.approx(2 * 108 * 64 / 1e9)


def test_on_pascal_int8_helps_and_fp16_does_not():
    advice = command_json("inspect", wide_conv(), "--device", "gtx-1080-ti")["advice"]
    helps, does_not = [each for each in advice if each["rule"] == "precision"]
    assert helps["flags"] == ["--precision", "int8"]
    assert "dp4a" in helps["message"]
    assert does_not["saving_ms"] == 0
    assert "fp16 would not help" in does_not["message"]
    assert "1/64" in does_not["message"]


def test_an_impossible_latency_gets_a_warning():
    flags = ["--device", ORIN, "--precision", "fp32", "--latency", 0.002, "--html", "page.html"]
    assert "that it is in milliseconds" in command("inspect", wide_conv(), *flags).stderr
    assert "that it is in milliseconds" in Path("page.html").read_text()


def test_the_precision_of_a_latency_is_never_assumed():
    model = single_conv()
    for flags in ([], ["--layer-precision", "*=fp16"]):
        message = refusal("inspect", model, "--device", ORIN, "--latency", 2, *flags, status=2)
        assert "--latency needs --precision" in message
    tachy.build(model, precision="fp16").save("m.engine")
    report = command_json("inspect", "m.engine", "--device", ORIN, "--latency", 2)
    assert report["utilisation"] == pytest.approx(2 * 108 * 64 / 2 / 42.6e9)
    assert "--precision" in refusal("inspect", "m.engine", "--device", "am62a", "--latency", 2)


def test_a_figure_says_what_it_leaves_out():
    model = Model()
    x = model.add("Conv", model.input("x", (1, 3, 8, 8)), model.weight(4, 3, 1, 1))
    places = model.add("Cast", model.add("NonZero", x), to=TensorProto.FLOAT)
    path = model.save(model.add("MatMul", model.weight(2, 4), places))
    text = words(
        command("inspect", path, "--device", "p100", "--precision", "fp32", "--latency", 0.0008)
    )
    # 2 x 768 MACs in 0.8 microseconds, of 9.5 TOPS.
    assert "0.00192 at least, since some MACs are unknown" in text
    assert "0.02% of the dense fp32 gpu peak of 9.50 TOPS (published), leaving out 1 layer" in text
    assert "arithmetic or memory, leaving out 3 layers" in text


@pytest.mark.parametrize("flags", [[], ["--precision", "int8"]])
def test_a_product_of_integers_is_held_against_the_int8_peak(flags):
    model = Model()
    x = model.input("x", (64, 64), TensorProto.UINT8)
    path = model.save(model.add("MatMulInteger", x, model.constant(np.eye(64), np.int8)))
    tachy.build(path).save("m.engine")
    report = command_json("inspect", "m.engine", "--device", ORIN, "--latency", 1, *flags)
    assert report["utilisation"] == pytest.approx(2 * 64**3 / 85e9)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_sheet_is_read_as_people_save_it(encoding):
    Path("my board.toml").write_text(SHEET, encoding, newline="\r\n")
    result = command("inspect", single_conv(), "--device", "my board.toml", "--json")
    assert json.loads(result.stdout)["floor_ms"] == pytest.approx((3 * 64 + 108 + 4 * 64) / 1e6)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("tops = 2", "tops = 0", "line 6: 'tops' must be a number"),
        ("tops = 2", "tops = nan", "line 6: 'tops' must be a number"),
        ("tops = 2", 'tops = "2"', "line 6: 'tops' must be a number"),
        ("tops = 2", "", "'tops' is missing"),
        ("tops = 2", "top = 2", "line 6: unknown key 'top'"),
        ("tops = 2", "tops = 2,5", "line 6: not TOML"),
        ("int8", "uint8", "'precision' must be one of"),
        ("[[memory]]", "[memory]", "'memory' must be a list"),
        ("second = 1", "second = 1\n[[memory]]\nbytes = 64", "line 9: list 'memory' from the"),
        ('title = "Board"', 'processor = "gpu"', "'processor' must be one that has a peak"),
        ('title = "Board"', 'like = "orin"', "no built-in device sheet is named 'orin'"),
        (SHEET, "", "'peaks' is missing"),
    ],
)
def test_a_bad_sheet_names_its_fault(old, new, message):
    Path("board.toml").write_text(SHEET.replace(old, new))
    error = refusal("device", "board.toml")
    assert "board.toml: " in error
    assert message in error


@pytest.mark.parametrize(
    "call",
    [
        "inspect m.onnx --latency 2",
        "inspect m.onnx --device v100 --latency 0",
        "inspect m.onnx --device v100 --threads 2",
        "inspect m.onnx --device v100 --tune",
        "device v100 --threads 2",
        "device v100 --list",
    ],
)
def test_no_option_is_ignored(call):
    assert call.split("--")[-1].split()[0] in refusal(*call.split(), status=2)


def test_an_unknown_sheet_gets_the_nearest_names():
    assert "jetson-orin-nano-4gb" in refusal("device", "orin-nano")
    assert "there is gtx-1080-ti" in refusal("device", "GTX 1080Ti")
