"""`tachy export --target onnx` in FP16, INT16 and INT8."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto
from onnx.helper import make_node as node
from onnxruntime import quantization

import tachy
from bare_graphs import constant, port, save
from exported_models import Export, distance, run_onnx
from networks import Model, detector, encoder, random_array
from reduced_models import CNN_FEEDS, conv, noise, run, small_cnn

# FP16


@pytest.mark.parametrize("batch", [1, "n"])
def test_fp16_is_one_region_between_float32_ports(batch):
    source = small_cnn(batch)
    export = Export(source, precision="fp16", calibration=CNN_FEEDS)
    assert export.ops[0] == export.ops[-1] == "Cast"
    assert export.ops.count("Cast") == 2
    assert {export.types[name] for name in ("x", "head")} == {TensorProto.FLOAT}
    assert {array.dtype for array in export.constants.values()} == {np.dtype(np.float16)}
    assert export.report["mac_shares"] == {"fp16": 1}
    assert export.error(source, CNN_FEEDS[0]) < 3e-3


def test_fp16_takes_in_attention_but_not_a_head_or_a_pinned_layer():
    feeds = noise(12, x=(2, 5, 24))
    source = encoder((2, 5, 24))
    export = Export(source, precision="fp16", calibration=feeds)
    assert export.ops.count("Cast") == 2
    assert export.error(source, feeds[0]) < 5e-3

    scores = next(name for name, each in export.nodes.items() if "transpose" in each.input[-1])
    export = Export(source, precision="fp16", calibration=feeds, layer_precision=f"{scores}=fp32")
    assert export.type_of(scores) == TensorProto.FLOAT

    export = Export(detector((1, 3, 12, 12)), precision="fp16")
    softmax = next(name for name in export.nodes if name.startswith("softmax"))
    assert export.type_of(softmax) == TensorProto.FLOAT


@pytest.mark.parametrize("batch", [1, "n"])
def test_what_would_overflow_on_any_sample_stays_float32(batch):
    """The square is huge on the last sample alone, and neither layer's ends show it."""
    model = Model()
    x = conv(model, model.input("x", [batch, 3, 8, 8]), 3, 8, "first")
    x = model.add("MaxPool", x, kernel_shape=[2, 2], name="pool")
    x = model.add("Tanh", model.add("Mul", x, x, name="square"))
    source = model.save(conv(model, x, 8, 8, "second"))
    feeds = noise(23, x=(1, 3, 8, 8))
    assert Export(source, precision="fp16", calibration=feeds).ops.count("Cast") == 2

    feeds[-1]["x"] *= 400
    export = Export(source, precision="fp16", calibration=feeds)
    types = [export.type_of(name) for name in ("first", "pool", "square")]
    assert types == [TensorProto.FLOAT16, TensorProto.FLOAT16, TensorProto.FLOAT]
    assert export.report["mac_shares"] == {"fp16": 1}


def test_a_float16_model_keeps_its_float16_ports():
    x = random_array(2, 4, 6, 6)
    weights = [constant("w", random_array(4, 4, 1, 1), np.float16)]
    ports = [port(name, x.shape, TensorProto.FLOAT16) for name in "xy"]
    source = save([node("Conv", ["x", "w"], ["y"])], ports[:1], weights, outputs=ports[1:])
    export = Export(source)
    assert export.ops == ["Conv"]
    assert export.error(source, {"x": x.astype(np.float16)}) == 0


# INT8


@pytest.mark.parametrize("batch", [1, "n"])
def test_every_int8_layer_reads_two_dequantizers(batch):
    source = small_cnn(batch)
    export = Export(source, precision="int8", calibration=CNN_FEEDS)
    for name in ["stem", "block", "closing", "depthwise", "mixer", "head"]:
        data, weights = (export.writers[each] for each in export.nodes[name].input[:2])
        assert data.op_type == weights.op_type == "DequantizeLinear"
        assert export.constants[weights.input[0]].dtype == np.int8
    assert (export.opset, export.report["mac_shares"]) == (13, {"int8": 1})
    errors = [export.error(source, feed) for feed in CNN_FEEDS]
    assert max(errors) < 0.03
    assert export.report["expected_error"]["percent"] == pytest.approx(
        100 * np.mean(errors), rel=0.5
    )


@pytest.mark.parametrize(("precision", "opset"), [("fp16", 13), ("int16", 21), ("int8", 13)])
def test_an_engine_keeps_its_scales(precision, opset):
    model = Model()
    x = model.add("Relu", conv(model, model.input("x", [1, 3, 16, 16]), 3, 16, "first"))
    engine = tachy.build(
        model.save(conv(model, x, 16, 8, "second")), precision=precision, calibration=CNN_FEEDS
    )
    engine.save("model.engine")
    export = Export("model.engine")
    assert (export.opset, export.report["mac_shares"]) == (opset, {precision: 1})
    feed = CNN_FEEDS[0]
    assert distance(run_onnx(export.path, feed)[0], run(engine, feed)) < 1e-3


def test_an_engine_s_dynamic_matmuls_read_floats_and_say_so():
    source, feeds = encoder((2, 5, 24)), noise(12, x=(2, 5, 24))
    engine = tachy.build(source, precision="int8", calibration=feeds)
    export = Export(engine)
    assert any("ONNX cannot quantize the input of 5 matmuls" in it for it in export.report.notes)
    assert export.report["mac_shares"] == {"fp32": 1}
    assert export.error(source, feeds[0]) < distance(
        run(engine, feeds[0]), run_onnx(source, feeds[0])[0]
    )


@pytest.mark.parametrize("form", ["QDQ", "QOperator", "dynamic"])
def test_a_quantized_model_keeps_its_results(form):
    source = small_cnn()
    onnx.save(onnx.shape_inference.infer_shapes(onnx.load(source)), source)
    if form == "dynamic":
        quantization.quantize_dynamic(source, "q.onnx", weight_type=quantization.QuantType.QUInt8)
    else:
        feeds = iter(CNN_FEEDS)
        reader = type("Reader", (), {"get_next": lambda _: next(feeds, None)})()
        quantization.quantize_static(
            source,
            "q.onnx",
            reader,
            quant_format=quantization.QuantFormat[form],
            activation_type=quantization.QuantType.QUInt8,
            reduce_range=True,
        )
    assert Export("q.onnx").error("q.onnx", CNN_FEEDS[0]) < 0.01


def test_dynamic_quantization_stays_as_onnx_runtime_wrote_it():
    source = encoder((2, 5, 24))
    onnx.save(onnx.shape_inference.infer_shapes(onnx.load(source)), source)
    quantization.quantize_dynamic(source, "q.onnx", reduce_range=True)
    export = Export("q.onnx")
    assert export.ops.count("MatMulInteger") == 5
    assert export.error("q.onnx", {"x": random_array(2, 5, 24)}) < 0.01
