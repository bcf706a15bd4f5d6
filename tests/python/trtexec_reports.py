"""trtexec's reports, written here in its forms."""

import json
from pathlib import Path

INT8 = "Thirty-two wide channel vectorized row major Int8 format"
PREFIX = "[01/02/2026-03:04:05] [I] "


def tensor(name, *sizes, form=INT8):
    return {"Name": name, "Dimensions": sizes, "Format/Datatype": form}


def layer(name, kind, inputs=(), outputs=(), nodes=(), **keys):
    metadata = "\x1f".join(f"[ONNX Layer: {node}]" for node in nodes)
    entry = {"Name": name, "LayerType": kind, "Inputs": inputs, "Outputs": outputs}
    return entry | keys | {"Metadata": metadata}


def convolution(name, source, result, weights, kind="CaskConvolution", prefix="", **more):
    keys = {"Kernel": [3, 3], "Groups": 1, "Weights": {"Type": "Int8", "Count": weights}} | more
    return layer(name, kind, [source], [result], **{prefix + key: keys[key] for key in keys})


def write(path, text):
    Path(path).write_text(text)
    return path


def layer_info(layers, bindings=()):
    return write("layers.json", json.dumps({"Layers": layers, "Bindings": bindings}))


def profile_text(times):
    total = sum(time for _, time in times)
    rows = "".join(
        f', {{ "name" : "{name}", "timeMs" : {200 * time}, "averageMs" : {time}, '
        f'"percentage" : {100 * time / total} }}\n'
        for name, time in times
    )
    return f'[\n  {{ "count" : 200 }}\n{rows}]\n'


def log_text(*lines):
    body = "".join(f"{PREFIX}{line}\n" for line in lines)
    return f"&&&& RUNNING TensorRT.trtexec [TensorRT v8601] # trtexec\n{body}&&&& PASSED\n"


def summary(median):
    figures = f"min = 0.1 ms, max = 9 ms, mean = 3 ms, median = {median} ms, percentile(99%) = 8 ms"
    return ["Throughput: 400 qps", f"GPU Compute Time: {figures}", "Throughput: the number of ..."]


def column(report, key):
    return [row[key] for row in report["layers"]]


TIMED = [
    layer(
        "Reformatting CopyNode", "Reformat", [tensor("x", 1, 8, 9, 9)], [tensor("r", 1, 8, 9, 9)]
    ),
    convolution('a "b" \\c', tensor("r", 1, 8, 9, 9), tensor("y", 1, 4, 7, 7), 288),
    layer("twin", "CaskPooling"),
    layer("twin", "CaskPooling"),
]
TIMES = [(entry["Name"], time) for entry, time in zip(TIMED, [0.5, 1, 0, 0.25], strict=True)]


def ran(binding, path="log"):
    return write(path, log_text(f"Input binding for {binding} is created.", *summary(2)))
