"""Draws noisy pictures of six shapes, at any place, size and angle.

Run as a script, it writes one sample of each into a folder: draw.py FOLDER
"""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

SIDE = 32
Plane = NDArray[np.float64]

# Each is the distance of a point from the centre, in a norm where the shape's outline is at 1.
SHAPES: dict[str, Callable[[Plane, Plane], Plane]] = {
    "disc": np.hypot,
    "ring": lambda x, y: abs(np.hypot(x, y) - 0.8) + 0.8,
    "square": lambda x, y: np.maximum(abs(x), abs(y)) / 0.8,
    "triangle": lambda x, y: np.maximum(abs(x) * 3**0.5 - y, 2 * y),
    "cross": lambda x, y: np.maximum(np.minimum(abs(x), abs(y)) + 0.75, np.hypot(x, y)),
    "bar": lambda x, y: np.maximum(abs(x), abs(y) + 0.7),
}


def draw(shape: str, rng: np.random.Generator) -> NDArray[np.uint8]:
    radius = rng.uniform(8, 13)
    centre = rng.uniform(radius, SIDE - 1 - radius, size=2)
    rows, columns = np.mgrid[:SIDE, :SIDE]
    points = (columns - centre[0] + 1j * (rows - centre[1])) / radius
    points *= np.exp(1j * rng.uniform(0, 2 * np.pi))
    coverage = np.clip((1 - SHAPES[shape](points.real, points.imag)) * radius + 0.5, 0, 1)
    paper, ink = rng.uniform(0, 0.25), rng.uniform(0.65, 1)
    picture = paper + (ink - paper) * coverage + rng.normal(0, 0.05, coverage.shape)
    pixels: NDArray[np.uint8] = (np.clip(picture, 0, 1) * 255).round().astype(np.uint8)
    return pixels


def write_samples(folder: Path) -> None:
    """A PGM picture of each shape, and the same as the network's input in an .npy file."""
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(7)
    for shape in SHAPES:
        pixels = draw(shape, rng)
        (folder / f"{shape}.pgm").write_bytes(b"P5 %d %d 255\n" % (SIDE, SIDE) + pixels.tobytes())
        np.save(folder / f"{shape}.npy", pixels[None, None] / np.float32(255))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    write_samples(Path(sys.argv[1]))
