"""Accuracy against arithmetic, and mAP against pycocotools."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from harness import command, command_json, refusal
from networks import Model
from picture_models import (
    BLUE,
    GREEN,
    RED,
    colour_engine,
    fixed_answer,
    head_output,
    save_plain,
)


def test_top_1_and_top_5() -> None:
    save_plain("a.png", RED)
    Path("list.txt").write_text("".join(f"a.png {label}\n" for label in (7, 3, 2, 0)))
    how = ("--preset", "imagenet", "--task", "classify")
    call = ("eval", fixed_answer([np.arange(8)]), "--data", "list.txt", *how)
    result = command(*call, "--fail-under", 25, "--fail-under", "top-5=50")
    assert result.stdout.splitlines()[3].split() == ["3", "1", "0.00", "100.00"]
    assert result.stdout.split()[-6:] == ["samples", "4", "top-1", "25.00", "top-5", "50.00"]
    assert "scoring [####################] 100%" in result.stderr
    failed = command(*call, "--fail-under", 25.1, status=1)
    assert failed.stdout == result.stdout
    assert "top-1 is 25, which is under 25.1" in failed.stderr
    assert "top1, top5" in refusal(*call, "--fail-under", "map50=1")
    assert "for detectors" in refusal(*call, "--labels", ".")


@pytest.mark.parametrize(
    ("folders", "names"),
    [
        (("0", "1", "2"), []),
        (("ant", "bee", "cow"), []),
        (("red", "green", "blue"), ["--names", "['Red', 'Green', 'Blue']"]),
        (("n3", "n1", "n2"), ["--names", "['n3 red, scarlet', 'n1 green', 'n2 blue']"]),
    ],
)
def test_class_folders(folders: tuple[str, ...], names: list[str]) -> None:
    for folder, colour in zip(folders, (RED, GREEN, BLUE), strict=True):
        save_plain(f"val/{folder}/a.png", colour)
    save_plain(f"val/{folders[0]}/deeper/wrong.png", BLUE)
    assert command_json("eval", colour_engine(), "--data", "val", *names)["top1"] == 75


def test_too_few_folders_are_not_guessed_at() -> None:
    save_plain("val/ant/a.png", RED)
    assert "found 'ant'" in refusal("eval", colour_engine(), "--data", "val")


def test_the_order_of_folders_must_not_contradict_a_name() -> None:
    for folder, colour in zip(("cat", "dog", "emu"), (RED, GREEN, BLUE), strict=True):
        save_plain(f"val/{folder}/a.png", colour)
    call = ("eval", colour_engine(), "--data", "val", "--names")
    assert "found 'emu'" in refusal(*call, "['dog', 'cat', 'emus']")
    assert command_json(*call, "['cat', 'dog', 'emus']")["top1"] == 100


def test_coco_labels_that_do_not_suit_are_refused() -> None:
    def call(names: list[str], **size: int) -> list[object]:
        labels = {
            "images": [{"id": 1, "file_name": "a.png", **size}],
            "categories": [{"id": id_, "name": name} for id_, name in enumerate(names, 1)],
            "annotations": [{"image_id": 1, "category_id": 1, "bbox": [8, 8, 16, 16]}],
        }
        Path("labels.json").write_text(json.dumps(labels))
        output = head_output("yolov8", [(8, 8, 24, 24, 0.9, 0)])
        model = fixed_answer(output, names="['cat', 'dog', 'emu']", stride="32")
        return ["eval", model, "--data", "a.png", "--labels", "labels.json"]

    save_plain("a.png", RED, (64, 64))
    assert command_json(*call(["cats", "dog", "emu"], width=64, height=64))["map50"] == 100
    assert "no class 'emus'" in refusal(*call(["emus", "dog", "cat"]))
    assert "is 128 wide and 128 high" in refusal(*call(["cat"], width=128, height=128))


@pytest.mark.parametrize("labels", ["labels", "labels.json"])
def test_pictures_of_one_name_do_not_share_labels(labels: str) -> None:
    for split in ("train", "val"):
        save_plain(f"images/{split}/a.png", RED, (64, 64))
    Path("labels").mkdir()
    Path("labels/a.txt").write_text("0 0.25 0.25 0.25 0.25")
    coco = {
        "images": [{"id": 1, "file_name": "a.png"}],
        "categories": [{"id": 1, "name": "cat"}],
        "annotations": [{"image_id": 1, "category_id": 1, "bbox": [8, 8, 16, 16]}],
    }
    Path("labels.json").write_text(json.dumps(coco))
    output = head_output("yolov8", [(8, 8, 24, 24, 0.9, 0)])
    model = fixed_answer(output, names="['cat', 'dog', 'emu']", stride="32")
    call = ("eval", model, "--labels", labels, "--data")
    assert "both 'images/train/a.png' and 'images/val/a.png'" in refusal(*call, "images")
    assert command_json(*call, "images/val")["map50"] == 100


def test_a_repeated_row_is_one_object() -> None:
    save_plain("set/a.png", RED, (64, 64))
    model = fixed_answer(
        head_output("yolov8", [(8, 8, 24, 24, 0.9, 0)]), names="['a', 'b', 'c']", stride="32"
    )
    row = "0 0.25 0.25 0.25 0.25\n"
    outline = "0 0.125 0.125 0.375 0.125 0.375 0.375\n"
    for again in (row, "0.0 .250 0.25\t0.25 0.25\n", outline):
        Path("set/a.txt").write_text(row + again)
        assert command_json("eval", model, "--data", "set")["map50_95"] == 100
    Path("set/a.txt").write_text(row + "1" + row[1:])
    assert command_json("eval", model, "--data", "set")["map50_95"] == 50


@pytest.mark.parametrize(
    ("names", "used"),
    [
        ("['cat', 'dog', 'emu']", [1, 2]),
        ("['cat', 'dog', 'emu']", [2]),
        ("['a', 'b', 'c']", [1, 2]),
    ],
)
def test_a_category_that_only_groups_others_gets_no_boxes(names: str, used: list[int]) -> None:
    save_plain("a.png", RED, (64, 64))
    categories = [("cat", "none"), ("cat", "cat"), ("dog", "cat"), ("emu", "cat")]
    labels = {
        "images": [{"id": 0, "file_name": "a.png"}],
        "categories": [
            {"id": id_, "name": name, "supercategory": group}
            for id_, (name, group) in enumerate(categories)
        ],
        "annotations": [
            {"image_id": 0, "category_id": id_, "bbox": [20 * id_, 8, 16, 16]} for id_ in used
        ],
    }
    Path("labels.json").write_text(json.dumps(labels))
    output = head_output("yolov8", [(20, 8, 36, 24, 0.9, 0), (40, 8, 56, 24, 0.8, 1)])
    call = ("eval", fixed_answer(output, names=names, stride="32"), "--data", "a.png")
    scores = command_json(*call, "--labels", "labels.json", "--save-detections", "found.json")
    assert scores["map50_95"] == 100
    assert [box["category_id"] for box in json.loads(Path("found.json").read_text())] == [1, 2]


def painted_detector() -> Path:
    """Reads 300 boxes of 3 classes from a grey picture of 300x6 pixels."""
    model = Model()
    rows = model.add("Reshape", model.input("x", (1, 1, 300, 6)), model.integers(1, 300, 6))
    return model.save(model.add("Mul", rows, model.constant([1 / 40, 1, 1 / 40, 1, 1 / 255, 1])))


def write_data_set(crowds: bool) -> dict[str, Any]:
    """Pictures for that detector, whose boxes lie around the objects, and COCO's labels."""
    rng = np.random.default_rng(3)
    Path("images/val").mkdir(parents=True)
    categories = [{"id": id_, "name": name} for id_, name in zip((2, 5, 9), "abc", strict=True)]
    labels: dict[str, Any] = {"info": {}, "images": [], "annotations": [], "categories": categories}
    for image in range(1, 13):
        corners = rng.integers(0, 120, (6, 2))
        objects = np.hstack([corners, corners + rng.integers(30, 120, (6, 2))])
        classes = rng.choice(3, 6, p=(0.7, 0.2, 0.1))
        near = rng.integers(6, size=300)
        boxes = np.clip(objects[near] + rng.normal(0, 9, (300, 4)), 0, 239)
        pixels = np.column_stack([boxes, rng.integers(256, size=300), classes[near]])
        Image.fromarray(pixels.astype(np.uint8)).save(f"images/val/{image:03}.png")
        labels["images"].append({"id": image, "file_name": f"{image:03}.png"})
        kept = zip(objects / (40, 1, 40, 1), classes[: image % 7], strict=False)
        for (left, top, right, bottom), label in kept:
            labels["annotations"].append(
                {
                    "id": len(labels["annotations"]) + 1,
                    "image_id": image,
                    "category_id": categories[label]["id"],
                    "bbox": [left, top, right - left, bottom - top],
                    "area": (right - left) * (bottom - top),
                    "iscrowd": int(crowds and rng.random() < 0.2),
                    "segmentation": [[0, 0, 1, 1]],
                }
            )
    Path("labels.json").write_text(json.dumps(labels))
    return labels


