"""Masks, key points, rotated boxes and semantic segmentation, against arithmetic and OpenCV."""

from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco_mask

import tachy
from harness import command, command_json, refusal
from networks import Model
from object_models import NAMES, class_map_of, random_segmenter, task_model
from picture_models import RED, colour_classifier, fixed_answers, noise, save_plain

pytestmark = pytest.mark.filterwarnings("ignore:__array__")


def predict(model, size=(64, 64), **options):
    build = {key: options.pop(key) for key in list(options) if key not in ("classes", "iou")}
    return tachy.Session(tachy.build(model, **build)).predict(noise(*size), **options)


# Height and width, the factor at which the padding is whole cells, and the cells that are left.
@pytest.mark.parametrize(
    ("size", "factor", "kept"),
    [
        ((64, 64), 1, np.s_[:, :]),
        ((100, 200), 1, np.s_[4:12, :]),
        ((120, 128), 2, np.s_[1:31, :]),
        ((192, 150), 4, np.s_[:, 7:57]),
        ((32, 19), 4, np.s_[:, 13:51]),
    ],
)
def test_masks_are_interpolated_in_two_steps_as_in_ultralytics(size, factor, kept):
    model, prototypes, coefficients = random_segmenter(np.random.default_rng(0), head="end-to-end")
    engine = tachy.build(model)
    scores = tachy.Session(engine).run({"images": np.zeros((1, 3, 64, 64), np.float32)})["output0"][
        0, :, 4
    ]
    found = predict(model, size)
    assert len(found) > 6
    for each in found:
        logits = np.tensordot(
            coefficients[np.flatnonzero(scores == np.float32(each.score))[0]], prototypes, 1
        )
        logits = cv2.resize(cv2.resize(logits, None, fx=factor, fy=factor)[kept], size[::-1])
        y, x = np.mgrid[: size[0], : size[1]]
        left, top, right, bottom = each.box
        expected = (logits > 0) & (x >= left) & (x < right) & (y >= top) & (y < bottom)
        assert not np.any((each.mask != expected) & (np.abs(logits) > 1e-4))


@pytest.mark.parametrize("head", ["yolov5", "yolov8", "end-to-end"])
def test_an_object_with_an_empty_mask_is_dropped(head):
    boxes = [(8, 8, 24, 24, 0.9, 0), (32, 32, 48, 60, 0.8, 1)]
    model = task_model("segment", boxes, [[-1, 0], [1, 0]], head, output1=np.ones((1, 2, 16, 16)))
    (dog,) = predict(model)
    assert (dog.name, dog.mask.sum()) == ("dog", 16 * 28)
    assert [(each.name, each.mask) for each in predict(model, task="detect")] == [
        ("cat", None),
        ("dog", None),
    ]
    tachy.build(model, task="detect").save("boxes.engine")
    assert len(tachy.Session(tachy.load("boxes.engine")).predict(noise(64, 64))) == 2


def test_masks_outlive_the_next_picture_and_their_session():
    session = tachy.Session(tachy.build(random_segmenter(np.random.default_rng(1))[0]))
    expected = [each.mask.copy() for each in session.predict(noise(64, 64))]
    for each in session.predict(noise(64, 64)):
        each.mask[:] = True  # Its memory serves a later mask.
    kept = session.predict(noise(64, 64))
    session.predict(noise(64, 64), classes=0)
    del session
    np.testing.assert_array_equal([each.mask for each in kept], expected)


def test_a_segmenter_without_prototypes_is_not_taken_for_a_detector():
    model = task_model("segment", [(8, 8, 24, 24, 0.9, 0)], [[1, 0]])
    assert "mask prototypes" in command("build", model, "-o", "a.engine").stderr


def test_json_holds_masks_as_coco_does():
    model = random_segmenter(np.random.default_rng(2))[0]
    Image.fromarray(noise(90, 130)).save("a.png")
    (picture,) = command_json("run", model, "a.png")["pictures"]
    assert picture["task"] == "segment"
    for entry, each in zip(picture["predictions"], predict(model, (90, 130)), strict=True):
        encoded = coco_mask.encode(np.asfortranarray(each.mask))
        assert entry["mask"] == {"size": [90, 130], "counts": encoded["counts"].decode()}
        assert entry["area"] == each.mask.sum()


@pytest.mark.parametrize("head", ["yolov5", "yolov8", "end-to-end"])
@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ([10, 20, 0.9, 70, 40, 0.1], [[20, 8, 0.9], [128, 48, 0.1]]),
        ([10, 20, 30, 40, 50, 24], [[20, 8, 1], [60, 48, 1], [100, 16, 1]]),
    ],
)
def test_key_points_are_in_the_pictures_pixels(head, fields, expected):
    model = task_model("pose", [(8, 20, 24, 40, 0.9, 2)], [fields], head)
    (bear,) = predict(model, (64, 128))
    np.testing.assert_allclose(bear.keypoints, expected, atol=1e-4)
    (picture,) = command_json("run", model, save_plain("a.png", RED, (128, 64)))["pictures"]
    np.testing.assert_allclose(picture["predictions"][0]["keypoints"], expected, atol=1e-4)


