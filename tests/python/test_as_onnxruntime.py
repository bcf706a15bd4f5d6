"""`tachy.onnxruntime`, against the package whose place it takes."""

import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto

import tachy
import tachy.onnxruntime as ort
from harness import execute
from networks import Model, random_array, single_conv


def two_outputs():
    model = Model()
    x = model.input("x", ("batch", 3))
    scaled = model.add("Mul", x, model.add("Cast", model.input("n", (1,), TensorProto.INT64), to=1))
    path = model.save(model.add("Relu", scaled, name="a"), model.add("Neg", x, name="b"))
    proto = onnx.load(path)
    for port in proto.graph.output:
        port.type.CopyFrom(proto.graph.input[0].type)
    proto.metadata_props.add(key="names", value="cat")
    onnx.save(proto, path)
    return path


@pytest.mark.parametrize("source", [str, Path, Path.read_bytes])
def test_a_session_looks_and_runs_the_same(source):
    def observe(runtime):
        session = runtime.InferenceSession(source(two_outputs()), runtime.SessionOptions())
        ports = [*session.get_inputs(), *session.get_outputs()]
        feed = {"x": random_array(2, 3), "n": [3]}
        return (
            [(port.name, port.type, port.shape) for port in ports],
            session.get_modelmeta().custom_metadata_map,
            [session.run(names, feed) for names in (None, [], ["b"], ["b", "a"])],
        )

    np.testing.assert_equal(observe(ort), observe(onnxruntime))


@pytest.mark.parametrize("runtime", [ort, onnxruntime])
def test_errors_have_the_same_names(runtime):
    errors = runtime.capi.onnxruntime_pybind11_state
    session, x = runtime.InferenceSession(single_conv()), random_array(1, 3, 8, 8)
    for names, feed in [(["z"], {"x": x}), (None, {"x": x[0]}), (None, {"x": x.astype(float)})]:
        with pytest.raises(errors.InvalidArgument):
            session.run(names, feed)
    with pytest.raises(ValueError, match="missing"):
        session.run(None, {})
    with pytest.raises(errors.NoSuchFile):
        runtime.InferenceSession("missing.onnx")
    with pytest.raises(errors.InvalidProtobuf):
        runtime.InferenceSession(b"no model")


def test_what_cannot_be_honoured_is_reported():
    options = ort.SessionOptions()
    options.enable_profiling, options.intra_op_num_threads = True, 1
    with pytest.warns(ort.SettingWarning) as caught:
        session = ort.InferenceSession(single_conv(), options, ["CUDAExecutionProvider"])
    assert "enable_profiling" in str(caught[0].message)
    assert "CUDAExecutionProvider" in str(caught[1].message)
    assert session.session.threads == session.session.streams


def test_unsupported_operators_are_counted_first():
    model = Model()
    x = model.add("Warp", model.add("Warp", model.add("Bend", model.input("x", (2,)))))
    with pytest.raises(tachy.Error, match=r"^3 unsupported nodes: 1 Bend, 2 Warp\n"):
        ort.InferenceSession(model.save(x).read_bytes())


def test_it_takes_an_engine_of_any_name():
    tachy.build(single_conv()).save("engine.onnx")
    assert ort.InferenceSession("engine.onnx").get_outputs()[0].shape == [1, 4, 8, 8]


def test_installing_it_must_come_first():
    script = """
import tachy.onnxruntime
tachy.onnxruntime.install()
from onnxruntime import InferenceSession
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument
print(InferenceSession.__module__, InvalidArgument.__module__)
"""
    path = {"PYTHONPATH": str(Path(tachy.__file__).parents[1])}
    assert execute(sys.executable, "-c", script, env=path).stdout.split() == [ort.__name__] * 2
    with pytest.raises(tachy.Error, match="imported already"):
        ort.install()
