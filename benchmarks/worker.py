"""One runtime in a process of its own, so that it shares no threads or memory with another.

worker.py convert RUNTIME FOLDER MODEL
worker.py measure RUNTIME FOLDER THREADS SECONDS
"""

import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from runtimes import RUNTIMES


def memory_mib(field: str) -> float:
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status[field].split()[0]) / 1024


def time_calls_ms(call: Callable[[], object], fewest: int, seconds: float) -> list[float]:
    samples: list[float] = []
    deadline = time.perf_counter() + seconds
    while len(samples) < fewest or time.perf_counter() < deadline:
        start = time.perf_counter()
        call()
        samples.append(1000 * (time.perf_counter() - start))
    return samples


def measure(name: str, folder: Path, threads: int, seconds: float) -> None:
    """Reads inputs.npz above `folder`, and writes outputs.npz and figures.json into it."""
    feed = dict(np.load(folder.parent / "inputs.npz"))
    interpreter_mib = memory_mib("VmRSS")
    runtime = RUNTIMES[name]()

    start = time.perf_counter()
    run = runtime.open(folder, threads)
    run(feed)
    first_result_ms = 1000 * (time.perf_counter() - start)

    time_calls_ms(lambda: run(feed), 2, seconds / 5)
    figures = {
        "latency_ms": statistics.median(time_calls_ms(lambda: run(feed), 5, seconds)),
        "first_result_ms": first_result_ms,
        "peak_memory_mib": memory_mib("VmHWM") - interpreter_mib,
    }
    (folder / "figures.json").write_text(json.dumps(figures))
    np.savez(folder / "outputs.npz", *run(feed))


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["convert", name, folder, model]:
            RUNTIMES[name]().convert(Path(model), Path(folder))
        case ["measure", name, folder, threads, seconds]:
            measure(name, Path(folder), int(threads), float(seconds))
        case _:
            sys.exit(__doc__)
