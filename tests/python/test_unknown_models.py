"""What nothing has said is refused, and results that cannot be are errors."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from onnx import TensorProto
from PIL import Image

import tachy
from harness import command, command_json, refusal
from networks import Model
from picture_models import (
    GREEN,
    RED,
    decoding_detector,
    fixed_answer,
    fixed_answers,
    head_output,
    identity,
    linear_classifier,
    save_plain,
    with_metadata,
)

NAMES = ["cat", "dog", "bear"]
BEAR = [(16, 16, 48, 48, 0.9, 2)]
EXPORT = {"names": str(NAMES), "stride": "32", "task": "detect"}
HEADS = ["yolov5", "yolov8", "end-to-end", "rt-detr"]


@pytest.fixture(autouse=True)
def _picture(_work_in_an_empty_folder: None) -> None:
    save_plain("images/a.png", RED, (64, 64))
    Path("labels").mkdir()
    Path("labels/a.txt").write_text("2 0.5 0.5 0.5 0.5")


def predict(model: Path, **options: Any) -> list[tachy.Prediction]:
    engine = tachy.deserialize(tachy.build(model, **options).serialize())
    return tachy.Session(engine).predict("images/a.png")


def test_pictures_are_refused_until_something_says_how() -> None:
    model = linear_classifier([0, 1, 2])
    for call in [
        ("run", model, "images"),
        ("run", model, "--input", "images/a.png"),
        ("run", model, "images", "--resize", "crop"),
        ("eval", model, "--data", "images", "--task", "classify"),
        ("compare", model, model, "--data", "images"),
        ("build", model, "--precision", "int8", "--calibration", "images", "-o", "m.engine"),
    ]:
        message = refusal(*call)
        assert "--mean and --scale" in message
        assert "from 0 to 255" in message
        assert "0.1" not in message.split("nothing says")[1]
        assert "--preset imagenet" in message
        assert "ultralytics" not in message
    session = tachy.Session(tachy.build(model))
    assert session.engine.preprocessing == {}
    for use in (session.predict, session.preprocess):
        with pytest.raises(tachy.Error, match="nothing says how to prepare pictures"):
            use("images/a.png")
    (logits,) = session.run({"x": np.zeros((1, 3, 8, 8), np.float32)}).values()
    assert logits.tolist() == [[0, 1, 2]]
    assert "--colour" in refusal("run", identity((1, 8, 8, 3), TensorProto.UINT8), "images")


def test_an_engine_without_preprocessing_tells_what_0_1_assumed() -> None:
    tachy.build(linear_classifier([0, 1, 2])).save("m.engine")
    assert "0.1: that assumed --scale 1/255, which" in refusal("run", "m.engine", "images")
    tachy.build(decoding_detector("yolov8")).save("m.engine")
    assert "0.1: that assumed --preset ultralytics, which" in refusal("run", "m.engine", "images")


def test_a_row_of_numbers_is_not_taken_for_classes() -> None:
    model = linear_classifier([0, 1, 2])
    with pytest.raises(tachy.Error, match="nothing says what the outputs are"):
        predict(model, scale=1)
    assert "[0 1 2]" in command("run", model, "images", "--scale", 1).stdout
    assert predict(model, preset="imagenet")[0].class_id == 2
    assert predict(model, scale=1, names=NAMES)[0].name == "bear"
    assert predict(linear_classifier([0, 1, 2], "Softmax"), scale=1)[0].class_id == 2


@pytest.mark.parametrize(
    ("ends", "options", "is_independent"),
    [
        (["Sigmoid"], {}, True),
        (["Sigmoid", "Flatten"], {"task": "classify"}, True),
        (["Sigmoid"], {"precision": "fp16"}, True),
        ([], {"multi_label": True}, True),
        ([], {"task": "classify"}, False),
        (["Softmax"], {}, False),
        (["LogSoftmax"], {"task": "classify"}, False),
    ],
)
def test_scores_get_only_the_function_that_they_lack(
    ends: list[str], options: Any, is_independent: bool
) -> None:
    logits = np.array([0.7, 0.2, 0.1])  # They look like probabilities.
    wanted = 1 / (1 + np.exp(-logits)) if is_independent else np.exp(logits) / np.exp(logits).sum()
    found = predict(linear_classifier(list(logits), *ends), scale=1, **options)
    assert [each.score for each in found] == pytest.approx(wanted, abs=1e-3)


@pytest.mark.parametrize("head", ["yolov5", "yolov8"])
@pytest.mark.parametrize("classes", [1, 3])
def test_a_graph_proves_its_head(head: str, classes: int) -> None:
    (found,) = predict(decoding_detector(head, classes), scale="1/255")
    assert found.box
    assert [found.class_id, found.score, *found.box] == pytest.approx(
        [classes - 1, 0.81, 20, 20, 36, 36], abs=1e-3
    )


@pytest.mark.parametrize("end", ["quantizers", "clip"])
def test_a_sigmoid_shows_through_rounding_and_clipping(end: str) -> None:
    model = Model()
    means = model.add("Flatten", model.add("GlobalAveragePool", model.input("x", (1, 3, 8, 8))))
    logits = model.add("Gemm", means, model.constant(np.zeros((3, 3))), model.constant([5, 4, -5]))
    scores = model.add("Sigmoid", logits)
    if end == "clip":
        scores = model.add("Clip", scores, model.constant(1e-4), model.constant(1 - 1e-4))
    else:
        grid = model.constant(1 / 255), model.constant(0, np.uint8)
        scores = model.add("DequantizeLinear", model.add("QuantizeLinear", scores, *grid), *grid)
    found = predict(model.save(scores), scale=1, task="classify")
    assert [each.score for each in found] == pytest.approx([0.993, 0.982, 0.007], abs=3e-3)


@pytest.mark.parametrize("more", ["angle", "points", "masks"])
@pytest.mark.parametrize("nested", [False, True])
def test_what_follows_the_scores_is_no_class(more: str, nested: bool) -> None:
    model = decoding_detector("yolov8", more=more, nested=nested)
    with pytest.raises(tachy.Error, match="nothing says what the outputs are"):
        predict(model, preset="ultralytics")
    for choice in [{"task": "detect"}, {"head": "yolov8"}]:
        with pytest.raises(tachy.Error, match="more than scores"):
            predict(model, preset="ultralytics", **choice)
    if more == "angle":
        with pytest.raises(tachy.Error, match="rotated"):
            predict(model, preset="ultralytics", task="pose", names=NAMES)
    else:
        task = "pose" if more == "points" else "segment"
        assert predict(model, preset="ultralytics", task=task, names=NAMES)[0].name == "bear"


def dense_output(size: float, seed: int) -> Any:
    """A YOLOv8's as a network gives it: a box of about `size` around each cell, and one bear."""
    cells = [(np.mgrid[:n, :n].reshape(2, -1)[::-1] + 0.5) * 64 / n for n in (8, 4, 2)]
    middles = np.concatenate(cells, axis=1)
    near, far = np.random.default_rng(seed).uniform(0.4 * size, 0.6 * size, (2, 2, 84))
    scores = np.full((3, 84), 0.01)
    scores[2, 27] = 0.9
    return np.concatenate([middles + (far - near) / 2, near + far, scores])[None]


