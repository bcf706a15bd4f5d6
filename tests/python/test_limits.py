"""A small file that asks for too much is refused, or built without it, under a cap of 2 GB."""

import os
import resource
import struct
import sys
import zipfile
import zlib
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper
from PIL import Image

import tachy
from bare_graphs import constant, port, save
from harness import SHAPES_MODEL, command, command_json, execute, refusal
from networks import Model, single_conv

pytestmark = pytest.mark.unsanitized


def cap():
    resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))  # It ends a hang; this is no timing.


def refused_build(model, *flags):
    return refusal("build", model, "-o", "m.engine", *flags, preexec_fn=cap)


def delimited(number, payload):
    length, head = len(payload), bytes([number << 3 | 2])
    while length >= 128:
        head, length = head + bytes([length & 127 | 128]), length >> 7
    return head + bytes([length]) + payload


@pytest.mark.parametrize(
    ("shape", "cause"),
    [
        ([2**31], "the most is 2147483647"),
        ([2**62, 2**62], "the most is 2147483647"),
        ([1] * 33, "33 axes, but the most is 32"),
    ],
)
def test_the_size_of_inputs_and_of_results(shape, cause):
    assert cause in refused_build(
        save([helper.make_node("Relu", ["x"], ["y"])], [port("x", shape)])
    )
    expand = helper.make_node("Expand", ["x", "shape"], ["y"])
    model = save([expand], [port("x", [1])], [constant("shape", shape, np.int64)])
    assert cause in refused_build(model)


@pytest.mark.parametrize("attribute", ["strides", "dilations"])
def test_the_steps_of_a_window(attribute):
    pool = helper.make_node("MaxPool", ["x"], ["y"], kernel_shape=[1], **{attribute: [2**63 - 1]})
    assert "the most is 16777216" in refused_build(save([pool], [port("x", [1, 1, 4])]))


def test_the_axes_of_a_late_input():
    model = save([helper.make_node("Relu", ["x"], ["y"])], [port("x", ["n"] * 33)])
    assert "33 axes, but the most is 32" in refused_build(model)


def test_the_size_of_a_weight_and_of_a_late_input():
    weight = onnx.TensorProto(name="y", data_type=onnx.TensorProto.FLOAT, dims=[2**20, 2**20])
    assert "the most is 2147483647" in refused_build(save([], [], [weight]))
    command("build", single_conv(("n", 3, "h", "w")), "-o", "m.engine")
    message = refusal("bench", "m.engine", "--shape", "x=1x3x99999x99999", preexec_fn=cap)
    assert "the most is 2147483647" in message


def test_a_tensor_within_the_limit_is_counted_without_memory_and_fails_to_run():
    model = single_conv((1, 3, 20000, 20000))
    assert command_json("inspect", model, preexec_fn=cap)["model_macs"] == 108 * 20000**2
    assert "memory" in refusal("bench", model, "--threads", 1, preexec_fn=cap)


def test_a_lack_of_memory_has_its_own_kind_and_leaves_the_session_usable():
    expand = helper.make_node("Expand", ["x", "shape"], ["y"])
    model = save([expand], [port("x", [1]), port("shape", [1], onnx.TensorProto.INT64)])
    program = f"""
import numpy as np, tachy
session = tachy.Session(tachy.build({str(model)!r}), threads=1)
for size in 2**30, 3:
    try:
        print(session.run({{"x": np.ones(1, np.float32), "shape": np.array([size])}})["y"].sum())
    except tachy.Error as error:
        print(error.kind)
"""
    result = execute(sys.executable, "-c", program, preexec_fn=cap)
    assert result.stdout.split() == ["out_of_memory", "3.0"]


def test_calibration_leaves_out_no_picture_for_lack_of_memory():
    Path("pictures").mkdir()
    for name in "ab":
        Image.new("RGB", (8, 8), "teal").save(f"pictures/{name}.png")
    os.truncate("pictures/b.png", 3 * 10**9)
    message = refused_build(
        SHAPES_MODEL, "--precision", "int8", "--calibration", "pictures", "--scale", 1
    )
    assert "not enough memory for 'pictures/b.png'" in message


