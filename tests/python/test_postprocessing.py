"""Classes and boxes, from the command and from Python."""

from pathlib import Path
from typing import Any

import numpy as np
import pytest
from PIL import Image

import tachy
from harness import command, command_json, refusal
from networks import Model
from picture_models import (
    BLUE,
    GREEN,
    RED,
    colour_classifier,
    fixed_answer,
    fixed_answers,
    head_output,
    save_plain,
)

NAMES = "{0: 'cat', 1: \"a dog's toy\", 2: 'café'}"
ULTRALYTICS = ("--preset", "ultralytics")
PIXELS = ("--scale", "1/255")
BOXES: list[tuple[float, ...]] = [
    (8, 24, 24, 40, 0.64, 1),
    (32, 8, 72, 32, 0.81, 2),  # over the picture's top and right edges
    (0, 16, 4, 20, 0.16, 0),  # too unlikely
]
# A picture of 256x128 is a quarter of its size in 64x64, under a bar of 16.
EXPECTED = [("café", 0.81, [128, 0, 256, 64]), ("a dog's toy", 0.64, [32, 32, 96, 96])]


def wide_picture() -> str:
    return save_plain("wide.png", BLUE, (256, 128))


def assert_boxes(found: list[dict[str, Any]], expected: Any) -> None:
    assert [each["name"] for each in found] == [name for name, _, _ in expected]
    for each, (_, score, box) in zip(found, expected, strict=True):
        assert [each["score"], *each["box"]] == pytest.approx([score, *box], abs=1e-4)


@pytest.mark.parametrize("head", ["yolov5", "yolov8", "end-to-end"])
def test_ultralytics_metadata_needs_no_flags(head: str) -> None:
    model = fixed_answer(head_output(head, BOXES), names=NAMES, stride="32")
    command("build", model, "-o", "m.engine")
    result = command("run", "m.engine", wide_picture())
    assert not result.stderr
    assert result.stdout.splitlines()[:2] == [
        "wide.png: 2 boxes in 256x128 pixels",
        "  0.8100  café         left  128.0  top    0.0  right  256.0  bottom   64.0",
    ]
    assert_boxes(
        command_json("run", "m.engine", "wide.png")["pictures"][0]["predictions"], EXPECTED
    )
    predictions = tachy.Session(tachy.load("m.engine")).predict("wide.png")
    assert_boxes([vars(each) for each in predictions], EXPECTED)


@pytest.mark.parametrize("head", ["yolov5", "yolov8", "end-to-end"])
def test_the_preset_reads_a_plain_yolo_by_its_shape(head: str) -> None:
    found = run_predictions(fixed_answer(head_output(head, BOXES)), wide_picture(), *ULTRALYTICS)
    assert_boxes(found, [("2", *EXPECTED[0][1:]), ("1", *EXPECTED[1][1:])])


def run_predictions(*words: object) -> Any:
    return command_json("run", *words)["pictures"][0]["predictions"]


def test_late_sizes_do_not_hide_a_detector() -> None:
    model = fixed_answers(("batch", 3, 64, 64), boxes=head_output("yolov8", BOXES[:1]))
    assert_boxes(run_predictions(model, wide_picture(), *ULTRALYTICS), [("1", *EXPECTED[1][1:])])

    graph = Model()
    x = graph.input("x", ("batch", 3, "height", "width"))
    levels = [graph.add("Conv", x, graph.weight(7, 3, 1, 1), strides=[s, s]) for s in (8, 16, 32)]
    rows = [graph.add("Reshape", level, graph.integers(0, 7, -1)) for level in levels]
    dynamic = graph.save(graph.add("Concat", *rows, axis=2))
    assert "task: detect" in command("build", dynamic, *ULTRALYTICS, "-o", "m.engine").stderr


def test_rows_of_six_may_hold_two_classes() -> None:
    tagged: dict[str, Any] = {"names": "['a', 'b']", "stride": "32"}
    output = head_output("yolov8", BOXES[:1], classes=2).transpose(0, 2, 1)
    assert_boxes(predictions_of(fixed_answer(output, **tagged)), [("b", *EXPECTED[1][1:])])
    assert "'head'" in refusal("run", fixed_answer(output), "wide.png", "--task", "detect", *PIXELS)
    rows = head_output("rt-detr", BOXES[:1])
    for last_two in [(0.64, 1), (0.01, 0.64)]:
        rows[0, 0, 4:] = last_two
        found = predictions_of(fixed_answer(rows, head="RTDETRDecoder", **tagged))
        assert_boxes(found, [("b", 0.64, [32, 48, 96, 80])])


