"""What users stored with a release opens in this one. freeze_release.py wrote the files.

If a test here fails, the code must learn to read the old file; the file stays as it is.
"""

import re
import struct
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest

import tachy
from harness import ROOT, command, command_json, execute, operator_table, refusal

RELEASES = sorted(path for path in (ROOT / "tests/releases").iterdir() if path.is_dir())
# Relative errors: against ONNX Runtime, and against what the release itself gave.
TOLERANCES = {
    "fp32": (1e-5, 1e-5),
    "fp16": (5e-3, 5e-3),
    "bf16": (3e-2, 3e-2),
    "int16": (2e-3, 1e-4),
    "int8": (5e-2, 1e-4),
}


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def release(request):
    return request.param


@pytest.fixture(params=RELEASES[1:], ids=lambda path: path.name)
def later_release(request):
    """For the files and fields that 0.1 did not have."""
    return request.param


@pytest.fixture
def arrays(release):
    with np.load(release / "arrays.npz") as file:
        np.save("x.npy", file["x"])
        return dict(file)


def output_of(*model, **options):
    command("run", *model, "--input", "x.npy", "-o", "y.npz", **options)
    return np.load("y.npz")["y"]


def distance(found, wanted):
    return np.linalg.norm(found - wanted) / np.linalg.norm(wanted)


@pytest.mark.parametrize(
    ("release", "precision"),
    [
        pytest.param(release, precision, id=f"{release.name}-{precision}")
        for release in RELEASES
        for precision in TOLERANCES
        if (release.name, precision) != ("0.1", "bf16")
    ],
)
def test_engines_give_their_outputs(release, arrays, precision):
    engine = release / f"{precision}.engine"
    found = output_of(engine)
    assert distance(found, arrays["peer"]) < TOLERANCES[precision][0]
    assert distance(found, arrays[precision]) < TOLERANCES[precision][1]
    report = command_json("inspect", engine, "--shape", "x=1x3x12x12")
    assert report["model_macs"] == 25 * 8 * (27 + 9 + 8) + 32 * 3
    assert precision in [layer["precision"] for layer in report["layers"]]


def test_an_engine_with_control_flow(release, arrays):
    wanted = np.tanh(arrays["x"]) + 3 * arrays["x"]
    assert distance(output_of(release / "flow.engine"), wanted) < 1e-6


def test_an_engine_and_its_config_prepare_and_name_alike(release):
    built = tachy.build(release / "model.onnx", config=release / "config.toml")
    for engine in (built, tachy.load(release / "pictures.engine")):
        assert engine.class_names == ["first", "second", "third"]
        assert engine.preprocessing["crop_from"] == "14x14"
        session = tachy.Session(engine)
        grey = np.full((20, 30, 3), 180, np.uint8)
        assert np.allclose(session.preprocess(grey, order="rgb")[0, :, 5, 5], [1, 7 / 6, 8 / 6])
        assert len(session.predict(grey, order="rgb")) == 3


def test_engines_keep_their_caveats(release):
    with pytest.warns(tachy.EngineWarning, match="placeholder ranges"):
        assert "placeholder ranges" in tachy.load(release / "made_up.engine").notes[0]
    amended = command("inspect", release / "calibrated.engine", "--scale", 1)
    assert "ranges are for pictures prepared with --scale 1/255" in amended.stderr


def test_an_engine_that_was_calibrated_on_a_guess_tells_it():
    Path("grey.ppm").write_bytes(b"P6 12 12 255 " + bytes([128] * 432))
    lines = refusal("run", RELEASES[0] / "calibrated.engine", "grey.ppm").splitlines()
    assert lines[-1].startswith("  If this engine is from Tachy 0.1: that assumed --scale 1/255")


def test_pins_still_apply(release, arrays):
    replayed = (
        release / "model.onnx",
        "--shape",
        "x=8x3x12x12",
        "--tactics",
        release / "tactics.txt",
    )
    for model in (replayed, [release / "pinned.engine"]):
        options = ("--strict-tactics", "--save-tactics", "again.txt")
        found = output_of(*model, *options, env={"TACHY_ISA": "portable"})
        assert distance(found, arrays["peer"]) < 1e-5
        pins = re.findall("^pin .*", (release / "tactics.txt").read_text(), re.MULTILINE)
        assert pins
        assert set(pins) <= set(Path("again.txt").read_text().splitlines())


def test_a_calibration_builds_its_engine_again(release, arrays):
    model = (release / "model.onnx", "--precision", "int8")
    found = output_of(*model, "--calibration", release / "calibration.txt")
    assert distance(found, arrays["int8"]) < TOLERANCES["int8"][1]


