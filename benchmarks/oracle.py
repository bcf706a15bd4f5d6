"""Inputs for a model, the outputs that it should give, and how far others are from those.

The oracle is ONNX Runtime with its graph optimisations off.
"""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from runtimes import Feed, OnnxRuntime

TOLERANCE = 1e-4
Array = NDArray[Any]


def example_run(model: Path) -> tuple[Feed, list[Array]]:
    """Seeded inputs, and their outputs."""
    session = OnnxRuntime().session(model, threads=1, optimize=False)
    rng = np.random.default_rng(0)
    feed: Feed = {}
    for port in session.get_inputs():
        if not all(isinstance(size, int) for size in port.shape):
            raise ValueError(f"{model}: input '{port.name}' needs a fixed shape to be compared")
        dtype = port.type.removeprefix("tensor(").removesuffix(")")
        if dtype == "float":
            feed[port.name] = rng.random(port.shape, np.float32)
        elif "ids" in port.name and "type" not in port.name:
            feed[port.name] = rng.integers(1000, size=port.shape).astype(dtype)
        else:
            feed[port.name] = np.ones(port.shape, dtype)
    return feed, session.run(None, feed)


def relative_error(found: Array, expected: Array) -> float:
    """In the L2 norm; infinite if it is not a number."""
    wide = expected.astype(np.float64)
    error = float(np.linalg.norm(found - wide) / (np.linalg.norm(wide) or 1))
    return math.inf if math.isnan(error) else error


def worst_error(model: Path, found: Sequence[Array], expected: Sequence[Array]) -> float:
    if [array.size for array in found] != [array.size for array in expected]:
        return math.inf
    return max(
        relative_error(*pair)
        for ours, theirs in zip(found, expected, strict=True)
        for pair in zip(parts(model, ours.reshape(theirs.shape)), parts(model, theirs), strict=True)
    )


def parts(model: Path, output: Array) -> list[Array]:
    """A detector's boxes and scores apart, since boxes in pixels would hide any wrong score."""
    if "yolo" not in model.stem or output.ndim != 3:
        return [output]
    return np.split(output, [4], axis=1 if output.shape[1] < output.shape[2] else 2)
