"""Holds Tachy's predictions and metrics against Ultralytics' own, on seeded exports of each task.

For predictions, both run the same ONNX file. The labels are the model's own predictions, moved and
thinned out at random, so that the metrics lie well between 0 and 100. The exit status is 1 if a
target is missed.
"""

import argparse
import json
import sys
import tempfile
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

import tachy
import task_models
import yolo

MOST_PIXELS = 1.0
LEAST_MASK_AGREEMENT = 0.995
MOST_METRIC_POINTS = 0.1
IOU = 0.45


@dataclass
class Agreement:
    objects: int = 0
    unmatched: int = 0
    pixels: float = 0  # The largest error of a corner or a key point.
    masks: float = 1  # The least share of pixels that agree, within a mask's box.
    points: float = 0  # The largest error of a metric.

    def meets_targets(self) -> bool:
        return (
            self.objects > 0
            and self.unmatched == 0
            and self.pixels <= MOST_PIXELS
            and self.masks >= LEAST_MASK_AGREEMENT
            and self.points <= MOST_METRIC_POINTS
        )


def write_pictures(folder: Path) -> list[Path]:
    folder.mkdir(parents=True)
    for index, picture in enumerate(task_models.pictures()):
        cv2.imwrite(str(folder / f"{index}.png"), picture)
    return sorted(folder.iterdir())


def corners_of(found: tachy.Prediction) -> NDArray[np.float64]:
    """In the order of Ultralytics' own."""
    left, top, right, bottom = found.box or (0, 0, 0, 0)
    if found.angle is None:
        return np.array([[left, top], [right, bottom]])
    cos, sin = np.cos(found.angle), np.sin(found.angle)
    half = np.array([[1, 1], [1, -1], [-1, -1], [-1, 1]]) * [right - left, bottom - top] / 2
    return np.asarray(half @ [[cos, sin], [-sin, cos]] + [(left + right) / 2, (top + bottom) / 2])


def compare_objects(ours: list[tachy.Prediction], theirs: Any, agreement: Agreement) -> None:
    boxes = theirs.boxes if theirs.obb is None else theirs.obb
    corners = boxes.xyxy.reshape(-1, 2, 2) if theirs.obb is None else boxes.xyxyxyxy
    # An untrained YOLO26 turns the odd box inside out, and Tachy drops those.
    sound = np.flatnonzero((boxes.xywh if theirs.obb is None else boxes.xywhr)[:, 2:4].amin(1) >= 0)
    agreement.objects += len(sound)
    agreement.unmatched += abs(len(sound) - len(ours))
    for index in sound:
        # Boxes that are clipped to one place differ in their scores.
        errors = [
            (
                np.abs(corners_of(each) - corners[index].numpy()).max()
                + 100 * abs(each.score - float(boxes.conf[index])),
                place,
            )
            for place, each in enumerate(ours)
            if each.class_id == boxes.cls[index]
        ]
        if not errors:
            agreement.unmatched += 1
            continue
        found = ours[min(errors)[1]]
        error = np.abs(corners_of(found) - corners[index].numpy()).max()
        if found.keypoints is not None:
            error = max(error, np.abs(found.keypoints - theirs.keypoints.data[index].numpy()).max())
        agreement.pixels = max(agreement.pixels, float(error))
        if found.mask is not None:
            wrong = np.count_nonzero(found.mask != theirs.masks.data[index].numpy())
            area = np.prod(np.diff(corners_of(found), axis=0) + 1)
            agreement.masks = min(agreement.masks, float(1 - wrong / area))


def class_map(found: list[tachy.Prediction]) -> NDArray[np.uint8]:
    maps = [each.mask * np.uint8(each.class_id) for each in found if each.mask is not None]
    return np.asarray(np.max(maps, axis=0))


def label_of(found: tachy.Prediction, size: NDArray[Any], random: np.random.Generator) -> str:
    corners = corners_of(found)
    spread = random.uniform(0, 0.06) * np.ptp(corners, axis=0).min()
    if found.mask is not None:
        hull = cv2.convexHull(cv2.findNonZero(found.mask.view(np.uint8))).reshape(-1, 2)
        corners = hull if len(hull) > 3 else corners[[0, 0, 1, 1]]
    corners = np.clip((corners + random.normal(0, spread, corners.shape)) / size, 0, 1)
    if len(corners) == 2:
        corners = np.array([corners.mean(axis=0), np.ptp(corners, axis=0)])
    numbers = list(corners.flat)
    if found.keypoints is not None:
        points = np.clip((found.keypoints[:, :2] + random.normal(0, spread, (17, 2))) / size, 0, 1)
        numbers += np.c_[points, random.integers(0, 3, 17)].flat
    return " ".join(f"{number:.6g}" for number in [found.class_id, *numbers])