@pytest.mark.parametrize("head", ["yolov8", "end-to-end"])
def test_a_rotated_box_is_not_clipped(head):
    model = task_model("obb", [(-4, 24, 36, 32, 0.9, 1)], [[0.5]], head)
    (dog,) = predict(model, (64, 128))
    assert (*dog.box, dog.angle) == pytest.approx((-8, 16, 72, 32, 0.5))
    (picture,) = command_json("run", model, save_plain("a.png", RED, (128, 64)))["pictures"]
    corners = cv2.boxPoints(((32, 24), (80, 16), np.degrees(0.5)))
    np.testing.assert_allclose(
        sorted(picture["predictions"][0]["corners"]), sorted(corners.tolist()), atol=1e-3
    )
    assert "--task obb" in refusal("run", model, "a.png", "--task", "detect")


def test_rotated_nms_knows_the_angle():
    boxes = [(8, 28, 56, 36, score, 0) for score in (0.9, 0.8, 0.7)]
    found = predict(task_model("obb", boxes, [[0], [0.05], [np.pi / 2]]))
    assert [each.score for each in found] == pytest.approx([0.9, 0.7])


def test_undoing_a_stretch_turns_a_rotated_box():
    model = task_model("obb", [(12, 30, 52, 34, 0.9, 0)], [[np.pi / 4]])
    (found,) = predict(model, (64, 192), resize="stretch")
    assert found.angle == pytest.approx(np.arctan2(1, 3))
    assert found.box[2] - found.box[0] == pytest.approx(40 * np.sqrt(5))


@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize("size", [(64, 64), (50, 171), (9, 7)])
def test_semantic_scores_are_interpolated_before_the_best_is_taken(channels_last, size):
    scores = np.random.default_rng(3).normal(size=(16, 16, 5))
    model = fixed_answers(out=(scores if channels_last else scores.transpose(2, 0, 1))[None])
    found = predict(model, size, task="semantic", preset="imagenet")
    resized = np.dstack([cv2.resize(scores[..., channel], size[::-1]) for channel in range(5)])
    np.testing.assert_array_equal(class_map_of(found), resized.argmax(2))
    assert [each.score for each in found] == pytest.approx(
        sorted((each.mask.mean() for each in found), reverse=True)
    )
    assert all(each.box is None for each in found)


@pytest.mark.parametrize(
    ("low", "high", "shape"),
    [(0, 255, (1, 1, 64, 64)), (0.4, 0.6, (1, 1, 64, 64)), (0, 1, (1, 64, 64))],
)
def test_a_lone_channel_is_the_second_of_two_classes(low, high, shape):
    scores = np.where(np.arange(64) < 16, high, low) * np.ones(shape)
    found = predict(fixed_answers(out=scores), task="semantic", scale=1, names=["road"])
    assert [(each.name, each.score) for each in found] == [("background", 0.75), ("road", 0.25)]


def brightness(low, high, *steps, channels=1):
    """A convolution that gives `low` for black and `high` for white, and then the steps."""
    model = Model()
    weights = model.constant(np.full((channels, 3, 1, 1), (high - low) / 3))
    value = model.add(
        "Conv", model.input("images", (1, 3, 16, 16)), weights, model.constant([low] * channels)
    )
    for step in steps:
        if step == "Resize":
            value = model.add(step, value, "", model.constant([1, 1, 4, 4]), mode="cubic")
        else:
            value = model.add(step, value, *[model.constant(255)] * (step == "Mul"))
    return model.save(value)


def shares_of(model):
    picture = np.zeros((64, 64), np.uint8)
    picture[:, :16] = 255
    engine = tachy.build(model, task="semantic", scale="1/255")
    return {each.class_id: each.score for each in tachy.Session(engine).predict(picture)}


def test_the_graph_says_whether_a_lone_channel_holds_logits():
    assert shares_of(brightness(-3, 3)) == {0: 0.75, 1: 0.25}
    assert shares_of(brightness(0.05, 0.35)) == {1: 1}
    assert shares_of(brightness(-9, 9, "Sigmoid", "Resize")) == {0: 0.75, 1: 0.25}
    for steps in [("Sigmoid", "Mul"), ("Relu",)]:
        with pytest.raises(tachy.Error, match="no probability"):
            shares_of(brightness(-3, 3.3, *steps))
    with pytest.raises(tachy.Error, match="several classes or none"):
        shares_of(brightness(-3, 3, "Sigmoid", channels=3))


def test_one_of_several_maps_is_never_picked_by_its_place():
    first, second = np.eye(2)[:, None, :, None, None] * np.ones((16, 16))
    options = {"task": "semantic", "scale": 1}
    assert predict(fixed_answers(aux=first, out=second), **options)[0].class_id == 1
    with pytest.raises(tachy.Error, match="'a', 'b'; set 'answers-from'"):
        predict(fixed_answers(a=first, b=second), **options)
    assert predict(fixed_answers(a=first, b=second), answers_from="b", **options)[0].class_id == 1
    with pytest.raises(tachy.Error, match="--preset imagenet"):
        predict(fixed_answers(out=first), task="semantic", preset="torchvision")