@pytest.mark.parametrize("size", [6, 20, 64, 120])
@pytest.mark.parametrize("seed", range(3))
def test_corners_are_not_taken_for_a_centre_and_a_size(size: float, seed: int) -> None:
    output = dense_output(size, seed)
    assert [each.class_id for each in predict(fixed_answer(output), preset="ultralytics")] == [2]
    centres, sizes = output[:, :2], output[:, 2:4]
    corners = np.concatenate([centres - sizes / 2, centres + sizes / 2, output[:, 4:]], axis=1)
    for choice in [{}, {"task": "detect"}, {"head": "yolov8", "names": NAMES}]:
        with pytest.raises(tachy.Error, match=r"two corners|top-left corner"):
            predict(fixed_answer(corners), preset="ultralytics", **choice)


def test_a_shape_does_not_outweigh_signs_of_another_task() -> None:
    how: dict[str, Any] = {"preset": "ultralytics", "task": "detect"}
    output = np.concatenate([dense_output(20, 0), np.full((1, 1, 84), 0.6)], axis=1)
    with pytest.raises(tachy.Error, match="angle"):
        predict(fixed_answer(output), **how)
    output[0, -1] = 0.1
    assert predict(fixed_answer(output), **how)[0].class_id == 2
    for metadata in [{"task": "pose"}, {"task": "segment"}, {"kpt_shape": "[1, 3]"}]:
        with pytest.raises(tachy.Error, match="follow the scores"):
            predict(fixed_answer(output, **metadata), **how)
    with pytest.raises(tachy.Error, match="mask coefficients"):
        predict(fixed_answers(boxes=output, masks=np.zeros((1, 1, 16, 16))), **how)
    rotated = np.zeros((1, 300, 7))
    rotated[0, 0] = 32, 32, 20, 10, 0.9, 0, 0.8
    with pytest.raises(tachy.Error, match="no output has a layout"):
        predict(fixed_answer(rotated), names=NAMES[:2], **how)


