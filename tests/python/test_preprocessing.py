"""Prepared tensors against the libraries that training uses, and the options that choose them."""

import platform
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pytest
from onnx import TensorProto
from PIL import Image

import tachy
from harness import command, command_json, refusal
from networks import Model, single_conv
from picture_models import RED, Pixels, colour_classifier, identity, noise, save_plain

# From height x width to height x width.
RESIZES = [
    ((97, 131), (32, 48)),
    ((20, 15), (64, 37)),
    ((64, 96), (32, 48)),
    ((50, 9), (11, 40)),
    ((33, 33), (33, 33)),
    ((1, 1), (5, 5)),
    ((300, 400), (2, 2)),
]


def prepared(pixels: Pixels, size: tuple[int, int], threads: int = 1, **options: Any) -> Any:
    """As height x width x channels."""
    engine = tachy.build(identity((1, 3, *size)), **options)
    return (
        tachy.Session(engine, threads=threads).preprocess(pixels, order="rgb")[0].transpose(1, 2, 0)
    )


@pytest.mark.parametrize(("source", "size"), RESIZES)
@pytest.mark.parametrize("interpolation", ["bilinear", "bicubic"])
def test_pillows_filters_are_exact(source: Any, size: Any, interpolation: str) -> None:
    pixels = noise(*source, 3)
    # Across first: some releases of Pillow turn the order round where that is much less work.
    method = Image.Resampling[interpolation.upper()]
    expected = (
        Image.fromarray(pixels).resize((size[1], source[0]), method).resize(size[::-1], method)
    )
    found = prepared(pixels, size, threads=3, scale=1, interpolation=interpolation)
    np.testing.assert_array_equal(found, expected)


def test_nearest_takes_the_pixel_under_each_centre() -> None:
    pixels = noise(9, 4, 3)
    found = prepared(pixels, (3, 8), scale=1, interpolation="nearest")
    np.testing.assert_array_equal(found, pixels[1::3].repeat(2, axis=1))


@pytest.mark.parametrize(("source", "size"), RESIZES)
def test_opencv_linear_blends_the_four_neighbours(source: Any, size: Any) -> None:
    expected: Any = noise(*source, 3)
    for axis in (0, 1):
        places = (np.arange(size[axis]) + 0.5) * source[axis] / size[axis] - 0.5
        weights = [np.interp(places, range(source[axis]), unit) for unit in np.eye(source[axis])]
        expected = np.moveaxis(np.tensordot(np.array(weights), expected, (0, axis)), 0, axis)
    found = prepared(noise(*source, 3), size, scale=1, interpolation="opencv-linear")
    assert np.abs(found - expected).max() < 1


@pytest.mark.parametrize(("source", "size"), RESIZES)
@pytest.mark.parametrize("name", ["linear", "area"])
def test_opencvs_filters_are_within_one_level(source: Any, size: Any, name: str) -> None:
    pixels = noise(*source, 3)
    expected = cv2.resize(pixels, size[::-1], interpolation=getattr(cv2, f"INTER_{name.upper()}"))
    found = prepared(pixels, size, scale=1, interpolation=f"opencv-{name}")
    assert np.abs(found - expected).max() <= 1


