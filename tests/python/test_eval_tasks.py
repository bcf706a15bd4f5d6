"""Mask and OKS mAP against pycocotools; rotated mAP and mIoU against arithmetic; data.yaml."""

import base64
import io
import json
import re
from pathlib import Path

import numpy as np
import pytest
import yaml
from PIL import Image
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import tachy
from harness import command, command_json, refusal
from object_models import NAMES, random_boxes, random_segmenter, task_model
from picture_models import RED, fixed_answers, identity, noise, save_plain

pytestmark = pytest.mark.filterwarnings("ignore:__array__")
BOX = [(16, 8, 48, 24, 0.9, 1)]


def write_coco(model, label):
    """`label` makes an annotation's own keys from a prediction."""
    session, random = tachy.Session(tachy.build(model)), np.random.default_rng(5)
    images, annotations = [], []
    Path("images").mkdir()
    for index, (height, width) in enumerate([(64, 64), (90, 140), (200, 120), (77, 75)]):
        Image.fromarray(noise(height, width)).save(f"images/{index}.png")
        images.append({"id": index, "file_name": f"{index}.png", "height": height, "width": width})
        for each in session.predict(f"images/{index}.png"):
            box = [*each.box[:2], *np.subtract(each.box[2:], each.box[:2]).tolist()]
            entry = {
                "id": len(annotations) + 1,
                "image_id": index,
                "category_id": each.class_id + 1,
                "bbox": box,
            }
            entry |= {"area": box[2] * box[3] * 0.6, "iscrowd": int(random.random() < 0.15)}
            annotations.append(entry | label(each, random))
    categories = [{"id": index + 1, "name": name} for index, name in enumerate(NAMES)]
    Path("labels.json").write_text(
        json.dumps(
            {"info": {}, "images": images, "annotations": annotations, "categories": categories}
        )
    )


def assert_as_pycocotools(model, kind, key):
    ours = tachy.evaluate(model, "images", labels="labels.json", save_detections="found.json")
    truth = COCO("labels.json")
    for measure, prefix in [(kind, key), ("bbox", "")]:
        theirs = COCOeval(truth, truth.loadRes("found.json"), measure)
        theirs.evaluate()
        theirs.accumulate()
        theirs.summarize()
        assert 0.05 < theirs.stats[0] < 0.99 or measure == "bbox"
        assert [ours[prefix + "map50_95"], ours[prefix + "map50"]] == pytest.approx(
            100 * theirs.stats[:2], abs=1e-9
        )


def test_mask_map_is_that_of_pycocotools():
    def label(found, random):
        kind = random.integers(3)
        if kind == 0:
            left, top, right, bottom = found.box
            outline = np.array([left, top, right, top, right, bottom, left, bottom])
            return {"segmentation": [(outline + random.normal(0, 2, 8)).tolist() for _ in range(2)]}
        mask = np.asfortranarray(np.roll(found.mask, random.integers(3), 1))
        edges = np.flatnonzero(np.diff(np.r_[False, mask.ravel("F")]))
        counts = (
            coco_mask.encode(mask)["counts"].decode()
            if kind == 1
            else np.diff(np.r_[0, edges, mask.size]).tolist()
        )
        return {"segmentation": {"size": mask.shape, "counts": counts}}

    model = random_segmenter(np.random.default_rng(4))[0]
    write_coco(model, label)
    assert_as_pycocotools(model, "segm", "mask_")


def test_oks_map_is_that_of_pycocotools():
    def label(found, random):
        seen = random.integers(0, 3, 17) * (random.random() > 0.2)
        points = np.c_[
            found.keypoints[:, :2] + random.normal(0, random.uniform(0.5, 6), (17, 2)), seen
        ]
        return {"keypoints": points.ravel().tolist(), "num_keypoints": int(np.count_nonzero(seen))}

    random = np.random.default_rng(6)
    model = task_model(
        "pose",
        random_boxes(random, 80),
        (random.random((80, 17, 3)) * [64, 64, 1]).reshape(80, -1),
        "end-to-end",
    )
    write_coco(model, label)
    assert_as_pycocotools(model, "keypoints", "pose_")


def data_set(*lines, root="set", **keys):
    save_plain(f"{root}/images/val/a.png", RED, (64, 64))
    Path(f"{root}/labels/val").mkdir(parents=True, exist_ok=True)
    Path(f"{root}/labels/val/a.txt").write_text("\n".join(lines))
    Path(f"{root}/data.yaml").write_text(yaml.dump({"val": "images/val", "names": NAMES} | keys))
    return f"{root}/data.yaml"