def test_the_answer_is_found_among_several_outputs() -> None:
    model, picture = fixed_answers(features=np.eye(16)[[11]], logits=[[0, 3, 1]]), wide_picture()
    call = (model, picture, *PIXELS)
    assert "'answers-from'" in refusal("run", *call, "--task", "classify")
    assert "no output 'logit'" in refusal("run", *call, "--answers-from", "logit")
    assert run_predictions(*call, "--names", "['a', 'b', 'c']")[0]["name"] == "b"
    tachy.build(model, answers_from="logits", scale=1).save("m.engine")
    assert run_predictions("m.engine", picture)[0]["class_id"] == 1
    assert run_predictions("m.engine", picture, "--answers-from", "features")[0]["class_id"] == 11

    model = fixed_answers(p3=np.zeros((1, 3, 8, 8, 8)), boxes=head_output("yolov5", BOXES[:1]))
    assert_boxes(run_predictions(model, picture, *ULTRALYTICS), [("1", *EXPECTED[1][1:])])
    # Mask coefficients would pass for class scores.
    model = fixed_answers(boxes=head_output("yolov8", []), masks=np.zeros((1, 2, 16, 16)))
    assert "set the option 'task'" in command("run", model, picture, *ULTRALYTICS).stderr


@pytest.mark.parametrize("logit", [-2, 0.25])
@pytest.mark.parametrize("ends_in_sigmoid", [False, True])
def test_a_lone_score_is_that_of_the_second_class(logit: float, ends_in_sigmoid: bool) -> None:
    model = Model()
    pixels = model.add("Flatten", model.input("x", (1, 3, 2, 2)))
    score = model.add("Gemm", pixels, model.constant(np.zeros((12, 1))), model.constant([logit]))
    path = model.save(model.add("Sigmoid", score) if ends_in_sigmoid else score)
    command("build", path, "--task", "classify", *PIXELS, "-o", "m.engine")
    found = {
        each["class_id"]: each["score"] for each in run_predictions("m.engine", wide_picture())
    }
    second = 1 / (1 + np.exp(-logit))
    assert found == pytest.approx({0: 1 - second, 1: second}, abs=1e-4)
    Path("list.txt").write_text("wide.png yes")
    scored = command_json("eval", path, "--data", "list.txt", "--names", "['no', 'yes']", *PIXELS)
    assert scored["top1"] == (100 if logit > 0 else 0)


def test_a_batch_of_tensors_has_an_answer_for_each_sample() -> None:
    logits = np.eye(3, dtype=np.float32)[[2, 0, 1, 1]]
    np.save("x.npy", logits[:, :, None, None] * np.ones((8, 8), np.float32))
    model = colour_classifier(4)
    found = command_json("run", model, "x.npy", "--task", "classify", "-o", "y.npy")["pictures"]
    assert [each["predictions"][0]["class_id"] for each in found] == [2, 0, 1, 1]
    np.testing.assert_array_equal(np.load("y.npy"), logits)
    np.save("theirs.npy", logits[[0, 1, 2, 0]])
    compared = command_json("compare", "theirs.npy", model, "--data", "x.npy")
    assert (compared["samples"], compared["top1_agreement"]) == (4, 75)


@pytest.mark.parametrize(
    "text",
    [
        "names:  # all\r\n  0: cat\r\n\r\n  2: 'a, b: #c'\r\n  1: dog's toy # old\r\nnc: 3",
        "names:\n- cat\n- 'dog''s toy'\n- \"a, b: #c\"\ndownload: |\n  - no",
        "nc: 3\nnames: [cat, dog's toy,  # more\n  'a, b: #c',\n]\n",
        "names:\n  {0: cat, 1: \"dog's toy\", 2: 'a, b: #c'}",
    ],
)
def test_names_from_a_data_sets_yaml(text: str) -> None:
    Path("data.yaml").write_bytes(text.encode())
    engine = tachy.build(colour_classifier(), names="data.yaml")
    assert engine.class_names == ["cat", "dog's toy", "a, b: #c"]


def test_other_files_of_names() -> None:
    model = colour_classifier()
    Path("index.json").write_text('{"0": ["n1", "a"], "1": ["n2", "b"], "2": ["n3", "c"]}')
    assert tachy.build(model, names="index.json").class_names == ["n1 a", "n2 b", "n3 c"]
    for text, cause in [
        ("a: 1\nb: 2\nc: 3", "no key 'names'"),
        ("names: a.txt", "expected a list"),
    ]:
        Path("data.yaml").write_text(text)
        with pytest.raises(tachy.Error, match=cause):
            tachy.build(model, names="data.yaml")


