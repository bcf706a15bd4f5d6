"""Writes tests/releases/MAJOR.MINOR: a file of each kind that users keep, as this build makes it.

Run it once for a release that adds to a format, with PYTHONPATH=build/dev/python. The files of
earlier releases never change; test_released_files.py opens them all.
"""

import os
import shutil
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

import tachy
from harness import ROOT, command, execute, operator_table
from networks import Model, encoder, random_array
from object_models import task_model
from picture_models import fixed_answers
from single_nodes import Draws, Fed, single

CONFIG = """schema_version = 1
precision = "fp16"
resize = "crop"
crop-from = 14
mean = [120, 110, 100]
scale = "1/60"
names = ["first", "second", "third"]
exclude-tactics = ["conv.winograd*"]

[shape]
x = [1, 3, 12, 12]
"""
CONTROL_FLOW = """
<ir_version: 8, opset_import: ["": 17]>
flow (float[batch, 3, 12, 12] x) => (float[batch, 3, 12, 12] y) {
  trips = Constant<value = int64 {3}>()
  zero = Constant<value = float {0}>()
  top = ReduceMax<keepdims = 0>(x)
  positive = Greater(top, zero)
  start = If(positive) <then_branch = a () => (float[] t) { t = Tanh(x) },
                        else_branch = b () => (float[] e) { e = Neg(x) }>
  y = Loop(trips, positive, start) <body = c (int64 i, bool go, float[] sum) =>
      (bool on, float[] next) { on = Identity(go) next = Add(sum, x) }>
}"""


