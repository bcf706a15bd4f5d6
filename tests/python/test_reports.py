"""The functions that return a `Report`: each against its command, and their keywords."""

import copy
import csv
import dataclasses
import io
import json
import pickle
import threading
import time
from collections.abc import Mapping
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import tachy
import test_explain_tidl as tidl
from harness import command, command_json
from networks import Model, random_array, single_conv
from picture_models import (
    BLUE,
    GREEN,
    RED,
    colour_classifier,
    fixed_answer,
    head_output,
    save_plain,
)

ORIN = "jetson-agx-orin-64gb"
QUICK = {"runs": 2, "warmup": 0, "threads": 1}
HOSTILE = '=1+1,"</td><script>alert(1)</script>\x1b[2J'
pytestmark = pytest.mark.filterwarnings("ignore:timings are unsteady")


@pytest.fixture(autouse=True)
def _write_models_and_data(_work_in_an_empty_folder, monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")
    single_conv(("n", 3, 8, 8)).rename("dynamic.onnx")
    single_conv().rename("conv.onnx")
    colour_classifier().rename("colours.onnx")
    boxes = head_output("yolov8", [(8, 8, 40, 40, 0.9, 0)])
    fixed_answer(boxes, names=repr([HOSTILE, "b", "c"]), stride="32").rename("detector.onnx")
    np.save("x.npy", random_array(1, 3, 8, 8))
    for number, colour in enumerate((RED, GREEN, RED)):
        save_plain(f"classes/{number}/a.png", colour)
    save_plain("set/a.png", BLUE, (64, 64))
    Path("set/a.txt").write_text("0 0.375 0.375 0.5 0.4\n")
    tidl.write(tidl.pipe_table(), "tidl.txt")


CLASSIFY = {"task": "classify", "scale": "1/255"}
# A command, and the call that is to equal it.
PAIRS = {
    "inspect conv.onnx --threads 1": lambda: tachy.inspect("conv.onnx", threads=1),
    "inspect dynamic.onnx --shape x=2x3x8x8 --exclude-tactics conv.winograd*": (
        lambda: tachy.inspect(
            Path("dynamic.onnx"), shapes={"x": (2, 3, 8, 8)}, exclude_tactics="conv.winograd*"
        )
    ),
    f"inspect conv.onnx --device {ORIN} --precision int8 --latency 2": (
        lambda: tachy.inspect("conv.onnx", device=ORIN, precision="int8", latency=2)
    ),
    "explain tidl.txt --device tda4vm --latency 200 --precision int16": (
        lambda: tachy.explain(["tidl.txt"], device="tda4vm", latency="200", precision="int16")
    ),
    f"explain --device {ORIN}": lambda: tachy.explain(device=ORIN),
    f"device {ORIN}": lambda: tachy.device(ORIN),
    "device --list": lambda: tachy.device(list=True),
    "eval colours.onnx --data classes --task classify --scale 1/255": (
        lambda: tachy.evaluate("colours.onnx", "classes", **CLASSIFY)
    ),
    "eval detector.onnx --data set --confidence 0.5 --iou 0.3 --max-boxes 7": (
        lambda: tachy.evaluate("detector.onnx", "set", confidence=0.5, iou="0.3", max_boxes=7)
    ),
    "compare conv.onnx conv.onnx --data x.npy --precision int8 --calibration x.npy": (
        lambda: tachy.compare(
            "conv.onnx", "conv.onnx", "x.npy", precision="int8", calibration="x.npy"
        )
    ),
    "compare conv.onnx conv.onnx --precision fp16 --outputs-only": (
        lambda: tachy.compare("conv.onnx", "conv.onnx", precision="fp16", outputs_only=True)
    ),
}
TIMED = {
    "bench conv.onnx": lambda: tachy.bench("conv.onnx", **QUICK),
    "bench conv.onnx --precision fp32,fp16": (
        lambda: tachy.bench("conv.onnx", precision=["fp32", "fp16"], **QUICK)
    ),
    "profile conv.onnx": lambda: tachy.profile("conv.onnx", **QUICK),
}


@pytest.mark.parametrize("call", PAIRS)
def test_a_report_equals_its_command(call):
    report, words = PAIRS[call](), call.split()
    printed = command(*words)
    assert str(report) == repr(report) == printed.stdout
    assert report.to_json() == command(*words, "--json").stdout
    assert report == json.loads(report.to_json())
    assert all(note in printed.stderr for note in report.notes)
    if words[0] == "inspect" or "tidl.txt" in words:
        assert report.to_csv() == command(*words, "--csv").stdout
    if words[0] == "inspect" or "--latency" in words:
        command(*words, "--html", "page.html")
        assert report.to_html() == Path("page.html").read_text()


@pytest.mark.parametrize("call", TIMED)
def test_a_timed_report_has_the_keys_and_counts_of_its_command(call):
    report = TIMED[call]()
    printed = command_json(*call.split(), "--runs", 2, "--warmup", 0, "--threads", 1)
    assert list(report) == list(printed)
    for ours, theirs in zip(
        report.get("precisions", [report]), printed.get("precisions", [printed]), strict=True
    ):
        assert list(ours) == list(theirs)
        assert (ours["runs"], ours["threads"], ours["model_macs"]) == (2, 1, 108 * 64)
        assert ours["latency_ms"]["median"] > 0


class Page(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(markup)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data


def csv_rows(report):
    return list(csv.DictReader(io.StringIO(report.to_csv())))


@pytest.mark.parametrize("call", PAIRS | TIMED)
def test_every_report_has_every_form(call):
    report = (PAIRS | TIMED)[call]()
    rows = csv_rows(report)
    assert rows
    assert all(None not in row and None not in row.values() for row in rows)
    assert {"table", "dt", "code"} & {tag for tag, _ in Page(report.to_html()).tags}

    # Nothing but the frame reaches the notebook, and the frame cannot reach back.
    ((tag, frame),) = Page(report._repr_html_()).tags
    assert (tag, frame["sandbox"], frame["srcdoc"]) == ("iframe", "allow-scripts", report.to_html())

    again = pickle.loads(pickle.dumps(report))
    assert (again, str(again), again.to_csv()) == (report, str(report), report.to_csv())


def test_csv_has_the_figures_of_json():
    report = tachy.evaluate("detector.onnx", "set")
    assert float(csv_rows(report)[0]["ap50"]) == report["classes"][0]["ap50"] == 100
    rows = csv_rows(tachy.evaluate("colours.onnx", "classes", **CLASSIFY))
    assert sum(float(row["top1"]) * int(row["pictures"]) for row in rows) == pytest.approx(200)
    report = tachy.bench("conv.onnx", **QUICK)
    (row,) = csv_rows(report)
    assert float(row["median_ms"]) == report["latency_ms"]["median"]
    assert float(row["effective_tops"]) == report["effective_tops"]
    report = tachy.device(ORIN)
    peaks = [float(row["tops"]) for row in csv_rows(report) if row["kind"] == "peak"]
    assert peaks == [peak["tops"] for peak in report["peaks"]]


def test_names_stay_text():
    path = single_conv(name=HOSTILE).rename("<b>.onnx")
    model = Model()
    ends = model.save(model.add("Relu", model.input(HOSTILE + "x", (1, 2)), name=HOSTILE))
    reports = [tachy.inspect(path), tachy.inspect(path, device=ORIN), tachy.compare(ends, ends)]
    for report in [*reports, tachy.evaluate("detector.onnx", "set")]:
        shown = HOSTILE.replace("\x1b", "\\x1b")
        assert "'" + shown in [row["name"] for row in csv_rows(report)]
        page = Page(report.to_html())
        assert [tag for tag, _ in page.tags].count("script") == 1
        assert "\x1b" not in str(report) + page.text
    assert all(shown in Page(report.to_html()).text for report in reports)
    assert "<b>.onnx" in Page(reports[0].to_html()).text


def test_a_report_is_a_read_only_mapping():
    report = tachy.inspect("conv.onnx")
    before = copy.deepcopy(dict(report))
    assert isinstance(report, Mapping)
    with pytest.raises(TypeError):
        report["model_macs"] = 0
    report["layers"].clear()
    report["inputs"][0]["shape"].append(1)
    assert report == before
    assert "nothing" not in report


def test_an_engine_gives_what_its_file_gives():
    engine = tachy.build("colours.onnx")
    engine.save("m.engine")
    for ask in (
        tachy.inspect,
        lambda model: tachy.inspect(model, device=ORIN, latency=1),
        lambda model: tachy.evaluate(model, "classes", **CLASSIFY),
        lambda model: tachy.compare(model, "colours.onnx", "classes", **CLASSIFY),
    ):
        assert ask(engine) == ask("m.engine")
    assert tachy.inspect(engine) == tachy.Session(engine).ledger()
    with pytest.raises(tachy.Error, match="need a model to build"):
        tachy.bench(engine, precision="fp16")


def test_keywords_take_the_text_of_flags_too():
    natural = {"shapes": {"x": [2, 3, 8, 8]}, "layer_precision": {"y": "fp32"}, "threads": 1}
    text = {"shape": "x=2x3x8x8", "layer_precision": ["y=fp32"], "threads": "1"}
    natural |= {"mean": (1, 2, 3), "scale": 0.5, "colour": "bgr", "tune": False}
    text |= {"mean": "1,2,3", "scale": "1/2", "color": "bgr", "tune": "false"}
    report = tachy.inspect("dynamic.onnx", precision="fp16", **natural)
    assert report == tachy.inspect("dynamic.onnx", precision="fp16", **text)
    assert (report["model_macs"], report["preprocessing"]["colour"]) == (2 * 108 * 64, "bgr")
    assert "fp16" not in {layer["precision"] for layer in report["layers"]}


@pytest.mark.parametrize(
    "keywords",
    [
        {"inputs": {"x": np.ones((3, 3, 8, 8), np.float32)}},
        {"inputs": {"x": Path("three.npy")}},
        {"input": "x=three.npy"},
        {"inputs": [Path("three.npy")]},
    ],
)
def test_inputs_are_arrays_or_files(keywords):
    np.save("three.npy", random_array(3, 3, 8, 8))
    assert tachy.bench("dynamic.onnx", **keywords, **QUICK)["model_macs"] == 3 * 108 * 64


def test_a_config_gives_what_no_keyword_does_and_writes_nothing():
    Path("c.toml").write_text('threads = 3\nshape = { x = [2, 3, 8, 8] }\nsave-tactics = "t.txt"\n')
    report = tachy.inspect("dynamic.onnx", config="c.toml")
    assert report == command_json("inspect", "dynamic.onnx", "--config", "c.toml")
    assert report["threads"] == 3
    assert tachy.inspect("dynamic.onnx", config="c.toml", threads=1)["threads"] == 1
    assert not Path("t.txt").exists()


def test_each_precision_reads_the_calibration_data():
    feeds = (random_array(1, 3, 8, 8) * gain for gain in (1, 2, 3))
    report = tachy.bench("conv.onnx", precision="int16,int8", calibration=feeds, **QUICK)
    assert [row["precision"] for row in report["precisions"]] == ["int16", "int8"]
    assert all(row["error_percent"] > 0 for row in report["precisions"])


@pytest.mark.filterwarnings("ignore:the exclusions leave")
def test_files_are_written_as_the_command_writes_them():
    report = tachy.profile("conv.onnx", html="p.html", trace=Path("t.json"), **QUICK)
    assert Path("p.html").read_text() == report.to_html()
    assert json.loads(Path("t.json").read_text())["traceEvents"]
    tachy.device(ORIN, save="sheet.toml")
    assert tachy.device(Path("sheet.toml"))["peaks"] == tachy.device(ORIN)["peaks"]
    tachy.evaluate("detector.onnx", "set", save_detections="boxes.json")
    assert len(json.loads(Path("boxes.json").read_text())) == 1
    tachy.inspect("conv.onnx", exclude_tactics=["conv.*"], save_tactics="tactics.txt")
    assert "conv.*" in Path("tactics.txt").read_text()
    with pytest.raises(tachy.Error, match="reads that file"):
        tachy.inspect("conv.onnx", html="conv.onnx")


@pytest.mark.parametrize("fail_under", [67, "top1=67", {"top-5": 0, "top1": 67}, [10, "67"]])
def test_a_missed_threshold_raises_with_the_report(fail_under):
    report = tachy.evaluate("colours.onnx", "classes", fail_under=66, **CLASSIFY)
    with pytest.raises(tachy.ThresholdError, match="which is under 67") as caught:
        tachy.evaluate("colours.onnx", "classes", fail_under=fail_under, **CLASSIFY)
    assert pickle.loads(pickle.dumps(caught.value)).report == report


def test_a_tolerance():
    assert tachy.compare("conv.onnx", "conv.onnx", tolerance=0)["outputs"][0]["relative_l2"] == 0
    with pytest.raises(tachy.ThresholdError, match="over 1e-06") as caught:
        tachy.compare("conv.onnx", "conv.onnx", precision="fp16", tolerance=1e-6)
    assert caught.value.report["outputs"][0]["relative_l2"] > 1e-6


def test_warnings_are_pythons_and_stand_in_the_report():
    with pytest.warns(tachy.ReportWarning, match="placeholder") as caught:
        report = tachy.inspect("conv.onnx", precision="int8")
    assert [str(each.message) for each in caught] == report["warnings"]
    assert caught[0].filename == __file__
    assert "placeholder" in Page(report.to_html()).text
    with pytest.warns(tachy.ReportWarning, match="of the dense peak"):
        tachy.inspect("conv.onnx", device=ORIN, precision="fp32", latency=1e-6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tachy.inspect("conv.onnx", devise=ORIN), "did you mean 'device'"),
        (lambda: tachy.bench("conv.onnx", thread=1), "did you mean 'threads'"),
        (lambda: tachy.compare("conv.onnx", "conv.onnx", tune=True), "no keyword 'tune'"),
        (lambda: tachy.device(zzz=1), "it has backend, list, save, threads"),
        (lambda: tachy.inspect(b"bytes"), "an engine or the path"),
        (lambda: tachy.inspect(), "expected a model"),
        (lambda: tachy.inspect("dynamic.onnx"), "--shape x=SIZEx3x8x8"),
        (lambda: tachy.inspect("conv.onnx", latency=1), "requires --device"),
        (lambda: tachy.inspect("conv.onnx", device=ORIN, latency=1), "needs --precision"),
        (lambda: tachy.inspect("conv.onnx", device=ORIN, latency=np.nan), "above 0"),
        (lambda: tachy.inspect("conv.onnx", device=ORIN, threads=1), "excludes"),
        (lambda: tachy.inspect("conv.onnx", tune="maybe"), "True or False"),
        (lambda: tachy.bench("conv.onnx", runs=0), "1 run or more"),
        (lambda: tachy.bench("conv.onnx", runs=1.5), "runs: expected a count"),
        (lambda: tachy.bench("conv.onnx", runs=1, duration=1), "found both"),
        (lambda: tachy.bench("conv.onnx", duration="soon"), "duration: expected a number"),
        (lambda: tachy.bench("conv.onnx", precision="fp32,fp32"), "given twice"),
        (lambda: tachy.bench("conv.onnx", inputs=np.zeros(3)), "dict of arrays"),
        (lambda: tachy.explain(), "expected a report"),
        (lambda: tachy.explain("tidl.txt", run=0), "from 1"),
        (lambda: tachy.device(ORIN, threads=1), "not for a sheet"),
        (lambda: tachy.evaluate("detector.onnx", [1]), "data: expected a path"),
        (lambda: tachy.evaluate("detector.onnx", []), "found no path"),
        (lambda: tachy.evaluate("detector.onnx", "set", conf=0.1), "did you mean 'confidence'"),
        (lambda: tachy.inspect("conv.onnx", conf="a.toml"), "did you mean 'config'"),
        (lambda: tachy.compare("conv.onnx", "conv.onnx", []), "found none"),
        (lambda: tachy.compare("conv.onnx", "conv.onnx", [1]), "a path or an array"),
        (lambda: tachy.compare("conv.onnx", "conv.onnx", Image.new("RGB", (8, 8))), "its path"),
        (lambda: tachy.bench("conv.onnx", inputs={"x": Image.new("RGB", (8, 8))}), "preprocess"),
        (lambda: tachy.evaluate("detector.onnx", "set", fail_under=101), "a percentage"),
        (lambda: tachy.evaluate("conv.onnx", "x.npy", precision="int8"), "calibration"),
        (lambda: tachy.compare("conv.onnx", "conv.onnx", tolerance=-1), "0 or more"),
    ],
)
def test_a_wrong_call_names_its_cause(call, message):
    with pytest.raises(tachy.Error, match=message):
        call()