@pytest.mark.parametrize(
    ("source", "resized", "corner"),
    [((375, 500), (256, 341), (16, 58)), ((500, 333), (384, 256), (80, 16))],
)
def test_the_imagenet_preset_is_torchvisions(source: Any, resized: Any, corner: Any) -> None:
    pixels = noise(*source, 3)
    whole = np.asarray(Image.fromarray(pixels).resize(resized[::-1], Image.Resampling.BILINEAR))
    middle = whole[corner[0] :, corner[1] :][:224, :224]
    expected = (middle / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    np.testing.assert_allclose(prepared(pixels, (224, 224), preset="imagenet"), expected, atol=1e-6)
    reversed_ = prepared(pixels, (224, 224), preset="imagenet", colour="bgr")
    np.testing.assert_allclose(reversed_, expected[..., ::-1], atol=1e-6)


def test_stretching_before_a_crop_is_caffes() -> None:
    pixels = noise(30, 50, 3)
    whole = np.asarray(Image.fromarray(pixels).resize((20, 20), Image.Resampling.BILINEAR))
    found = prepared(pixels, (16, 16), crop_from=20, colour="bgr", mean=(104, 117, 123), scale=1)
    np.testing.assert_array_equal(found, whole[2:18, 2:18, ::-1] - np.array([104, 117, 123]))


def test_a_letterbox_is_redrawn_when_the_picture_changes_shape() -> None:
    session = tachy.Session(tachy.build(identity((1, 3, 8, 8)), preset="ultralytics", scale=1))
    for height, width, top, left in [(3, 8, 2, 0), (8, 4, 0, 2), (8, 4, 0, 2), (8, 8, 0, 0)]:
        pixels = noise(height, width, seed=top)
        expected = np.full((8, 8), 114)
        expected[top : top + height, left : left + width] = pixels
        np.testing.assert_array_equal(session.preprocess(pixels)[0, 1], expected)


@pytest.mark.parametrize("interpolation", ["bicubic", "opencv-linear"])
def test_bits_do_not_depend_on_the_instruction_set(interpolation: str) -> None:
    Image.fromarray(noise(150, 211, 3)).save("a.png")
    call = ["run", identity((1, 3, 67, 93)), "a.png", "--preset", "imagenet"]
    call += ["--interpolation", interpolation]
    command(*call, "--save-input", "widest.npy")
    for cap in ["portable", *(["avx2"] if "x86" in platform.machine() else [])]:
        command(*call, "--save-input", "capped.npy", env={"TACHY_ISA": cap})
        assert Path("capped.npy").read_bytes() == Path("widest.npy").read_bytes()


@pytest.mark.parametrize("mode", ["L", "LA", "RGBA", "P"])
def test_grey_is_repeated_and_alpha_is_dropped_in_files_and_arrays(mode: str) -> None:
    grey, alpha = noise(8, 8), noise(8, 8, seed=1)
    arrays = {"L": grey, "LA": np.dstack([grey, alpha]), "RGBA": np.dstack([grey] * 3 + [alpha])}
    Image.fromarray(arrays.get(mode, grey)).convert(mode).save("a.png")
    session = tachy.Session(tachy.build(identity((1, 3, 8, 8)), scale=1))
    expected = np.broadcast_to(grey, (1, 3, 8, 8))
    np.testing.assert_array_equal(session.preprocess("a.png"), expected)
    array = arrays.get(mode, grey[..., None])
    np.testing.assert_array_equal(session.preprocess(array, order="rgb"), expected)


def test_red_is_red_by_every_route() -> None:
    session = tachy.Session(tachy.build(colour_classifier(), scale="1/255"))
    rgb = np.full((8, 8, 3), RED, np.uint8)
    bgr = np.ascontiguousarray(rgb[..., ::-1])
    tensors = [
        session.preprocess(save_plain("red.png", RED)),
        session.preprocess(rgb, order="rgb"),
        session.preprocess(bgr, order="bgr"),
        session.preprocess(bgr[..., ::-1], order="rgb"),
        session.preprocess(rgb[..., ::-1], order="bgr"),
        session.preprocess(np.dstack([bgr, noise(8, 8)]), order="bgra"),
    ]
    for tensor in tensors:
        assert session.run({"x": tensor})["logits"].tolist() == [[1, 0, 0]]
    with pytest.raises(tachy.Error, match="needs its order"):
        session.preprocess(rgb)
    with pytest.raises(tachy.Error, match="uint8"):
        session.preprocess(rgb / 255, order="rgb")


def test_any_strides_give_the_same_tensor() -> None:
    session = tachy.Session(tachy.build(identity((1, 3, 8, 8)), scale=1))
    frame = noise(40, 50, 4)
    rgb = np.ascontiguousarray(frame[..., :3])
    views = [rgb[3:20, 5:31], rgb[::-1], rgb[::2, ::-3], frame[..., :3], rgb.transpose(1, 0, 2)]
    for view in [*views, np.broadcast_to(rgb[:1], (9, 50, 3)), rgb[:1], rgb[:, :1]]:
        expected = Image.fromarray(view.copy()).resize((8, 8), Image.Resampling.BILINEAR)
        found = session.preprocess(view, order="rgb")[0].transpose(1, 2, 0)
        np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize(
    ("shape", "element", "expect"),
    [
        ((1, 6, 5, 3), TensorProto.UINT8, lambda rgb, grey: rgb[None]),
        ((1, 6, 5, 3), TensorProto.INT8, lambda rgb, grey: rgb[None] - np.int16(128)),
        ((1, 6, 5, 1), TensorProto.FLOAT, lambda rgb, grey: grey[None, ..., None] / 255),
        (("n", 1, 6, "w"), TensorProto.FLOAT16, lambda rgb, grey: grey[None, None] / 255),
    ],
)
def test_layout_and_colours_follow_the_port(shape: Any, element: int, expect: Any) -> None:
    picture = Image.fromarray(noise(6, 5, 3))
    picture.save("a.png")
    how = (
        ("--resize", "stretch")
        if element in (TensorProto.UINT8, TensorProto.INT8)
        else ("--scale", "1/255")
    )
    command("run", identity(shape, element), "a.png", *how, "-o", "y.npy")
    expected = expect(np.asarray(picture), np.asarray(picture.convert("L")))
    np.testing.assert_allclose(np.load("y.npy"), expected, rtol=5e-4)


def test_flags_a_config_and_keywords_build_the_same_engine() -> None:
    model = colour_classifier("batch")
    Path("conf").mkdir()
    Path("conf/näme list.txt").write_bytes("\ufeffred\r\ngrün\r\nsky, blue\r\n\r\n".encode())
    Path("conf/a.toml").write_bytes(
        '\ufeff# mine\r\nresize = "crop"\r\ncrop_from = [10, 12]\r\n\r\nmean = [1, 2.5, 3]\r\n'
        'scale = "1/57"\r\ncolor = "BGR"\r\nnames = "näme list.txt"\r\noutput = "c.engine"\r\n'
        "[shape]\r\nx = [2, 3, 8, 8]\r\n".encode()
    )
    flags = "--resize crop --crop-from 10x12 --mean 1,2.5,3 --scale 1/57 --colour bgr"
    names = ("--names", "conf/näme list.txt")
    command("build", model, "-o", "f.engine", *flags.split(), *names, "--shape", "x=2x3x8x8")
    command("build", model, "--config", "conf/a.toml")
    engine = tachy.build(
        model,
        shapes={"x": (2, 3, 8, 8)},
        resize="crop",
        crop_from=(10, 12),
        mean=(1, 2.5, 3),
        scale="1/57",
        colour="bgr",
        names=["red", "grün", "sky, blue"],
    )
    assert engine.serialize() == Path("f.engine").read_bytes() == Path("conf/c.engine").read_bytes()
    configured = tachy.build(model, config="conf/a.toml")
    assert configured.serialize() == engine.serialize()
    assert "'output'" in configured.notes[0]

    loaded = tachy.load("f.engine")
    assert loaded.class_names == ["red", "grün", "sky, blue"]
    assert loaded.preprocessing["mean"] == "1,2.5,3"
    assert command_json("inspect", "f.engine")["preprocessing"] == loaded.preprocessing
    command("build", model, "--mean", 9, "--config", "conf/a.toml", "-o", "over.engine")
    assert tachy.load("over.engine").preprocessing == loaded.preprocessing | {"mean": "9"}


def test_options_amend_an_engine_for_one_run() -> None:
    command("build", colour_classifier(), "-o", "m.engine", "--scale", 1, "--task", "classify")
    found = command_json("run", "m.engine", save_plain("a.png", RED), "--colour", "bgr")
    assert found["pictures"][0]["predictions"][0]["class_id"] == 2


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            '\npresett = "imagenet"',
            "a.toml: line 2: unknown option 'presett'; did you mean 'preset'",
        ),
        ("treads = 2", "did you mean 'threads'"),
        ("std = [1, 2, 3]", "inverse as 'scale'"),
        ("[preprocessing]\nmean = 1", "unknown section [preprocessing]"),
        ("preset = imagenet", "line 1: not TOML"),
        ("names = [été]", "line 1: not TOML"),
        ("名前 = 1", "line 1: not TOML"),
        (
            'resize = "squash"',
            "expected stretch, letterbox, crop or letterbox-top-left, found 'squash'",
        ),
        ("mean = [1, 2]", "1 number or 3"),
        ("mean = nan", "'nan'"),
        ("mean = true", "expected a number or a fraction"),
        ("mean = 2020-01-01", "expected text, a number"),
        ('tune = "yes"', "true or false"),
        ("threads = 0", "line 1: threads: expected 1 to"),
        ("crop-from = 9\ncrop_from = 9", "twice"),
        ("crop-from = 4", "cannot crop 8x8 from 4x4"),
        ("size = 16", "its height is 8, but the settings make it 16"),
        ('colour = "grey"', "number of channels is 3"),
        ('layout = "nhwc"', "as nhwc its number of channels is 8"),
        ("pad = 0", "only a letterbox"),
        ('names = ["a", "b"]', "there are 2 names, but the output 1x3 has 3 classes"),
        ('names = "absent.txt"', "absent.txt"),
        ('task = "detect"', "Tachy reads no such layout"),
    ],
)
def test_a_wrong_config_names_the_cause(text: str, cause: str) -> None:
    Path("a.toml").write_text(text)
    assert cause in refusal("build", colour_classifier(), "--config", "a.toml", "-o", "m.engine")


