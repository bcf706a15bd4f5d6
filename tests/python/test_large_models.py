"""Models beyond the 2 GiB of one protobuf message. Each takes up to 5 GB of memory and of disk."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto

import tachy
from harness import command
from networks import Model

pytestmark = pytest.mark.slow
GIB = 2**30


@pytest.fixture(autouse=True)
def _free_the_disk(tmp_path: Path) -> Iterator[None]:
    yield
    shutil.rmtree(tmp_path)


def external_matrix(model: Model, rows: int, columns: int) -> tuple[str, np.memmap]:
    """Appends a matrix of zeros to weights.bin, to be filled in through the array."""
    path = Path("weights.bin")
    path.touch()
    offset = path.stat().st_size
    values = np.memmap(path, np.float32, "r+", offset, (rows, columns))
    tensor = TensorProto(name=f"matrix{offset}", data_type=TensorProto.FLOAT, dims=values.shape)
    tensor.data_location = TensorProto.EXTERNAL
    for key, value in {"location": path, "offset": offset, "length": values.nbytes}.items():
        tensor.external_data.add(key=key, value=str(value))
    model.constants.append(tensor)
    return tensor.name, values


def assert_builds_saves_and_runs(model: Path, x: np.ndarray, expected: np.ndarray) -> None:
    command("build", model, "-o", "m.engine")
    assert Path("m.engine").stat().st_size > 2 * GIB
    Path("weights.bin").unlink()
    np.save("x.npy", x)
    command("run", "m.engine", "--input", "x.npy", "-o", "y.npy")
    np.testing.assert_array_equal(np.load("y.npy"), expected)
    np.testing.assert_array_equal(
        tachy.Session(tachy.load("m.engine")).run({"x": x})["y"], expected
    )


def test_many_layers() -> None:
    """Each of nine matrices of 256 MiB shuffles the elements in its own way."""
    width = 8192
    model = Model()
    x = expected = np.arange(width, dtype=np.float32)[None]
    y = model.input("x", x.shape)
    for _ in range(9):
        name, matrix = external_matrix(model, width, width)
        order = model.rng.permutation(width)
        matrix[order, np.arange(width)] = 1
        y, expected = model.add("Relu", model.add("MatMul", y, name)), expected[:, order]
    assert_builds_saves_and_runs(model.save(model.add("Identity", y, name="y")), x, expected)


def test_one_matrix() -> None:
    rows, columns = 33_000, 16_384
    model = Model()
    name, matrix = external_matrix(model, rows, columns)
    picked = rows - 1 - 2 * np.arange(columns)
    matrix[picked, np.arange(columns)] = 1
    x = np.arange(rows, dtype=np.float32)[None]
    path = model.save(model.add("MatMul", model.input("x", x.shape), name, name="y"))
    assert_builds_saves_and_runs(path, x, x[:, picked])


def test_one_table_beyond_4_gib() -> None:
    width = 1024
    rows = np.array([0, 2 * GIB, 4 * GIB, 4 * GIB + 2**20]) // (4 * width)
    model = Model()
    name, table = external_matrix(model, rows[-1] + 1, width)
    table[rows] = expected = model.rng.standard_normal((len(rows), width), np.float32)
    indices = model.input("x", rows.shape, TensorProto.INT64)
    assert_builds_saves_and_runs(
        model.save(model.add("Gather", name, indices, name="y")), rows, expected
    )
