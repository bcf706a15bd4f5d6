"""Several threads on one session, and several sessions on one pool."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import tachy
from harness import command_json, refusal
from networks import random_array, residual_classifier, single_conv


@pytest.mark.parametrize(("threads", "streams"), [(1, 1), (2, 1), (2, 2), (6, 3)])
def test_eight_threads_get_the_bits_of_one(threads, streams):
    engine = tachy.build(residual_classifier(("batch", 3, "height", "width")))
    feeds = [{"x": random_array(1 + n % 2, 3, 16 + n % 3, 24) + n} for n in range(96)]
    alone = tachy.Session(engine, threads=1)
    shared = tachy.Session(engine, threads=threads, streams=streams)
    assert (shared.threads, shared.streams) == (threads, streams)
    with ThreadPoolExecutor(8) as callers:
        for feed, found in zip(feeds, callers.map(shared.run, feeds), strict=True):
            np.testing.assert_equal(found, alone.run(feed))


def test_a_failed_call_gives_its_stream_back():
    session = tachy.Session(tachy.build(single_conv()), threads=1)

    def call(number):
        try:
            return session.run({"x": random_array(1, 3 + number % 2, 8, 8)})["out"].shape
        except tachy.Error:
            return None

    with ThreadPoolExecutor(4) as callers:
        assert list(callers.map(call, range(40))) == [(1, 4, 8, 8), None] * 20


def test_sessions_of_a_pool_start_no_threads_of_their_own():
    engine, feed = tachy.build(single_conv((1, 3, 64, 64))), {"x": random_array(1, 3, 64, 64)}
    expected = tachy.Session(engine, threads=1).run(feed)
    before = set(Path("/proc/self/task").iterdir())
    pool = tachy.SharedPool(3)
    sessions = [tachy.Session(engine, pool=pool) for _ in range(5)]
    for session in sessions:
        session.run(feed)
    assert len(set(Path("/proc/self/task").iterdir()) - before) == 2
    with ThreadPoolExecutor(5) as callers:
        for found in callers.map(lambda session: session.run(feed), sessions * 8):
            np.testing.assert_equal(found, expected)


def test_streams_need_threads():
    engine = tachy.build(single_conv())
    for streams in (0, 3):
        with pytest.raises(tachy.Error, match="expected 1 to 2 streams"):
            tachy.Session(engine, threads=2, streams=streams)
    with pytest.raises(tachy.Error, match="set them there"):
        tachy.Session(engine, threads=2, pool=tachy.SharedPool())


def test_bench_counts_the_runs_of_all_streams():
    call = ("bench", single_conv(), "--threads", 4, "--runs", 1, "--streams")
    report = command_json(*call, 2)
    assert (report["streams"], report["threads"]) == (2, 2)
    milliseconds = report["latency_ms"]["median"]
    assert report["throughput_per_second"] == pytest.approx(2000 / milliseconds, rel=0.01)
    assert "each needs a thread" in refusal(*call, 5)
