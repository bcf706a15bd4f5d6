"""Every decoder against Pillow, or against the format's own definition."""

import io
import struct
import zlib
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

import tachy
from harness import command, command_json, refusal
from networks import Model
from picture_models import BLUE, RED, colour_engine, identity, noise, save_plain


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        *[("a.png", mode, {}) for mode in ("1", "L", "LA", "P", "RGB", "RGBA")],
        ("a.png", "P", {"transparency": 3}),
        *[("a.jpg", mode, {}) for mode in ("L", "RGB", "CMYK")],
        ("a.jpg", "RGB", {"progressive": True, "subsampling": 1}),
        *[("a.bmp", mode, {}) for mode in ("1", "L", "P", "RGB", "RGBA")],
        *[("a.ppm", mode, {}) for mode in ("1", "L", "RGB")],
    ],
)
def test_pixels_are_pillows(name: str, mode: str, options: dict[str, Any]) -> None:
    channels = 4 if mode in ("LA", "RGBA", "CMYK") else 3
    source = Image.frombytes(
        "CMYK" if mode == "CMYK" else "RGBA"[:channels], (21, 13), noise(13, 21, channels).tobytes()
    )
    source.convert(mode).save(name, **options)
    found = tachy.read_picture(name)
    np.testing.assert_array_equal(found, Image.open(name).convert("RGB"))


@pytest.mark.parametrize("name", ["a.png", "a.pgm"])
def test_sixteen_bits_keep_their_high_byte(name: str) -> None:
    Image.fromarray(np.array([[0, 0x12FF, 0x8000, 0xFFFF]], np.uint16)).save(name)
    assert tachy.read_picture(name)[0, :, 1].tolist() == [0, 0x12, 0x80, 0xFF]


def test_netpbm_as_text_with_comments_and_any_maximum() -> None:
    Path("a.ppm").write_bytes(b"P3\r\n# by hand\r\n2 1\r\n15\r\n15 0 5\r\n0 15 3\r\n")
    assert tachy.read_picture("a.ppm").tolist() == [[[255, 0, 85], [0, 255, 51]]]


def bitmap(width: int, height: int, bits: int, coding: int, table: bytes, data: bytes) -> str:
    header = struct.pack("<IiiHHI20x", 40, width, height, 1, bits, coding) + table
    Path("a.bmp").write_bytes(b"BM" + struct.pack("<8xI", 14 + len(header)) + header + data)
    return "a.bmp"


def test_bitmaps_that_pillow_does_not_write() -> None:
    greys = b"".join(bytes([10 * index] * 4) for index in range(16))
    runs = bytes([2, 1, 0, 3, 2, 3, 4, 0, 0, 0, 0, 2, 3, 0, 2, 5, 0, 1])
    assert tachy.read_picture(bitmap(5, 2, 8, 1, greys, runs))[..., 0].tolist() == [
        [0, 0, 0, 50, 50],
        [10, 10, 20, 30, 40],
    ]
    halves = tachy.read_picture(bitmap(3, 1, 4, 2, greys, bytes([3, 0x12, 0, 1])))
    assert halves[0, :, 0].tolist() == [10, 20, 10]
    masks = struct.pack("<3I", 0xF800, 0x7E0, 0x1F)
    top_down = bitmap(1, -2, 16, 3, masks, struct.pack("<2I", 0xF800, 0x1F))
    assert tachy.read_picture(top_down).tolist() == [[list(RED)], [list(BLUE)]]
    palette = b"".join(bytes([index] * 3) for index in range(256))
    os2 = struct.pack("<IHHHH", 12, 4, 1, 1, 8) + palette
    Path("b.bmp").write_bytes(b"BM" + struct.pack("<8xI", 14 + len(os2)) + os2 + b"\1\xfd\xfe\xff")
    assert tachy.read_picture("b.bmp")[0, :, 0].tolist() == [1, 253, 254, 255]


def save_turned(picture: Image.Image, name: str, orientation: int, endian: str = "<") -> None:
    exif = Image.Exif()
    exif.endian = endian
    exif[0x112] = orientation
    picture.save(name, exif=exif.tobytes(), subsampling=0)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(("name", "endian"), [("a.jpg", "<"), ("a.jpg", ">"), ("a.png", ">")])
def test_every_exif_orientation(orientation: int, name: str, endian: str) -> None:
    save_turned(Image.fromarray(noise(16, 32, 3)), name, orientation, endian)
    upright = ImageOps.exif_transpose(Image.open(name))
    np.testing.assert_array_equal(tachy.read_picture(name), upright)


def test_every_route_sees_the_upright_picture() -> None:
    halves = np.zeros((16, 32, 3), np.uint8)
    halves[:, :16], halves[:, 16:] = RED, BLUE
    Path("folder").mkdir()
    save_turned(Image.fromarray(halves), "folder/a.jpg", 6)
    Path("list.txt").write_text("folder/a.jpg")
    model = identity((1, 3, "height", "width"))

    found = [tachy.Session(tachy.build(model, scale=1)).preprocess("folder/a.jpg")]
    for route in (["folder/a.jpg"], ["folder"], ["list.txt"], ["--input", "x=folder/a.jpg"]):
        command("run", model, "--scale", 1, *route, "-o", "y.npy")
        found.append(np.load("y.npy"))
    for tensor in found:
        assert tensor.shape == (1, 3, 32, 16)
        assert np.abs(tensor[0, :, :16].T - RED).max() <= 2
        assert np.abs(tensor[0, :, 16:].T - BLUE).max() <= 2
    compared = command_json("compare", "y.npy", model, "--scale", 1, "--data", "folder")
    assert compared["outputs"][0]["largest_error"] == 0


