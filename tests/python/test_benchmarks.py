import json
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import tachy
from harness import ROOT, SHAPES_MODEL, execute
from models import GROUPS, provide_model
from oracle import TOLERANCE, example_run, worst_error
from results import Comparison, Measurement, judge

# Counted from the shapes that ONNX Runtime gives each product when it runs.
MODEL_MACS = {
    "pose": 10_254_155_776,
    "yolo11n": 3_271_251_200,
    "resnet18": 1_814_073_344,
    "resnet50": 4_089_184_256,
    "mobilenetv2": 300_774_272,
    "vit_small": 4_598_882_304,
    "minilm": 1_434_451_968,
}


def test_the_comparison_runs_and_is_reported_again_from_its_figures() -> None:
    compare = (sys.executable, ROOT / "benchmarks/compare.py")
    measured = execute(
        *(*compare, SHAPES_MODEL, "--peers", "onnxruntime", "--threads", 1),
        *("--starts", 1, "--rounds", 2, "--seconds", 0, "--json", "figures.json"),
    )
    assert "speed / onnxruntime" in measured.stdout
    (comparison,) = json.loads(Path("figures.json").read_text())
    rounds = {name: len(one["latencies_ms"]) for name, one in comparison["runtimes"].items()}
    assert rounds == {"tachy": 2, "onnxruntime": 2}

    again = execute(*compare, "--from-json", "figures.json", "--table", "t.md", "--chart", "c.svg")
    assert again.stdout == measured.stdout
    assert "| shapes " in Path("t.md").read_text()
    assert "shapes" in ElementTree.parse("c.svg").getroot().itertext()


def test_boxes_do_not_hide_wrong_scores() -> None:
    expected = np.concatenate([np.full((1, 4, 9), 600.0), np.full((1, 2, 9), 0.01)], axis=1)
    found = expected.copy()
    found[:, 4:] = 0.02
    assert worst_error(Path("yolo.onnx"), [found], [expected]) == pytest.approx(1)


def test_a_peer_with_wrong_outputs_sets_no_target() -> None:
    runtimes: dict[str, Measurement | None] = {
        "tachy": Measurement([10]),
        "onnxruntime": None,
        "openvino": Measurement([11]),
        "ncnn": Measurement([1], error=0.5),
    }
    (verdict,) = judge(Comparison("pose", 1, runtimes))
    assert (verdict.ratio, verdict.met) == (1.1, False)


def test_a_drift_in_speed_does_not_pass_for_a_loss() -> None:
    # The machine becomes three times slower in the middle of the second round.
    tachy, peer = Measurement([10, 30, 30]), Measurement([20, 20, 60])
    assert Comparison("pose", 1, {"tachy": tachy, "ncnn": peer}).speeds() == {"ncnn": 2}


def test_the_pose_network_is_counted_and_fused(tmp_path: Path) -> None:
    ledger = tachy.Session(tachy.build(provide_model("pose", tmp_path))).ledger()
    assert ledger["model_macs"] == MODEL_MACS["pose"]
    assert not {layer["op"].split("+")[0] for layer in ledger["layers"]} & {"Mul", "Add", "Relu"}


@pytest.mark.slow
@pytest.mark.parametrize("name", GROUPS["reference"] + GROUPS["extra"])
def test_large_models(name: str) -> None:
    model = provide_model(name, ROOT / "build/models")
    feed, expected = example_run(model)
    session = tachy.Session(tachy.build(model))
    assert worst_error(model, list(session.run(feed).values()), expected) < TOLERANCE
    if name in MODEL_MACS:
        assert session.ledger()["model_macs"] == MODEL_MACS[name]