def predictions_of(model: Path, **options: Any) -> list[dict[str, Any]]:
    found = tachy.Session(tachy.build(model)).predict(wide_picture(), **options)
    return [vars(each) for each in found]


def test_other_layouts() -> None:
    tagged: dict[str, Any] = {"names": NAMES, "imgsz": "[64, 64]"}
    output = head_output("yolov8", BOXES)
    assert_boxes(predictions_of(fixed_answer(output.transpose(0, 2, 1), **tagged)), EXPECTED)
    with_key_points = np.concatenate([output, np.ones((1, 6, 84))], axis=1)
    assert_boxes(predictions_of(fixed_answer(with_key_points, task="pose", **tagged)), EXPECTED)
    stretched = fixed_answer(head_output("rt-detr", BOXES[:1]), head="RTDETRDecoder", **tagged)
    assert_boxes(predictions_of(stretched), [("a dog's toy", 0.64, [32, 48, 96, 80])])
    one_class = head_output("yolov5", [(8, 24, 24, 40, 0.64, 0)], classes=1)
    found = predictions_of(fixed_answer(one_class, names="['cat']", stride="32"))
    assert_boxes(found, [("cat", 0.64, [32, 32, 96, 96])])


@pytest.mark.parametrize(
    ("options", "scores"),
    [
        ({}, [0.9, 0.7, 0.6]),
        ({"iou": 0.65}, [0.9, 0.8, 0.7, 0.6]),
        ({"iou": 0.3}, [0.9, 0.7]),
        ({"confidence": 0.65}, [0.9, 0.7]),
        ({"max_boxes": 1}, [0.9]),
    ],
)
def test_suppression_is_greedy_and_by_class(options: Any, scores: list[float]) -> None:
    # Neighbours in class 0 overlap by 0.6, and the outer two by a third.
    boxes = [(0, 20, 16, 30, 0.9, 0), (4, 20, 20, 30, 0.8, 0), (8, 20, 24, 30, 0.6, 0)]
    output = head_output("yolov8", [*boxes, (0, 20, 16, 30, 0.7, 1), (9, 0, 0, 9, 0.95, 0)])
    found = predictions_of(fixed_answer(output, names=NAMES, stride="32"), **options)
    assert [each["score"] for each in found] == pytest.approx(scores)


def test_metadata_that_does_not_suit_costs_only_a_note() -> None:
    for names, cause in [("{0: 'a', 2: 'b'}", "class 1 has no name"), ("['a']", "1 names")]:
        engine = tachy.build(fixed_answer(head_output("yolov8", []), names=names, stride="32"))
        assert cause in engine.notes[0]
    unknown = fixed_answer(head_output("yolov8", []), names=NAMES, stride="32", task="depth")
    assert "left as tensors" in command("run", unknown, wide_picture()).stderr


def test_logits_become_probabilities_and_probabilities_stay() -> None:
    session = tachy.Session(tachy.build(colour_classifier(), scale="1/255", names=["r", "g", "b"]))
    best, second = session.predict(save_plain("a.png", GREEN), top=2)
    # [0, 1, 0] sums to one; [1, 1, 0] does not.
    assert (best, second) == (tachy.Prediction(1, "g", 1), tachy.Prediction(0, "r", 0))
    scores = [each.score for each in session.predict(save_plain("b.png", (255, 255, 0)))]
    assert scores == pytest.approx(np.array([np.e, np.e, 1]) / (2 * np.e + 1))


def test_a_fixed_batch_takes_any_number_of_pictures() -> None:
    for index, colour in enumerate([BLUE, RED, GREEN]):
        save_plain(f"in/{index}.png", colour)
    call = ("run", colour_classifier(2), "in", "--task", "classify", *PIXELS)
    found = command_json(*call, "-o", "out", "--top", 1)["pictures"]
    assert [[best["class_id"] for best in each["predictions"]] for each in found] == [[2], [0], [1]]
    assert np.load("out/2.npz")["logits"].tolist() == [[0, 1, 0]]
    session = tachy.Session(tachy.build(colour_classifier(2), scale=1, task="classify"))
    assert session.predict("in/0.png")[0].class_id == 2