def test_rotated_map_is_on_the_overlap_of_gaussians():
    # Moved by d along its width w, a box has the Bhattacharyya distance 1.5 (d / w)^2.
    assert 0.7 < 1 - np.sqrt(1 - np.exp(-1.5 * (7 / 32) ** 2)) < 0.75
    turn = np.array([[np.cos(0.4), np.sin(0.4)], [-np.sin(0.4), np.cos(0.4)]])
    corners = (np.array([[-16, -8], [16, -8], [16, 8], [-16, 8]]) + np.array([7, 0])) @ turn + 32
    data = data_set("1 " + " ".join(map(str, corners.ravel() / 64)))
    model = task_model("obb", [(16, 24, 48, 40, 0.9, 1)], [[0.4]])
    scores = tachy.evaluate(model, data)
    # Five thresholds of ten, each with the 99.5 that Ultralytics gives a perfect curve.
    assert (scores["map50"], scores["map50_95"]) == pytest.approx((99.5, 49.75))
    assert "no rotated boxes" in refusal("eval", model, "--data", data, "--protocol", "coco")


@pytest.mark.parametrize(("protocol", "perfect"), [("coco", 100), ("ultralytics", 99.5)])
def test_saved_text_scores_perfectly(protocol, perfect):
    boxes = [*BOX, (8, 32, 56, 60, 0.8, 2)]
    for make, key in [
        (
            lambda: task_model("segment", boxes, [[1], [1]], output1=np.ones((1, 1, 16, 16))),
            "mask_map50_95",
        ),
        (lambda: task_model("pose", boxes, [[20, 10, 0.9, 30, 20, 0.9]] * 2), "pose_map50_95"),
    ]:
        data = data_set(root=key)
        command("run", make(), data, "--save-txt", f"{key}/saved")
        assert tachy.evaluate("model.onnx", data, labels=f"{key}/saved", protocol=protocol)[
            key
        ] == pytest.approx(perfect)


BOX_LINE = "1 0.5 0.25 0.5 0.25"


@pytest.mark.parametrize(
    ("task", "line", "cause"),
    [
        ("segment", BOX_LINE, "hold only boxes"),
        ("segment", BOX_LINE + " 0.5 0.2 2", "hold key points"),
        ("pose", BOX_LINE, "hold only boxes"),
        ("pose", "1 0.1 0.1 0.9 0.1 0.9 0.9 0.1 0.9", "labels of another task"),
        ("obb", BOX_LINE, "four corners"),
        ("obb", "1 0.1 0.1 0.9 0.1 0.9 0.9", "an outline of 3 points"),
    ],
)
def test_labels_of_another_task_are_named(task, line, cause):
    others = {"output1": np.ones((1, 1, 16, 16))} if task == "segment" else {}
    model = task_model(task, BOX, [[9, 9, 1] if task == "pose" else [1]], **others)
    assert cause in refusal("eval", model, "--data", data_set(line))
    if task != "obb" and line == BOX_LINE:
        assert (
            command_json("eval", model, "--data", "set/data.yaml", "--task", "detect")["map50_95"]
            == 100
        )


def semantic_model():
    """Its left half is the class 0, and its right half the class 1."""
    scores = np.zeros((1, 3, 64, 64))
    scores[:, 1, :, 32:] = 1
    tachy.build(fixed_answers(out=scores), task="semantic", scale=1, names=NAMES).save("a.engine")
    return "a.engine"


@pytest.mark.parametrize("mode", ["L", "P", "RGB", "I;16", "mapped"])
def test_miou(mode):
    labels = np.zeros((64, 64), np.uint8)
    labels[:, 16:], labels[:, 56:], labels[:8] = 1, 2, 255
    keys = {"label_mapping": {7: 0, 8: 1, 9: 2, 6: "ignore_label"}} if mode == "mapped" else {}
    data = data_set(**keys)
    Path("set/masks/val").mkdir(parents=True)
    image = Image.fromarray(
        labels + 7 if keys else labels.astype(np.uint16) if mode == "I;16" else labels
    )
    if mode == "P":
        image.putpalette(noise(768).tobytes())
    (image.convert("RGB") if mode == "RGB" else image).save("set/masks/val/a.png")
    scores = tachy.evaluate(semantic_model(), data)
    assert [each["iou"] for each in scores["classes"]] == pytest.approx(
        [100 * 16 / 32, 100 * 24 / 48, 0]
    )
    assert (scores["miou"], scores["pixel_accuracy"]) == pytest.approx((100 / 3, 100 * 40 / 64))


