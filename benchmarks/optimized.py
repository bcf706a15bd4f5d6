"""Files that ONNX Runtime's optimisers and 4-bit quantizer wrote, beside the plain ones.

The error is against ONNX Runtime on the same file, and the speed is over Tachy's on the plain file,
from runs that take turns. The exit status is 1 if a target is missed.
"""

import argparse
import statistics
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime

import tachy
from pictures import milliseconds

LEAST_SPEED = 0.95
MOST_ERROR = 1e-3  # Of the largest value.


def extended(plain: Path, path: Path) -> None:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(path)
    onnxruntime.InferenceSession(plain, options)


def transformer(plain: Path, path: Path) -> None:
    from onnxruntime.transformers.optimizer import optimize_model

    optimize_model(str(plain), "bert").save_model_to_file(str(path))


def four_bits(plain: Path, path: Path) -> None:
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    quantizer = MatMulNBitsQuantizer(onnx.load(plain), block_size=32)
    quantizer.process()
    onnx.save(quantizer.model.model, path)


def feed_for(engine: tachy.Engine) -> dict[str, Any]:
    """Dynamic axes are a batch of 1 and a length of 128. Integers are ids or a mask."""
    random, feed = np.random.default_rng(0), {}
    for port in engine.inputs:
        shape = [
            size if isinstance(size, int) else 128 if axis else 1
            for axis, size in enumerate(port.shape or ())
        ]
        values = random.random(shape)
        if "int" in port.dtype:
            values = values * 1000 if port.name == "input_ids" else np.ones(shape)
        feed[port.name] = values.astype(port.dtype)
    return feed


def compare(plain: Path, rewrite: Callable[[Path, Path], None], runs: int) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rewritten.onnx")
        rewrite(plain, path)
        before, after = (tachy.Session(tachy.build(each), threads=1) for each in (plain, path))
        feed = feed_for(before.engine)
        expected = onnxruntime.InferenceSession(path).run(None, feed)
    found = after.run(feed).values()
    error = max(np.abs(a - b).max() / np.abs(b).max() for a, b in zip(found, expected, strict=True))
    speed = statistics.median(
        milliseconds(lambda: before.run(feed)) / milliseconds(lambda: after.run(feed))
        for _ in range(runs)
    )
    print(f"| {plain.stem} | {rewrite.__name__} | {error:.0e} | {speed:.2f} |", flush=True)
    return bool(error <= MOST_ERROR and speed >= LEAST_SPEED)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path)
    parser.add_argument("--encoders", nargs="*", type=Path, default=[], help="of BERT's family")
    parser.add_argument("--runs", type=int, default=21)
    options = parser.parse_args()
    cases = [(model, extended) for model in options.models + options.encoders]
    cases += [(model, step) for model in options.encoders for step in (transformer, four_bits)]
    print("| model | written by | error | speed |\n|---|---|--:|--:|")
    results = [compare(model, rewrite, options.runs) for model, rewrite in cases]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
