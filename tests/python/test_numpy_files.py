"""Arrays pass between NumPy and the command unchanged, however NumPy stores them."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pytest
from numpy.typing import NDArray
from onnx import helper

from harness import command, refusal

Array = NDArray[Any]


def save_passthrough(arrays: dict[str, Array]) -> None:
    """Saves m.onnx, which gives each input back as "<name>/copy"."""

    def ports(suffix: str) -> list[onnx.ValueInfoProto]:
        return [
            helper.make_tensor_value_info(
                name + suffix,
                helper.np_dtype_to_tensor_dtype(np.dtype(array.dtype.name)),
                array.shape,
            )
            for name, array in arrays.items()
        ]

    nodes = [helper.make_node("Identity", [name], [f"{name}/copy"]) for name in arrays]
    graph = helper.make_graph(nodes, "passthrough", ports(""), ports("/copy"))
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), "m.onnx")


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_an_archive_of_every_type_and_order(save: Any) -> None:
    counts = np.arange(24).reshape(2, 3, 4)
    arrays: dict[str, Array] = {"scalar": np.array(2.5), "größe": np.zeros((0, 3), np.float32)}
    for code in ("f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "?"):
        arrays[code] = counts.astype(code)
        arrays[f"{code} reversed"] = np.asfortranarray(counts.astype(f">{code}"))
    save_passthrough(arrays)
    save("in.npz", **arrays)

    command("run", "m.onnx", "--input", "in.npz", "-o", "out.npz")

    with np.load("out.npz") as copies:
        assert list(copies) == [f"{name}/copy" for name in arrays]
        for name, array in arrays.items():
            expected = array.astype(array.dtype.name)
            np.testing.assert_array_equal(copies[f"{name}/copy"], expected, strict=True)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_every_version_of_a_single_array(version: tuple[int, int]) -> None:
    array = np.arange(6, dtype=np.float32).reshape(2, 3).T
    save_passthrough({"x": array})
    with Path("in.npy").open("wb") as file:
        np.lib.format.write_array(file, array, version)

    command("run", "m.onnx", "--input", "x=in.npy", "-o", "out.npy")

    np.testing.assert_array_equal(np.load("out.npy"), array, strict=True)


@pytest.mark.parametrize("array", [np.array([1j]), np.array(["a"]), np.array([None])])
def test_other_types_are_refused(array: Array) -> None:
    save_passthrough({"x": np.zeros(1, np.float32)})
    np.save("in.npy", array)
    assert f"'{array.dtype.str}'" in refusal("run", "m.onnx", "--input", "x=in.npy")