@pytest.mark.parametrize(
    ("op", "attributes"),
    [
        ("Resize", {"mode": "nearest"}),
        ("Resize", {"mode": "cubic"}),
        ("AveragePool", {"kernel_shape": [1, 1]}),
        ("MaxPool", {"kernel_shape": [1, 1]}),
    ],
)
@pytest.mark.parametrize("shape", [[2**29, 1, 1, 1], [1, 1, 2**29, 1]])
def test_a_very_long_axis_is_counted_without_memory(op, attributes, shape):
    inputs = ["x", "", "scales"] if op == "Resize" else ["x"]
    node = helper.make_node(op, inputs, ["y"], **attributes)
    model = save([node], [port("x", shape)], [constant("scales", [1, 1, 1, 2], np.float32)])
    assert command_json("inspect", model, preexec_fn=cap)["model_macs"] == 0


@pytest.mark.parametrize(
    ("graph", "cause"),
    [
        (lambda: delimited(1, b"") * 10**7, "more than 262144 nodes"),
        (lambda: delimited(5, b"") * 10**7, "more than 1048576 attributes, weights"),
        (lambda: delimited(1, delimited(5, b"") * 10**7), "more than 1048576 attributes, weights"),
    ],
)
def test_the_number_of_messages(graph, cause):
    Path("model.onnx").write_bytes(b"\x08\x08" + delimited(7, graph()))
    assert cause in refused_build("model.onnx")


def test_the_depth_of_graphs_and_of_texts():
    graph = b""
    for _ in range(5000):
        graph = delimited(1, delimited(5, delimited(6, graph)))
    Path("model.onnx").write_bytes(b"\x08\x08" + delimited(7, graph))
    assert "nested more than 32 deep" in refused_build("model.onnx")
    Path("net.prototxt").write_text("layer {" * 10**5)
    assert "nested" in refused_build("net.prototxt")


@pytest.mark.parametrize(
    ("opening", "closing", "call"),
    [
        ("[", "]", "explain deep.json"),
        ('{"Layers":', "}", "explain deep.json"),
        ('{"Layers":[{"Name":"a","Inputs":', "}]}", "explain deep.json"),
        ("[", "]", "build model.onnx -o m.engine --names deep.json"),
        ("[", "]", "build model.onnx -o m.engine --config deep.toml"),
        ("[", "]", "device deep.toml"),
    ],
)
def test_the_depth_of_json_and_toml(opening, closing, call):
    single_conv()
    text = opening * 10**6 + "1" + closing * 10**6
    Path("deep.json").write_text(text)
    Path("deep.toml").write_text(f"mean = {text}")
    assert "deep." in refusal(*call.split(), preexec_fn=cap)


@pytest.mark.parametrize("part", ["a.", '"#".', "'=' . ", '"\\",".'])
@pytest.mark.parametrize("before", ["", 'b = """\\""""" # "\n', "b = '\\'\n"])
def test_the_depth_of_a_dotted_key(before, part):
    Path("deep.toml").write_text(before + part * 10**5 + "a = 1")
    assert "more than 8 dotted parts" in refusal("device", "deep.toml", preexec_fn=cap)


def test_dots_outside_keys_are_free():
    dots = "." * 10**5
    Path("dots.toml").write_text(f'# {dots}\nnames = [\'{dots}\', """\n{dots}a""", 0.5]')
    pool = helper.make_node("ReduceMean", ["x"], ["y"], axes=[2, 3], keepdims=0)
    model = save([pool], [port("x", [1, 3, 8, 8])], opset=17)
    assert tachy.build(model, config="dots.toml").class_names == [dots, dots + "a", "0.5"]


def test_the_fields_of_a_prototxt():
    for text in ("a{}" * 10**7, "a" * 10**6 + ": [" + "1," * 10**6 + "1]"):
        Path("net.prototxt").write_text(text)
        assert "more than 2097152 fields" in refused_build("net.prototxt")


@pytest.mark.parametrize("spellings", [1, 1000])
def test_weights_that_all_name_the_same_data(spellings):
    Path("w.bin").write_bytes(bytes(2**20))
    weights = []
    for index in range(4000):
        weight = onnx.TensorProto(name=f"w{index}", data_type=1, dims=[2**18], data_location=1)
        weight.external_data.add(key="location", value="./" * (index % spellings) + "w.bin")
        weights.append(weight)
    total = helper.make_node("Sum", ["x", *(weight.name for weight in weights)], ["y"])
    assert "repeats its data" in refused_build(save([total], [port("x", [1])], weights))


