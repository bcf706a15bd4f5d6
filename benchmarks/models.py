"""Writes the benchmark's models as ONNX files: models.py FOLDER [NAME...]"""

import importlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pose import make_pose

Maker = Callable[[Path], None]


def exported(function: str, *arguments: Any) -> Maker:
    """Imports PyTorch only once a model really has to be made."""
    return lambda path: getattr(importlib.import_module("exports"), function)(path, *arguments)


REFERENCE_MODELS: dict[str, Maker] = {
    "pose": make_pose,
    "yolo11n": exported("yolo", "yolo11n.yaml"),
    "resnet18": exported("classifier", "resnet18"),
    "resnet50": exported("classifier", "resnet50"),
    "mobilenetv2": exported("classifier", "mobilenetv2_100"),
    "vit_small": exported("classifier", "vit_small_patch16_224"),
    "minilm": exported("minilm"),
}

# These show whether speed comes from general rules.
EXTRA_MODELS: dict[str, Maker] = {
    "efficientnet_b0": exported("classifier", "efficientnet_b0"),
    "unet": exported("unet"),
    "yolo11s": exported("yolo", "yolo11s.yaml"),
    "resnet18_odd": exported("classifier", "resnet18", (1, 3, 197, 263)),
    "mobilenetv2_odd": exported("classifier", "mobilenetv2_100", (1, 3, 197, 263)),
    "resnet18_batch8": exported("classifier", "resnet18", (8, 3, 224, 224)),
    "mobilenetv2_batch8": exported("classifier", "mobilenetv2_100", (8, 3, 224, 224)),
}

MODELS = REFERENCE_MODELS | EXTRA_MODELS


def provide_model(name: str, folder: Path) -> Path:
    """The model's file in `folder`, made unless it is there."""
    path = folder.resolve() / f"{name}.onnx"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(".unfinished")
        MODELS[name](unfinished)
        unfinished.replace(path)
    return path


if __name__ == "__main__":
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(MODELS):
        sys.exit(f"{__doc__}\nNames: {' '.join(MODELS)}")
    for wanted in sys.argv[2:] or REFERENCE_MODELS:
        print(provide_model(wanted, Path(sys.argv[1])))
