"""The configs of timm and Transformers, against the steps that they describe."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from PIL import Image

import tachy
from harness import refusal
from picture_models import linear_classifier, noise, save_plain

MEAN, STD = [0.1, 0.2, 0.3], [0.5, 0.25, 0.75]
TIMM = {"input_size": [3, 8, 8], "interpolation": "bicubic", "mean": MEAN, "std": STD}
NORMAL = {"image_mean": MEAN, "image_std": STD}
VIT = {"image_processor_type": "ViTImageProcessor", "size": {"height": 8, "width": 8}} | NORMAL
LABELS = {"id2label": {"0": "cat", "2": "café", "1": "dog"}}
PICTURE = Image.fromarray(noise(30, 60, 3))
BILINEAR, BICUBIC = Image.Resampling.BILINEAR, Image.Resampling.BICUBIC


def write(name: str, config: Any) -> None:
    Path(name).write_text(json.dumps(config, indent=2))


def assert_prepares(
    model: Path, resized: tuple[int, int], method: Image.Resampling, side: int = 8
) -> None:
    """Resized to height x width, cut to the middle, and normalised."""
    top, left = ((each - side) // 2 for each in resized)
    pixels = np.asarray(PICTURE.resize(resized[::-1], method))[top : top + side, left : left + side]
    found = tachy.Session(tachy.build(model)).preprocess(PICTURE)[0].transpose(1, 2, 0)
    np.testing.assert_allclose(found, (pixels / 255 - MEAN) / STD, atol=1e-5)


@pytest.mark.parametrize(
    ("config", "resized"),
    [
        ({"crop_pct": 0.75}, (10, 20)),
        ({"crop_pct": 0.75, "crop_mode": "squash"}, (10, 10)),
        ({"input_size": [3, 6, 6], "test_input_size": [3, 8, 8], "test_crop_pct": 1.0}, (8, 16)),
    ],
)
def test_timm(config: Any, resized: tuple[int, int]) -> None:
    write("config.json", {"num_classes": 3, "pretrained_cfg": TIMM | config})
    model = linear_classifier([0, 2, 1])
    assert_prepares(model, resized, BICUBIC)
    assert tachy.Session(tachy.build(model)).predict(PICTURE)[0].class_id == 1


@pytest.mark.parametrize(
    ("kind", "config", "resized", "method"),
    [
        ("ViTImageProcessor", {"size": {"height": 8, "width": 8}}, (8, 8), BILINEAR),
        ("ViTFeatureExtractor", {"size": 8, "resample": 3}, (8, 8), BICUBIC),
        ("DeiTImageProcessor", {"size": 12, "crop_size": 8}, (12, 12), BICUBIC),
        ("CLIPImageProcessorFast", {"size": 8, "crop_size": 8}, (8, 16), BICUBIC),
        ("MobileNetV2ImageProcessor", {"size": 10, "crop_size": 8}, (10, 20), BILINEAR),
        ("ConvNextImageProcessor", {"size": 8, "crop_pct": 0.75}, (10, 20), BICUBIC),
        ("ConvNextImageProcessor", {"size": {"shortest_edge": 384}}, (384, 384), BICUBIC),
    ],
)
def test_transformers(kind: str, config: Any, resized: tuple[int, int], method: Any) -> None:
    write("preprocessor_config.json", {"image_processor_type": kind} | NORMAL | config)
    model = linear_classifier([0, 2, 1], shape=("batch", "channels", "height", "width"))
    assert_prepares(model, resized, method, side=384 if resized == (384, 384) else 8)


def test_mobilevit_takes_bgr_from_0_to_1() -> None:
    config = {"image_processor_type": "MobileViTImageProcessor", "crop_size": 8}
    write("preprocessor_config.json", VIT | config)
    found = tachy.build(linear_classifier([0, 1])).preprocessing
    assert (found["colour"], found["mean"], found["scale"]) == ("bgr", "0", "1/255")


def test_labels_and_their_kind_come_from_the_folder_above() -> None:
    write("preprocessor_config.json", {"size": 8} | NORMAL)
    kind = {"model_type": "vit", "problem_type": "multi_label_classification"}
    write("config.json", LABELS | kind | {"architectures": ["ViTForImageClassification"]})
    Path("onnx").mkdir()
    model = linear_classifier([0, 1, 2]).rename("onnx/model.onnx")
    best = tachy.Session(tachy.build(model)).predict(PICTURE)[0]
    assert (best.name, best.score) == ("café", pytest.approx(1 / (1 + np.exp(-2))))


@pytest.mark.parametrize("options", [{}, {"preset": "imagenet"}])
def test_a_regression_has_no_classes(options: Any) -> None:
    write("preprocessor_config.json", VIT)
    write("config.json", LABELS | {"problem_type": "regression"})
    with pytest.raises(tachy.Error, match="only tensors"):
        tachy.Session(tachy.build(linear_classifier([0, 1, 2]), **options)).predict(PICTURE)


def test_a_config_among_several_models_is_only_for_the_hubs_names() -> None:
    write("preprocessor_config.json", VIT)
    write("config.json", LABELS)
    stray = linear_classifier([0, 1, 2]).rename("vit.onnx")
    assert tachy.build(stray).preprocessing
    assert tachy.build(linear_classifier([0, 1, 2]).rename("model_fp16.onnx")).preprocessing
    for model in (stray, linear_classifier([0, 1, 2]).rename("model_b.onnx")):
        engine = tachy.build(model)
        assert (engine.preprocessing, engine.class_names) == ({}, [])
        assert "another model" in engine.notes[0]


def test_options_amend_a_config_and_a_preset_replaces_it() -> None:
    write("preprocessor_config.json", VIT)
    write("config.json", LABELS)
    model = linear_classifier([0, 1, 2])
    assert tachy.build(model, resize="crop").preprocessing["mean"] == "25.5,51,76.5"
    engine = tachy.build(model, preset="imagenet")
    assert engine.preprocessing["mean"] == "123.675,116.28,103.53"
    assert engine.class_names == ["cat", "dog", "café"]


@pytest.mark.parametrize(
    "config",
    [
        LABELS | {"architectures": ["ViTModel"]},
        {"id2label": {"0": "cat", "1": "dog"}},
        {"num_classes": 1000, "pretrained_cfg": TIMM},
    ],
)
def test_features_are_not_taken_for_classes(config: Any) -> None:
    write("preprocessor_config.json", VIT)
    write("config.json", config)
    with pytest.raises(tachy.Error, match="nothing says what the outputs are"):
        tachy.Session(tachy.build(linear_classifier([0, 1, 2]))).predict(PICTURE)


@pytest.mark.parametrize(
    ("name", "config", "cause"),
    [
        ("config", {"pretrained_cfg": TIMM | {"input_size": [3, 9, 9]}}, "its height is 8"),
        ("config", {"pretrained_cfg": TIMM | {"crop_mode": "border"}}, "'crop_mode' border"),
        ("config", {"pretrained_cfg": TIMM | {"crop_pct": 0}}, "a side is inf"),
        ("config", {"pretrained_cfg": TIMM | {"std": [0, 0, 0]}}, "not finite"),
        ("config", [1], "no JSON object"),
        ("preprocessor_config", VIT | {"image_processor_type": "SamImageProcessor"}, "'SamImage"),
        ("preprocessor_config", VIT | {"resample": 1}, "the filter 1"),
        ("preprocessor_config", VIT | {"do_pad": True}, "'do_pad'"),
        ("preprocessor_config", VIT | {"size": {"shortest_edge": 8}}, "without a crop"),
        ("preprocessor_config", {"image_processor_type": "ViTImageProcessor"}, "'size' not found"),
    ],
)
def test_a_config_that_cannot_be_followed_prepares_nothing(
    name: str, config: Any, cause: str
) -> None:
    write(f"{name}.json", config)
    message = refusal("run", linear_classifier([0, 1]), save_plain("a.png", (0, 0, 0)))
    assert cause in message
    assert "json.exception" not in message
    assert "nothing says how to prepare pictures" in message