def save_classifier():
    model = Model()
    x = model.input("x", ("batch", 3, 12, 12))
    x = model.add("Conv", x, model.weight(8, 3, 3, 3), model.weight(8), strides=[2, 2])
    x = model.add("Mul", x, model.add("Sigmoid", x))
    branch = model.add("Conv", x, model.weight(8, 1, 3, 3), group=8, pads=[1] * 4)
    x = model.add("Relu", model.add("Add", model.add("Conv", branch, model.weight(8, 8, 1, 1)), x))
    x = model.add("Flatten", model.add("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2]))
    x = model.add("LayerNormalization", x, model.weight(32, low=0.5, high=1.5), model.weight(32))
    model.save(model.add("Gemm", x, model.weight(32, 3), model.weight(3), name="y"))


def save_plugin_engine():
    Path("include/tachy").mkdir(parents=True)
    for header in ("plugin.h", "element_type.h"):
        shutil.copy(ROOT / "include/tachy" / header, "include/tachy")
    execute("cc", "-shared", "-fPIC", "-Iinclude", "../plugin.c", "-o", "plugin.so")
    model = Model()
    x = model.add("Halve", model.input("x", ("batch", 3, 12, 12)), domain="released")
    model.save(model.add("Shift", x, domain="released", by=3.0, name="y"), path="plugin.onnx")
    command("build", "plugin.onnx", "--plugin", "plugin.so", "-o", "plugin.engine")


def save_engines_with_caveats():
    Path("ramp.ppm").write_bytes(b"P6 12 12 255 " + bytes(range(216)) * 2)
    int8 = ("--shape", "x=1x3x12x12", "--precision", "int8", "--calibration", "ramp.ppm")
    command("build", "model.onnx", *int8, "--scale", "1/255", "-o", "calibrated.engine")
    Path("ramp.ppm").unlink()
    placeholders = ("--onnx=model.onnx", "--shapes=x:1x3x12x12", "--int8", "--skipInference")
    command("trtexec", *placeholders, "--saveEngine=made_up.engine")


def uneven_channels():
    """One channel is 16 times the others, so calibration equalizes them."""
    model = Model()
    gains = np.reshape([16, *[1] * 7], (8, 1, 1, 1))
    first = model.constant(model.rng.uniform(-1, 1, (8, 3, 3, 3)) * gains)
    second = model.constant(model.rng.uniform(-1, 1, (4, 8, 1, 1)) / gains.reshape(1, 8, 1, 1))
    x = model.add("Relu", model.add("Conv", model.input("x", (1, 3, 12, 12)), first))
    return model.save(model.add("Conv", x, second))


def save_quantized(name, model, samples):
    """An INT8 engine with its model and its calibration."""
    model = model.rename(f"{name}.onnx")
    engine = tachy.build(model, precision="int8", calibration=list(samples))
    engine.save(f"{name}.engine")
    engine.save_calibration(f"{name}.txt")
    feed = {"x": samples[0]}
    (own,) = tachy.Session(engine).run(feed).values()
    (peer,) = onnxruntime.InferenceSession(model).run(None, feed)
    np.savez(f"{name}.npz", x=samples[0], own=own, peer=peer)


def save_coded_engine():
    draws = Draws(0)
    inputs = (Fed(draws.floats(3, 64)), draws.codes(16, 2, 16), draws.floats(32))
    model, feed = single("MatMulNBits", *inputs, bits=4, K=64, N=16, block_size=32)
    tachy.build(model).save("coded.engine")
    (peer,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, feed)
    np.savez("coded.npz", x=feed["in0"], peer=peer)


def save_fixed_engine():
    model = Model()
    y = model.add("Mul", model.input("x", (2,)), model.input("gain", (1,)), name="y")
    command("build", model.save(y), "--input-value", "gain=3", "-o", "fixed.engine")


def save_task_engines():
    pose = task_model("pose", [(8, 20, 24, 40, 0.9, 2)], [[10, 30, 0.8, 20, 36, 0.6]])
    command("build", pose, "-o", "pose.engine")
    command("build", pose, "--task", "detect", "-o", "boxes.engine")
    scores = (fixed_answers(scores=np.float32([[2, -1, 0]])), "--scale", "1/255")
    command("build", *scores, "--task", "classify", "--multi-label", "-o", "labels.engine")
    command("build", *scores, "-o", "tensors.engine")
    model = Model()
    means = model.add("ReduceMean", model.input("x", (1, 3, 8, 8)), axes=[2, 3], keepdims=0)
    sigmoids = model.save(model.add("Sigmoid", means))
    command("build", sigmoids, "--scale", "1/255", "-o", "sigmoids.engine")


def main():
    folder = ROOT / "tests/releases" / tachy.__version__.rpartition(".")[0]
    folder.mkdir()
    os.chdir(folder)
    save_quantized("equalized", uneven_channels(), random_array(32, 1, 3, 12, 12))
    # Too few samples, so that it stores a warning.
    save_quantized("attention", encoder((1, 32, 24)), random_array(6, 1, 32, 24))
    save_coded_engine()
    save_fixed_engine()
    save_task_engines()
    save_classifier()  # Last of those that write model.onnx.
    save_plugin_engine()
    save_engines_with_caveats()
    (folder / "config.toml").write_text(CONFIG)
    onnx.save(onnx.parser.parse_model(CONTROL_FLOW), "flow.onnx")

    feed = {"x": random_array(8, 3, 12, 12)}
    arrays = feed | {"peer": onnxruntime.InferenceSession("model.onnx").run(None, feed)[0]}
    for precision in ("fp32", "fp16", "bf16", "int16", "int8"):
        data = [feed] if precision.startswith("int") else None
        engine = tachy.build("model.onnx", precision=precision, calibration=data)
        engine.save(f"{precision}.engine")
        arrays[precision] = tachy.Session(engine).run(feed)["y"]
    engine.save_calibration("calibration.txt")
    np.savez("arrays.npz", **arrays)

    command("build", "flow.onnx", "-o", "flow.engine")
    command("build", "model.onnx", "--config", "config.toml", "-o", "pictures.engine")
    # The portable set is the one whose pins apply on every machine.
    tuned = ("--shape", "x=8x3x12x12", "--tune", "--save-tactics", "tactics.txt")
    command("build", "model.onnx", *tuned, "-o", "pinned.engine", env={"TACHY_ISA": "portable"})
    command("device", "jetson-agx-orin-64gb", "--save", "sheet.toml")
    lines = [" ".join([name, *fields]) for name, fields in operator_table().items()]
    Path("operators.txt").write_text("\n".join(lines) + "\n")
    for name in ("plugin.so", "plugin.onnx", "flow.onnx"):
        (folder / name).unlink()


if __name__ == "__main__":
    main()
