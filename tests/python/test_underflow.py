"""An FP16 engine whose inputs are too small for float16 is right, or fails and says so."""

import numpy as np
import onnxruntime
import pytest

import tachy
from harness import command, refusal
from networks import Model, random_array

SHAPE = (1, 8, 12, 12)


def network(has_biases):
    model = Model()
    x = model.input("x", SHAPE)
    for name in (None, None, "y"):
        bias = [model.weight(8)] if has_biases else []
        x = model.add("Conv", x, model.weight(8, 8, 3, 3), *bias, pads=[1] * 4)
        x = model.add("Relu", x, name=name)
    return model.save(x)


def error_of(y, x):
    (expected,) = onnxruntime.InferenceSession("model.onnx").run(None, {"x": x})
    return np.linalg.norm(y - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize("seed", range(3))
def test_a_fading_input_gives_the_right_result_or_an_error(seed):
    session = tachy.Session(tachy.build(network(has_biases=False), precision="fp16"))
    generator = np.random.default_rng(seed)
    failed = {}
    for exponent in np.sort(generator.uniform(0, 40, 60)):
        x = (generator.uniform(-1, 1, SHAPE) * 2**-exponent).astype(np.float32)
        try:
            assert error_of(session.run({"x": x})["y"], x) < 0.15
        except tachy.Error as error:
            failed[exponent] = str(error)
    assert all("float16 underflowed: input 'x' reaches only" in text for text in failed.values())
    # Down to 2^-16 the input still has eight bits.
    assert min(failed) > 16


def test_biases_make_a_faint_input_harmless():
    session = tachy.Session(tachy.build(network(has_biases=True), precision="fp16"))
    for scale in (1e-4, 1e-7, 1e-30, 0):
        x = random_array(*SHAPE) * np.float32(scale)
        assert error_of(session.run({"x": x})["y"], x) < 0.01


def test_the_way_out_that_the_message_gives():
    x = random_array(*SHAPE) * np.float32(1e-9)
    np.save("x.npy", x)
    run = ("run", network(has_biases=False), "x.npy", "--precision", "fp16", "-o", "y.npy")
    assert "--calibration" in refusal(*run)
    command(*run, "--calibration", "x.npy")
    assert error_of(np.load("y.npy"), x) < 1e-5