def scored(*options: object) -> Any:
    settings = (
        "--head",
        "end-to-end",
        "--resize",
        "stretch",
        "--scale",
        1,
        "--names",
        "['a', 'b', 'c']",
    )
    return command_json("eval", painted_detector(), "--data", "images/val", *settings, *options)


@pytest.mark.parametrize("crowds", [False, True])
def test_map_is_pycocotools(crowds: bool) -> None:
    write_data_set(crowds)
    found = scored("--labels", "labels.json", "--save-detections", "found.json")
    truth = COCO("labels.json")
    peer = COCOeval(truth, truth.loadRes("found.json"), "bbox")
    peer.evaluate()
    peer.accumulate()
    peer.summarize()
    assert 5 < found["map50_95"] < found["map50"] < 95
    assert [found["map50_95"], found["map50"]] == pytest.approx(100 * peer.stats[:2], abs=1e-9)


def test_yolo_labels_score_as_coco_labels_do() -> None:
    labels = write_data_set(crowds=False)
    Path("labels/val").mkdir(parents=True)
    for each in labels["annotations"]:
        left, top, width, height = np.array(each["bbox"]) / (6, 300, 6, 300)
        numbers = [left + width / 2, top + height / 2, width, height]
        if each["id"] % 2 == 0:  # as an outline
            numbers = [left, top, left + width, top, left + width, top + height]
        with Path(f"labels/val/{each['image_id']:03}.txt").open("a", newline="\r\n") as file:
            print((2, 5, 9).index(each["category_id"]), *numbers, "\n", file=file)
    expected = scored("--labels", "labels.json")
    for found in (scored(), scored("--labels", "labels/val")):
        assert found["map50_95"] == pytest.approx(expected["map50_95"], abs=0.05)
        assert found["samples"] == 12


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.txt", "0 0.5 0.5 0.2 0.2\n3 0.5 0.5 0.2 0.2", "a.txt: line 2: expected a class from 0"),
        ("a.txt", "0 32 32 10 10", "from 0 to 1, found 32"),
        ("a.txt", "0 0,5 0,5 0,2 0,2", "found '0,5'"),
        ("a.txt", "0 0.5 0.5 0.2", "found 4 numbers"),
        ("a.txt", "", "no objects"),
        ("b.txt", "0 0.5 0.5 0.2 0.2", "no picture has labels"),
        ("a.json", "{", "a.json: not COCO JSON"),
        ("a.json", "[]", "expected COCO's 'images'"),
        ("a.json", '{"images": [{"id": 1}]}', "entry 0 of 'images': it has no 'file_name'"),
    ],
)
def test_wrong_labels_name_the_cause(name: str, text: str, cause: str) -> None:
    save_plain("set/a.png", RED)
    Path("set", name).write_text(text)
    labels = ["--labels", f"set/{name}"] if name.endswith(".json") else []
    model = fixed_answer(head_output("yolov8", []))
    assert cause in refusal("eval", model, "--data", "set", "--preset", "ultralytics", *labels)