@pytest.mark.parametrize("others", [(0, 0, 0, 0, 0, 0), (8, 8, 40, 40, 0.01, 1)])
@pytest.mark.parametrize("head", ["yolov5", "yolov8"])
def test_class_1_is_not_taken_for_a_score(others: Any, head: str) -> None:
    rows = np.tile(np.float32(others), (1, 252, 1))
    rows[0, 0] = 16, 16, 48, 48, 0.9, 1
    with pytest.raises(tachy.Error, match="the number of a class"):
        predict(fixed_answer(rows), preset="ultralytics", head=head)
    call = ("run", fixed_answer(rows), "images", "--preset", "ultralytics", "--task", "detect")
    assert "\n  Other layouts have such shapes too" in refusal(*call)


def test_a_label_needs_a_class_of_the_model() -> None:
    Path("labels/a.txt").write_text("7 0.5 0.5 0.5 0.5")
    call = ("--data", "images", "--preset", "ultralytics")
    assert "from 0 to 2" in refusal("eval", fixed_answer(head_output("yolov8", BEAR)), *call)
    model = fixed_answer(head_output("end-to-end", BEAR))
    assert "the labels have class 7" in refusal("eval", model, *call)
    assert "from 0 to 2" in refusal("eval", model, *call, "--names", str(NAMES))
    Path("labels/a.txt").write_text("2 0.5 0.5 0.5 0.5")
    assert command_json("eval", model, *call)["map50"] == 100


@pytest.mark.parametrize(
    ("categories", "cause"), [(2, "the model gives class 2"), (3, None), (4, "have class 3")]
)
def test_unnamed_classes_must_suit_the_categories(categories: int, cause: str | None) -> None:
    labels = {
        "images": [{"id": 1, "file_name": "a.png"}],
        "categories": [{"id": 1 + each, "name": f"kind {each}"} for each in range(categories)],
        "annotations": [{"image_id": 1, "category_id": categories, "bbox": [16, 16, 32, 32]}],
    }
    Path("coco.json").write_text(json.dumps(labels))
    model = fixed_answer(head_output("end-to-end", BEAR))
    call = ("eval", model, "--data", "images", "--preset", "ultralytics", "--labels", "coco.json")
    if cause:
        assert cause in refusal(*call, "--save-detections", "found.json")
        assert not Path("found.json").exists()
    else:
        assert command_json(*call)["map50"] == 100


def undecoded() -> Any:
    """YOLOX's: an offset within each cell, and the logarithm of a size."""
    rows = np.zeros((1, 84, 8))
    rows[..., :4] = np.random.default_rng(0).uniform(0.1, 3, (84, 4))
    rows[0, 27, [4, 7]] = 0.9
    return rows


