"""Exports of the benchmarks' networks, as PyTorch wrote them."""

import onnx
import pytest

import tachy
from exported_models import Export, run_by_name, run_onnx
from harness import ROOT
from models import GROUPS, provide_model
from oracle import TOLERANCE, example_run, worst_error

pytestmark = pytest.mark.slow


def network(name):
    return provide_model(name, ROOT / "build/models")


@pytest.mark.parametrize("name", GROUPS["all"])
def test_an_fp32_export_matches_its_source(name):
    model = network(name)
    feed, expected = example_run(model)
    tachy.export(model, "out.onnx")
    onnx.checker.check_model("out.onnx", full_check=True)
    assert worst_error(model, run_onnx("out.onnx", feed), expected) < TOLERANCE


def test_yolo11n_s_body_has_fewer_hand_overs_and_matches_with_its_tail():
    model = network("yolo11n")
    split = Export(model, "body.onnx", target="dla", precision="fp32").report["dla"]
    assert split["hand_overs"] < split["source_hand_overs"]
    feed, expected = example_run(model)
    found = run_by_name("body.tail.onnx", run_by_name("body.onnx", feed))
    assert worst_error(model, list(found.values()), expected) < TOLERANCE


def test_the_pose_network_has_no_element_wise_batch_norm_for_tidl():
    export = Export(network("pose"), target="tidl", device="tda4vm")
    assert set(export.ops) == {"Conv", "Relu", "Add", "MaxPool", "Concat"}
    for node in export.nodes.values():
        assert node.op_type == "Conv" or not set(node.input) & set(export.constants)
