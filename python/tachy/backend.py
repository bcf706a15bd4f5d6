"""Tachy as an `onnx.backend`. This is the only module that needs the `onnx` package.

>>> import tachy.backend
>>> outputs = tachy.backend.prepare(onnx.load("model.onnx")).run([array])
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend import base

from tachy._engine import build
from tachy._error import Error
from tachy._session import Session


class BackendRep(base.BackendRep):
    """A model that is ready to run."""

    def __init__(self, session: Session) -> None:
        self.session = session

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Take one array, a list in the model's order, or a dict by name.

        The outputs are in the model's order, and can also be indexed by name.
        """
        _refuse_options(kwargs)
        if not isinstance(inputs, Mapping):
            names = [port.name for port in self.session.engine.inputs]
            arrays = inputs if isinstance(inputs, list | tuple) else [inputs]
            if len(arrays) != len(names):
                raise Error(f"expected {len(names)} inputs, found {len(arrays)}")
            inputs = dict(zip(names, arrays, strict=True))
        outputs = self.session.run(inputs)
        return base.namedtupledict("Outputs", list(outputs))(*outputs.values())


class Backend(base.Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0] == "CPU"

    @classmethod
    def prepare(
        cls,
        model: onnx.ModelProto,
        device: str = "CPU",
        *,
        threads: int | None = None,
        **kwargs: Any,
    ) -> BackendRep:
        """Build the model, whose external data must have been loaded into it."""
        # ONNX's test runner hands its tolerances to every back end.
        _refuse_options({key: kwargs[key] for key in kwargs.keys() - {"rtol", "atol"}})
        if not cls.supports_device(device):
            raise Error(f"the device '{device}' is not supported; use 'CPU'", "unsupported")
        return BackendRep(Session(build(model), threads=threads))

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[tuple[np.dtype[Any], tuple[int, ...]]] | None = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """Run one node of the newest opset, or of `opset_version`. Output types are inferred."""
        names = [name for name in node.input if name]
        if len(inputs) != len(names):
            raise Error(f"expected {len(names)} inputs, found {len(inputs)}")
        arrays = {name: np.asarray(value) for name, value in zip(names, inputs, strict=True)}
        ports = [
            helper.make_tensor_value_info(
                name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape
            )
            for name, array in arrays.items()
        ]
        results = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
        opset = helper.make_opsetid("", kwargs.pop("opset_version", onnx.defs.onnx_opset_version()))
        model = helper.make_model(
            helper.make_graph([node], "node", ports, results), opset_imports=[opset]
        )
        return cls.prepare(model, device, **kwargs).run(arrays)


def _refuse_options(options: Mapping[str, Any]) -> None:
    if options:
        raise Error(f"there is no option '{min(options)}'")


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
