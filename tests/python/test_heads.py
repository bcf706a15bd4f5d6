"""Detectors of other families than Ultralytics'. Each finds a bear at 16, 24, 48, 40 of 64x64."""

import json
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto

import tachy
from harness import command, refusal
from networks import Model
from picture_models import RED, fixed_answers, noise, save_plain

BOX = [16, 24, 48, 40]
CENTRED = [32, 32, 32, 16]
LETTERBOXED, STRETCHED = (32, 16, 96, 48), (32, 24, 96, 40)


def rows(count, *first, fill=0.0):
    table = np.full((1, count, len(first[0])), fill)
    table[0, : len(first)] = first
    return table


def constant_outputs(inputs=(), element=TensorProto.FLOAT, **outputs):
    """Unlike `fixed_answers`, it keeps their types, and needs no axis for the batch."""
    model = Model()
    images = model.add("Cast", model.input("images", (1, 3, 64, 64), element), to=TensorProto.FLOAT)
    for name, shape in inputs:
        model.input(name, shape)
    zero = model.add("Mul", model.add("ReduceMean", images, keepdims=0), model.constant(0))
    for name, values in outputs.items():
        is_whole = np.asarray(values).dtype.kind == "i"
        model.add(
            "Cast",
            model.add("Add", zero, model.constant(values)),
            to=TensorProto.INT64 if is_whole else TensorProto.FLOAT,
            name=name,
        )
    return model.save(*outputs)


