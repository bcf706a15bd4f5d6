"""A PyTorch module as a callable that runs on Tachy. It needs the extra `tachy[torch]`.

>>> import tachy.torch
>>> fast = tachy.torch.compile(module, (images,))
>>> logits = fast(images)
"""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils import _pytree as pytree

from tachy._arrays import Array
from tachy._engine import Engine, build
from tachy._error import Error
from tachy._session import Session


class _Layout:
    """Nested lists and dicts with tensors in them, apart from those tensors."""

    def __init__(self, nested: Any) -> None:
        leaves, self._tree = pytree.tree_flatten(nested)
        self._leaves = [_Layout if torch.is_tensor(leaf) else leaf for leaf in leaves]

    def matches(self, nested: Any) -> bool:
        other = _Layout(nested)
        return bool(self._tree == other._tree and self._leaves == other._leaves)

    def filled(self, tensors: Sequence[Any]) -> Any:
        given = iter(tensors)
        leaves = [next(given) if leaf is _Layout else leaf for leaf in self._leaves]
        return pytree.tree_unflatten(leaves, self._tree)


def _tensors_in(nested: Any) -> list[Any]:
    return [leaf for leaf in pytree.tree_leaves(nested) if torch.is_tensor(leaf)]


def _call(args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
    return tuple(args), dict(sorted(kwargs.items()))


class _Flattened(torch.nn.Module):
    """Takes and gives plain lists of tensors, as a graph does."""

    def __init__(self, module: Any, inputs: _Layout) -> None:
        super().__init__()
        self.module = module
        self.inputs = inputs

    def forward(self, *tensors: Any) -> list[Any]:
        args, kwargs = self.inputs.filled(tensors)
        return _tensors_in(self.module(*args, **kwargs))


class CompiledModule:
    """Is called as the module was in the example, and gives its results in the same form."""

    def __init__(self, session: Session, inputs: _Layout, outputs: _Layout) -> None:
        self.session = session
        self._inputs = inputs
        self._outputs = outputs
        self._names = [port.name for port in session.engine.inputs]

    @property
    def engine(self) -> Engine:
        return self.session.engine

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        call = _call(args, kwargs)
        if not self._inputs.matches(call):
            raise Error("but for their tensors, the arguments must be those of the example")
        arrays = map(_array_of, _tensors_in(call))
        outputs = self.session.run(dict(zip(self._names, arrays, strict=True)))
        return self._outputs.filled([torch.from_dlpack(array) for array in outputs.values()])


def _array_of(tensor: Any) -> Array:
    if tensor.device.type != "cpu" or tensor.dtype == torch.bfloat16:
        raise Error(
            f"expected a tensor on the CPU that is not bfloat16, found {tensor.dtype} on "
            f"{tensor.device}; for bfloat16, give float32 and precision='bf16'",
            "unsupported",
        )
    return np.from_dlpack(tensor.detach())


def compile(
    module: Any,
    example_inputs: Any,
    *,
    dynamic_axes: Sequence[Mapping[int, str]] | None = None,
    threads: int | None = None,
    streams: int | None = None,
    **options: Any,
) -> CompiledModule:
    """Export the module in evaluation mode, and build it with `build`'s `options`.

    `example_inputs` is a tensor, a tuple of arguments or a dict of keywords. Shapes are those of
    the example, but for `dynamic_axes`: for each tensor, the names of the axes that may vary, such
    as `[{0: "batch"}]`. Keywords count in alphabetical order. Later changes to the module's weights
    do not reach the result.
    """
    if isinstance(example_inputs, Mapping):
        call = _call((), example_inputs)
    else:
        is_list = isinstance(example_inputs, tuple | list)
        call = _call(example_inputs if is_list else (example_inputs,), {})
    inputs, tensors = _Layout(call), _tensors_in(call)
    for tensor in tensors:
        _array_of(tensor)
    shapes = None if dynamic_axes is None else (tuple(map(dict, dynamic_axes)),)

    modes = {part: part.training for part in module.modules()}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        try:
            flattened = _Flattened(module, inputs).eval()
            with torch.no_grad():
                outputs = _Layout(module(*call[0], **call[1]))
            torch.onnx.export(
                flattened,
                tuple(tensors),
                path,
                input_names=[f"input{index}" for index in range(len(tensors))],
                dynamic_shapes=shapes,
                dynamo=True,
                verbose=False,
            )
        finally:
            for part, is_training in modes.items():
                part.training = is_training
        engine = build(path, threads=threads, **options)
    return CompiledModule(Session(engine, threads=threads, streams=streams), inputs, outputs)
