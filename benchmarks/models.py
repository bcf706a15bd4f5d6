"""Writes the benchmark's models as ONNX files: models.py FOLDER [NAME...]"""

import argparse
import contextlib
import importlib
import sys
from collections.abc import Callable, Iterator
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
GROUPS = {"reference": list(REFERENCE_MODELS), "extra": list(EXTRA_MODELS), "all": list(MODELS)}


def provide_model(name: str, folder: Path) -> Path:
    """The model's file in `folder`, made unless it is there."""
    path = folder.resolve() / f"{name}.onnx"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(".unfinished")
        MODELS[name](unfinished)
        unfinished.replace(path)
    return path


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    names = ", ".join([*GROUPS, *MODELS])
    folder = Path(__file__).resolve().parents[1] / "build/models"
    parser.add_argument("models", nargs="*", default=["reference"], help=f"{names}, or FILE.onnx")
    parser.add_argument("--folder", type=Path, default=folder, help="where models are kept")


def chosen_models(parser: argparse.ArgumentParser, arguments: argparse.Namespace) -> Iterator[Path]:
    """Checks all the names at once, and makes each model when its turn comes."""
    names = [name for word in arguments.models for name in GROUPS.get(word, [word])]
    for name in names:
        if name not in MODELS and not Path(name).is_file():
            parser.error(f"'{name}' is neither a known model nor a file")

    def provide(name: str) -> Path:
        with contextlib.redirect_stdout(sys.stderr):
            return provide_model(name, arguments.folder) if name in MODELS else Path(name).resolve()

    return map(provide, names)


if __name__ == "__main__":
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(MODELS):
        sys.exit(f"{__doc__}\nNames: {' '.join(MODELS)}")
    for wanted in sys.argv[2:] or REFERENCE_MODELS:
        print(provide_model(wanted, Path(sys.argv[1])))