def test_masks_that_cannot_be_right_are_refused():
    call = ("eval", semantic_model(), "--data", data_set(BOX_LINE))
    assert "labels are of objects" in refusal(*call)
    for colour, size, cause in [
        (RED, (64, 64), "found colours"),
        ((3, 3, 3), (64, 64), "found 3"),
        ((0, 0, 0), (8, 8), "8 wide"),
    ]:
        save_plain("set/masks/val/a.png", colour, size)
        assert cause in refusal(*call)


def test_black_and_white_masks_are_two_classes():
    model, data = (
        fixed_answers(out=np.where(np.arange(64) < 32, 0.0, 255) * np.ones((1, 1, 64, 64))),
        data_set(names=["road"]),
    )
    Path("set/masks/val").mkdir(parents=True)
    Image.fromarray(np.tile(np.uint8(np.arange(64) >= 32) * 255, (64, 1))).save(
        "set/masks/val/a.png"
    )
    scores = tachy.evaluate(model, data, task="semantic", scale=1, names=["road"])
    assert [(each["name"], each["iou"]) for each in scores["classes"]] == [
        ("background", 100),
        ("road", 100),
    ]


def detector():
    tachy.build(
        task_model("pose", [*BOX, (8, 32, 56, 60, 0.8, 2)], np.full((2, 2), 9)), task="detect"
    ).save("a.engine")
    return "a.engine"


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"path": "."},
        {"path": "set"},
        {"path": "/content/moved", "download": "raise SystemExit"},
        {"val": "../images/val"},
        {"val": ["images\\val"]},
        {"val": "list.txt"},
        {"val": None, "validation": "images/val"},
    ],
)
def test_data_yaml_as_it_is_found(keys):
    data = data_set(BOX_LINE, **keys)
    Path("set/list.txt").write_text("./images/val/a.png\n")
    assert command_json("eval", detector(), "--data", data)["map50_95"] == 100


def test_a_split_that_is_not_there_is_named():
    call = ("eval", detector(), "--data")
    assert "no pictures under 'test'" in refusal(*call, data_set(BOX_LINE), "--split", "test")
    assert "set/images/gone" in refusal(*call, data_set(BOX_LINE, val="images/gone"))
    assert "--split" in refusal(*call, "set/images", "--split", "val")


def test_calibration_takes_the_training_split():
    data = data_set(train="images/train")
    Path("set/images/train").mkdir()
    for index in range(4):
        Image.fromarray(noise(8, 8, 3, seed=index)).save(f"set/images/train/{index}.png")
    model = identity((1, 3, 8, 8))
    engines = [
        tachy.build(model, scale=1, precision="int8", calibration=place).serialize()
        for place in (data, "set/images/train")
    ]
    assert engines[0] == engines[1]


def test_table_confusion_and_page():
    data = data_set(BOX_LINE, "0 0.5 0.72 0.75 0.44", "0 0.05 0.05 0.1 0.1")
    call = ("eval", detector(), "--data", data, "--names", "['cat', 'dog', '<b>']")
    table = command(*call, "--html", "page.html").stdout.splitlines()
    assert [line.split()[:2] + line.split()[-1:] for line in table[1:3]] == [
        ["cat", "2", "0.00"],
        ["dog", "1", "100.00"],
    ]
    cells = {
        (cell["labelled"], cell["predicted"]): cell["count"]
        for cell in command_json(*call)["confusion"]
    }
    assert cells == {(0, None): 1, (0, 2): 1, (1, 1): 1}
    page = Path("page.html").read_text()
    assert page.count("<polyline") == 3
    assert "&#60;b&#62;" in page
    assert "1 missed, 1 wrong" in page
    pictures = re.findall(r'src="data:image/jpeg;base64,([^"]+)"', page)
    assert [
        Image.open(io.BytesIO(base64.b64decode(text, validate=True))).size for text in pictures
    ] == [(64, 64)] * 2
    assert command_json(*call, "--classes", "dog", "--html", "page.html")["map50_95"] == 100
