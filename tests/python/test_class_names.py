"""Class names from YAML files, from spreadsheets and from Python's literals."""

import csv
import io
import json
import random
import unicodedata
from pathlib import Path

import numpy as np
import pytest

import tachy
from picture_models import colour_classifier

NAMES = ["no", "traffic light", "7"]


def names_in(text: str, path: str = "data.yaml") -> list[str]:
    Path(path).write_text(text)
    return tachy.build(colour_classifier(), names=path).class_names


@pytest.mark.parametrize(
    "text",
    [
        "classes: &all [no, traffic light, 7]\nnames: *all",
        "first: &first no\nnames: &names\n  - *first\n  - !!str traffic light\n  - 7",
        '"names":\n  \'0\': no\n  "1": traffic light\n  ? 2\n  : 7',
        "names:\n- no\n- traffic\n  light\n- 7",
        "---\nnames:\n  0: no\n  1: >\n    traffic\n    light\n  2: |-\n    7\n...\n",
        "base: &base {0: no, 1: other}\nnames:\n  <<: *base\n  1: traffic light\n  2: 7",
        "base: &base\n  names: [no, traffic light, 7]\n<<: *base",
        "download: |\n  names: [a, b, c]\nnames: [no, 'traffic\n  light', 7]",
        '{"nc": 3, "names": ["no", "traffic light", "7"]}'.replace(", ", ",\n"),
    ],
)
@pytest.mark.parametrize("path", ["data.yaml", "data.txt"])
def test_yaml_in_all_its_forms(text: str, path: str) -> None:
    assert names_in(text, path) == NAMES


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\nnames:\n  0: a\n  1: b\n  1: c", "line 5: the key '1' is given twice"),
        ("names: {0: a, 1: b, 01: c}", "class 1 is given twice"),
        ("names: [a, null, c]", "class 1 is not text; put it in quotes"),
        ("names:\n- a\n- b: c\n- d", "class 1 is not text"),
        ("names:\n  0:a\n  1:b\n  2:c", "line 2: YAML needs a space after the colon"),
        ("0:a\n1:b\n2:c", "line 1: YAML needs a space after the colon"),
        ("names:\n\t0: a\n\t1: b\n\t2: c", "line 2: it is indented with a tab"),
        ("names:\n\t- a\n\t- b\n\t- c", "line 2: it is indented with a tab"),
        ("names: [a, b,", "line 1: not YAML"),
        ("names: [a, b, c]\n---\nnames: [c, b, a]", "more follows"),
    ],
)
def test_doubtful_yaml_is_refused(text: str, cause: str) -> None:
    with pytest.raises(tachy.Error, match=cause):
        names_in(text)


@pytest.mark.parametrize(
    "text",
    ["- 'no'\n- traffic light\n- '7'", "0: no\n2: 7\n1: traffic light", "[no, traffic light, 7]"],
)
def test_yaml_may_be_just_the_names(text: str) -> None:
    assert names_in(text) == names_in(text + "\n---\n") == NAMES


@pytest.mark.parametrize("seed", range(30))
def test_names_survive_a_spreadsheet(seed: int) -> None:
    rng = random.Random(seed)
    names = ["a" + "".join(rng.choices('b,"é ', k=4)) + "z" for _ in range(3)]
    rows = [[name] for name in names]
    if seed % 3:
        rows = [[rng.choice(["{}", "{}.0"]).format(n), name] for n, name in enumerate(names)]
        rows = rng.choice([[], [["Number", "Species"]]]) + rng.sample(rows, 3)
        rows = [row[::-1] for row in rows] if seed % 3 == 2 else rows
    padding = rng.choice([[], [""]])
    separator = rng.choice(",;\t") if seed % 3 or padding else ","
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(row + padding for row in rows)
    assert names_in(text.getvalue(), "names.csv") == names


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0,a,x\n1,b,y\n2,c,z", "line 1: expected one column"),
        ("0,a\n1,\n2,c", "line 2: expected one column"),
        ("tench, Tinca\nb\nc", "comma in quotes"),
        ("a,b,c", "expected one column"),
        ('0,"a\nb"\n1,c\n2,d', "line 1: a quote is not closed"),
        (",\n,", "holds no names"),
    ],
)
def test_a_doubtful_spreadsheet_is_refused(text: str, cause: str) -> None:
    with pytest.raises(tachy.Error, match=cause):
        names_in(text, "names.csv")


def test_the_lines_of_a_text_file_stay_whole() -> None:
    names = ["n01440764 tench, Tinca tinca", '"b"', "c,"]
    assert names_in("\n".join(names), "synset.txt") == names


@pytest.mark.parametrize("path", ["names.txt", "names.csv"])
def test_the_number_of_classes_rules_out_a_heading(path: str) -> None:
    assert names_in("label\nbox\ntape", path) == ["label", "box", "tape"]


@pytest.mark.parametrize("seed", range(20))
def test_names_survive_repr_and_json(seed: int) -> None:
    pieces = [*"a'\"\\:,[]{}#&*\t\n é猫🐈\x04\x85\xa0\u200b\U000e0001", "''", ": ", "null"]
    choose = random.Random(seed).choices
    names = ["".join(choose(pieces, k=5)) for _ in range(3)]
    numbered = dict(enumerate(names))
    typed = "{" + "".join(f"{key}:{name!r}," for key, name in numbered.items()) + "}"
    model = colour_classifier()
    for literal in (repr(names), repr(numbered), ascii(numbered), typed, json.dumps(numbered)):
        assert tachy.build(model, names=literal).class_names == names, literal


@pytest.mark.parametrize("literal", ["['a', None, 'c']", "[u'a', u'b', u'c']", "['a', 'b', 'c]"])
def test_a_literal_holds_only_strings(literal: str) -> None:
    with pytest.raises(tachy.Error, match="quote"):
        tachy.build(colour_classifier(), names=literal)


def test_labels_keep_case_and_accents_and_other_scripts_give_the_number() -> None:
    def drawn(name: str) -> bytes:
        prediction = tachy.Prediction(class_id=7, name=name, score=0.5, box=None)
        return tachy.draw(np.zeros((20, 90, 3), np.uint8), [prediction], order="rgb").tobytes()

    names = ["cafe", "CAFE", "café", "кот", "γάτα", "#7"]
    assert len({drawn(name) for name in names}) == len(names)
    assert drawn(unicodedata.normalize("NFD", "café")) == drawn("café")
    assert drawn("قط") == drawn("#7")
    assert drawn("w" * 100) == drawn("w" * 100_000)
