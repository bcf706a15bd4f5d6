"""Sessions share their engine's weights, and runs leave nothing behind."""

import ctypes
import gc
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto

import tachy
from networks import Model, random_array, residual_classifier, single_conv
from picture_models import RED, fixed_answer, head_output, noise, save_plain

MIB = 2**20
SESSIONS = 8
Run = Callable[[int], object]


def resident_bytes() -> int:
    """Without the heap's free pages, which a leak could fill unseen."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


@pytest.mark.parametrize("precision", ["fp32", "fp16", "int8"])
def test_sessions_that_start_together_give_the_results_of_one_alone(precision: str) -> None:
    feeds = [{"x": random_array(1, 3, 16 + n, 24)} for n in range(SESSIONS)]
    model = residual_classifier((1, 3, "height", 24))
    calibration = feeds if precision == "int8" else None
    engine = tachy.build(model, precision=precision, calibration=calibration)
    alone = tachy.Session(tachy.deserialize(engine.serialize()), threads=1)
    expected = [alone.run(feed) for feed in feeds]
    start = threading.Barrier(SESSIONS)

    def work(number: int) -> None:
        session = tachy.Session(engine, threads=1 + number % 2)
        start.wait()
        for turn in range(number, number + 50):
            np.testing.assert_equal(session.run(feeds[turn % SESSIONS]), expected[turn % SESSIONS])

    with ThreadPoolExecutor(SESSIONS) as pool:
        list(pool.map(work, range(SESSIONS)))


@pytest.mark.parametrize("precision", ["fp32", "fp16", "int8"])
@pytest.mark.parametrize("op", ["MatMul", "Conv"])
def test_further_sessions_take_no_weights_of_their_own(op: str, precision: str) -> None:
    shape, kernel = (
        ((4, 4096), (4096, 2304)) if op == "MatMul" else ((1024, 4, 4), (1024, 1024, 3, 3))
    )
    model = Model()
    path = model.save(model.add(op, model.input("x", ("batch", *shape)), model.weight(*kernel)))
    feed = {"x": random_array(1, *shape)}
    calibration = [feed] if precision == "int8" else None
    tachy.build(path, precision=precision, calibration=calibration).save("m.engine")
    engine = tachy.load("m.engine")
    first, *others = [tachy.Session(engine, threads=1) for _ in range(SESSIONS)]
    expected = first.run(feed)

    before = resident_bytes()
    for session in others:
        np.testing.assert_equal(session.run(feed), expected)
    assert resident_bytes() - before < 2 * Path("m.engine").stat().st_size


def fixed_shapes() -> Run:
    session, feed = tachy.Session(tachy.build(single_conv())), {"x": random_array(1, 3, 8, 8)}
    return lambda _: session.run(feed)


def a_new_shape_each_time() -> Run:
    model = Model()
    x = model.add("MatMul", model.input("x", ("a", "b", "c", 2)), model.weight(2, 2))
    session = tachy.Session(tachy.build(model.save(model.add("Relu", x))), threads=1)
    x = random_array(47, 47, 47, 2)
    session.run({"x": x})
    return lambda n: session.run({"x": x[: 1 + n % 47, : 1 + n // 47 % 47, : 1 + n // 47**2]})


def shapes_that_data_decides() -> Run:
    model = Model()
    places = model.add("NonZero", model.input("x", [500]))
    y = model.add("Sqrt", model.add("Cast", places, to=TensorProto.FLOAT))
    session = tachy.Session(tachy.build(model.save(y)))
    return lambda n: session.run({"x": (np.arange(500) < n % 500).astype(np.float32)})


def predictions() -> Run:
    model = fixed_answer(head_output("yolov8", [(8, 8, 40, 40, 0.9, 0)]))
    session = tachy.Session(tachy.build(model, preset="ultralytics"), threads=1)
    frame, path = noise(60, 60, 3), save_plain("red.png", RED)
    return lambda n: (
        session.predict(frame[: 10 + n % 49, : 10 + n % 47], order="bgr")
        if n % 10
        else session.predict(path)
    )


def refused_runs() -> Run:
    session, feed = tachy.Session(tachy.build(single_conv())), {"x": random_array(1, 3, 4, 4)}

    def run(_: int) -> None:
        with pytest.raises(tachy.Error):
            session.run(feed)

    return run


def a_new_session_each_time() -> Run:
    engine, feed = tachy.build(single_conv()), {"x": random_array(1, 3, 8, 8)}
    return lambda _: tachy.Session(engine, threads=1).run(feed)


SLOW_WORK = [
    a_new_shape_each_time,
    shapes_that_data_decides,
    predictions,
    refused_runs,
    a_new_session_each_time,
]


@pytest.mark.parametrize(
    "work", [fixed_shapes, *(pytest.param(work, marks=pytest.mark.slow) for work in SLOW_WORK)]
)
@pytest.mark.unsanitized
def test_100_000_runs_do_not_grow_memory(work: Callable[[], Run]) -> None:
    """The least that malloc gives, 32 bytes, would add up to 3 MiB."""
    run = work()
    for number in range(3000):
        run(number)
    before = resident_bytes()
    for number in range(3000, 103_000):
        run(number)
    assert resident_bytes() - before < 2 * MIB


@pytest.mark.parametrize("small_shapes", [1, 20])
@pytest.mark.unsanitized
def test_the_memory_of_one_large_shape_is_given_back(small_shapes: int) -> None:
    model = Model()
    x = model.add("Conv", model.input("x", (1, 1, "rows", 512)), model.weight(64, 1, 1, 1))
    session = tachy.Session(tachy.build(model.save(model.add("GlobalMaxPool", x))), threads=1)
    large = random_array(1, 1, 512, 512)
    session.run({"x": large[:, :, :1]})
    before = resident_bytes()
    expected = session.run({"x": large})
    assert resident_bytes() - before > 60 * MIB
    for number in range(20):
        session.run({"x": large[:, :, : 1 + number % small_shapes]})
    assert resident_bytes() - before < 10 * MIB
    np.testing.assert_equal(session.run({"x": large}), expected)