def test_a_map_of_classes_loses_its_padding():
    classes = np.full((1, 64, 64), 2)
    classes[:, 16:48, :16], classes[:, 16:48, 16:] = 0, 1
    options = {"task": "semantic", "preset": "ultralytics", "names": NAMES}
    found = predict(fixed_answers(out=classes), (100, 200), **options)
    assert [(each.name, each.score) for each in found] == [("dog", 0.75), ("cat", 0.25)]
    assert [
        each.name for each in predict(fixed_answers(out=classes), classes="bear", **options)
    ] == ["bear"]
    with pytest.raises(tachy.Error, match="gives class 5"):
        predict(fixed_answers(out=classes + 5), **options)


def test_classes_are_filtered_before_the_limit():
    boxes = [
        (4 + 20 * index, 4, 20 + 20 * index, 20, 0.9 - index / 10, index) for index in range(3)
    ]
    model, picture = task_model("pose", boxes, np.full((3, 2), 9)), save_plain("a.png", RED)
    for words, expected in [
        (["bear"], ["bear"]),
        (["2, Dog"], ["dog"]),
        (["2", "--classes", "0"], ["cat"]),
    ]:
        (found,) = command_json("run", model, picture, "--max-boxes", 1, "--classes", *words)[
            "pictures"
        ]
        assert [each["name"] for each in found["predictions"]] == expected
    assert "no class 'cow'" in refusal("run", model, picture, "--classes", "cow")
    assert "no class '3'" in refusal("run", model, picture, "--classes", "3")


def test_yolo_text_has_each_tasks_form():
    picture, box = save_plain("a.png", RED, (64, 64)), [(16, 8, 48, 24, 0.75, 1)]
    rectangle = [0.25, 0.125, 0.75, 0.125, 0.75, 0.375, 0.25, 0.375]
    for make, expected in [
        (lambda: task_model("pose", box, [[16, 32, 0.9]]), [0.5, 0.25, 0.5, 0.25, 0.25, 0.5, 2]),
        (lambda: task_model("obb", box, [[0]]), rectangle),
        (lambda: task_model("segment", box, [[1]], output1=np.ones((1, 1, 16, 16))), rectangle),
    ]:
        command("run", make(), picture, "--save-txt", "labels")
        assert np.loadtxt("labels/a.txt").tolist() == [1, *expected]
    command(
        "run", "model.onnx", picture, "--save-txt", "labels", "--task", "detect", "--save-scores"
    )
    assert np.loadtxt("labels/a.txt").tolist() == [1, 0.5, 0.25, 0.5, 0.25, 0.75]


def test_yolo_text_never_replaces_labels():
    call = (
        "run",
        task_model("obb", [(16, 8, 48, 24, 0.75, 1)], [[0]]),
        save_plain("a.png", RED),
        "--save-txt",
        "out",
    )
    command(*call)
    Path("out/a.txt").write_text("2 0.5 0.5 0.1 0.1\n")
    assert "was changed since" in refusal(*call)
    assert Path("out/a.txt").read_text() == "2 0.5 0.5 0.1 0.1\n"


@pytest.mark.parametrize("batch", [1, 3, "n"])
def test_a_list_gives_what_each_picture_gives(batch):
    session = tachy.Session(tachy.build(colour_classifier(batch), scale="1/255", task="classify"))
    arrays = [noise(5 + index, 9, 3, seed=index) for index in range(11)]
    Image.fromarray(arrays[1]).save("a.png")
    given = [
        arrays[0],
        "a.png",
        cv2.imencode(".png", arrays[2][..., ::-1])[1].tobytes(),
        *arrays[3:],
    ]
    for together, array in zip(session.predict(given, order="rgb"), arrays, strict=True):
        alone = session.predict(array, order="rgb")
        assert [each.score for each in together] == pytest.approx([each.score for each in alone])
    assert session.predict([]) == []
    session.predict(arrays[:4], order="rgb")
    assert session.output_shapes()["logits"][0] == (4 if batch == "n" else batch)
    with pytest.raises(tachy.Error, match="picture 1 of the list: not a JPEG"):
        session.predict(["a.png", b"text"])


def test_a_batch_that_is_dynamic_only_in_name_runs_one_by_one():
    model = Model()
    means = model.add("GlobalAveragePool", model.input("x", ("n", 3, 8, 8)))
    path = model.save(model.add("Reshape", means, model.integers(1, 3)))
    session = tachy.Session(tachy.build(path, scale="1/255", task="classify"))
    pictures = [save_plain(f"{index}.png", tuple(np.roll(RED, index))) for index in range(3)]
    assert [found[0].class_id for found in session.predict(pictures)] == [0, 1, 2]


@pytest.mark.parametrize("extra", [0, 1])
def test_the_imagenet_preset_knows_its_classes(extra):
    model = fixed_answers(logits=np.eye(1000 + extra)[None, 207 + extra] * 9)
    assert predict(model, preset="imagenet")[0].name == "golden retriever"
    save_plain("val/n02099601/a.png", RED)
    save_plain("val/n01440764/a.png", RED)
    assert tachy.evaluate(model, "val", preset="imagenet")["top1"] == 50
