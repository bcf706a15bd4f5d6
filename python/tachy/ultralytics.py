"""Ultralytics' own `predict`, `track` and `val`, on Tachy. It needs the extra `tachy[ultralytics]`.

>>> from tachy.ultralytics import YOLO
>>> results = YOLO("yolo11n.engine").predict("street.jpg")
"""

import os
from typing import Any

import ultralytics
from ultralytics.nn.autobackend import AutoBackend
from ultralytics.nn.backends.base import BaseBackend

from tachy._arrays import Array
from tachy._engine import Engine, build_or_load
from tachy._error import Error
from tachy._session import Session

_FORMAT = "tachy"


class _Weights(str):
    """Ultralytics hands a model on as its file's name. This one brings its session along."""

    session: Session

    def __deepcopy__(self, memo: object) -> "_Weights":
        return self


class _Backend(BaseBackend):
    def load_model(self, weight: _Weights) -> None:
        self.session = weight.session
        engine = self.session.engine
        (self.port,) = engine.inputs
        self.apply_metadata(engine.metadata)
        if engine.class_names:
            self.names = dict(enumerate(engine.class_names))
        # A build may have fixed shapes that the export left open.
        batch, _, *sides = self.port.shape or (None, None, None, None)
        self.dynamic = not all(isinstance(side, int) for side in sides)
        if not self.dynamic:
            self.imgsz = self.metadata["imgsz"] = sides
        if isinstance(batch, int):
            self.batch = self.metadata["batch"] = batch
        self.metadata["dynamic"] = not isinstance(batch, int)
        self.fp16 = self.port.dtype == "float16"

    def forward(self, pictures: Any) -> list[Array]:
        return list(self.session.run({self.port.name: pictures.cpu().numpy()}).values())


def _register() -> None:
    """Ultralytics chooses a back end by the extension, and has no way to add one."""
    by_extension = AutoBackend._model_type

    def format_of(weights: Any = "", *rest: Any, **keywords: Any) -> Any:
        return (
            _FORMAT if isinstance(weights, _Weights) else by_extension(weights, *rest, **keywords)
        )

    AutoBackend._model_type = staticmethod(format_of)
    AutoBackend._BACKEND_MAP[_FORMAT] = _Backend


_register()


class YOLO(ultralytics.YOLO):
    """Takes an ONNX export, an engine of one under any name, or a `tachy.Engine`.

    `threads` and `backend` are as for `Session`, and other keywords as for `build`.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | Engine,
        task: str | None = None,
        verbose: bool = False,
        *,
        threads: int | None = None,
        backend: str = "cpu",
        **options: Any,
    ) -> None:
        weights = _Weights("model.engine" if isinstance(model, Engine) else os.fspath(model))
        if weights.endswith((".pt", ".yaml")):
            raise Error(f"{weights}: export it first, with 'yolo export format=onnx'")
        engine = build_or_load(model, **options)
        task = task or engine.metadata.get("task")
        if task is None:
            raise Error(f"{weights}: its metadata names no task; give one, such as task='detect'")
        weights.session = Session(engine, threads=threads, backend=backend)
        self._weights = weights
        # Under its own name, it could be taken for a model of another family.
        super().__init__("model.onnx", task, verbose)

    def _load(self, weights: str, task: str | None = None) -> None:
        self.model, self.ckpt, self.task = self._weights, None, task
        self.model_name = self.ckpt_path = str(self._weights)
        self.overrides.update(model=self.model_name, task=task)
