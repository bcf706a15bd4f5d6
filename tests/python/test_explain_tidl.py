"""`tachy explain` on TIDL's tables and traces, which are written here in its forms."""

import re
from pathlib import Path

import pytest

from harness import command, command_json, refusal
from networks import Model

NONE, INPUT, MAP, LARGE = (0, 0, 0, 0), (1, 3, 16, 16), (1, 8, 16, 16), (1, 4, 32, 32)
FLAT, SCORES = (1, 1, 1, 4), (1, 1, 1, 10)
CONV, DECONV, DENSE = 2048 * 27, 256 * 8 * 4 * 4, 4 * 10
TRUE_MACS = CONV + DECONV + DENSE
# The type, name, inputs, shapes, and TIDL's count.
LAYERS = [
    ("Data", "x_original", [], NONE, INPUT, 0),
    ("ConstData", "mul", [], NONE, MAP, 0),
    ("ConstData", "sub", [], NONE, MAP, 0),
    ("Convolution", "a/conv:0;b", [0], INPUT, MAP, CONV),
    ("EltWise", "scaled", [3, 1], MAP, MAP, 2048),
    ("EltWise", "shifted", [4, 2], MAP, MAP, 2048),
    ("Deconv2D", "up", [5], MAP, LARGE, 4 * DECONV),
    ("Pooling", "pool", [6], LARGE, FLAT, 4),
    ("InnerProduct", "y", [7], FLAT, SCORES, DENSE + 10),
    ("Data", "y", [8], SCORES, NONE, 0),
]
TIDL_MACS = sum(layer[-1] for layer in LAYERS)


def cells(number):
    _, _, inputs, _, output, _ = LAYERS[number]
    ends = output == NONE
    counts = [0, len(inputs) or -1, -1 if ends else 1]
    return counts, inputs + ["x"] * (8 - len(inputs)), 0 if ends else number


def framed(rows):
    head = f"Num of Layer Detected : {len(LAYERS)}\n"
    return head + "".join(rows) + f"-----\nTotal Giga Macs : {TIDL_MACS / 1e9:.6f}\n"


def pipe_table(rank=4, suffix=""):
    def spaced(values):
        return " ".join(f"{value:>4}" for value in values)

    rows = []
    for number, (kind, name, _, *shapes, macs) in enumerate(LAYERS):
        counts, slots, output = cells(number)
        sizes = [spaced([shape[0]] * (rank - 3) + list(shape[1:])) for shape in shapes]
        fields = [number, f"TIDL_{kind}Layer  ", name + suffix, *counts, spaced(slots), output]
        rows.append("|".join(map(str, [*fields, *sizes, macs])) + " |\n")
    return framed(rows)


def comma_rows(has_macs=True, form="TIDL_{}Layer"):
    for number, (kind, name, _, source, result, macs) in enumerate(LAYERS):
        counts, slots, output = cells(number)
        fields = [number, form.format(kind), *counts, *slots, output, *source, *result]
        if has_macs:
            fields[2] = f"{name} {fields[2]}"
            fields.append(macs)
        yield " , ".join(map(str, fields)) + " ,\n"


def write(text, path="table.txt"):
    Path(path).write_text(text, newline="")
    return path


@pytest.mark.parametrize(
    "text",
    [
        pipe_table(),
        pipe_table(6),
        re.sub(" +", "\u00a0", pipe_table(6)).replace("\n", "\r\n\r\n"),
        pipe_table().replace("\n", " "),
        pipe_table().replace(f"|{CONV}", f"|\r\n{CONV}"),
        "Hello, 2 questions:\n" + re.sub("(?m)^", "> ", pipe_table()) + "Thanks",
        pipe_table().replace("|", ",").replace(f",{CONV} ", f',"{CONV:,}"'),
        pipe_table().replace("|", "\t"),
        pipe_table() + "> " + "> ".join(pipe_table().splitlines(keepends=True)[4:7]),
        "".join(pipe_table().splitlines(keepends=True)[:6]) + pipe_table(),
        "0|TIDL_DataLayer |x |x | 0| 0|\n" + pipe_table() * 2,
        framed(comma_rows()) + "Total Giga Macs : 9.9 @15 fps\n" + "".join(comma_rows(False)),
    ],
)
def test_true_macs_stay_apart_from_tidls_total(text):
    report = command_json("explain", write(text))
    assert (report["model_macs"], report["tidl_macs"]) == (TRUE_MACS, TIDL_MACS)
    assert report["tidl_extra_macs"] == TIDL_MACS - TRUE_MACS
    assert report["complete"]