def test_drawings_have_boxes_and_labels_and_replace_no_source() -> None:
    model = fixed_answer(head_output("yolov8", BOXES[:1]), names=NAMES, stride="32")
    save_plain("in/a/x.png", BLUE, (256, 128))
    save_plain("in/b/x.bmp", BLUE, (256, 128))
    command("run", model, "in", "--draw", "out/new")
    assert sorted(path.name for path in Path("out/new").iterdir()) == ["x-2.png", "x.png"]
    drawn = np.asarray(Image.open("out/new/x.png"))
    marked = (drawn != BLUE).any(axis=2)
    assert marked[32:96, [32, 95]].all()
    assert marked[95, 32:96].all()
    assert not marked[33:95, 33:95].any()
    assert not marked[96:].any()
    label = drawn[18:32, 32:72].max(axis=2)
    assert 40 < (label < 128).sum() < label.size / 2  # dark text on a light ground
    predictions = tachy.Session(tachy.build(model)).predict("in/a/x.png")
    np.testing.assert_array_equal(tachy.draw("in/a/x.png", predictions), drawn)
    assert "could replace" in refusal("run", model, "in", "--draw", "in/a")
    assert "name a folder" in refusal("run", model, "in", "-o", "all.npz")


@pytest.mark.parametrize("extension", ["png", "jpg"])
def test_a_drawing_replaces_only_an_earlier_drawing(extension: str) -> None:
    model = fixed_answer(head_output("yolov8", BOXES[:1]), names=NAMES, stride="32")
    for name in ("a", "b"):
        save_plain(f"in/{name}.{extension}", BLUE, (64, 64))
    photo = Path(save_plain(f"album/b.{extension}", RED))
    original = photo.read_bytes()
    for words in (["in", "--draw", "album"], [f"in/a.{extension}", "--draw", photo]):
        assert f"{photo}: a drawing would replace a picture" in refusal("run", model, *words)
        assert list(Path("album").iterdir()) == [photo]
        assert photo.read_bytes() == original

    photo.unlink()
    command("run", model, "in", "--draw", "album")
    save_plain(f"in/b.{extension}", BLUE, (96, 64))
    command("run", model, "in", "--draw", "album")
    Image.open(photo).verify()  # Of a PNG, every chunk's CRC.
    assert np.asarray(Image.open(photo)).shape == tachy.read_picture(photo).shape == (64, 96, 3)


def test_no_limit_is_silently_ignored() -> None:
    picture = wide_picture()
    assert "for detectors" in refusal(
        "run", colour_classifier(), picture, "--confidence", 0.5, *PIXELS
    )
    detector = fixed_answer(head_output("yolov8", BOXES), names=NAMES, stride="32")
    assert "for classifiers" in refusal("run", detector, picture, "--top", 1)
    assert "0 to 1" in refusal("run", detector, picture, "--confidence", 25, status=2)
    assert "requires PICTURE" in refusal("run", detector, "--draw", "out", status=2)
    assert "'task'" in refusal("run", fixed_answer(np.zeros((1, 5, 7))), picture, "--json", *PIXELS)


def test_predict_refuses_the_limits_of_the_other_task() -> None:
    for limit in ({"confidence": 0.25}, {"iou": 0.5}, {"max_boxes": 1}):
        with pytest.raises(tachy.Error, match="for detectors"):
            tachy.Session(tachy.build(colour_classifier(), scale=1, task="classify")).predict(
                wide_picture(), **limit
            )
    with pytest.raises(tachy.Error, match="for classifiers"):
        predictions_of(fixed_answer(head_output("yolov8", BOXES), names=NAMES, stride="32"), top=5)


def test_names_stay_text_on_a_terminal() -> None:
    call = ("run", colour_classifier(), wide_picture(), "--names", '["a", "b", "\\u001b[2J"]')
    assert "\\x1b[2J" in command(*call, *PIXELS).stdout


def test_a_session_exposes_inner_tensors() -> None:
    model = Model()
    doubled = model.add("Mul", model.input("x", (2,)), model.constant(2), name="doubled")
    path = model.save(model.add("Relu", doubled, name="y"))
    x = np.array([-1, 3], np.float32)
    found = tachy.Session(tachy.build(path), expose=["doubled", "y"]).run({"x": x})
    assert {name: array.tolist() for name, array in found.items()} == {
        "y": [0, 6],
        "doubled": [-2, 6],
    }
    np.save("x.npy", x)
    assert (
        "doubled: float32 2\n  [-2 6]"
        in command("run", path, "--input", "x.npy", "--expose", "doubled").stdout
    )
    with pytest.raises(tachy.Error, match="no tensor 'absent'"):
        tachy.Session(tachy.build(path), expose="absent")