def corners_per_anchor(label: int) -> Any:
    """DeepStream's, where an object is found by several anchors."""
    rows = np.zeros((1, 252, 6))
    rows[0, :, :5] = 8, 8, 40, 40, 0.01
    rows[0, [20, 21]] = 16, 16, 48, 48, 0.9, label
    return rows


@pytest.mark.parametrize("output", [undecoded(), *map(corners_per_anchor, range(3))])
@pytest.mark.parametrize("how", [{"scale": 1}, {"preset": "ultralytics"}])
@pytest.mark.parametrize("names", [None, NAMES])
def test_no_option_reads_another_layout(output: Any, how: Any, names: Any) -> None:
    model = fixed_answer(output)
    for choice in [{}, {"task": "detect"}, *({"head": head} for head in HEADS)]:
        with pytest.raises(tachy.Error):
            predict(model, names=names, **how, **choice)
    command("run", model, "images", "--scale", 1, "-o", "y.npy")
    np.testing.assert_allclose(np.load("y.npy"), output, rtol=1e-6)


def test_advice_names_only_what_may_be_right() -> None:
    assert "--preset ultralytics" not in refusal("run", fixed_answer(undecoded()), "images")
    call = ("images", "--scale", 1, "--task", "detect", "--names", str(NAMES))
    advice = refusal("run", fixed_answer(corners_per_anchor(2)), *call)
    assert advice.count("--head") == advice.count("--head deepstream") == 1
    model = fixed_answer(head_output("yolov5", BEAR))
    assert refusal("run", model, *call).count("--head") == 1
    assert "--head yolov5" in refusal("run", model, *call)
    assert "--preset ultralytics" in refusal("run", model, "images")


@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize("other", HEADS)
def test_a_head_reads_only_its_own_output(head: str, other: str) -> None:
    model = fixed_answer(head_output(head, BEAR))
    if head == other:
        assert predict(model, scale=1, head=other, names=NAMES)[0].box == (16, 16, 48, 48)
        return
    with pytest.raises(tachy.Error):
        predict(model, scale=1, head=other, names=NAMES)


def test_rotated_boxes_are_not_read_as_upright_ones() -> None:
    model = fixed_answer(np.zeros((1, 300, 7)), **EXPORT | {"task": "obb", "end2end": "True"})
    for flags in [
        ("--task", "detect"),
        ("--task", "pose"),
        ("--task", "detect", "--head", "yolov8"),
    ]:
        assert "rotated" in refusal("run", model, "images", *flags)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ((16, 16, 48, 48, 1.8, 2), "a score is 1.8"),
        ((16, 16, 48, 48, -3, 2), "a score is -3"),
        ((16, 16, 48, 48, 0.9, 0.5), "the number of a class is 0.5"),
        ((16, 16, 48, 48, 0.9, 3), "there are 3 names, but the model gives class 3"),
        ((32, 32, 8, 8, 0.9, 2), "inside out"),
        ((160, 160, 480, 480, 0.9, 2), "outside the input"),
        ((0.2, 0.2, 0.7, 0.7, 0.9, 2), "not in pixels"),
        ((16, 16, np.inf, 48, 0.9, 2), "infinite"),
    ],
)
def test_a_box_that_cannot_be_is_an_error(row: Any, cause: str) -> None:
    with pytest.raises(tachy.Error, match=cause):
        predict(fixed_answer(head_output("end-to-end", [row]), **EXPORT, end2end="True"))


@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize("field", [0, 3, 4, 5])
def test_nan_is_no_absence_of_boxes(head: str, field: int) -> None:
    output = head_output(head, BEAR)
    output[(0, field, 0) if head == "yolov8" else (0, 0, field)] = np.nan
    model = fixed_answer(output)
    with pytest.raises(tachy.Error, match="NaN"):
        predict(model, scale=1, head=head)
    assert "NaN" in refusal("run", model, "images", "--scale", 1, "--head", head)
    assert "NaN" in refusal("eval", model, "--data", "images", "--scale", 1, "--head", head)