def test_a_latency_is_held_against_both_bit_widths():
    words = "explain", write(pipe_table()), "--device", "tda4vm", "--latency", 200
    advice = {entry["rule"]: entry for entry in command_json(*words)["advice"]}
    assert advice["unfused-batch-norms"]["layers"] == ["scaled", "shifted"]
    assert advice["dominant-layers"]["layers"] == ["a/conv:0;b"]
    assert re.search("in int16.*in int8", advice["latency-gap"]["message"])
    assert "1 batch norm stayed unfolded, in 2 layers" in command(*words).stdout
    wide = command_json(*words, "--precision", "int16")
    assert wide["utilisation"] == pytest.approx(TRUE_MACS / 1024e6 / 200)
    assert wide["layers"][4]["bytes"] == 2 * 3 * 2048


def macs_and_completeness(*words):
    report = command_json("explain", *words)
    return report["model_macs"], report["complete"]


def test_subgraphs_add_up_without_what_runs_between_them():
    first, second = pipe_table(), pipe_table(suffix="_1")
    log = write(
        "Final number of subgraphs created are : 2, - Offloaded Nodes - 9\n" + first + second
    )
    assert macs_and_completeness(log) == (2 * TRUE_MACS, False)
    files = write(first, "subgraph_0_netLog.txt"), write(second, "subgraph_1_netLog.txt")
    assert macs_and_completeness(*files) == (2 * TRUE_MACS, False)


@pytest.mark.parametrize(("nodes", "is_complete"), [(9, True), (10, False)])
def test_a_log_tells_of_nodes_on_the_arm_core(nodes, is_complete):
    line = (
        f"Final number of subgraphs created are : 1, - Offloaded Nodes - 9, Total Nodes - {nodes}"
    )
    assert macs_and_completeness(write(f"{line}\n{pipe_table()}")) == (TRUE_MACS, is_complete)


def test_subgraphs_that_a_tensor_links_are_whole():
    slots, scores, none = "x " * 7, "1 1 1 10", "0 0 0 0"
    tail = (
        f"0|TIDL_DataLayer|y_original|0|-1|1|x {slots}|0|{none}|{scores}|0|\n"
        f"1|TIDL_InnerProductLayer|z|0|1|1|0 {slots}|1|{scores}|{scores}|110|\n"
        f"2|TIDL_DataLayer|z|0|1|-1|1 {slots}|0|{scores}|{none}|0|\n"
    )
    assert macs_and_completeness(write(tail, "tail"), write(pipe_table())) == (
        TRUE_MACS + 100,
        True,
    )


@pytest.mark.parametrize(
    "other",
    [pipe_table(suffix="_1"), pipe_table().replace("|y|", "|z|")],
    ids=["unrelated", "overlapping"],
)
def test_tables_of_two_networks_do_not_add_up(other):
    for files in [
        (write(pipe_table()), write(other, "other")),
        (write(pipe_table() + other, "both"),),
    ]:
        assert macs_and_completeness(*files) == (TRUE_MACS, False)
        assert macs_and_completeness(*files, "--run", 2) == (TRUE_MACS, True)


def test_overlapping_parts_of_a_table_are_joined():
    lines = pipe_table().splitlines(keepends=True)
    start, middle, end = (
        write("".join(lines[part]), f"part{part.stop}")
        for part in (slice(6), slice(4, 9), slice(7, 99))
    )
    assert macs_and_completeness(start, middle) == (CONV + DECONV, False)
    assert macs_and_completeness(start, end, middle) == (TRUE_MACS, True)


@pytest.mark.parametrize("form", ["TIDL_{}Layer", "{}"])
def test_a_table_without_macs_needs_the_model(form):
    table = write("".join(comma_rows(False, form)))
    alone = command_json("explain", table)
    assert (alone["model_macs"], alone["complete"]) == (DENSE, False)

    model = Model()
    x = model.add("Conv", model.input("x", INPUT), model.weight(8, 3, 3, 3), pads=[1] * 4)
    x = model.add("ConvTranspose", x, model.weight(8, 4, 2, 2), strides=[2, 2])
    headless = command_json("explain", table, "--model", model.save(x))
    assert "leave out 1 layer that the model lacks, from" in headless["warnings"][0]
    assert not headless["complete"]
    x = model.add("Flatten", model.add("GlobalAveragePool", x))
    path = model.save(model.add("MatMul", x, model.weight(4, 10)))
    assert command_json("explain", table, "--model", path)["model_macs"] == TRUE_MACS


