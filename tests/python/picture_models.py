"""Small models that take pictures, with outputs that arithmetic can predict."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto
from PIL import Image

import tachy
from networks import Model, Shape

Pixels = NDArray[np.uint8]
RED, GREEN, BLUE = (255, 0, 0), (0, 255, 0), (0, 0, 255)


def noise(*shape: int, seed: int = 0) -> Pixels:
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


def save_plain(path: str, colour: tuple[int, int, int], size: tuple[int, int] = (8, 8)) -> str:
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size, colour).save(path)
    return path


def identity(shape: Shape, element: int = TensorProto.FLOAT) -> Path:
    model = Model()
    return model.save(model.add("Identity", model.input("x", shape, element), name="y"))


def colour_classifier(batch: int | str = 1) -> Path:
    """Its logits are the means of red, green and blue."""
    model = Model()
    means = model.add("GlobalAveragePool", model.input("x", (batch, 3, 8, 8)))
    return model.save(model.add("Flatten", means, name="logits"))


def colour_engine() -> Path:
    """The same, built for pictures."""
    tachy.build(colour_classifier(), scale="1/255", task="classify").save("colours.engine")
    return Path("colours.engine").resolve()


def fixed_answer(answer: Any, side: int = 64, **metadata: str) -> Path:
    """Gives `answer` for every picture."""
    model = Model()
    mean = model.add("ReduceMean", model.input("images", (1, 3, side, side)), keepdims=0)
    zero = model.add("Mul", mean, model.constant(0))
    path = model.save(model.add("Add", model.constant(answer), zero, name="output0"))
    return with_metadata(path, metadata)


def with_metadata(path: Path, metadata: dict[str, str]) -> Path:
    saved = onnx.load(path)
    onnx.helper.set_model_props(saved, metadata)
    onnx.save(saved, path)
    return path


def fixed_answers(shape: Shape = (1, 3, 64, 64), path: str = "model.onnx", **answers: Any) -> Path:
    """Gives each of `answers`, under its name, for every picture of a batch."""
    model = Model()
    means = model.add("ReduceMean", model.input("images", shape), axes=[1, 2, 3], keepdims=0)
    zeros = model.add("Mul", means, model.constant(0))
    for name, answer in answers.items():
        column = model.add("Reshape", zeros, model.integers(-1, *[1] * (np.ndim(answer) - 1)))
        model.add("Add", column, model.constant(answer), name=name)
    return model.save(*answers, path=path)


def head_output(head: str, boxes: Sequence[tuple[float, ...]], classes: int = 3) -> Any:
    """What a detector of 64x64 pixels gives for (left, top, right, bottom, score, class) rows."""
    cells = 8 * 8 + 4 * 4 + 2 * 2
    shape = {"yolov5": (3 * cells, 5 + classes), "yolov8": (cells, 4 + classes)}.get(head, (300, 6))
    rows = np.zeros(shape, np.float32)
    for row, (left, top, right, bottom, score, label) in zip(rows, boxes, strict=False):
        row[:4] = (left + right) / 2, (top + bottom) / 2, right - left, bottom - top
        if head == "yolov5":
            row[4] = row[5 + int(label)] = score**0.5
        elif head == "yolov8":
            row[4 + int(label)] = score
        else:
            row[:4] = (left, top, right, bottom) if head == "end-to-end" else row[:4] / 64
            row[4:] = score, label
    return (rows.T if head == "yolov8" else rows)[None]


def decoding_detector(head: str, classes: int = 3, more: str = "", nested: bool = False) -> Path:
    """A YOLO of 64x64 pixels without metadata, with the decoding of its export.

    Its one box is 20, 20, 36, 36, of the last class, with the score 0.81. A YOLOv8 may have `more`
    after its scores: an "angle", "points" or "masks", which older exports join `nested`.
    """
    model = Model()
    images = model.input("images", (1, 3, 64, 64))

    def raw(values: Any) -> str:
        """Like a head's last Conv, it has no constant result."""
        mean = model.add("ReduceMean", images, keepdims=0)
        return model.add("Add", model.constant(values), model.add("Mul", mean, model.constant(0)))

    cells = np.float32(np.mgrid[:8, :8][::-1].reshape(2, 64))
    logits = np.full((1, 64, 5 + classes), -30.0)
    if head == "yolov8":
        logits[0, 27, -1] = np.log(0.81 / 0.19)
        distances, middles = raw(np.ones((1, 2, 64))), model.constant(cells + 0.5)
        near, far = model.add("Sub", middles, distances), model.add("Add", middles, distances)
        centre = model.add("Div", model.add("Add", near, far), model.constant(2))
        box = model.add("Concat", centre, model.add("Sub", far, near), axis=1)
        scores = model.add("Sigmoid", raw(logits[..., 5:].transpose(0, 2, 1)))
        pixels = model.add("Mul", box, model.constant(np.full((1, 64), 8)))
        parts = [pixels, scores]
        if nested:
            parts = [model.add("Concat", *parts, axis=1)]
        if more == "masks":
            parts.append(raw(np.zeros((1, 4, 64))))
        elif more:
            share = model.add("Sigmoid", raw(np.zeros((1, 1, 64))))
            places = model.add("Mul", raw(np.zeros((1, 2, 64))), model.constant(8))
            angle = model.add("Mul", share, model.constant(np.pi / 2))
            parts.append(angle if more == "angle" else model.add("Concat", places, share, axis=1))
        return model.save(model.add("Concat", *parts, axis=1))

    logits[..., :4] = 0
    logits[0, 27, [4, -1]] = np.log(0.9 / 0.1)
    grids = []
    for values in (logits, np.minimum(logits, 0) - 30 * (logits > 0)):
        squeezed = model.add("Sigmoid", raw(values))
        xy, wh, scores = (
            model.add("Slice", squeezed, *map(model.integers, (start, end, 2)))
            for start, end in [(0, 2), (2, 4), (4, 5 + classes)]
        )
        xy, wh = (model.add("Mul", part, model.constant(2)) for part in (xy, wh))
        xy = model.add("Add", xy, model.constant(cells.T - 0.5))
        centre = model.add("Mul", xy, model.constant(8))
        size = model.add("Mul", model.add("Pow", wh, model.constant(2)), model.constant(16))
        grids.append(model.add("Concat", centre, size, scores, axis=2))
    return model.save(model.add("Concat", *grids, axis=1))


def linear_classifier(logits: Sequence[float], *ends: str, shape: Shape = (1, 3, 8, 8)) -> Path:
    """A Gemm gives `logits` for every picture, and the operators in `ends` follow it."""
    model = Model()
    means = model.add("Flatten", model.add("GlobalAveragePool", model.input("x", shape)))
    zeros = model.constant(np.zeros((3, len(logits))))
    scores = model.add("Gemm", means, zeros, model.constant(logits))
    for op in ends:
        scores = model.add(op, scores)
    return model.save(scores)