@pytest.mark.parametrize(("score", "cause"), [(np.nan, "NaN"), (np.inf, "infinite")])
def test_scores_that_are_no_numbers_are_errors(score: float, cause: str) -> None:
    with pytest.raises(tachy.Error, match=cause):
        predict(fixed_answer([[0, score, 1]]), scale=1, task="classify")


@pytest.mark.parametrize(
    ("head", "metadata"),
    [
        ("end-to-end", {"head": "Detect", "description": "Ultralytics rtdetr_or_not model"}),
        (
            "end-to-end",
            {"description": "Ultralytics YOLO26n model trained on /rtdetr/RT-DETR.yaml"},
        ),
        ("rt-detr", {"description": "Ultralytics rt-detr-l model trained on coco.yaml"}),
    ],
)
def test_a_path_in_the_description_names_no_head(head: str, metadata: Any) -> None:
    model = fixed_answer(head_output(head, BEAR), **EXPORT, end2end="True", **metadata)
    assert predict(model)[0].box == (16, 16, 48, 48)


@pytest.mark.parametrize("size", [(8, 16), (16, 8), (8, 8)])
def test_an_ultralytics_classifier_crops_only_to_a_square(size: tuple[int, int]) -> None:
    pixels = np.full((64, 64, 3), RED, np.uint8)
    pixels[16:48, 16:48] = GREEN
    picture = Image.fromarray(pixels[:, 8:56] if size == (8, 8) else pixels)
    model = linear_classifier([0, 1, 2], shape=(1, 3, *size))
    with_metadata(model, EXPORT | {"task": "classify"})
    found = tachy.Session(tachy.build(model)).preprocess(picture)[0].transpose(1, 2, 0)
    for task in ("classify", "none"):
        bare = linear_classifier([0, 1, 2], "Softmax", shape=(1, 3, *size))
        session = tachy.Session(tachy.build(bare, preset="ultralytics", task=task))
        np.testing.assert_array_equal(session.preprocess(picture)[0].transpose(1, 2, 0), found)
    if size == (8, 8):
        wanted = np.asarray(picture.resize((8, 10), Image.Resampling.BILINEAR))[1:9]
    else:
        wanted = np.asarray(picture.resize(size[::-1], Image.Resampling.BILINEAR))
    np.testing.assert_allclose(found, wanted / 255, atol=1e-6)


@pytest.mark.parametrize("first", ["name", "Class Name", "id,label", "# my classes", "pets"])
def test_a_heading_does_not_shift_the_names(first: str) -> None:
    Path("names.csv").write_text("\n".join([first, *NAMES]))
    output = head_output("end-to-end", BEAR)
    with pytest.raises(tachy.Error, match=r"heading|4 names, but the model has 3"):
        predict(fixed_answer(output, **EXPORT, end2end="True"), names="names.csv")
    with pytest.raises(tachy.Error, match="heading"):
        predict(fixed_answer(output), preset="ultralytics", names="names.csv")


def test_numbers_beside_names_are_their_classes() -> None:
    def names_in(text: str) -> list[str]:
        Path("names.csv").write_text(text)
        return tachy.build(linear_classifier([0, 1, 2]), names="names.csv").class_names

    for text in ["0,cat\n1,dog\n2,bear", '2: "bear"\n0: cat\n1: dog', "cat\t0\ndog\t1\nbear\t2"]:
        assert names_in(text) == NAMES
    assert names_in("0 euros\n1 euro\n2 euros")[2] == "2 euros"
    with pytest.raises(tachy.Error, match="class 0 has no name"):
        names_in("1,cat\n2,dog\n3,bear")