def test_a_damaged_table_never_passes_for_a_whole_one():
    text = pipe_table()
    cut = text[: text.index(str(4 * DECONV)) + 3]
    for part, missing in [
        (cut, "layers 6 to 9"),
        (cut.split("\n", 1)[1], "the layers after 5"),
        (re.sub("(?m)^6.*\n", "", text), "layer 6"),
    ]:
        assert (
            f"cut off, so the totals leave out {missing}" in command("explain", write(part)).stderr
        )
        assert not command_json("explain", "table.txt")["complete"]
    assert "add up to" in refusal("explain", write(text.replace(str(CONV), str(2 * CONV))))


def trace(factor, numbers=range(3, 9), prefix="[C7x_1 ] 18.287814 s: "):
    rows = [f"{number:>6},{factor * number:>12},  5," for number in numbers]
    total = f" Sum of Layer Cycles {factor * sum(numbers)}"
    lines = ["Network Cycles 1", " Layer,  Layer Cycles,kernelOnlyCycles,", *rows, total]
    return "".join(f"{prefix}{line}\n" for line in lines)


def test_a_trace_gives_each_layer_its_median():
    text = trace(9_000_000) + "[MCU2_0] 1.5 s: 4, 4\n" + trace(1_000_000) + trace(2_000_000)
    report = command_json("explain", write(text, "trace"), write(pipe_table()))
    assert [row["time_ms"] for row in report["layers"]] == [0, 0, 0, 6, 8, 10, 12, 14, 16, 0]
    assert report["effective_tops"] == pytest.approx(2 * TRUE_MACS / 66e9)

    names = "".join(f"{number} {number} {layer[1]} \n" for number, layer in enumerate(LAYERS))
    alone = command_json("explain", write(trace(1, prefix=""), "trace"), write(names, "names"))
    assert (alone["layers"][1]["name"], alone["model_macs"]) == ("scaled", None)
    assert "only their names" in refusal("explain", "names")


def test_a_trace_of_other_layers_is_refused():
    table = write(pipe_table())
    assert "another import" in refusal("explain", table, write(trace(1, range(3, 12)), "trace"))
    assert "rows are missing" in refusal(
        "explain", write(re.sub(".* 4,.*\n", "", trace(1)), "trace")
    )


SIMULATION = """\
 lyrNum , LyrType, Fr, Fc, Grp, Ni, No, InW, InH, outW, outH,procTime(us),inVol(KB),outVol(KB),wtVol(KB),
 0,TIDL_DataLayer, 1, 1, 1, 8, 8, 64, 64, 64, 64, 0.00, 0.00, 0.00, 0.00,
 1,TIDL_ConvolutionLayer, 3, 3, 8, 8, 8, 64, 64, 32, 32, 1500.50, 32.00, 16.00, 0.25,
 2,TIDL_ConvolutionLayer, 1, 1, 1, 8, 16, 32, 32, 32, 32, 499.50, 16.00, 16.00, 0.25,
 3,TIDL_DataLayer, 1, 1, 1, 16, 0, 32, 32, 0, 0, 0.00, 0.00, 0.00, 0.00,
total Network time (us) = 2000.00
DATATYPE = 0
"""  # noqa: E501


@pytest.mark.parametrize(
    "text",
    [
        SIMULATION,
        SIMULATION.replace(",", ";").replace(".", ","),
        SIMULATION.replace("\n", ",,remark\n"),
        SIMULATION * 2,
    ],
)
def test_the_simulator_gives_macs_times_and_bit_widths(text):
    report = command_json("explain", write(text, "simulation.csv"))
    assert report["model_macs"] == 1024 * (8 * 9 + 16 * 8)
    assert report["latency_ms"]["median"] == pytest.approx(2)
    assert [row["precision"] for row in report["layers"][:3]] == ["int8", "int16", "int8"]
    assert "another import" in refusal("explain", "simulation.csv", write(pipe_table()))
    assert not command_json("explain", write(text[: text.index("499")]))["complete"]


def test_a_simulation_counts_once():
    whole = write(SIMULATION, "whole.csv")
    for again in [SIMULATION, SIMULATION[: SIMULATION.index("499")]]:
        assert "second simulation" in refusal("explain", write(again), whole)


def test_a_simulation_shows_the_loss_of_a_short_layer():
    text = SIMULATION.replace("1500.50", "1999.90").replace("499.50", "0.10")
    assert command_json("explain", write(text))["complete"]
    assert not command_json("explain", write(re.sub("(?m)^ 2,.*\n", "", text)))["complete"]
