"""Plugins, built as users build them. Expected values come from ONNX Runtime and NumPy."""

import re
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import tachy
from harness import BUILD, ROOT, command, execute, refusal
from networks import Model, random_array

LEAKY = BUILD / "examples/leaky.so"
CORRELATION = BUILD / "examples/correlation.so"
SOURCES = Path(__file__).with_name("plugins")
FEED = {"x": random_array(1, 3, 20, 22)}


def compile_plugin(source, target, *flags, include=ROOT / "include"):
    compiler = ("cc",) if source.suffix == ".c" else ("g++", "-std=c++20", "-ffp-contract=off")
    execute(*compiler, "-O2", "-shared", "-fPIC", "-I", include, *flags, source, "-o", target)
    return Path(target).resolve()


@pytest.fixture(scope="module")
def probe(tmp_path_factory):
    library = compile_plugin(SOURCES / "probe.c", tmp_path_factory.mktemp("probe") / "probe.so")
    tachy.load_plugin(library)
    return library


def stack(activation, path="model.onnx", **attributes):
    model = Model()
    x, channels = model.input("x", FEED["x"].shape), 3
    for width in (19, 32):
        for _ in range(2):
            weights = model.weight(width, channels, 3, 3)
            x = model.add("Conv", x, weights, model.weight(width), pads=[1] * 4)
            x, channels = model.add(activation, x, **attributes), width
        x = model.add("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])
    return model.save(model.add("Conv", x, model.weight(8, 32, 1, 1)), path=path)


def leaky_stack():
    return stack("Leaky", domain="com.example", alpha=0.2)


def around_probe(op, **attributes):
    """Conv, the probe, Conv. The second output is the type that the probe was given."""
    model = Model()
    x = model.add("Conv", model.input("x", FEED["x"].shape), model.weight(8, 3, 3, 3))
    x = model.add(op, x, domain="probe", name="probed", **attributes)
    model.nodes[-1].output.append("type")
    return model.save(model.add("Conv", x, model.weight(8, 8, 3, 3)), "type")


def build(model, precision):
    return tachy.build(
        model, precision=precision, calibration=None if precision == "fp32" else [FEED]
    )


def first_output(session, feed=FEED):
    return next(iter(session.run(feed).values()))


def distance(found, wanted):
    return np.linalg.norm(found - wanted) / np.linalg.norm(wanted)


def ops_of(session):
    return [layer["op"] for layer in session.ledger()["layers"] if layer["op"] != "Reorder"]


def test_an_activation_builds_against_an_installation_with_one_command():
    source = ROOT / "examples/plugins/leaky.cpp"
    assert len(source.read_text().splitlines()) < 30
    execute("cmake", "--install", BUILD, "--prefix", "prefix")
    compile_plugin(source, "leaky.so", "-Wall", "-Wextra", "-Werror", include="prefix/include")
    np.save("x.npy", FEED["x"])
    command("build", leaky_stack(), "--plugin", "leaky.so", "-o", "model.engine")
    wanted = onnxruntime.InferenceSession(stack("LeakyRelu", "own.onnx", alpha=0.2)).run(None, FEED)
    for isa in ("portable", "avx2" if "x86" in execute("uname", "-m").stdout else "neon", ""):
        run = ("run", "model.engine", "--plugin", "leaky.so", "--input", "x.npy", "-o", "y.npz")
        command(*run, env={"TACHY_ISA": isa})
        assert distance(next(iter(np.load("y.npz").values())), wanted[0]) < 1e-5


@pytest.mark.parametrize("precision", ["fp32", "fp16", "int16", "int8"])
def test_an_activation_fuses_and_equals_the_built_in_one(precision):
    tachy.load_plugin(LEAKY)
    session = tachy.Session(build(leaky_stack(), precision))
    built_in = tachy.Session(build(stack("LeakyRelu", "own.onnx", alpha=0.2), precision))
    assert first_output(session).tobytes() == first_output(built_in).tobytes()
    ops = ops_of(session)
    assert sum("Conv+com.example::Leaky" in op for op in ops) == 4
    # Only an integer engine's input is rounded by itself.
    assert all(op.startswith(("Conv+", "MaxPool")) for op in ops[precision.startswith("int") : -1])


def test_the_header_s_functions_give_mish():
    tachy.load_plugin(compile_plugin(SOURCES / "mish.cpp", "mish.so"))
    model = Model()
    path = model.save(model.add("Mish", model.input("x", ["n"]), domain="com.example"))
    x = np.linspace(-100, 100, 4001, dtype=np.float32)
    wanted = x * np.tanh(np.logaddexp(0, x.astype(np.float64)))
    found = first_output(tachy.Session(tachy.build(path)), {"x": x})
    np.testing.assert_allclose(found, wanted, rtol=2e-6, atol=3e-6)


@pytest.mark.filterwarnings("error::tachy.TacticWarning")
@pytest.mark.parametrize(("precision", "element"), [("fp32", 1), ("fp16", 10), ("int8", 2)])
def test_a_plugin_gets_its_data_as_it_lies(probe, precision, element):
    model = around_probe("Narrow")
    session = tachy.Session(build(model, precision))
    result, given = session.run(FEED).values()
    assert given == [element]
    assert distance(result, first_output(tachy.Session(tachy.build(model)))) < 0.03
    layers = session.ledger()["layers"]
    place = next(index for index, layer in enumerate(layers) if layer["name"] == "probed")
    assert layers[place]["precision"] == precision
    assert layers[place - 1]["model_macs"] > 0 < layers[place + 1]["model_macs"]


@pytest.mark.parametrize("precision", ["fp16", "int8"])
def test_a_float_plugin_gets_visible_conversions_and_a_warning(probe, precision):
    session = tachy.Session(build(around_probe("Wide"), precision))
    with pytest.warns(tachy.TacticWarning, match="the plugin probe::Wide does not take"):
        assert session.run(FEED)["type"] == [1]
    assert ops_of(session)[-5:] == ["Conv+Narrow", "Convert", "probe::Wide", "Narrow", "Conv"]


@pytest.mark.parametrize(("precision", "limit"), [("fp32", 1e-6), ("fp16", 2e-3)])
@pytest.mark.parametrize("width", [9, "width"])
def test_the_correlation_example(precision, limit, width):
    tachy.load_plugin(CORRELATION)
    model = Model()
    same = model.constant(np.eye(6).reshape(6, 6, 1, 1))
    sides = [model.add("Conv", model.input(name, [2, 6, 5, width]), same) for name in "ab"]
    volume = model.add("Correlation", *sides, domain="com.example", disparities=3, scale=0.5)
    session = tachy.Session(tachy.build(model.save(volume), precision=precision), threads=3)
    left, right = random_array(2, 2, 6, 5, 9)
    wanted = np.zeros((2, 3, 5, 9))
    for d in range(3):
        wanted[:, d, :, d:] = 0.5 * (left[..., d:] * right[..., : 9 - d]).sum(1)
    assert distance(first_output(session, {"a": left, "b": right}), wanted) < limit
    (row,) = (layer for layer in session.ledger()["layers"] if "Correlation" in layer["op"])
    assert (row["model_macs"], row["precision"]) == (2 * 6 * 5 * (9 + 8 + 7), precision)


def test_an_engine_names_its_plugins_and_loads_none(probe):
    command("build", around_probe("Wide"), "--plugin", probe, "-o", "model.engine")
    assert b".so" not in Path("model.engine").read_bytes()
    assert "probe::Wide, version 1, needs its plugin" in refusal("inspect", "model.engine")
    newer = compile_plugin(SOURCES / "probe.c", "newer.so", "-DVERSION=2")
    message = refusal("inspect", "model.engine", "--plugin", newer)
    assert "version 1 of the plugin probe::Wide, but version 2 is loaded" in message

    Path("folder").mkdir()
    Path("folder/probe.so").symlink_to(probe)
    Path("folder/options.toml").write_text('plugin = ["probe.so"]')
    call = ["inspect", "model.engine", "--config", "folder/options.toml"]
    assert "if you trust its plugin 'folder/probe.so'" in refusal(*call)
    assert not command(*call, "--plugin", probe).stderr


def test_a_library_that_will_not_do_is_named(probe):
    def refused(*libraries):
        flags = [word for library in libraries for word in ("--plugin", library)]
        return refusal("build", around_probe("Wide"), *flags, "-o", "model.engine")

    assert re.search(r"Wide \('probed'\).*no --plugin has this operator", refused())
    assert "missing.so" in refused("missing.so")
    assert "model.onnx: the plugin cannot be loaded" in refused("model.onnx")
    assert "does not export tachy_plugin_operators" in refused(BUILD / "libtachy.so")
    compile_plugin(SOURCES / "probe.c", "future.so", "-DABI=2")
    assert "future.so: it was built for plugin ABI 2" in refused("future.so")
    compile_plugin(SOURCES / "probe.c", "twin.so")
    assert f"is there already, from {probe}" in refused(probe, "twin.so")
    assert not Path("model.engine").exists()
    command("build", "model.onnx", "--plugin", probe, "--plugin", probe, "-o", "model.engine")


def test_a_wrong_node_or_shape_is_named(probe):
    tachy.load_plugin(LEAKY)
    with pytest.raises(tachy.Error, match=r"probed.*the plugin probe::Wide: the shape of output 1"):
        tachy.build(around_probe("Wide", length=-1))
    with pytest.raises(tachy.Error, match="Leaky: it has no attribute 'alfa'"):
        tachy.build(stack("Leaky", domain="com.example", alfa=0.2))
    with pytest.raises(tachy.Error, match="attribute 'alpha': expected floats"):
        tachy.build(stack("Leaky", domain="com.example", alpha="0.2"))


def test_a_session_outlives_a_failure_inside_a_plugin(probe):
    model = Model()
    path = model.save(model.add("Wide", model.input("x", [2]), domain="probe", name="probed"))
    session = tachy.Session(tachy.build(path))
    with pytest.raises(tachy.Error, match=r"probed.*probe::Wide: thirteen is unlucky"):
        session.run({"x": np.float32([13, 1])})
    assert first_output(session, {"x": np.float32([12, 1])}).tolist() == [12, 1]


def test_a_plugin_takes_the_place_of_a_local_function():
    model = onnx.load(leaky_stack())
    body = [onnx.helper.make_node("Relu", ["x"], ["y"])]
    opsets = [onnx.helper.make_opsetid("", 17)]
    function = onnx.helper.make_function(
        "com.example", "Leaky", ["x"], ["y"], body, opsets, ["alpha"]
    )
    model.functions.append(function)
    onnx.save(model, "both.onnx")
    assert "Leaky" not in command("inspect", "both.onnx", "--csv").stdout.replace("leaky", "")
    assert (
        "Conv+com.example::Leaky"
        in command("inspect", "both.onnx", "--csv", "--plugin", LEAKY).stdout
    )


def test_an_operator_in_python():
    def repeat(x, bias, times):
        if x.min() < 0:
            raise ValueError("no negatives")
        return np.repeat(x, times, axis=1) + bias

    tachy.register_plugin(
        "py", "Repeat", repeat, infer=lambda x, _, times: [(x[0], x[1] * times)], version=3
    )
    model = Model()
    x = model.add("Repeat", model.input("x", ["n", 2]), model.constant(10), domain="py", times=2)
    engine = tachy.build(model.save(x))
    session = tachy.Session(tachy.deserialize(engine.serialize()))
    with pytest.raises(tachy.Error, match="py::Repeat: ValueError: no negatives"):
        session.run({"x": np.float32([[-1, 2]])})
    assert first_output(session, {"x": np.float32([[1, 2]])}).tolist() == [[11, 11, 12, 12]]
    with pytest.raises(tachy.Error, match="py::Repeat is there already"):
        tachy.register_plugin("py", "Repeat", repeat)
    with pytest.raises(tachy.Error, match="onnx::Relu is built in"):
        tachy.register_plugin("", "Relu", repeat)


@pytest.mark.slow
def test_the_benchmark_runs():
    table = execute(
        *(sys.executable, ROOT / "benchmarks/plugins.py", LEAKY, "--threads", 1, "--seconds", 0)
    )
    assert len(re.findall(r"^\| (fp32|fp16|int8) \|", table.stdout, re.MULTILINE)) == 3


def test_python_gets_a_list_of_one_as_a_list():
    seen = {}
    tachy.register_plugin("py", "Note", lambda x, **attributes: seen.update(attributes) or x)
    model = Model()
    x = model.add("Note", model.input("x", [1]), domain="py", axis=1, axes=[1], scales=[0.5])
    tachy.Session(tachy.build(model.save(x))).run({"x": np.float32([1])})
    assert seen == {"axis": 1, "axes": [1], "scales": [0.5]}


def test_a_result_too_large_for_halves_stays_float():
    tachy.register_plugin("py", "Enlarge", lambda x: x * 1e6)
    model = Model()
    x = model.add("Conv", model.input("x", FEED["x"].shape), model.weight(4, 3, 1, 1))
    x = model.add("Conv", model.add("Enlarge", x, domain="py"), model.weight(4, 4, 1, 1))
    wanted = first_output(tachy.Session(tachy.build(model.save(x))))
    with pytest.warns(tachy.TacticWarning):
        assert distance(first_output(tachy.Session(build("model.onnx", "fp16"))), wanted) < 2e-3