def yolox_rows(is_decoded):
    table = np.zeros((1, 84, 8))
    if is_decoded:
        table[0, :, :4] = [
            (*(np.array(cell[::-1]) + 0.5) * stride, 8, 8)
            for stride in (8, 16, 32)
            for cell in np.ndindex(64 // stride, 64 // stride)
        ]
    # The cell (1, 1) of the stride 16, and the picture is in the top half.
    table[0, 64 + 5] = [*([32, 16, 32, 16] if is_decoded else [1, 0, np.log(2), 0]), 0.9, 0, 0, 1]
    return table


def detr_logits():
    logits = np.tile([0.0, 0, 0, 9], (1, 20, 1))
    logits[0, 0] = np.log([0.02, 0.03, 0.9, 0.05])
    return logits


SIGMOID_LOGITS = rows(20, [-9, -9, np.log(9)], fill=-9.0)
SHARES = rows(20, np.divide(CENTRED, 64))
SCORES, CLASSES = np.array([[0.9, 0.8]]), np.array([[2, 1]])
LAYOUTS = {
    "yolox": ("yolox", LETTERBOXED, {"output": yolox_rows(is_decoded=False)}),
    "decoded yolox": ("yolox", LETTERBOXED, {"output": yolox_rows(is_decoded=True)}),
    "deepstream": (
        "deepstream",
        LETTERBOXED,
        {"output": rows(84, [17, 24, 48, 40, 0.8, 2], [*BOX, 0.9, 2])},
    ),
    "earlier deepstream": (
        "deepstream",
        LETTERBOXED,
        {
            "boxes": rows(84, CENTRED, CENTRED),
            "scores": rows(84, [0.9], [0.8]),
            "classes": rows(84, [2], [2]),
        },
    ),
    "yolov7": ("yolov7", LETTERBOXED, {"output": [[0, *BOX, 2, 0.9]]}),
    "an NMS plugin": (
        "yolov7",
        LETTERBOXED,
        {"num_dets": [[1]], "a": rows(2, BOX, BOX), "b": SCORES, "c": CLASSES},
    ),
    "yolo-nas": (
        "yolo-nas",
        LETTERBOXED,
        {"a": rows(84, BOX, BOX), "b": rows(84, [0, 0, 0.9], [0, 0, 0.8])},
    ),
    "flat yolo-nas": ("yolo-nas", LETTERBOXED, {"output": [[0, *BOX, 0.9, 2]]}),
    "torchvision": ("torchvision", STRETCHED, {"a": np.float32([BOX]), "b": [2], "c": [0.9]}),
    "classes as floats first": (
        "torchvision",
        STRETCHED,
        {"a": [[2.0, 1]], "b": [[0.9, 0.1]], "c": rows(2, BOX)},
    ),
    "mmdeploy": ("torchvision", STRETCHED, {"dets": rows(2, [*BOX, 0.9]), "labels": [[2, -1]]}),
    "tensorflow": (
        "tensorflow",
        STRETCHED,
        {
            "element": TensorProto.UINT8,
            "detection_anchor_indices": [[7.0, 9]],
            "detection_boxes": rows(2, [24, 16, 40, 48]) / 64,
            "detection_classes": CLASSES * 1.0,
            "detection_scores": SCORES,
            "num_detections": [1.0],
            "raw_detection_boxes": np.zeros((1, 9, 4)),
        },
    ),
    "paddle": (
        "rt-detr",
        STRETCHED,
        {
            "inputs": [("im_shape", (1, 2)), ("scale_factor", (1, 2))],
            "a": [[2, 0.9, *BOX]],
            "b": [1],
        },
    ),
    "detr": (
        "detr",
        STRETCHED,
        {"inputs": [("pixel_mask", (1, 8, 8))], "logits": detr_logits(), "pred_boxes": SHARES},
    ),
    "rt-detr of Transformers": (
        "rt-detr",
        STRETCHED,
        {"logits": SIGMOID_LOGITS, "pred_boxes": SHARES},
    ),
}


def assert_bear(engine, box):
    (found,) = tachy.Session(tachy.deserialize(engine.serialize())).predict(noise(64, 128))
    assert (found.class_id, found.score, *found.box) == pytest.approx((2, 0.9, *box), abs=1e-4)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_preset_reads_its_family(layout):
    preset, box, outputs = LAYOUTS[layout]
    assert_bear(tachy.build(constant_outputs(**outputs), preset=preset), box)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_layout_is_never_guessed(layout):
    with pytest.raises(tachy.Error, match="nothing says which 'head'"):
        tachy.build(constant_outputs(**LAYOUTS[layout][2]), scale=1, task="detect")


def test_torchvisions_names_start_with_the_background():
    model = constant_outputs(**LAYOUTS["torchvision"][2])

    def name_found(names, **options):
        engine = tachy.build(model, preset="torchvision", names=names, **options)
        return tachy.Session(engine).predict(save_plain("a.png", RED))[0].name

    with pytest.raises(tachy.Error, match="put 'background' before it"):
        name_found(["cat", "dog", "cow"])
    assert name_found(["__background__", "cat", "dog", "cow"]) == "dog"
    assert name_found(["cat", "dog", "cow"], head="separate") == "cow"


def test_yolox_gets_bgr_bytes_in_the_top_left_corner():
    engine = tachy.build(constant_outputs(output=yolox_rows(is_decoded=False)), preset="yolox")
    tensor = tachy.Session(engine).preprocess(save_plain("a.png", RED, (100, 37)))[0]
    # YOLOX rounds 23.68 rows down.
    assert np.all(tensor[:, :23] == np.reshape([0, 0, 255], (3, 1, 1)))
    assert np.all(tensor[:, 23:] == 114)


@pytest.mark.parametrize("order", [[0, 1, 0, 1], [1, 0, 1, 0]])
@pytest.mark.parametrize("shape", [(1, 3, 64, 64), (1, 3, 32, 96), (2, 3, 64, 64)])
def test_a_detr_may_take_its_size_in_either_order(order, shape):
    model = Model()
    means = model.add("ReduceMean", model.input("images", shape), axes=[1, 2, 3], keepdims=0)
    zeros = model.add("Reshape", model.add("Mul", means, model.constant(0)), model.integers(-1, 1))
    sizes = model.add(
        "Cast", model.input("orig_target_sizes", (shape[0], 2), TensorProto.INT64), to=1
    )
    sides = model.add(
        "Reshape",
        model.add("Gather", sizes, model.integers(*order), axis=1),
        model.integers(-1, 1, 4),
    )
    model.add("Mul", sides, model.constant(np.divide(BOX, 64)), name="boxes")
    model.add("Add", zeros, model.constant(0.9), name="scores")
    model.add(
        "Cast", model.add("Add", zeros, model.constant(2)), to=TensorProto.INT64, name="labels"
    )
    path = model.save("labels", "boxes", "scores")
    assert_bear(tachy.build(path, scale="1/255"), STRETCHED)
    assert "--preset rt-detr" in refusal("run", path, save_plain("a.png", RED))


def test_only_a_detector_is_told_a_size():
    model = constant_outputs([("target_size", (1, 2))], out=np.zeros((1, 3, 8, 8)))
    assert "pictures alone" in refusal("run", model, save_plain("a.png", RED), "--scale", 1)


def test_the_two_kinds_of_detr_are_not_taken_for_each_other():
    picture = save_plain("a.png", RED)
    model = fixed_answers(logits=detr_logits(), pred_boxes=SHARES)
    assert "--head detr" in refusal("run", model, picture, "--preset", "rt-detr")
    model = fixed_answers(logits=SIGMOID_LOGITS - [0, 0, 1], pred_boxes=SHARES)
    assert "--head deformable-detr" in refusal("run", model, picture, "--preset", "detr")


def test_a_config_of_transformers_says_it_all():
    config = {
        "architectures": ["DetrForObjectDetection"],
        "model_type": "detr",
        "id2label": dict(enumerate(["a", "b", "bear"])),
    }
    processor = {
        "image_processor_type": "DetrImageProcessor",
        "size": {"shortest_edge": 800, "longest_edge": 1333},
        "image_mean": [0.5] * 3,
        "image_std": [0.25] * 3,
    }
    Path("config.json").write_text(json.dumps(config))
    Path("preprocessor_config.json").write_text(json.dumps(processor))
    model = fixed_answers(logits=detr_logits(), pred_boxes=SHARES)
    assert_bear(tachy.build(model), STRETCHED)
    assert "0.9000  bear" in command("run", model, save_plain("a.png", RED)).stdout