def write_labels(picture: Path, found: list[tachy.Prediction], is_semantic: bool) -> None:
    random = np.random.default_rng(0)
    folder = picture.parents[2] / ("masks" if is_semantic else "labels") / "val"
    folder.mkdir(parents=True, exist_ok=True)
    if is_semantic:
        cv2.imwrite(str(folder / picture.name), np.roll(class_map(found), 3, axis=1))
        return
    size = np.array(tachy.read_picture(picture).shape[1::-1])
    whole: list[tachy.Prediction] = []
    taken = np.zeros(size[::-1], bool)
    for each in found:
        corners = corners_of(each)
        # A clipped rotated box has no one smallest rectangle, and labelled masks do not overlap.
        if np.ptp(corners, axis=0).min() < 4 or np.any((corners < 0) | (corners > size)):
            continue
        if each.mask is None or taken[each.mask].mean() < 0.1:
            whole.append(each)
            taken |= False if each.mask is None else each.mask
    lines = [label_of(each, size, random) + "\n" for each in whole if random.random() < 0.8]
    (folder / f"{picture.stem}.txt").write_text("".join(lines))


def outputs_of(engine: tachy.Engine) -> AbstractContextManager[object]:
    """Gives Ultralytics Tachy's outputs, since rounding errors would reorder faint boxes."""
    session = tachy.Session(engine)

    def run(_backend: object, batch: torch.Tensor) -> Any:
        return list(session.run({"images": batch.numpy()}).values())

    return mock.patch("ultralytics.nn.backends.onnx.ONNXBackend.forward", run)


def compare_metrics(engine: tachy.Engine, peer: Any, folder: Path) -> float:
    data = folder / "data.yaml"
    keys = {"train": "images/val", "val": "images/val", "names": dict(peer.names)}
    data.write_text(json.dumps(keys | ({"kpt_shape": [17, 3]} if peer.task == "pose" else {})))
    # Ultralytics' rotated NMS takes memory for each pair of candidates.
    least = 0.2 if peer.task == "obb" else None
    ours = tachy.evaluate(engine, data, protocol="ultralytics", confidence=least)
    with outputs_of(engine):
        theirs = peer.val(
            data=data, conf=least, plots=False, verbose=False, workers=0, project=folder
        )
    if peer.task == "semantic":
        pairs = {"miou": theirs.miou, "pixel_accuracy": theirs.pixel_accuracy}
    else:
        pairs = {"map50_95": theirs.box.map, "map50": theirs.box.map50}
        pairs |= {"precision": theirs.box.mp, "recall": theirs.box.mr}
    for task, key, name in (("segment", "mask", "seg"), ("pose", "pose", "pose")):
        if peer.task == task:
            further = getattr(theirs, name)
            pairs |= {f"{key}_map50_95": further.map, f"{key}_map50": further.map50}
    return float(max(abs(ours[key] - 100 * value) for key, value in pairs.items()))


def check(model: Path, folder: Path) -> Agreement:
    engine, peer = tachy.build(model), yolo.untrained(str(model))
    session, agreement = tachy.Session(engine), Agreement()
    for picture in write_pictures(folder / "images" / "val"):
        theirs = peer.predict(picture, iou=IOU, retina_masks=True, verbose=False)[0]
        ours = session.predict(picture)
        if peer.task == "semantic":
            agreement.objects += len(ours)
            share = np.mean(class_map(ours) == theirs.semantic_mask.data.numpy())
            agreement.masks = min(agreement.masks, float(share))
        else:
            compare_objects(ours, theirs, agreement)
        write_labels(picture, ours, peer.task == "semantic")
    agreement.points = compare_metrics(engine, peer, folder)
    return agreement


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=task_models.NAMES)
    options = parser.parse_args()

    results = {}
    for name in options.models:
        with tempfile.TemporaryDirectory() as folder:
            results[name] = check(task_models.make(name), Path(folder))
    print("| model | objects | unmatched | largest error, pixels | masks agree | metrics differ |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, one in results.items():
        print(
            f"| {name} | {one.objects} | {one.unmatched} | {one.pixels:.3f} | "
            f"{one.masks:.2%} | {one.points:.3f} |"
        )
    sys.exit(not all(one.meets_targets() for one in results.values()))


if __name__ == "__main__":
    main()
