"""Custom operators: from shared libraries, or written in Python."""

import ctypes
import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tachy import _native
from tachy import _plugin_abi as abi

# Tachy keeps the addresses of their callbacks for good.
_registered: list[abi.Operator] = []


def load_plugin(library: str | os.PathLike[str]) -> None:
    """Runs a shared library's code and adds its operators, for every later build and load."""
    _native.load_plugin(library)


def register_plugin(
    domain: str,
    name: str,
    run: Callable[..., ArrayLike | tuple[ArrayLike, ...]],
    *,
    infer: Callable[..., Sequence[Sequence[int]]] | None = None,
    version: int = 1,
) -> None:
    """Adds an operator that NumPy computes, in FP32 and on one thread.

    `run(*inputs, **attributes)` gives an array, or a tuple of them. `infer(*shapes, **attributes)`
    gives a list with the shape of each float32 output; by default there is one, like the first
    input. An input that a node leaves out is None.
    """

    def infer_shapes(call: abi.Call) -> None:
        shapes = [tensor and _shape(tensor) for tensor in _tensors(call.inputs, call.input_count)]
        for shape in infer(*shapes, **_attributes(call)) if infer else shapes[:1]:
            sizes = (ctypes.c_int64 * len(shape))(*shape)
            call.add_output(ctypes.addressof(call), 1, len(shape), sizes)

    def compute(call: abi.Call) -> None:
        # Copies, since the function may change or keep them.
        given = [one and _array(one).copy() for one in _tensors(call.inputs, call.input_count)]
        found = run(*given, **_attributes(call))
        results = found if isinstance(found, tuple) else (found,)
        outputs = _tensors(call.outputs, call.output_count)
        if len(results) < len(outputs):
            raise ValueError(f"expected {len(outputs)} results, found {len(results)}")
        for tensor, result in zip(outputs, results, strict=False):
            if tensor is None:
                continue
            if np.shape(result) != _shape(tensor):
                raise ValueError(f"expected the shape {_shape(tensor)}, found {np.shape(result)}")
            _array(tensor)[...] = result

    operator = abi.Operator(
        ctypes.sizeof(abi.Operator), abi.ABI, version, domain.encode(), name.encode()
    )
    operator.infer, operator.run = _callback(infer_shapes), _callback(compute)
    _native.register_plugin(bytes(operator))
    _registered.append(operator)


def _callback(function: Callable[[abi.Call], None]) -> Any:
    def guarded(_state: int, pointer: Any) -> int:
        try:
            function(pointer.contents)
        except BaseException as error:  # Nothing can be raised through the caller.
            message = f"{type(error).__name__}: {error}".encode(errors="replace")
            pointer.contents.fail(pointer, message)
            return 1
        return 0

    return abi.Function(guarded)


def _tensors(pointers: Any, count: int) -> list[Any]:
    return [pointer.contents if pointer else None for pointer in pointers[:count]]


def _shape(tensor: abi.Tensor) -> tuple[int, ...]:
    return tuple(tensor.shape[: tensor.rank])


def _array(tensor: abi.Tensor) -> NDArray[Any]:
    dtype, shape = np.dtype(abi.TYPES[tensor.type]), _shape(tensor)
    memory = ctypes.c_char * (dtype.itemsize * int(np.prod(shape)))
    return np.frombuffer(memoryview(memory.from_address(tensor.data or 0)), dtype).reshape(shape)


def _attributes(call: abi.Call) -> dict[str, Any]:
    def value(attribute: abi.Attribute) -> Any:
        if attribute.text is not None:
            return attribute.text.decode()
        numbers = (attribute.integers or attribute.reals)[: attribute.count]
        return numbers if attribute.is_list else numbers[0]

    return {
        one.name.decode(): value(one) for one in _tensors(call.attributes, call.attribute_count)
    }