def test_a_mean_on_torchvisions_scale_gets_a_note() -> None:
    (note,) = tachy.build(colour_classifier(), mean=(0.485, 0.456, 0.406), scale=1).notes
    assert "from 0 to 255" in note


def test_a_mean_implies_no_scale() -> None:
    model = colour_classifier()
    assert "Give the --scale" in refusal("run", model, save_plain("a.png", RED), "--mean", 128)
    assert tachy.build(model, scale=2).preprocessing["mean"] == "0"
    assert tachy.build(model, preset="ultralytics", mean=128).preprocessing["scale"] == "1/255"


def test_figures_for_pixels_up_to_1_are_refused_with_the_right_ones() -> None:
    flags = ("--mean", "0.485,0.456,0.406", "--scale", "1/0.229,1/0.224,1/0.225")
    message = refusal("build", colour_classifier(), *flags, "-o", "m.engine")
    assert "--mean 123.675,116.28,103.53 --scale 1/58.395,1/57.12,1/57.375" in message


def test_a_model_without_a_picture_input_says_so() -> None:
    model = identity((1, 10))
    assert "no input takes pictures" in refusal("run", model, save_plain("a.png", RED))
    assert "no input takes pictures" in refusal("inspect", model, "--preset", "imagenet")
    assert tachy.build(model).preprocessing == {}


