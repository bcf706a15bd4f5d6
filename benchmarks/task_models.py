"""Seeded exports of YOLOv8, YOLO11 and YOLO26 in each task, which find a few dozen objects."""

from pathlib import Path
from typing import Any

import torch

import yolo

SUFFIXES = ("", "-seg", "-pose", "-obb")
NAMES = (
    *(family + suffix for family in ("yolov8n", "yolo11n", "yolo26n") for suffix in SUFFIXES),
    *(f"yolo11n{suffix}-nms" for suffix in SUFFIXES[1:]),
    *(f"yolo26n{suffix}-end2end" for suffix in SUFFIXES),
    "yolo26n-sem",
)
CANDIDATES = 30
MASK_BIAS = 0.3  # It makes masks fill much of their boxes, as real ones do.
SIZES = ((1280, 720), (810, 1080), (500, 333), (427, 640))
FOLDER = Path(__file__).resolve().parents[1] / "build" / "task-models"


def photos() -> list[Path]:
    """The two that come with the Ultralytics package."""
    from ultralytics.utils import ASSETS

    return sorted(ASSETS.glob("*.jpg"))


def pictures() -> list[Any]:
    """Each photo in several shapes, as BGR."""
    import cv2

    return [
        cv2.resize(cv2.imread(str(photo)), size, interpolation=cv2.INTER_AREA)
        for size in SIZES
        for photo in photos()
    ]


def letterboxed(arrays: list[Any]) -> torch.Tensor:
    from ultralytics.data.augment import LetterBox

    padded = [torch.from_numpy(LetterBox()(image=array)[..., ::-1].copy()) for array in arrays]
    return torch.stack(padded).permute(0, 3, 1, 2) / 255


def fit_to(network: Any, batch: torch.Tensor) -> None:
    """Random weights need the batch norms' statistics of real pictures to tell them apart."""
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
            # Small gains keep the network from amplifying rounding errors without bound.
            torch.nn.init.constant_(module.weight, 0.5)
    network.train()(batch)
    network.eval()


def set_scores(network: Any, branches: Any, batch: torch.Tensor) -> None:
    """Shift the logits of each level, so that a few of its cells pass the confidence."""

    def shift(layer: Any, inputs: Any, _logits: torch.Tensor) -> None:
        # Cells of the padding would tie, and rounding errors would then decide what NMS keeps.
        features, weight = inputs[0], layer.weight.flatten(1)
        padding = features[0, :, 2, features.shape[3] // 2] - features.mean((0, 2, 3))
        layer.bias.zero_()
        spread = torch.nn.functional.conv2d(features, layer.weight).std()
        weight -= torch.outer(weight @ padding + spread, padding) / (padding @ padding)
        logits = torch.nn.functional.conv2d(features, layer.weight).amax(1).flatten()
        best = logits.topk(len(batch) * CANDIDATES // len(branches)).values
        # So would scores that saturate.
        gain = (3.5 + torch.rand(())) / (best[0] - best[-1])
        weight *= gain
        layer.bias += yolo.logit(yolo.CONFIDENCE) - gain * best[-1] - 0.003

    hooks = [branch[-1].register_forward_hook(shift) for branch in branches]
    network(batch)
    for hook in hooks:
        hook.remove()


def make(name: str) -> Path:
    path = FOLDER / f"{name}.onnx"
    if path.exists():
        return path
    FOLDER.mkdir(parents=True, exist_ok=True)
    model = yolo.untrained(name.removesuffix("-nms").removesuffix("-end2end") + ".yaml")
    network, batch = model.model, letterboxed(pictures())
    head = network.model[-1]
    with torch.no_grad():
        fit_to(network, batch)
        for branches in (getattr(head, key, None) for key in ("cv3", "one2one_cv3")):
            if branches is not None:
                set_scores(network, branches, batch)
        for branches in (getattr(head, key, None) for key in ("cv4", "one2one_cv4")):
            for branch in branches if "-seg" in name and branches is not None else ():
                branch[-1].bias += MASK_BIAS
    network.pt_path = str(path.with_suffix(".pt"))
    nms = {"nms": True, "end2end": False}.get(name.rpartition("-")[2])
    model.export(format="onnx", opset=17, simplify=False, verbose=False, nms=nms)
    return path