def dog_detector(folder: str) -> tuple[object, ...]:
    save_plain(f"{folder}/a.png", RED, (64, 64))
    Path(folder.replace("images", "labels")).mkdir(parents=True)
    output = head_output("yolov8", [(8, 8, 24, 24, 0.9, 1)])
    model = fixed_answer(output, names="['cat', 'dog', 'emu']", stride="32")
    return "eval", model, "--data", folder


@pytest.mark.parametrize("folder", ["set/images", "set/images/val", "set/valid/images"])
def test_a_data_sets_own_order_of_classes_counts(folder: str) -> None:
    call = dog_detector(folder)
    Path(folder.replace("images", "labels"), "a.txt").write_text("2 0.25 0.25 0.25 0.25")
    Path("set/data.yaml").write_text("names: [emu, cat, dog]")
    assert command_json(*call, "--save-detections", "found.json")["map50_95"] == 100
    assert json.loads(Path("found.json").read_text())[0]["category_id"] == 2
    Path("set/data.yaml").write_text("names: [emu, cat, hound]")
    assert "has no 'hound'" in refusal(*call)


def test_key_points_are_not_taken_for_an_outline() -> None:
    call, labels = dog_detector("set/images"), Path("set/labels/a.txt")
    for points in (" 0.2 0.3 1" * 4, " 0.2 0.3 2" * 17):
        labels.write_text("1 0.25 0.25 0.25 0.25" + points)
        assert command_json(*call)["map50_95"] == 100
    labels.write_text(2 * ("1 0.25 0.25 0.25 0.25" + " 0.2 0.3" * 4 + "\n"))
    assert "'kpt_shape'" in refusal(*call)
    Path("set/data.yaml").write_text("names: [cat, dog, emu]\nkpt_shape: [4, 2]")
    assert command_json(*call)["map50_95"] == 100