@pytest.mark.parametrize(
    ("floats", "name"), [(50_000, "call"), (1, "n" * 50_000)], ids=["list", "name"]
)
def test_functions_that_each_call_the_next_twice(floats, name):
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("f", 1)]
    body = [
        helper.make_node("Constant", [], ["k"], value_floats=[1.0] * floats),
        helper.make_node("Add", ["x", "k"], ["y"]),
    ]
    functions = []
    for level in range(15):
        functions.append(helper.make_function("f", f"F{level}", ["x"], ["y"], body, opsets))
        body = [helper.make_node(f"F{level}", [a], [b], domain="f") for a, b in ("xt", "ty")]
    body[0].name = name
    graph = helper.make_graph(body, "graph", [port("x", [1])], [port("y", None)])
    onnx.save(helper.make_model(graph, opset_imports=opsets, functions=functions), "model.onnx")
    assert "its functions into more than 268435456 bytes" in refused_build("model.onnx")


def test_a_list_of_one_long_line():
    Path("list.txt").write_text("a, " * 10**6)
    assert "found none" in refusal("run", SHAPES_MODEL, "list.txt", preexec_fn=cap)


def test_slow_constants_are_left_to_the_session():
    model = Model()
    ones = model.add("Expand", model.constant(1), model.integers(1, 1, 340, 340))
    pools = [
        model.add("MaxPool", ones, kernel_shape=[170, 170], pads=[0, 0, 0, n]) for n in range(100)
    ]
    sums = [model.add("ReduceSum", pool, keepdims=0) for pool in pools]
    path = model.save(model.add("Sum", model.input("x", [1]), *sums))
    command("build", path, "-o", "m.engine", preexec_fn=cap)
    assert b"MaxPool" in Path("m.engine").read_bytes()


def test_large_constants_are_left_to_the_session():
    model = Model()
    x = model.input("x", [1])
    grown = model.add("ConstantOfShape", model.integers(2**30))
    many = [
        model.add("Expand", model.constant(index), model.integers(2**18)) for index in range(4000)
    ]
    path = model.save(model.add("Add", x, grown), model.add("Sum", x, *many))
    command("build", path, "-o", "m.engine", preexec_fn=cap)
    assert Path("m.engine").stat().st_size < 4 * 2**26 + 2**20


def test_weights_that_no_file_holds():
    Path("net.prototxt").write_text("""
        input: "x" input_shape { dim: 1 dim: 40000 }
        layer { name: "y" type: "InnerProduct" bottom: "x" top: "y"
                inner_product_param { num_output: 40000 } }""")
    assert "give them with --weights" in refused_build("net.prototxt")


def png_header(side):
    chunks = [b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0), b"IDAT"]
    framed = [struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks]
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


@pytest.mark.parametrize(
    "header",
    [
        png_header(60000),
        b"P6 60000 60000 255\n",
        b"BM" + struct.pack("<IIIIiiHH", 0, 0, 54, 40, 60000, 60000, 1, 24) + bytes(24),
        b"\xff\xd8\xff\xc0" + struct.pack(">HBHHB", 11, 8, 60000, 60000, 1) + b"\1\x11\0"
        b"\xff\xda\0\x08\1\1\0\0\x3f\0",
    ],
    ids=["png", "ppm", "bmp", "jpeg"],
)
def test_the_size_of_pictures(header):
    Path("huge.png").write_bytes(header)
    message = refusal(
        "run", single_conv(), "huge.png", "--scale", 1, "--threads", 1, preexec_fn=cap
    )
    assert "60000 by 60000 pixels, but the most is 268435456" in message


def test_an_archive_that_lies_about_its_size():
    with zipfile.ZipFile("x.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("x.npy", bytes(1000))
    whole = Path("x.npz").read_bytes()
    Path("x.npz").write_bytes(whole.replace(struct.pack("<I", 1000), struct.pack("<I", 2**32 - 2)))
    call = ("run", single_conv(), "--input", "x.npz", "--threads", 1)
    assert "x.npz" in refusal(*call, preexec_fn=cap)
