import gc
import pickle
from typing import Any

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

import tachy
from harness import command_json
from networks import Model, Shape, random_array, single_conv


def doubler(shape: Shape, element: int = TensorProto.FLOAT) -> tachy.Engine:
    model = Model()
    x = model.input("x", shape, element)
    return tachy.build(model.save(model.add("Add", x, x, name="y")))


def test_ports_show_late_sizes() -> None:
    model = single_conv(("batch", 3, 8, 8))
    assert tachy.build(model).inputs == [tachy.Port("x", "float32", ("batch", 3, 8, 8))]
    fixed = tachy.build(model, shapes={"x": (2, 3, 5, 5)})
    assert fixed.outputs == [tachy.Port("out", "float32", (2, 4, 5, 5))]


def test_any_memory_layout_is_accepted() -> None:
    session = tachy.Session(doubler(("rows", "columns")))
    x = random_array(4, 6)
    unaligned = np.frombuffer(b"." + x.tobytes(), np.float32, offset=1).reshape(4, 6)
    for view in [
        x.T,
        x[::-1, ::2],
        x.astype(">f4"),
        np.broadcast_to(x[0], (3, 6)),
        unaligned,
        x[:0],
    ]:
        np.testing.assert_array_equal(session.run({"x": view})["y"], 2 * view)


@pytest.mark.parametrize(
    "element", [TensorProto.FLOAT16, TensorProto.BFLOAT16, TensorProto.INT64, TensorProto.UINT8]
)
def test_scalars_keep_their_type(element: int) -> None:
    dtype = helper.tensor_dtype_to_np_dtype(element)
    y = tachy.Session(doubler((), element)).run({"x": np.array(21, dtype)})["y"]
    assert (y.dtype, y.shape, y.item()) == (dtype, (), 42)


def test_results_own_their_memory() -> None:
    session = tachy.Session(doubler([1000]))
    first = session.run({"x": np.ones(1000, np.float32)})["y"]
    session.run({"x": np.zeros(1000, np.float32)})
    del session
    gc.collect()
    first += 1
    assert (first == 3).all()


def test_run_writes_into_buffers() -> None:
    session = tachy.Session(doubler(["n"]))
    x = random_array(4)
    y = np.empty(session.output_shapes({"x": [4]})["y"], np.float32)
    assert session.run({"x": x}, {"y": y})["y"] is y
    np.testing.assert_array_equal(y, 2 * x)
    with pytest.raises(tachy.Error, match="C-contiguous"):
        session.run({"x": x}, {"y": np.empty(8, np.float32)[::2]})
    with pytest.raises(tachy.Error, match="overlaps"):
        session.run({"x": x}, {"y": x})


@pytest.mark.parametrize(
    ("feed", "cause"),
    [
        ({"x": [1.0, 2.0]}, "expected float32, found float64"),
        ({"x": None}, "found object"),
        ({"x": np.array(["a", "b"])}, "real numbers"),
        (np.zeros(2, np.float32), "a dict of inputs"),
    ],
)
def test_wrong_feeds_are_named(feed: Any, cause: str) -> None:
    with pytest.raises(tachy.Error, match=cause):
        tachy.Session(doubler([2])).run(feed)


def test_errors_keep_their_kind_across_processes() -> None:
    with pytest.raises(tachy.Error, match=r"absent\.engine") as missing:
        tachy.load("absent.engine")
    with pytest.raises(tachy.Error, match="abacus") as refused:
        tachy.Session(tachy.build(single_conv()), backend="abacus")
    assert missing.value.kind == "invalid_input"
    assert pickle.loads(pickle.dumps(refused.value)).kind == "unsupported"


def test_engines_pickle() -> None:
    pickled = pickle.dumps(doubler([1]))
    assert b"tachy._" not in pickled
    session = tachy.Session(pickle.loads(pickled))
    assert session.run({"x": np.array([4], np.float32)})["y"].tolist() == [8]


def test_the_ledger_is_the_commands() -> None:
    model = single_conv(("batch", 3, 8, 8))
    session = tachy.Session(tachy.build(model))
    session.run({"x": random_array(2, 3, 8, 8)})
    assert session.ledger() == command_json("inspect", model, "--shape", "x=2x3x8x8")


def test_the_habits_of_other_runtimes_get_clear_errors() -> None:
    path = single_conv()
    for model in [onnx.load(path), path.read_bytes()]:
        assert tachy.build(model).serialize() == tachy.build(path).serialize()
    with pytest.raises(tachy.Error, match="path, its bytes or a ModelProto, found list"):
        tachy.build([path])
    names: Any = ["out"]
    with pytest.raises(tachy.Error, match="output buffers by name, found list"):
        tachy.Session(tachy.build(path)).run({"x": random_array(1, 3, 8, 8)}, names)


def test_sizes_that_share_a_symbol_may_differ() -> None:
    model = Model()
    halves = [model.input(name, ("batch", "length")) for name in "ab"]
    session = tachy.Session(tachy.build(model.save(model.add("Concat", *halves, axis=1, name="y"))))
    a, b = np.zeros((1, 3), np.float32), np.ones((1, 5), np.float32)
    np.testing.assert_array_equal(session.run({"a": a, "b": b})["y"], np.hstack([a, b]))
    with pytest.raises(tachy.Error, match="Concat"):
        session.run({"a": a, "b": np.vstack([b, b])})
