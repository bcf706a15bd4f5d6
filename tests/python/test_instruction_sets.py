"""Code for one instruction set stays in its own object, and AArch64 agrees with x86-64."""

import platform
import re
from pathlib import Path

import numpy as np
import pytest

from harness import BUILD, ROOT, SHAPES_MODEL, command, execute
from models import REFERENCE_MODELS, provide_model
from networks import detector, encoder, residual_classifier
from oracle import TOLERANCE, example_run, worst_error
from reduced_models import CNN_FEEDS, save_feeds, small_cnn

CROSS_BUILD = ROOT / "build/aarch64"
EMULATED = ("qemu-aarch64", "-cpu", "cortex-a72", "-L", "/usr/aarch64-linux-gnu")
cross = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs the cross build")


def kernel_objects(build: Path) -> list[Path]:
    objects = sorted(build.glob("src/**/cpu/isa/*.o"))
    assert len(objects) >= 2
    return objects


def assert_symbols_name_their_set(build: Path) -> None:
    """The linker keeps any one copy of a shared symbol, even one that this CPU cannot run."""
    for path in kernel_objects(build):
        symbols = execute("nm", "--defined-only", "--extern-only", "-j", path).stdout.split()
        name = path.name.split(".")[0]
        assert any(name in symbol for symbol in symbols)
        shared = [symbol for symbol in symbols if name not in symbol.lower()]
        assert [symbol for symbol in shared if not symbol.startswith("DW.ref.")] == [], name


def test_every_symbol_of_an_instruction_set_carries_its_name() -> None:
    assert_symbols_name_their_set(BUILD)


@pytest.mark.unsanitized
def test_no_instruction_set_runs_code_at_start_up() -> None:
    for path in kernel_objects(BUILD):
        assert ".init_array" not in execute("readelf", "--sections", "--wide", path).stdout


@pytest.mark.slow
@cross
def test_neon_gemms_keep_to_vector_registers() -> None:
    assert_symbols_name_their_set(CROSS_BUILD)
    (neon,) = (path for path in kernel_objects(CROSS_BUILD) if path.name.startswith("neon."))
    listing = execute("aarch64-linux-gnu-objdump", "--disassemble", "--demangle", neon).stdout
    loops = [text for text in listing.split("\n\n") if re.match(r".*to_floats<\d+>", text)]
    assert loops
    for text in loops:
        lanes = re.findall(r"fmla\s.*\.s\[(\d)\]", text)
        assert set(lanes) == set("0123"), text.splitlines()[0]


def assert_same_engine_on_aarch64(model: Path) -> None:
    command("build", model, "-o", "x86.engine")
    execute(*EMULATED, CROSS_BUILD / "tachy", "build", model, "-o", "arm.engine")
    assert Path("arm.engine").read_bytes() == Path("x86.engine").read_bytes()


def assert_runs_on_aarch64(model: Path) -> None:
    assert_same_engine_on_aarch64(model)
    feed, expected = example_run(model)
    inputs = []
    for index, (name, array) in enumerate(feed.items()):
        np.save(f"{index}.npy", array)
        inputs += ["--input", f"{name}={index}.npy"]
    execute(*EMULATED, CROSS_BUILD / "tachy", "run", "x86.engine", *inputs, "-o", "out.npz")
    assert worst_error(model, list(np.load("out.npz").values()), expected) < TOLERANCE


@pytest.mark.slow
@cross
def test_small_networks_on_aarch64() -> None:
    assert_same_engine_on_aarch64(SHAPES_MODEL)
    assert_runs_on_aarch64(residual_classifier((2, 3, 37, 29)))
    assert_runs_on_aarch64(detector((1, 3, 18, 26)))
    assert_runs_on_aarch64(encoder((3, 11, 24)))


@pytest.mark.slow
@cross
@pytest.mark.parametrize("cpu", ["cortex-a72", "cortex-a76"])
@pytest.mark.parametrize("precision", ["int8", "int16"])
def test_integer_engines_give_the_same_bytes_and_bits_on_aarch64(cpu: str, precision: str) -> None:
    model = provide_model("mobilenetv2", ROOT / "build/models")
    ((name, array),) = example_run(model)[0].items()
    np.save("x.npy", array)
    build = ("build", model, "--precision", precision, "--calibration")
    command(*build, "x.npy", "--save-calibration", "saved", "-o", "x86.engine")
    arm = ("qemu-aarch64", "-cpu", cpu, *EMULATED[3:], CROSS_BUILD / "tachy")
    execute(*arm, *build, "saved", "-o", "arm.engine")
    assert Path("arm.engine").read_bytes() == Path("x86.engine").read_bytes()

    run = ("run", "x86.engine", "--input", f"{name}=x.npy", "-o")
    command(*run, "x86.npz")
    execute(*arm, *run, "arm.npz")
    assert Path("arm.npz").read_bytes() == Path("x86.npz").read_bytes()


@pytest.mark.slow
@cross
@pytest.mark.parametrize("cpu", ["cortex-a72", "cortex-a76"])
@pytest.mark.parametrize("precision", ["int8", "int16", "fp16"])
def test_calibration_gives_the_same_bytes_on_aarch64(cpu: str, precision: str) -> None:
    data = save_feeds(CNN_FEEDS)
    # The budget makes the guard measure and widen.
    build = ("build", small_cnn(), "--precision", precision, "--calibration", data)
    command(*build, "--error-budget", 0.01, "-o", "x86.engine")
    arm = ("qemu-aarch64", "-cpu", cpu, *EMULATED[3:], CROSS_BUILD / "tachy")
    execute(*arm, *build, "--error-budget", 0.01, "-o", "arm.engine")
    assert Path("arm.engine").read_bytes() == Path("x86.engine").read_bytes()


@pytest.mark.slow
@cross
@pytest.mark.parametrize("name", REFERENCE_MODELS)
def test_reference_models_on_aarch64(name: str) -> None:
    # Emulation is too slow to run them all.
    runs = name in {"mobilenetv2", "minilm"}
    check = assert_runs_on_aarch64 if runs else assert_same_engine_on_aarch64
    check(provide_model(name, ROOT / "build/models"))