def test_made_up_numbers_serve_only_counts_and_times() -> None:
    net = Path("net.prototxt")
    net.write_text(
        'input: "x" input_shape { dim: [1, 3, 8, 8] } layer { name: "y" type: "InnerProduct" '
        'bottom: "x" top: "y" inner_product_param { num_output: 3 } }'
    )
    command("trtexec", f"--deploy={net}", "--output=y", "--saveEngine=m.engine", "--duration=0")
    how = ("--scale", 1, "--task", "classify")
    assert "--weights" in refusal("build", net, "-o", "other.engine")
    Path("list.txt").write_text("images/a.png 0")
    for model in (net, "m.engine"):
        for call in [
            ("run", model, "images", *how),
            ("eval", model, "--data", "list.txt", *how),
            ("compare", model, model),
        ]:
            assert "--allow-placeholders" in refusal(*call)
            assert "random" in command_json(*call, "--allow-placeholders")["warnings"][0]
        assert "random" in command_json("inspect", model)["warnings"][0]
        assert "random" in command_json("bench", model, "--duration", 0)["warnings"][0]
        command("inspect", model, "--device", "tda4vm", "--html", "page.html")
        assert "results are not" in Path("page.html").read_text()

    with pytest.raises(tachy.Error, match="--weights"):
        tachy.build(net)
    with pytest.warns(tachy.EngineWarning, match="random weights") as caught:
        engine = tachy.load("m.engine")
    assert caught[0].filename == __file__
    feed = {"x": np.zeros((1, 3, 8, 8), np.float32)}
    assert "random" in tachy.Session(engine).ledger()["warnings"][0]
    with pytest.raises(tachy.Error, match="allow_placeholders"):
        tachy.Session(engine).run(feed)
    assert tachy.Session(engine, allow_placeholders=True).run(feed)["y"].size == 3


def normalising_model(mean: Any, deviation: Any) -> Path:
    model = Model()
    x = model.input("x", (1, 3, 8, 8))
    for op, values in [("Sub", mean), ("Div", deviation)]:
        x = model.add(op, x, model.constant(np.broadcast_to(values, 3).reshape(1, 3, 1, 1)))
    return model.save(model.add("Conv", x, model.weight(2, 3, 3, 3)))


@pytest.mark.parametrize(("white", "scale"), [(1, "1/255"), (255, "1")])
def test_pictures_are_normalised_once(white: int, scale: str) -> None:
    def normalisation(model: Path, **options: Any) -> tuple[str, str]:
        found = tachy.build(model, **options).preprocessing
        return found["mean"], found["scale"]

    other = normalising_model(white / 2, white / 2)
    with pytest.raises(tachy.Error, match=f"give --mean 0 --scale {scale};"):
        tachy.build(other, preset="imagenet")
    assert normalisation(other, preset="imagenet", mean=0, scale=scale) == ("0", scale)
    centred = normalising_model(0.02, 1.1)
    assert normalisation(centred, preset="imagenet")[0] == "123.675,116.28,103.53"
    assert normalisation(normalising_model(0, white), preset="ultralytics") == ("0", scale)

    mean, std = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
    model = normalising_model(white * np.array(mean), white * np.array(std))
    assert normalisation(model, preset="imagenet") == ("0", scale)
    timm = {"input_size": [3, 8, 8], "interpolation": "bicubic", "mean": mean, "std": std}
    Path("config.json").write_text(json.dumps({"pretrained_cfg": timm | {"crop_pct": 1.0}}))
    assert normalisation(model) == ("0", scale)


@pytest.mark.parametrize("end", ["TopK", "Softmax", "GatherElements", "ArgMax"])
def test_a_ranking_is_not_taken_for_class_scores(end: str) -> None:
    model = Model()
    means = model.add("Flatten", model.add("GlobalAveragePool", model.input("x", (1, 3, 8, 8))))
    scores = model.add("Softmax", model.add("Gemm", means, model.weight(3, 5)))
    if end == "ArgMax":
        last = model.add(end, scores, axis=1)
    else:
        last = model.add("TopK", scores, model.integers(3))
        model.nodes[-1].output.append("indices")
        if end != "TopK":
            last = model.add(end, *([last] if end == "Softmax" else [scores, "indices"]))
    path = model.save(last)
    with pytest.raises(tachy.Error, match="nothing says what the outputs are"):
        predict(path, preset="imagenet")
    with pytest.raises(tachy.Error, match="ranked values or indices"):
        predict(path, preset="imagenet", task="classify")