def test_a_picture_beside_other_inputs() -> None:
    model = Model()
    path = model.save(model.add("Mul", model.input("k", (1,)), model.input("x", (1, 3, 8, 8))))
    np.save("k.npy", np.array([2], np.float32))
    save_plain("a.png", RED)
    command(
        "run", path, "--input", "x=a.png", "--input", "k=k.npy", "--scale", "1/255", "-o", "y.npy"
    )
    assert np.load("y.npy")[0, :, 0, 0].tolist() == [2, 0, 0]
    assert "2 inputs" in refusal("run", path, "a.png", "--scale", 1)


def test_settings_must_leave_an_integer_input_its_levels() -> None:
    model = identity((1, 8, 8, 3), TensorProto.UINT8)
    with pytest.raises(tachy.Error, match="leave 2 of a pixel's 256 levels"):
        tachy.build(model, mean=127.5, scale="1/127.5")
    assert "clipped" in tachy.build(model, mean=100).notes[0]
    assert not tachy.build(model, mean=255, scale=-1).notes


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P", "CMYK", "YCbCr", "L", "1"])
def test_a_pillow_image_needs_no_order(mode: str) -> None:
    image = Image.fromarray(noise(8, 8, 3)).convert(mode)
    session = tachy.Session(tachy.build(identity((1, 8, 8, 3)), scale=1))
    np.testing.assert_array_equal(session.preprocess(image)[0], image.convert("RGB"))
    with pytest.raises(tachy.Error, match="knows its order"):
        session.preprocess(image, order="bgr")


def test_late_channels_go_where_the_layout_says() -> None:
    pixels = noise(8, 8, 3)
    engine = tachy.build(identity(("batch", 8, 8, "channels")), layout="nhwc", scale=1)
    np.testing.assert_array_equal(tachy.Session(engine).preprocess(pixels, order="rgb"), [pixels])


@pytest.mark.parametrize("batch", [1, "batch"])
def test_a_grey_input_needs_no_channel_axis(batch: int | str) -> None:
    pixels, model = noise(6, 8), identity((batch, 6, 8))
    Image.fromarray(pixels).save("a.png")
    command("run", model, "a.png", "--scale", "1/255", "-o", "y.npy")
    np.testing.assert_allclose(np.load("y.npy"), [pixels / 255], atol=1e-6)
    engine = tachy.deserialize(tachy.build(model, scale=1).serialize())
    np.testing.assert_array_equal(tachy.Session(engine).preprocess("a.png"), [pixels])
    assert not tachy.build(model).preprocessing  # It may as well be a sequence.


def test_the_preprocessing_of_an_engine_builds_it_again() -> None:
    model = single_conv()
    engine = tachy.build(model, resize="crop", crop_from=10, mean=(1, 2, 3), scale=1)
    assert tachy.Session(engine).ledger()["preprocessing"] == engine.preprocessing
    assert tachy.build(model, **engine.preprocessing).serialize() == engine.serialize()