def test_data_may_be_several_paths_or_arrays():
    assert tachy.evaluate("detector.onnx", [Path("set/a.png")]) == tachy.evaluate(
        "detector.onnx", "set"
    )
    x = random_array(2, 3, 8, 8)
    np.save("both.npy", x)
    np.save("0.npy", x[:1])
    np.save("1.npy", x[1:])
    expected = tachy.compare("conv.onnx", "conv.onnx", "both.npy", precision="fp16")
    assert expected["samples"] == 2
    for data in (["0.npy", Path("1.npy")], x, list(x), {"x": x}, [{"x": x[:1]}, "1.npy"]):
        assert tachy.compare("conv.onnx", "conv.onnx", data, precision="fp16") == expected


def test_a_comparison_says_which_side_a_note_is_about():
    Path("net.prototxt").write_text(
        'input: "x" input_shape { dim: [1, 3, 8, 8] } layer { name: "y" type: "InnerProduct" '
        'bottom: "x" top: "y" inner_product_param { num_output: 3 } }'
    )
    report = command_json("compare", "net.prototxt", "net.prototxt", "--allow-placeholders")
    sides = [text.partition(":")[0] for text in report["warnings"] if "weights are random" in text]
    assert sides == ["first model", "second model"]


@pytest.mark.parametrize("columns", [60, 72])
def test_reports_fit_a_narrow_terminal(columns, monkeypatch):
    model = Model()
    x = model.add("Conv", model.input("x", (1, 3, 8, 8)), model.weight(4, 3, 3, 3), name="c" * 30)
    path = model.save(model.add("GlobalAveragePool", x, name="p" * 30))
    monkeypatch.setenv("COLUMNS", str(columns))
    forecast = tachy.inspect(path, device=ORIN, precision="int8")
    assert "likely not" in str(forecast)
    for report in (forecast, tachy.compare(path, path, precision="fp16")):
        assert max(map(len, str(report).splitlines())) <= columns


