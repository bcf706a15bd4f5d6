"""Scores trained networks in each precision, built by `tachy build` as a user would build them."""

import argparse
import functools
import json
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import tachy
from models import provide_model

ROOT = Path(__file__).resolve().parents[1]
IMAGENET = ["--preset", "imagenet", "--resize", "stretch"]  # The pictures are cropped already.
CLASSIFIERS = {
    "resnet18_timm": IMAGENET,
    "resnet50_timm": IMAGENET,
    "vit_base": [*IMAGENET, "--mean", "127.5", "--scale", "1/127.5"],
}
SENTENCE_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
CALIBRATION_SENTENCES = 100


@dataclass(frozen=True)
class Task:
    model: Path
    calibration: Path
    flags: list[str]
    metric: str
    score: Callable[[Path], float]  # Of an engine.
    most_losses: dict[str, float]  # Against FP32, by precision.


def run_command(command: Path, *words: object) -> str:
    result = subprocess.run(
        [command, *map(str, words)], capture_output=True, text=True, check=False
    )
    if result.returncode != 0:
        sys.exit(result.stderr)
    return result.stdout


def evaluate(command: Path, data: Path, key: str, engine: Path) -> float:
    return float(json.loads(run_command(command, "eval", engine, "--data", data, "--json"))[key])


def sentence_task(sentences: Path, folder: Path, scratch: Path) -> Task:
    """The first sentences calibrate. The score is the least cosine of the others' embeddings."""
    import transformers

    model = provide_model("minilm_trained", folder)
    tokenize = transformers.AutoTokenizer.from_pretrained(SENTENCE_ENCODER)
    tokens = [
        np.array([tokenize(line, truncation=True)["input_ids"]])
        for line in sentences.read_text(encoding="utf-8-sig").splitlines()
        if line.strip()
    ]
    if len(tokens) <= CALIBRATION_SENTENCES:
        sys.exit(f"{sentences}: expected more than {CALIBRATION_SENTENCES} lines")
    feeds = [{"input_ids": ids, "attention_mask": np.ones_like(ids)} for ids in tokens]
    calibration = scratch / "sentences"
    calibration.mkdir()
    for number, feed in enumerate(feeds[:CALIBRATION_SENTENCES]):
        np.savez(calibration / f"{number:03}.npz", allow_pickle=False, **feed)

    def embed(engine: tachy.Engine) -> np.typing.NDArray[np.float32]:
        session = tachy.Session(engine)
        states = (next(iter(session.run(feed).values())) for feed in feeds[CALIBRATION_SENTENCES:])
        means = np.stack([state[0].mean(axis=0) for state in states])
        return np.asarray(means / np.linalg.norm(means, axis=1, keepdims=True))

    expected = embed(tachy.build(model))

    def score(engine: Path) -> float:
        return float((embed(tachy.load(engine)) * expected).sum(axis=1).min())

    losses = dict.fromkeys(["fp16", "int16", "int8"], 0.01)
    return Task(model, calibration, [], "least cosine", score, losses)


def tasks(arguments: argparse.Namespace, scratch: Path) -> Iterator[Task]:
    scored = functools.partial(functools.partial, evaluate, arguments.command)
    if arguments.coco:
        images = arguments.coco / "images"
        score = scored(images / "evaluation", "map50_95")
        losses = {"fp16": 0.2, "int16": 0.2, "int8": 1.5}
        flags = ["--preset", "ultralytics"]
        yield Task(arguments.detector, images / "calibration", flags, "mAP50-95", score, losses)
    for name in arguments.classifiers if arguments.imagenet else []:
        model = provide_model(name, arguments.folder)
        score = scored(arguments.imagenet / "evaluation.txt", "top1")
        losses = dict.fromkeys(["fp16", "int16", "int8"], 1.0)
        calibration = arguments.imagenet / "calibration"
        yield Task(model, calibration, CLASSIFIERS[name], "top-1", score, losses)
    if arguments.sentences:
        yield sentence_task(arguments.sentences, arguments.folder, scratch)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--coco", type=Path, help="holds images/calibration, images/evaluation and YOLO labels/")
    add("--detector", type=Path, help="an Ultralytics model, for --coco")
    add("--imagenet", type=Path, help="holds calibration/ and evaluation.txt, cropped to 224")
    add("--classifiers", nargs="+", choices=CLASSIFIERS, default=CLASSIFIERS)
    add("--sentences", type=Path, help="English text, a sentence a line")
    add(
        "--variants",
        nargs="+",
        default=["fp16", "int16", "int8"],
        help="each a precision and any further flags, such as 'int8 --ranges 99.999'",
    )
    add("--folder", type=Path, default=ROOT / "build/models", help="where models are kept")
    add("--command", type=Path, default=ROOT / "build/release/tachy")
    add("--check", action="store_true", help="fail if a variant loses more than its target")
    arguments = parser.parse_args()
    if bool(arguments.coco) != bool(arguments.detector):
        parser.error("--coco and --detector go together")
    if not (arguments.coco or arguments.imagenet or arguments.sentences):
        parser.error("expected --coco, --imagenet or --sentences")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    missed = False
    print("| model | build | metric | score | file (MB) |\n|---|---|---|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        engine = Path(scratch) / "model.engine"
        for task in tasks(arguments, Path(scratch)):
            scores: dict[str, float] = {}
            for variant in dict.fromkeys(["fp32", *arguments.variants]):
                precision, *flags = shlex.split(variant)
                if precision != "fp32":
                    flags += ["--calibration", str(task.calibration)]
                flags += ["--precision", precision, *task.flags]
                run_command(arguments.command, "build", task.model, "-o", engine, *flags)
                score = scores[variant] = task.score(engine)
                too_low = scores["fp32"] - score > task.most_losses.get(precision, 0) + 1e-9
                missed |= too_low
                cells = [
                    task.model.stem,
                    variant,
                    task.metric,
                    f"{score:.4g}{' (missed)' * too_low}",
                ]
                print("|", " | ".join(cells), f"| {engine.stat().st_size / 1e6:.1f} |", flush=True)
    return int(arguments.check and missed)


if __name__ == "__main__":
    sys.exit(main())
