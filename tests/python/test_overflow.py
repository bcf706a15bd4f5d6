"""An FP16 engine that overflows on its inputs fails, and says so."""

import numpy as np
import pytest

import tachy
from harness import command, refusal
from networks import Model


def overflowing(batch=1):
    """Two channels of 100 x, then their difference: 0, or inf - inf once 100 x passes 65504."""
    model = Model()
    x = model.input("x", (batch, 1, 16, 16))
    x = model.add("Conv", x, model.constant(np.full((2, 1, 1, 1), 100)), name="gain")
    x = model.add("Conv", model.add("Relu", x), model.constant([[[[1]], [[-1]]]]), name="y")
    return model.save(x)


def filled(value, batch=1):
    return np.full((batch, 1, 16, 16), value, np.float32)


@pytest.mark.parametrize("words", [["--input", "x.npy"], ["x.npy"]])
@pytest.mark.parametrize("everywhere", [True, False])
def test_the_command_names_the_cause_and_writes_nothing(words, everywhere, tmp_path):
    command("build", overflowing(), "--precision", "fp16", "-o", "m.engine")
    x = filled(1000 if everywhere else 1)
    x[0, 0, 0, 1] = 1000
    np.save("x.npy", x)
    message = refusal("run", "m.engine", *words, "-o", "y.npy")
    assert "output 'y' is NaN because float16 overflowed" in message
    assert "tensor 'relu1' reaches 1e+05" in message
    assert not (tmp_path / "y.npy").exists()
    assert "overflowed" in refusal("run", "m.engine", *words)

    # The way out that the message gives.
    command("run", "model.onnx", *words, "--precision=fp16", "--calibration=x.npy", "-o", "y.npy")
    assert not np.load("y.npy").any()


def test_a_session_raises_and_stays_usable():
    session = tachy.Session(tachy.build(overflowing(4), precision="fp16"))
    x = filled(1, 4)
    x[2] = 1000
    for _ in range(2):
        with pytest.raises(tachy.Error, match="float16 overflowed"):
            session.run({"x": x})
        assert not session.run({"x": filled(600, 4)})["y"].any()


def test_an_overflow_to_infinity_is_an_error_too():
    model = Model()
    scaled = model.add("Conv", model.input("x", (1, 1, 16, 16)), model.constant([[[[500]]]]))
    y = model.add("Conv", model.add("Relu", scaled), model.constant([[[[0.5]]]]), name="y")
    session = tachy.Session(tachy.build(model.save(y), precision="fp16"))
    assert (session.run({"x": filled(1)})["y"] == 250).all()
    with pytest.raises(tachy.Error, match="'y' is infinite because float16 overflowed"):
        session.run({"x": filled(255)})


def hidden_overflow(model, x):
    """1 / (250 x), which is a finite 0 once 500 x overflows."""
    scaled = model.add("Relu", model.add("Conv", x, model.constant([[[[500]]]])))
    return model.add("Reciprocal", model.add("Conv", scaled, model.constant([[[[0.5]]]])))


@pytest.mark.parametrize("threads", [1, 3])
def test_so_is_one_that_leaves_no_trace_in_the_output(threads):
    model = Model()
    y = hidden_overflow(model, model.input("x", (1, 1, 256, 256)))
    session = tachy.Session(tachy.build(model.save(y), precision="fp16"), threads=threads)
    for row in (0, 255):
        values = np.ones((1, 1, 256, 256), np.float32)
        np.testing.assert_allclose(*session.run({"x": values}).values(), 1 / 250, rtol=1e-6)
        values[0, 0, row, 7] = 255
        with pytest.raises(tachy.Error, match="results are wrong because float16 overflowed"):
            session.run({"x": values})


@pytest.mark.parametrize("environment", [{}, {"TACHY_ISA": "portable"}], ids=["best", "portable"])
def test_it_begins_where_float16_rounds_to_infinity(environment):
    model = Model()
    model.save(hidden_overflow(model, model.input("x", (1, 1, 16, 16))))
    run = ("run", "model.onnx", "x.npy", "--precision", "fp16")
    np.save("x.npy", filled(131))  # 65500
    command(*run, env=environment)
    np.save("x.npy", filled(131.125))  # 65562.5
    assert "results are wrong because float16 overflowed" in refusal(*run, env=environment)


def test_a_harmless_overflow_of_float32_in_one_layer_does_not_hide_it_in_another():
    model = Model()
    x, huge = model.input("x", (1, 1, 16, 16)), model.input("huge", (1, 1, 16, 16))
    harmless = model.add("Reciprocal", model.add("Mul", huge, huge), name="zero")
    session = tachy.Session(
        tachy.build(model.save(hidden_overflow(model, x), harmless), precision="fp16")
    )
    assert not session.run({"x": filled(1), "huge": filled(1e30)})["zero"].any()
    with pytest.raises(tachy.Error, match="results are wrong because float16 overflowed"):
        session.run({"x": filled(255), "huge": filled(1e30)})


def test_an_infinity_that_the_model_computes_is_a_result():
    model = Model()
    zero = model.add("Conv", model.input("x", (1, 1, 16, 16)), model.constant([[[[2]]]]))
    session = tachy.Session(
        tachy.build(model.save(model.add("Log", zero, name="y")), precision="fp16")
    )
    for _ in range(2):
        assert np.isneginf(session.run({"x": filled(0)})["y"]).all()


def test_a_nan_of_the_input_or_of_the_model_is_a_result():
    session = tachy.Session(tachy.build(overflowing(), precision="fp16"))
    x = filled(1000)
    x[0, 0, 0, 0] = np.nan
    assert np.isnan(session.run({"x": x})["y"]).any()

    model = Model()
    negative = model.add("Conv", model.input("x", (1, 1, 16, 16)), model.constant([[[[-2]]]]))
    engine = tachy.build(model.save(model.add("Sqrt", negative, name="y")), precision="fp16")
    assert np.isnan(tachy.Session(engine).run({"x": filled(1)})["y"]).all()


@pytest.mark.filterwarnings("ignore:timings are unsteady")
def test_timing_needs_no_result():
    report = tachy.bench(overflowing(), precision="fp16", inputs={"x": filled(1000)}, runs=2)
    assert report["runs"] == 2
