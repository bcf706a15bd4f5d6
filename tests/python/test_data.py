"""Folders, lists and NumPy files as data."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import pytest

from harness import BUILD, command, command_json, execute, refusal
from picture_models import BLUE, GREEN, RED, colour_engine, save_plain


def best_classes(*data: object) -> list[int]:
    found = command_json("run", colour_engine(), *data)["pictures"]
    return [each["predictions"][0]["class_id"] for each in found]


def test_a_folder_is_sorted_to_any_depth_and_strays_are_noted() -> None:
    save_plain("in/b.JPG", GREEN)
    save_plain("in/c/d.Bmp", BLUE)
    save_plain("in/A.png", RED)
    for stray in ["Thumbs.db", "._A.png", "cache.npy"]:
        Path("in", stray).write_bytes(b"\0")
    Path("in/c/loop").symlink_to("..")
    assert best_classes("in") == [0, 1, 2]
    assert "skipped 3 other files" in command("run", colour_engine(), "in").stderr
    Path("empty").mkdir()
    assert "holds no JPEG" in refusal("run", colour_engine(), "empty")


@pytest.mark.parametrize(
    "text",
    [
        "my pics/rød 1.png 0\nmy pics/b.png 2",
        "\ufeff\r\n# two\r\nmy pics/rød 1.png\t0 \r\n\r\n  my pics\\b.png\t2\r\n",
        'file,label\n"my pics/rød 1.png",0.0\n,\n"my pics/b.png","2"\n',
        "my pics/rød 1.png;dark red\rmy pics/b.png;Sky_Blue\r",
        'id;Label;file;note\n7;0;my pics/rød 1.png;"a; ""b"""\n8;sky blue;my pics/b.png;\n',
        "set/my pics/rød 1.png 0\nset/my pics/b.png 2",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_lists_as_people_save_them(text: str, encoding: str) -> None:
    save_plain("set/my pics/rød 1.png", RED)
    save_plain("set/my pics/b.png", BLUE)
    Path("set/list.txt").write_bytes(text.encode(encoding))
    names = ("--names", '["dark red", "green", "sky blue"]')
    found = command_json("eval", colour_engine(), "--data", "set/list.txt", *names)
    assert (found["samples"], found["top1"]) == (2, 100)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a.png 0\n\nb.png 1", "list.txt: line 3: there is no file 'b.png'"),
        ("a.png 0\nb.gif 1", "line 2: expected the path of a picture"),
        ("a.png 0\na.png", "line 2 of the list (a.png) has no label"),
        ("a.png 3", "expected a class from 0 to 2, found '3'"),
        ("a.png cat", "to use names, set 'names'"),
        ("\n", "found none"),
    ],
)
def test_a_wrong_list_names_the_line(text: str, cause: str) -> None:
    save_plain("a.png", RED)
    Path("list.txt").write_text(text)
    assert cause in refusal("eval", colour_engine(), "--data", "list.txt")


@pytest.mark.parametrize("text", ["my b.webp 0\na.png 0", "label,file\n0,my b.webp\n0,a.png"])
def test_a_line_that_names_a_file_is_no_heading(text: str) -> None:
    save_plain("a.png", RED)
    Path("my b.webp").touch()
    Path("list.txt").write_text(text)
    assert "my b.webp" in refusal("eval", colour_engine(), "--data", "list.txt")


def test_options_that_tensors_do_not_use_get_a_warning() -> None:
    model = colour_engine()
    np.save("x.npy", one_hot_pictures(0))
    for call in (
        ("run", model, "x.npy"),
        ("run", model, "--input", "x.npy"),
        ("compare", model, model, "--data", "x.npy"),
    ):
        assert "do not apply" in command(*call, "--mean", 100, "--scale", 1).stderr
        assert "do not apply" not in command(*call).stderr
    assert (
        "not predictions" in command("run", model, "--input", "x.npy", "--task", "classify").stderr
    )


def one_hot_pictures(*classes: int) -> Any:
    return np.eye(3, dtype=np.float32)[list(classes), :, None, None] * np.ones((8, 8), np.float32)


def test_arrays_are_split_into_runs_however_numpy_wrote_them() -> None:
    Path("in").mkdir()
    np.save("in/1.npy", one_hot_pictures(2, 0))
    np.save("in/2.npy", np.asfortranarray(one_hot_pictures(1)[0].astype(">f4")))
    np.savez_compressed("in/3.npz", x=one_hot_pictures(0, 1)[:, None], other=np.zeros(1))
    assert best_classes("in") == [2, 0, 1, 0, 1]
    np.save("wrong.npy", np.zeros((1, 3, 9, 8), np.float32))
    assert "wrong.npy: input 'x': expected one or more arrays of 1x3x8x8" in refusal(
        "run", colour_engine(), "wrong.npy"
    )


def peak_kilobytes(*words: object) -> int:
    """Through a bare interpreter, since a child's figure starts at its parent's size."""
    script = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    return int(execute(sys.executable, "-c", script, BUILD / "tachy", *words).stdout.split()[-1])


@pytest.mark.parametrize("name", ["run", "eval", "compare"])
@pytest.mark.unsanitized
def test_memory_does_not_grow_with_the_pictures(name: str) -> None:
    model = colour_engine()
    save_plain("0.bmp", RED, (400, 400))  # 480 KB each
    peaks = []
    for count in (40, 400):
        Path("list.txt").write_text("0.bmp 0\n" * count)
        data = ["list.txt"] if name == "run" else ["--data", "list.txt"]
        peaks.append(peak_kilobytes(name, *[model] * (2 if name == "compare" else 1), *data))
    assert peaks[1] < peaks[0] + 5000
