from __future__ import annotations

import contextlib
import os
import tempfile
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol, runtime_checkable

from numpy.typing import ArrayLike

from tachy import _native
from tachy._arrays import Array, Shapes, array_of, plain_shapes
from tachy._error import Error
from tachy._feeds import Feeds
from tachy._options import (
    BUILD_KEYWORDS,
    Names,
    Patterns,
    PerChannel,
    Sides,
    reporter,
    set_build_keywords,
)
from tachy._pictures import Order

Precision = Literal["fp32", "fp16", "bf16", "int16", "int8"]


@runtime_checkable
class ModelProto(Protocol):
    """Stands for `onnx.ModelProto`, whose package is optional."""

    def SerializeToString(self) -> bytes: ...


ModelSource = str | os.PathLike[str] | bytes | bytearray | memoryview | ModelProto


class EngineWarning(UserWarning):
    """The results of an engine that was just built or loaded may be wrong."""


@dataclass(frozen=True)
class Port:
    """An input or output of an engine.

    In `shape`, a dynamic dimension is its symbol, or `None` if it has none. The whole shape is
    `None` if even the rank is dynamic. `dtype` is NumPy's name for the type.
    """

    name: str
    dtype: str
    shape: tuple[int | str | None, ...] | None


class Engine:
    """A compiled model, from `build` or `load`. It is immutable, can be shared, and pickles."""

    def __init__(self, native: _native.Engine) -> None:
        if not isinstance(native, _native.Engine):
            raise Error(f"an engine comes from tachy.build or tachy.load, not from {native!r}")
        self._native = native

    @property
    def inputs(self) -> list[Port]:
        return [_port(port) for port in self._native.inputs()]

    @property
    def outputs(self) -> list[Port]:
        return [_port(port) for port in self._native.outputs()]

    @property
    def input_values(self) -> dict[str, Array]:
        """The inputs that the build fixed. A run may leave them out, and refuses other values."""
        values = {port.name: port.fixed_value for port in self._native.inputs()}
        return {name: array_of(value) for name, value in values.items() if value is not None}

    @property
    def metadata(self) -> dict[str, str]:
        """The source model's own key-value pairs."""
        return self._native.metadata()

    @property
    def preprocessing(self) -> dict[str, str]:
        """How pictures are prepared, as the options that make it so.

        It is empty if nothing said how, and then pictures are refused.
        """
        return self._native.preprocessing()

    @property
    def class_names(self) -> list[str]:
        """Empty if nothing named the classes."""
        return self._native.class_names()

    @property
    def notes(self) -> list[str]:
        """What `build` decided on the user's behalf; once saved, only its warnings remain."""
        return self._native.notes()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the engine file. It appears whole or not at all."""
        self._native.save(path)

    def serialize(self) -> bytes:
        """The bytes that `save` writes."""
        return self._native.serialize()

    def tune(
        self,
        *,
        shapes: Shapes | None = None,
        threads: int | None = None,
        backend: str = "cpu",
        progress: Callable[[float], object] | None = None,
    ) -> Engine:
        """Time each layer's tactics here, and return an engine with the winners pinned.

        Pins for other shapes or hardware stay, as do those that apply here. Only inputs with
        dynamic dimensions need `shapes`. `progress` gets the share of the work that is done, from 0
        to 1.
        """
        options = _native.SessionOptions(threads, backend, [], False, [], False)
        return Engine(_native.tune(self._native, options, plain_shapes(shapes), reporter(progress)))

    def save_tactics(self, path: str | os.PathLike[str]) -> None:
        """Write the pins and exclusions as sorted text, which `build` replays."""
        self._native.save_tactics(path)

    def save_calibration(self, path: str | os.PathLike[str]) -> None:
        """Write all that `build` took from the data as text, which it takes as `calibration`."""
        self._native.save_calibration(path)

    def __reduce__(self) -> tuple[Callable[[bytes], Engine], tuple[bytes]]:
        return deserialize, (self.serialize(),)

    def __repr__(self) -> str:
        return f"<tachy.Engine inputs={self.inputs} outputs={self.outputs}>"


def build(
    model: ModelSource | None = None,
    *,
    weights: str | os.PathLike[str] | None = None,
    allow_placeholders: bool | None = None,
    output_names: str | Sequence[str] | None = None,
    shapes: Shapes | None = None,
    input_values: Mapping[str, ArrayLike] | None = None,
    config: str | os.PathLike[str] | None = None,
    precision: Precision | None = None,
    calibration: str | os.PathLike[str] | Feeds | None = None,
    order: Order | None = None,
    layer_precision: Mapping[str, Precision] | None = None,
    error_budget: float | None = None,
    accept_loss: bool | None = None,
    ranges: Literal["auto", "minmax"] | float | None = None,
    bias_correction: int | None = None,
    weight_bits: Literal[8, 16] | None = None,
    weight_clipping: bool | None = None,
    symmetric: bool | None = None,
    power_of_two: bool | None = None,
    per_tensor: bool | None = None,
    threads: int | None = None,
    progress: Callable[[str, float], object] | None = None,
    tactics: str | os.PathLike[str] | None = None,
    exclude_tactics: Patterns = (),
    tune: bool | None = None,
    preset: str | None = None,
    size: Sides | None = None,
    resize: Literal["stretch", "letterbox", "letterbox-top-left", "crop"] | None = None,
    crop_from: Sides | None = None,
    pad: int | None = None,
    interpolation: str | None = None,
    colour: Literal["rgb", "bgr", "grey"] | None = None,
    layout: Literal["nchw", "nhwc"] | None = None,
    mean: PerChannel | None = None,
    scale: PerChannel | None = None,
    task: Literal["classify", "detect", "segment", "pose", "obb", "semantic", "none"] | None = None,
    head: str | None = None,
    multi_label: bool | None = None,
    answers_from: str | None = None,
    names: Names | None = None,
) -> Engine:
    """Compile an ONNX, Caffe or UFF model; without one, that of the TIDL import config `config`.

    An ONNX model may also be its bytes or a `ModelProto`, with its weights inside.

    `weights` is the caffemodel of a prototxt, and `output_names` are the tensors to end the model
    at. `shapes` fixes or overrides the shapes of inputs, by name. `input_values` builds for one
    value of an input, such as `{"sr": 16000}`; with "any", calibration does not fix it either.
    `allow_placeholders` uses random weights and placeholder ranges where they are missing,
    for counts and times alone.

    INT8 and INT16 need `calibration`: the path of pictures, NumPy files, a saved calibration or a
    TensorRT cache; one stacked array; or any iterable of paths, pictures, arrays, dicts of inputs
    or a data loader's batches, which is read once, on `threads`. `order` is that of the channels
    of colour pictures that come as arrays. `progress` gets an activity and the share of it that is
    done. The keywords between are the flags of the same names.

    `tactics` is a file from `Engine.save_tactics`. No session of the engine uses a tactic that a
    shell pattern in `exclude_tactics` matches. `tune` calls `Engine.tune`, on `threads`.

    The keywords from `preset` on say how to prepare pictures and read predictions, as the flags
    of the same names do. All keywords override the file `config`.
    """
    keywords = {name: value for name, value in locals().items() if name in BUILD_KEYWORDS}
    if not isinstance(layer_precision, Mapping | None):
        raise Error(f"expected a dict of precisions by pattern, found {layer_precision!r}")
    if not isinstance(input_values, Mapping | None):
        raise Error(f"expected a dict of values by input, found {input_values!r}")
    options = _native.BuildOptions()
    if config is not None:
        options.read_config(config)
    set_build_keywords(options, keywords)
    if threads is not None:
        options.set_threads(threads)
    if tune is not None:
        options.set_tuning(tune)
    options.set_progress(reporter(progress))
    with _as_file("" if model is None else model) as path:
        return _with_warnings(_native.build(path, options))


def build_or_load(model: ModelSource | Engine, **options: Any) -> Engine:
    """Tells an engine by its content, since others give their own the same extension."""
    if not isinstance(model, Engine):
        with _as_file(model) as path:
            if not _native.is_engine_file(path):
                return build(path, **options)
            model = load(path)
    if unused := options.keys() - {"task"}:
        raise Error(f"an engine is built already, so it does not take '{min(unused)}'")
    return model


@contextlib.contextmanager
def _as_file(model: ModelSource) -> Iterator[str | os.PathLike[str]]:
    """A folder of its own keeps a model from naming others' files as its external data."""
    if isinstance(model, str | os.PathLike):
        yield model
        return
    if isinstance(model, ModelProto):
        model = model.SerializeToString()
    if not isinstance(model, bytes | bytearray | memoryview):
        raise Error(
            f"expected a model's path, its bytes or a ModelProto, found {type(model).__name__}; "
            "for a PyTorch module, there is tachy.torch.compile"
        )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        path.write_bytes(model)
        try:
            yield path
        except Error as error:
            raise Error(str(error).removeprefix(f"{path}: "), error.kind) from None


def load(path: str | os.PathLike[str]) -> Engine:
    """Map and validate an engine file."""
    return _with_warnings(_native.load(path))


def deserialize(data: bytes | bytearray | memoryview) -> Engine:
    """The inverse of `Engine.serialize`."""
    if not isinstance(data, bytes | bytearray | memoryview):
        raise Error(f"expected the bytes of an engine, found {type(data).__name__}")
    return _with_warnings(_native.deserialize(bytes(data)))


def _with_warnings(native: _native.Engine) -> Engine:
    for message in native.warnings():
        warnings.warn(message, EngineWarning, stacklevel=3)
    return Engine(native)


def _port(port: _native.Port) -> Port:
    if port.axes is None:
        return Port(port.name, port.type, None)
    shape = tuple((axis.symbol or None) if axis.size is None else axis.size for axis in port.axes)
    return Port(port.name, port.type, shape)