def dense_anchors(size: float) -> Any:
    """A YOLOv5's as a network gives it: likely classes in every row, and one object, a bear."""
    rows = np.zeros((1, 252, 9))
    rows[0, :, :4] = np.tile(dense_output(size, 0)[0, :4].T, (3, 1))
    rows[0, :, 4:] = 0.001, 0.1, 0.1, 0.7, 0.1
    rows[0, 27, 4] = 0.9
    return rows


@pytest.mark.parametrize("size", [6, 12, 20])
def test_a_corner_and_a_size_are_not_taken_for_a_centre_and_a_size(size: float) -> None:
    rows, export = dense_anchors(size), EXPORT | {"names": str([*NAMES, "emu"])}
    assert predict(fixed_answer(rows, **export))[0].name == "bear"
    rows[..., :2] -= rows[..., 2:4] / 2
    with pytest.raises(tachy.Error, match="top-left corner"):
        predict(fixed_answer(rows, **export))


def test_the_first_class_is_not_taken_for_an_objectness() -> None:
    rows = dense_anchors(20)
    (wanted,) = predict(fixed_answer(rows), preset="ultralytics")
    model = fixed_answer(np.concatenate([rows[..., :4], rows[..., 4:5] * rows[..., 5:]], axis=2))
    with pytest.raises(tachy.Error, match="--head yolov8"):
        predict(model, preset="ultralytics")
    (found,) = predict(model, preset="ultralytics", head="yolov8")
    assert (found.class_id, found.box, found.score) == (2, wanted.box, pytest.approx(0.63))


@pytest.mark.parametrize("form", ["reciprocal", "one over", "ratio", "tanh", "two heads", "mixed"])
def test_probabilities_get_no_softmax_however_they_are_made(form: str) -> None:
    model, logits = Model(), np.array([2.0, 1, -1])
    means = model.add("Flatten", model.add("GlobalAveragePool", model.input("x", (1, 3, 8, 8))))
    x = model.add("Gemm", means, model.constant(np.zeros((3, 3))), model.constant(logits))
    one, half = model.constant(1), model.constant(0.5)
    wanted = list(1 / (1 + np.exp(-logits)))
    if form == "tanh":
        y = model.add("Tanh", model.add("Mul", x, half))
        y = model.add("Mul", model.add("Add", y, one), half)
    elif form in ("two heads", "mixed"):
        second = model.add("Softmax", x) if form == "two heads" else x
        y = model.add("Concat", model.add("Sigmoid", x), second, axis=1)
        wanted = sorted([*wanted, *np.exp(logits) / np.exp(logits).sum()], reverse=True)[:5]
    else:
        power = model.add("Exp", x if form == "ratio" else model.add("Neg", x))
        total = model.add("Add", power, one)
        above = power if form == "ratio" else one
        y = model.add(*(["Reciprocal"] if form == "reciprocal" else ["Div", above]), total)
    if form == "mixed":
        with pytest.raises(tachy.Error, match="joins probabilities to other values"):
            predict(model.save(y), scale=1, task="classify")
        return
    found = predict(model.save(y), scale=1, task="classify")
    assert [each.score for each in found] == pytest.approx(wanted, abs=1e-4)


@pytest.mark.parametrize("end", ["Relu", "HardSwish"])
def test_the_preset_does_not_make_an_embedding_a_classifier(end: str) -> None:
    with pytest.raises(tachy.Error, match="nothing says what the outputs are"):
        predict(linear_classifier(range(1024), end), preset="imagenet")
    assert predict(linear_classifier(range(1000), end), preset="imagenet")[0].class_id == 999
