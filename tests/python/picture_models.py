"""Small models that take pictures, with outputs that arithmetic can predict."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto
from PIL import Image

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


def fixed_answer(answer: Any, side: int = 64, **metadata: str) -> Path:
    """Gives `answer` for every picture."""
    model = Model()
    mean = model.add("ReduceMean", model.input("images", (1, 3, side, side)), keepdims=0)
    zero = model.add("Mul", mean, model.constant(0))
    path = model.save(model.add("Add", model.constant(answer), zero, name="output0"))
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
