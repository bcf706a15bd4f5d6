"""What is installed works from outside the checkout."""

import re
import sys
from pathlib import Path

import numpy as np
import onnxruntime

import tachy
from harness import BUILD, ROOT, SHAPES_MODEL, execute
from networks import random_array

SHAPES = ["bar", "cross", "disc", "ring", "square", "triangle"]


def assert_classifies_samples(command: object, *program: object) -> None:
    execute(sys.executable, ROOT / "examples/shapes/draw.py", "pictures")
    config = SHAPES_MODEL.with_suffix(".toml")
    execute(command, "build", SHAPES_MODEL, "--config", config, "-o", "shapes.engine")
    execute(command, "eval", "shapes.engine", "--data", "pictures", "--fail-under", 95)
    pictures = [f"pictures/{shape}/{shape}00.ppm" for shape in SHAPES]
    answers = execute(*program, "shapes.engine", *pictures).stdout
    assert re.findall(r": (\w+) ", answers) == SHAPES


def test_the_python_example() -> None:
    program = (sys.executable, ROOT / "examples/classify.py")
    assert_classifies_samples(BUILD / "tachy", *program)


def test_the_c_and_cpp_examples_build_against_an_installation(tmp_path: Path) -> None:
    execute("cmake", "--install", BUILD, "--prefix", "prefix")
    execute(
        *("cmake", "-S", ROOT / "examples", "-B", "example", "-G", "Ninja"),
        f"-DCMAKE_PREFIX_PATH={tmp_path / 'prefix'}",
    )
    execute("cmake", "--build", "example")
    assert_classifies_samples("prefix/bin/tachy", "example/classify")

    (port,) = tachy.load("shapes.engine").inputs
    x = random_array(*port.shape)
    x.tofile("x.raw")
    (wanted,) = onnxruntime.InferenceSession(SHAPES_MODEL).run(None, {port.name: x})
    found = execute("example/run", "shapes.engine", "x.raw").stdout.split()
    assert np.allclose(np.array(found, float), wanted.ravel(), rtol=1e-4, atol=1e-4)


def test_the_library_exports_only_the_public_api() -> None:
    headers = "".join(path.read_text() for path in (ROOT / "include/tachy").iterdir())
    listing = execute("nm", "-DC", "--defined-only", "-j", BUILD / "libtachy.so").stdout
    names = [re.split(r"[(\[]", line.split(" for ")[-1])[0] for line in listing.splitlines()]
    assert "tachy::Session::run" in names
    assert "tachy_session_run" in names
    for name in names:
        assert name.startswith(("tachy::", "tachy_"))
        assert all(part.lstrip("~") in headers for part in name.split("::")), name


def test_the_package_and_the_library_have_one_version() -> None:
    assert f'\nversion = "{tachy.__version__}"\n' in (ROOT / "pyproject.toml").read_text()