@pytest.mark.parametrize("orientation", range(1, 9))
def test_calibration_sees_the_upright_picture(orientation: int) -> None:
    save_turned(Image.fromarray(noise(16, 32, 3)), "turned.jpg", orientation)
    ImageOps.exif_transpose(Image.open("turned.jpg")).save("upright.png")
    Image.fromarray(np.asarray(Image.open("turned.jpg"))).save("stored.png")
    model = Model()  # The range of its result depends on where each pixel is.
    x = model.add("Conv", model.input("x", (1, 3, "height", "width")), model.weight(4, 3, 5, 5))
    path = model.save(model.add("Conv", x, model.weight(4, 4, 1, 1)))
    turned, upright, stored = (
        tachy.build(path, precision="int8", calibration=name, scale=1).serialize()
        for name in ("turned.jpg", "upright.png", "stored.png")
    )
    assert turned == upright
    assert (turned == stored) == (orientation == 1)


def encoded(kind: str, **options: Any) -> bytes:
    file = io.BytesIO()
    Image.fromarray(noise(40, 40, 3)).save(file, kind, **options)
    return file.getvalue()


def png_of_size(side: int) -> bytes:
    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)
    whole = encoded("PNG")
    return whole[:12] + header + struct.pack(">I", zlib.crc32(header)) + whole[33:]


UNREADABLE = {
    "the file is empty": b"",
    "not a JPEG": b"<html>Not found</html>",
    "the file is GIF": encoded("GIF"),
    "the WebP is truncated": b"RIFF\0\0\0\0WEBPVP8 ",
    "unreadable JPEG: Corrupt JPEG data: premature end": encoded("JPEG")[:-200],
    "unreadable JPEG: Premature end": encoded("JPEG", progressive=True)[:-200],
    "unreadable PNG: the file is truncated": encoded("PNG")[:-200],
    "unreadable BMP: the file is truncated": encoded("BMP")[:-200],
    "unreadable PGM or PPM: the file is truncated": encoded("PPM")[:-1],
    "the picture is 90000 by 90000": png_of_size(90000),
}


@pytest.mark.parametrize("cause", UNREADABLE)
def test_an_unreadable_picture_is_named_with_the_cause(cause: str) -> None:
    Path("bad.jpg").write_bytes(UNREADABLE[cause])
    assert f"bad.jpg: {cause}" in refusal("run", colour_engine(), "bad.jpg")


def test_run_goes_on_past_an_unreadable_picture_and_then_fails() -> None:
    save_plain("pictures/a.png", RED)
    Path("pictures/b.png").write_bytes(b"")
    save_plain("pictures/c.png", BLUE)
    first, second, third = command_json("run", colour_engine(), "pictures", status=1)["pictures"]
    assert [each["predictions"][0]["class_id"] for each in (first, third)] == [0, 2]
    assert second == {"path": "pictures/b.png", "error": "pictures/b.png: the file is empty"}


def test_contents_decide_the_format_and_a_missing_end_marker_is_harmless() -> None:
    Path("a.png").write_bytes(encoded("JPEG")[:-2])
    np.testing.assert_array_equal(
        tachy.read_picture("a.png"), Image.open(io.BytesIO(encoded("JPEG")))
    )


def test_written_pictures_open_in_pillow() -> None:
    pixels = noise(9, 7, 3)
    tachy.write_picture("a.png", pixels[..., ::-1], order="bgr")
    np.testing.assert_array_equal(Image.open("a.png"), pixels)
    tachy.write_picture("a.JPG", np.full((9, 7), 200, np.uint8))
    assert np.abs(np.asarray(Image.open("a.JPG"), int) - 200).max() <= 1
    with pytest.raises(tachy.Error, match=r"\.png"):
        tachy.write_picture("a.gif", pixels, order="rgb")


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        ("a.webp", "RGB", {}),
        ("a.webp", "RGBA", {"lossless": True, "exact": True}),
        ("a.tif", "RGB", {}),
        ("a.tif", "RGBA", {"compression": "tiff_lzw"}),
        ("a.tiff", "L", {"compression": "tiff_adobe_deflate"}),
        ("a.tif", "P", {"compression": "packbits"}),
        ("a.tif", "1", {"compression": "group4"}),
    ],
)
@pytest.mark.parametrize("orientation", [1, 3, 6])
def test_webp_and_tiff_are_read_as_by_pillow(name, mode, options, orientation):
    image = Image.fromarray(noise(21, 34, 4)).convert(mode)
    image.save(name, **options)
    with Image.open(name) as saved:
        expected = np.rot90(saved.convert("RGB"), {1: 0, 3: 2, 6: 3}[orientation])
    exif = Image.Exif()
    exif[0x112] = orientation
    image.save(name, exif=exif, **options)
    data = Path(name).read_bytes()
    np.testing.assert_array_equal(tachy.read_picture(name), expected)
    np.testing.assert_array_equal(tachy.read_picture(data), expected)
    with pytest.raises(tachy.Error, match="truncated"):
        tachy.read_picture(data[: len(data) // 2])


@pytest.mark.parametrize(
    ("order", "shape", "code"),
    [("nv12", (30, 28), cv2.COLOR_YUV2RGB_NV12), ("yuyv", (20, 28, 2), cv2.COLOR_YUV2RGB_YUYV)],
)
def test_camera_buffers_are_converted_as_by_opencv(order, shape, code):
    session = tachy.Session(tachy.build(identity((1, 3, 20, 28)), scale=1))
    frame = noise(shape[0], 40, *shape[2:])[:, :28]
    expected = cv2.cvtColor(np.ascontiguousarray(frame), code)
    np.testing.assert_array_equal(
        session.preprocess(frame, order=order)[0].transpose(1, 2, 0), expected
    )
    with pytest.raises(tachy.Error, match="share their chroma"):
        session.preprocess(frame[:, :27], order=order)
