"""Frames a second on a 720p video, beside Ultralytics on ONNX Runtime, and what masks cost.

The video pans over a photo. Each side is a process on the same CPUs, with a thread for each, and
they take turns. A rate is that between a side's first result and its last, so it leaves out the
start. The exit status is 1 if a target is missed.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any
from unittest import mock

import tachy
import task_models
import yolo
from pictures import milliseconds

LEAST_SPEED = 1.5
MOST_MASK_COST = 0.1
USUAL_OBJECTS = 10  # A picture of COCO has 7 on average.
WARM_FRAMES = 10


def write_video(path: Path, frames: int) -> None:
    pan = "scale=1600:900,crop=1280:720:160+160*sin(t):90+90*cos(t),noise=alls=6:allf=t"
    source = ["-loop", "1", "-framerate", "30", "-i", str(task_models.photos()[0])]
    target = ["-vf", pan, "-frames:v", str(frames), "-pix_fmt", "yuv420p", "-b:v", "4M", str(path)]
    subprocess.run(["ffmpeg", "-loglevel", "error", *source, *target], check=True)


def run_peer(model: Path, video: Path, threads: int) -> None:
    """Ultralytics has no option for ONNX Runtime's threads, which ignore the CPUs' affinity."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    make = onnxruntime.InferenceSession

    def make_session(path: str, *_: Any, **keywords: Any) -> Any:
        return make(path, options, providers=keywords["providers"])

    with mock.patch("onnxruntime.InferenceSession", make_session):
        for _ in yolo.untrained(str(model)).predict(video, stream=True, iou=0.45, verbose=False):
            print(", frame ", flush=True)


def frames_per_second(command: list[str], cpus: set[int]) -> float:
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
        preexec_fn=lambda: os.sched_setaffinity(0, cpus),
    ) as process:
        times = [time.perf_counter() for line in process.stdout or () if ", frame " in line]
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, command)
    return (len(times) - 1 - WARM_FRAMES) / (times[-1] - times[WARM_FRAMES])


def compare(model: Path, video: Path, options: argparse.Namespace) -> float:
    cpus = set(sorted(os.sched_getaffinity(0))[: options.threads])
    threads = ["--threads", str(options.threads)]
    ours = [str(options.command), "run", str(model), str(video), *threads]
    theirs = [sys.executable, __file__, "--peer", str(model), str(video), *threads]
    rates = [
        (frames_per_second(ours, cpus), frames_per_second(theirs, cpus))
        for _ in range(options.rounds)
    ]
    ratio = statistics.median(a / b for a, b in rates)
    medians = " | ".join(f"{statistics.median(side):.1f}" for side in zip(*rates, strict=True))
    print(f"| {model.stem} | {medians} | {ratio:.2f} |", flush=True)
    return ratio


def mask_cost(threads: int, objects: int) -> float:
    """`predict` with its masks as arrays, against the same without masks, and against `run`."""
    model, frame = task_models.make("yolo11n-seg"), task_models.pictures()[0]
    masks = tachy.Session(tachy.build(model), threads=threads)
    boxes = tachy.Session(tachy.build(model, task="detect"), threads=threads)
    inputs = {"images": masks.preprocess(frame, order="bgr")}
    buffers = masks.run(inputs)
    times = [
        (
            milliseconds(lambda: masks.run(inputs, buffers)),
            milliseconds(lambda: boxes.predict(frame, order="bgr", max_boxes=objects)),
            milliseconds(lambda: masks.predict(frame, order="bgr", max_boxes=objects)),
        )
        for _ in range(60)
    ]
    run = statistics.median(each[0] for each in times)
    added = statistics.median(each[2] - each[1] for each in times)
    found = masks.predict(frame, order="bgr", max_boxes=objects)
    area = sum((box[2] - box[0]) * (box[3] - box[1]) for each in found if (box := each.box))
    print(
        f"| {len(found)} | {area / frame[..., 0].size:.1f} | {run:.1f} | "
        f"{added:.2f} | {added / run:.1%} |"
    )
    return added / run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["yolo11n", "yolo11n-seg", "yolo11n-pose"])
    parser.add_argument("--command", type=Path, default=Path(tachy.__file__).parents[2] / "tachy")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--frames", type=int, default=150)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--peer", type=Path, nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.peer:
        run_peer(options.peer[0], options.peer[1], options.threads)
        return

    print("| model | Tachy, frames/s | Ultralytics | ratio |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        video = Path(folder) / "clip.mp4"
        write_video(video, options.frames)
        ratios = [compare(task_models.make(name), video, options) for name in options.models]
    print("\n| masks | frames that their boxes cover | run, ms | added, ms | share |")
    print("|--:|--:|--:|--:|--:|")
    usual, _ = (mask_cost(options.threads, objects) for objects in (USUAL_OBJECTS, 300))
    sys.exit(usual >= MOST_MASK_COST or min(ratios) < LEAST_SPEED)


if __name__ == "__main__":
    main()
