"""Videos in and out. FFmpeg makes them, and reads what Tachy writes."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

import tachy
from harness import BUILD, command, command_json, refusal
from object_models import task_model
from picture_models import RED, colour_classifier, colour_engine, identity, save_plain


def ffmpeg(*words, **options):
    return subprocess.run(
        ["ffmpeg", "-v", "error", "-y", *map(str, words)],
        check=True,
        stdout=subprocess.PIPE,
        **options,
    ).stdout


def write_video(path, *words, frames=12, size=(64, 48)):
    """Frame n is mostly red, green or blue, by n % 3, at ten frames a second."""
    pixels = np.random.default_rng(0).integers(0, 60, (frames, size[1], size[0], 3), np.uint8)
    for number, frame in enumerate(pixels):
        frame[..., number % 3] += 180
    source = (
        "-f",
        "rawvideo",
        "-pix_fmt",
        "rgb24",
        "-s",
        f"{size[0]}x{size[1]}",
        "-r",
        10,
        "-i",
        "-",
    )
    ffmpeg(*source, *words, f"file:{path}", input=pixels.tobytes())
    return path


def frames_of(path, size=(64, 48)):
    return np.frombuffer(
        ffmpeg("-i", path, "-f", "rawvideo", "-pix_fmt", "rgb24", "-"), np.uint8
    ).reshape(-1, size[1], size[0], 3)


def colours_of(entries):
    return [entry["predictions"][0]["class_id"] for entry in entries if "error" not in entry]


@pytest.mark.parametrize(
    "name", ["a.mp4", "a.MKV", "a.avi", "a.webm", "a.ts", "a.h264", "b c:%d'.mov"]
)
def test_each_frame_has_its_number_and_time(name):
    result = command("run", colour_engine(), write_video(name), "--json")
    entries = json.loads(result.stdout)["pictures"]
    assert [(entry["path"], entry["frame"], entry["width"]) for entry in entries] == [
        (name, number, 64) for number in range(12)
    ]
    assert [entry["time"] for entry in entries] == pytest.approx(np.arange(12) / 10)
    assert colours_of(entries) == [0, 1, 2] * 4
    assert "frames/s" in result.stderr


def test_uneven_frames_are_neither_dropped_nor_repeated():
    write_video("a.mkv", "-vf", "setpts=N*N/10/TB", frames=6)
    entries = command_json("run", colour_engine(), "a.mkv")["pictures"]
    assert [entry["time"] for entry in entries] == pytest.approx(np.arange(6) ** 2 / 10)


@pytest.mark.parametrize(("batch", "threads"), [(1, 1), (1, 4), (5, 2)])
def test_streams_and_batches_change_nothing(batch, threads):
    tachy.build(colour_classifier(batch), scale="1/255", task="classify").save("a.engine")
    files = (write_video("a.mp4"), write_video("b.mp4", frames=4))
    entries = command_json("run", "a.engine", *files, "--threads", threads, "-o", "out")["pictures"]
    assert colours_of(entries) == [0, 1, 2] * 5 + [0]
    expected = frames_of("b.mp4")[3].mean((0, 1)) / 255
    np.testing.assert_allclose(np.load("out/b.000003.npz")["logits"][0], expected, atol=0.01)


@pytest.mark.parametrize("name", ["out.mp4", "out.mkv", "out.webm", "out.avi", "out.mov", "folder"])
def test_a_drawing_is_a_video_that_replaces_only_its_like(name):
    call = (
        "run",
        task_model("obb", [(12, 30, 52, 50, 0.9, 0)], [[0]]),
        write_video("a.mkv", size=(63, 47)),
        "--draw",
    )
    for _ in range(2):
        command(*call, name)
    frames = frames_of("folder/a.mp4" if name == "folder" else name)
    assert frames[:, :6, :6].mean((1, 2)).argmax(1).tolist() == [0, 1, 2] * 4
    # The bottom of the box is a light line.
    rows = frames[:, :, 20:44].mean((0, 2, 3))
    assert rows[40:44].max() > rows[36] + 25


def test_a_drawing_never_replaces_a_users_video():
    call = ("run", colour_engine(), write_video("a.mp4"), "--draw")
    before = Path(write_video("b.mp4")).read_bytes()
    assert "not marked as one of Tachy's" in refusal(*call, "b.mp4")
    assert Path("b.mp4").read_bytes() == before
    assert "which this command reads" in refusal(*call, "a.mp4")
    assert "which this command reads" in refusal(*call, ".")
    assert "drawn as a video" in refusal(*call, "a.png")
    assert "only a video" in refusal(
        "run", colour_engine(), save_plain("a.png", RED), "--draw", "c.mp4"
    )


@pytest.mark.parametrize(
    ("name", "words"), [("a.mp4", ["-movflags", "faststart"]), ("a.mkv", []), ("a.avi", [])]
)
@pytest.mark.parametrize("batch", [1, 7])
def test_the_frames_before_a_cut_stay_written(name, words, batch):
    data = Path(write_video(name, *words, "-g", 1, frames=60)).read_bytes()
    Path(name).write_bytes(data[: len(data) * 2 // 3])
    tachy.build(colour_classifier(batch), scale="1/255", task="classify").save("a.engine")
    result = command("run", "a.engine", name, "--json", "--draw", "out.mp4", status=1)
    *entries, last = json.loads(result.stdout)["pictures"]
    assert "cut off" in last["error"]
    assert "cut off" in result.stderr
    assert 20 < len(entries) == len(frames_of("out.mp4")) < 45
    assert colours_of(entries) == [number % 3 for number in range(len(entries))]


def test_a_recording_may_start_between_key_frames():
    data = Path(
        write_video("a.ts", "-c:v", "mpeg2video", "-g", 12, "-q:v", 1, frames=48)
    ).read_bytes()
    Path("a.ts").write_bytes(data[len(data) // 3 // 188 * 188 :])
    entries = command_json("run", colour_engine(), "a.ts")["pictures"]
    assert colours_of(entries) == [0, 1, 2] * 8


def test_what_is_no_video_is_named():
    engine, data = colour_engine(), Path(write_video("a.mp4")).read_bytes()
    assert "'ffprobe' in PATH" in refusal("run", engine, "a.mp4", env={"PATH": "/nowhere"})
    command("run", engine, save_plain("a.png", RED), env={"PATH": "/nowhere"})
    assert "no labels" in refusal("eval", engine, "--data", "a.mp4")
    Path("cut.mp4").write_bytes(data[: len(data) // 2])
    assert "cut off" in refusal("run", engine, "cut.mp4", "--draw", "out.mp4")
    assert not Path("out.mp4").exists()
    Path("text.avi").write_text("no video")
    assert "cannot read it as a video" in refusal("run", engine, "text.avi")
    ffmpeg("-f", "lavfi", "-i", "sine=d=0.1", "sound.mp4")
    assert "no video stream" in refusal("run", engine, "sound.mp4")
    Path("odd.mp4").write_bytes(data.replace(b"avc1", b"zzzz").replace(b"avcC", b"zzzC"))
    assert "decodes no frame" in refusal("run", engine, "odd.mp4")


def test_a_folder_gives_its_videos_only_if_it_has_no_pictures():
    Path("data").mkdir()
    write_video("data/a.mp4")
    assert len(command_json("run", colour_engine(), "data")["pictures"]) == 12
    save_plain("data/a.png", RED)
    assert len(command_json("run", colour_engine(), "data")["pictures"]) == 1


def test_a_video_calibrates_as_its_frames_do():
    Path("frames").mkdir()
    ffmpeg("-i", write_video("a.mkv"), "frames/%02d.png")
    model = identity((1, 3, 8, 8))
    engines = [
        tachy.build(model, scale=1, precision="int8", calibration=place).serialize()
        for place in ("a.mkv", "frames")
    ]
    assert engines[0] == engines[1]


def test_memory_does_not_grow_with_the_length():
    def peak_kib(frames):
        ffmpeg(
            "-f",
            "lavfi",
            "-i",
            "color=s=320x240",
            "-frames:v",
            frames,
            "-preset",
            "ultrafast",
            "a.mp4",
        )
        with subprocess.Popen(
            [BUILD / "tachy", "run", engine, "a.mp4", "--json", "--draw", "out.avi"],
            stdout=subprocess.PIPE,
            env=os.environ | {"ASAN_OPTIONS": "quarantine_size_mb=0"},
        ) as process:
            # The pipe holds it back while we look.
            for line in process.stdout:
                if b'"frame":%d,' % (frames - 500) in line:
                    status = Path(f"/proc/{process.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0])

    engine = colour_engine()
    assert peak_kib(2500) < peak_kib(600) + 3000
