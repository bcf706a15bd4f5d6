"""Tachy behind the interface of ONNX Runtime's Python package, which it does not need.

>>> import tachy.onnxruntime as ort
>>> outputs = ort.InferenceSession("model.onnx").run(None, {"images": array})

After `install()`, every `import onnxruntime` gives this module.
"""

import enum
import functools
import os
import sys
import types
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from tachy._arrays import Array
from tachy._engine import Engine, ModelSource, Port, build_or_load
from tachy._error import Error
from tachy._session import Session, SharedPool

# The release whose interface this follows. Packages compare it with the least that they need.
__version__ = "1.22.0"

_PROVIDER = "CPUExecutionProvider"
_TYPE_NAMES = {"float32": "float", "float64": "double"}


class SettingWarning(UserWarning):
    """Tachy cannot honour a setting of ONNX Runtime's."""


class Fail(Error):
    """The base of the errors that have ONNX Runtime's names."""


class InvalidArgument(Fail):
    pass


class InvalidGraph(Fail):
    pass


class InvalidProtobuf(Fail):
    pass


class NoSuchFile(Fail):
    pass


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(enum.IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


@dataclass(slots=True)
class SessionOptions:
    intra_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    enable_profiling: bool = False
    optimized_model_filepath: str = ""

    # These steer ONNX Runtime's own scheduler, allocator and log, and change no result.
    inter_op_num_threads: int = 0
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    profile_file_prefix: str = "onnxruntime_profile_"

    _entries: dict[str, str] = field(default_factory=dict, init=False)
    _sizes: dict[str, int] = field(default_factory=dict, init=False)

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return self._entries[key]

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        self._sizes[name] = size

    def register_custom_ops_library(self, path: str) -> None:
        raise Fail(f"{path}: Tachy loads only its own plugins; see load_plugin", "unsupported")

    def _unhonoured(self) -> list[str]:
        reasons = [f"the config entry '{key}' is ONNX Runtime's own" for key in self._entries]
        if self.enable_profiling:
            reasons.append("enable_profiling writes no trace; use tachy.profile")
        if self.optimized_model_filepath:
            reasons.append("optimized_model_filepath is not written; use tachy.export")
        if self.graph_optimization_level == GraphOptimizationLevel.ORT_DISABLE_ALL:
            reasons.append("graph_optimization_level cannot turn the passes off")
        return reasons


@dataclass(slots=True)
class RunOptions:
    terminate: bool = False
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""

    def add_run_config_entry(self, key: str, value: str) -> None:
        _report(f"the config entry '{key}' is ONNX Runtime's own")


@dataclass(frozen=True)
class NodeArg:
    name: str
    type: str
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    """An engine keeps only the key-value pairs, so the rest is empty."""

    custom_metadata_map: dict[str, str]
    description: str = ""
    domain: str = ""
    graph_description: str = ""
    graph_name: str = ""
    producer_name: str = ""
    version: int = 0


class InferenceSession:
    """Takes an ONNX model or a Tachy engine, as a path or as bytes. Threads may share it."""

    def __init__(
        self,
        path_or_bytes: ModelSource | Engine,
        sess_options: SessionOptions | None = None,
        providers: Sequence[str | tuple[str, Mapping[str, Any]]] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        **settings: Any,
    ) -> None:
        self._options = sess_options or SessionOptions()
        for reason in self._options._unhonoured():
            _report(reason)
        for name in settings:
            _report(f"the keyword '{name}' has no effect")
        self.set_providers(providers, provider_options)
        engine = _open(path_or_bytes)
        self._inputs = {port.name: port for port in engine.inputs}
        self._required = self._inputs.keys() - engine.input_values.keys()
        self.session = Session(engine, pool=_pool_for(self._options.intra_op_num_threads))

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Array]:
        if run_options is not None and run_options.terminate:
            raise Fail("the run's options say to terminate")
        if missing := self._required - input_feed.keys():
            raise ValueError(f"the inputs {sorted(missing)} are missing from the feed")
        feed = {name: self._as_array(name, value) for name, value in input_feed.items()}
        try:
            outputs = self.session.run(feed)
        except Error as error:
            kind = InvalidArgument if error.kind == "invalid_input" else Fail
            raise kind(str(error), error.kind) from None
        for name in output_names or ():
            if name not in outputs:
                raise InvalidArgument(f"there is no output '{name}'; there are {list(outputs)}")
        return [outputs[name] for name in output_names or outputs]

    def get_inputs(self) -> list[NodeArg]:
        return [self._node_arg(port) for port in self._inputs.values()]

    def get_outputs(self) -> list[NodeArg]:
        return [self._node_arg(port) for port in self.session.engine.outputs]

    def get_overridable_initializers(self) -> list[NodeArg]:
        """Initializers are always constants here."""
        return []

    def get_modelmeta(self) -> ModelMetadata:
        return ModelMetadata(self.session.engine.metadata)

    def get_session_options(self) -> SessionOptions:
        return self._options

    def get_providers(self) -> list[str]:
        return [_PROVIDER]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {_PROVIDER: {}}

    def set_providers(
        self,
        providers: Sequence[str | tuple[str, Mapping[str, Any]]] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        """The CPU provider's own options are about its allocator."""
        for provider in providers or ():
            if (name := provider if isinstance(provider, str) else provider[0]) != _PROVIDER:
                _report(f"there is no provider '{name}', so the model runs on the CPU")

    def disable_fallback(self) -> None:
        """There is never a fallback."""

    def _as_array(self, name: str, value: Any) -> Any:
        """Lists take the type of their port."""
        is_listed = isinstance(value, list) and name in self._inputs
        return np.asarray(value, self._inputs[name].dtype) if is_listed else value

    def _node_arg(self, port: Port) -> NodeArg:
        sizes = self._options._sizes
        shape = [
            sizes.get(size, size) if isinstance(size, str) else size for size in port.shape or ()
        ]
        return NodeArg(port.name, f"tensor({_TYPE_NAMES.get(port.dtype, port.dtype)})", shape)


def get_available_providers() -> list[str]:
    return [_PROVIDER]


get_all_providers = get_available_providers


def get_device() -> str:
    return "CPU"


def set_default_logger_severity(severity: int) -> None:
    """Tachy keeps no log; it has Python's warnings."""


def disable_telemetry_events() -> None:
    """Tachy has no telemetry."""


def preload_dlls(*arguments: Any, **keywords: Any) -> None:
    """Tachy needs no further libraries."""


def install() -> None:
    """Make `import onnxruntime` give this module, in this process. Call it before such imports."""
    this = sys.modules[__name__]
    if sys.modules.setdefault("onnxruntime", this) is not this:
        raise Error(
            "onnxruntime is imported already, and packages may hold on to it; call "
            "tachy.onnxruntime.install() before the imports that load it"
        )
    sys.modules["onnxruntime.capi"] = capi
    sys.modules["onnxruntime.capi.onnxruntime_pybind11_state"] = _errors


def _report(reason: str) -> None:
    warnings.warn(reason, SettingWarning, stacklevel=3)


def _open(model: ModelSource | Engine) -> Engine:
    if isinstance(model, str | os.PathLike) and not Path(model).exists():
        raise NoSuchFile(f"there is no file '{os.fspath(model)}'")
    try:
        return build_or_load(model, task="none")
    except Error as error:
        kind = InvalidProtobuf if error.kind == "invalid_input" else Fail
        raise kind(str(error), error.kind) from None


def _pool_for(threads_of_a_run: int) -> SharedPool:
    return _pool_of_process(os.getpid(), threads_of_a_run)


@functools.cache
def _pool_of_process(process: int, threads_of_a_run: int) -> SharedPool:
    """Sessions take turns on the CPUs, which serve as many runs at once as they have room for."""
    whole = SharedPool()
    if threads_of_a_run == 0:
        return whole
    streams = max(whole.threads // threads_of_a_run, 1)
    return SharedPool(streams * threads_of_a_run, streams=streams)


# Where packages look for the errors.
_errors = types.ModuleType("onnxruntime.capi.onnxruntime_pybind11_state")
vars(_errors).update(
    {kind.__name__: kind for kind in [*Fail.__subclasses__(), Fail]},
    NotImplemented=Fail,
    RuntimeException=Fail,
)
capi = types.ModuleType("onnxruntime.capi")
vars(capi)["onnxruntime_pybind11_state"] = _errors