@pytest.mark.parametrize(
    ("name", "line", "warning"),
    [("equalized", "equalize", None), ("attention", "product", "samples are too few")],
)
def test_later_quantization(later_release, name, line, warning):
    stem = later_release / name
    calibration = stem.with_suffix(".txt")
    assert re.search(f"^{line} ", calibration.read_text(), re.MULTILINE)

    def expected():
        return pytest.warns(tachy.EngineWarning, match=warning) if warning else nullcontext()

    with expected():
        loaded = tachy.load(stem.with_suffix(".engine"))
    with expected():
        rebuilt = tachy.build(stem.with_suffix(".onnx"), precision="int8", calibration=calibration)
    with np.load(stem.with_suffix(".npz")) as stored:
        for engine in (loaded, rebuilt):
            (found,) = tachy.Session(engine).run({"x": stored["x"]}).values()
            assert distance(found, stored["peer"]) < TOLERANCES["int8"][0]
            # A last bit of a softmax or a norm may round a byte the other way.
            assert distance(found, stored["own"]) < 2e-3


def test_an_engine_with_coded_weights(later_release):
    session = tachy.Session(tachy.load(later_release / "coded.engine"))
    with np.load(later_release / "coded.npz") as stored:
        assert distance(session.run({"in0": stored["x"]})["y"], stored["peer"]) < 1e-5


def test_an_engine_with_a_fixed_input(later_release):
    session = tachy.Session(tachy.load(later_release / "fixed.engine"))
    x = np.float32([1, 2])
    assert session.run({"x": x})["y"].tolist() == [3, 6]
    with pytest.raises(tachy.Error, match="gain"):
        session.run({"x": x, "gain": np.float32([4])})


def test_engines_keep_their_tasks(later_release):
    def predict(name):
        session = tachy.Session(tachy.load(later_release / f"{name}.engine"))
        return session.predict(np.full((64, 64, 3), 255, np.uint8), order="rgb")

    def sigmoid(*values):
        return pytest.approx(1 / (1 + np.exp(-np.array(values))))

    (person,), (box,) = predict("pose"), predict("boxes")
    assert person.box == box.box == (8, 20, 24, 40)
    np.testing.assert_allclose(person.keypoints, [[10, 30, 0.8], [20, 36, 0.6]], atol=1e-5)
    assert box.keypoints is None
    assert [found.score for found in predict("labels")] == sigmoid(2, 0, -1)
    assert [found.score for found in predict("sigmoids")] == sigmoid(1, 1, 1)
    with pytest.raises(tachy.Error, match="task"):
        predict("tensors")


def test_a_plugin_with_the_release_s_header(release, arrays):
    source = release.parent / "plugin.c"
    execute("cc", "-shared", "-fPIC", "-I", release / "include", source, "-o", "plugin.so")
    found = output_of(release / "plugin.engine", "--plugin", "plugin.so")
    assert np.array_equal(found, arrays["x"] / 2 + 3)


def test_a_device_sheet(release):
    peaks = command_json("device", release / "sheet.toml")["peaks"]
    assert 85 in [round(peak["tops"]) for peak in peaks]


def test_engines_can_still_name_every_operator_and_attribute(release):
    today = operator_table()
    for line in (release / "operators.txt").read_text().splitlines():
        name, *attributes = line.split()
        assert set(attributes) <= set(today[name]), name


@pytest.mark.parametrize(
    ("name", "version", "call"),
    [
        ("fp32.engine", b"\r\n" + struct.pack("<Q", 1), "inspect newer"),
        ("tactics.txt", b"tachy-tactics 1", "inspect MODEL --tactics newer"),
        (
            "calibration.txt",
            b"tachy-calibration 1",
            "inspect MODEL --precision int8 --calibration newer",
        ),
        ("config.toml", b"schema_version = 1", "inspect MODEL --config newer"),
        ("sheet.toml", b"schema_version = 1", "device ./newer"),
    ],
)
def test_a_newer_format_is_refused_as_that(name, version, call):
    newer = version.replace(b"1", b"99").replace(b"\x01", bytes([99]))
    contents = (RELEASES[0] / name).read_bytes().replace(version, newer, 1)
    Path("newer").write_bytes(contents + b"\nnovelty = 1\n")
    words = [RELEASES[0] / "model.onnx" if word == "MODEL" else word for word in call.split()]
    message = refusal(*words)
    assert "the newer format 99" in message
    assert "upgrade Tachy" in message