def test_progress_is_reported_and_may_end_the_work():
    seen = []
    tachy.evaluate("colours.onnx", "classes", progress=lambda *now: seen.append(now), **CLASSIFY)
    assert seen == [("scoring", pytest.approx(done / 3)) for done in (1, 2, 3)]
    with pytest.raises(ZeroDivisionError):
        tachy.evaluate("colours.onnx", "classes", progress=lambda *_: 1 / 0, **CLASSIFY)


def test_other_threads_run_meanwhile():
    worker = threading.Thread(target=lambda: tachy.bench("conv.onnx", warmup=10**5, runs=1))
    worker.start()
    turns = 0
    while worker.is_alive():
        turns += 1
        time.sleep(0.001)
    assert turns > 20


def test_a_prediction_has_room_for_more():
    found = tachy.Session(tachy.build("detector.onnx")).predict("set/a.png")[0]
    assert (found.mask, found.keypoints, found.angle) == (None, None, None)
    assert found == tachy.Prediction(found.class_id, found.name, found.score, found.box)
    mask = np.ones((2, 2), bool)
    richer = dataclasses.replace(tachy.Prediction(0, "a", 1, mask=mask, angle=0.5), score=0.5)
    assert richer.mask is mask
    assert pickle.loads(pickle.dumps(richer)).angle == 0.5
