"""Shapes that only a run gives: results, buffers, the ledger and the command."""

from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto

import tachy
from harness import command, command_json
from networks import Model, random_array


def detector() -> Path:
    """Scores 50 boxes, keeps the confident ones, suppresses, and classifies what is left."""
    model = Model()
    boxes = model.input("boxes", [50, 4])
    scores = model.add("MatMul", boxes, model.constant([1, -1, 0.5, -0.5]), name="scores")
    confident = model.add("Greater", scores, model.input("threshold", []))
    chosen = model.add("Squeeze", model.add("NonZero", confident), model.integers(0))
    boxes = model.add("Gather", boxes, chosen)
    kept = model.add(
        "NonMaxSuppression",
        model.add("Unsqueeze", boxes, model.integers(0)),
        model.add("Unsqueeze", model.add("Gather", scores, chosen), model.integers(0, 1)),
        model.integers(20),
        model.constant([0.3]),
    )
    boxes = model.add(
        "Gather", boxes, model.add("Gather", kept, model.constant(2, np.int64), axis=1)
    )
    return model.save(model.add("MatMul", boxes, model.weight(4, 3), name="classes"), scores)


def feed(threshold: float) -> dict[str, Any]:
    boxes = np.random.default_rng(1).random((50, 4), np.float32)
    return {"boxes": boxes, "threshold": np.array(threshold, np.float32)}


def test_every_number_of_detections_matches_onnx_runtime() -> None:
    path = detector()
    session = tachy.Session(tachy.build(path), threads=2)
    peer = onnxruntime.InferenceSession(path)
    counts = set()
    for threshold in [*np.linspace(-2, 2, 60), 0]:
        found = session.run(feed(threshold))
        for ours, expected in zip(found.values(), peer.run(None, feed(threshold)), strict=True):
            assert ours.shape == expected.shape
            np.testing.assert_allclose(ours, expected, atol=1e-6)
        counts.add(len(found["classes"]))
    assert {0, 20} < counts  # None, the limit, and numbers in between.


def test_a_buffer_must_fit_what_the_run_gives() -> None:
    session = tachy.Session(tachy.build(detector()))
    assert session.output_shapes() == {"scores": (50,)}
    expected = session.run(feed(0))
    buffers = {name: np.zeros_like(array) for name, array in expected.items()}
    session.run(feed(0), buffers)
    np.testing.assert_equal(buffers, expected)
    with pytest.raises(tachy.Error, match="'classes': this run gave float32 0x3, which does not"):
        session.run(feed(9), buffers)
    assert session.run(feed(9))["classes"].shape == (0, 3)


def test_the_ledger_says_what_it_does_not_know() -> None:
    path = detector()
    ledger = command_json("inspect", path)
    assert (ledger["model_macs"], ledger["complete"]) == (200, False)
    assert [port["shape"] for port in ledger["outputs"]] == [None, [50]]
    rows = {row["op"]: row for row in ledger["layers"]}
    assert (rows["NonZero"]["tactic"], rows["MatMul"]["tactic"]) == ("reference", "late")
    assert (rows["NonZero"]["model_macs"], rows["NonZero"]["output_shapes"]) == (0, None)
    assert (rows["MatMul"]["model_macs"], rows["MatMul"]["executed_macs"]) == (None, None)
    assert "200 (incomplete)" in command("inspect", path).stdout


def test_the_commands_run_such_a_model() -> None:
    path = detector()
    inputs = []
    for name, array in feed(0).items():
        np.save(name, array)
        inputs += ["--input", f"{name}={name}.npy"]
    command("build", path, "-o", "model.engine", "--tune")
    command("run", "model.engine", *inputs, "-o", "out.npz")
    expected = onnxruntime.InferenceSession(path).run(["classes"], feed(0))[0]
    np.testing.assert_allclose(np.load("out.npz")["classes"], expected, atol=1e-6)
    assert command_json("bench", "model.engine", *inputs, "--runs", 3)["complete"] is False


def test_an_input_may_give_a_shape() -> None:
    model = Model()
    shaped = model.add("Reshape", model.input("x", [12]), model.input("to", [2], TensorProto.INT64))
    product = model.add("MatMul", shaped, model.add("Transpose", shaped), name="y")
    session = tachy.Session(tachy.build(model.save(product)))
    x = random_array(12)
    for to in ([3, 4], [6, -1], [3, 4]):
        found = session.run({"x": x, "to": np.array(to)})["y"]
        np.testing.assert_allclose(found, x.reshape(to) @ x.reshape(to).T, atol=1e-5)
    with pytest.raises(tachy.Error, match="node 'reshape0'"):
        session.run({"x": x, "to": np.array([5, 5])})


def test_nonzero_of_a_constant_folds() -> None:
    model = Model()
    x = model.input("x", ["n"])
    ones = model.add("Expand", model.constant(1), model.add("Shape", x))
    session = tachy.Session(tachy.build(model.save(model.add("NonZero", ones, name="y"))))
    assert session.output_shapes({"x": [3]}) == {"y": (1, 3)}
    assert session.run({"x": random_array(3)})["y"].tolist() == [[0, 1, 2]]
