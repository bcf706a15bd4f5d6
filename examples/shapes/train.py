"""Trains shapes.onnx on pictures from draw.py. Needs torch and onnx, and a minute of one CPU."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from draw import SHAPES, SIDE, draw

STEPS = 700
BATCH = 32


def make_network() -> Any:
    layers = []
    for before, after, stride in [(1, 16, 1), (16, 32, 2), (32, 32, 1), (32, 64, 2), (64, 64, 1)]:
        convolution = nn.Conv2d(before, after, 3, stride, padding=1, bias=False)
        layers += [convolution, nn.BatchNorm2d(after), nn.ReLU()]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, len(SHAPES)))


def draw_batch(size: int, rng: np.random.Generator) -> tuple[Any, Any]:
    names = list(SHAPES)
    labels = rng.integers(len(names), size=size)
    pictures = np.stack([draw(names[label], rng) for label in labels])
    return torch.from_numpy(pictures[:, None] / np.float32(255)), torch.from_numpy(labels)


def train(network: Any, rng: np.random.Generator) -> None:
    optimizer = torch.optim.AdamW(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, max_lr=5e-3, total_steps=STEPS)
    for _ in range(STEPS):
        pictures, labels = draw_batch(BATCH, rng)
        optimizer.zero_grad()
        nn.functional.cross_entropy(network(pictures), labels).backward()
        optimizer.step()
        schedule.step()


def export(network: Any, path: Path) -> None:
    torch.onnx.export(
        nn.Sequential(*network, nn.Softmax(dim=1)).eval(),
        (torch.zeros(1, 1, SIDE, SIDE),),
        path,
        input_names=["picture"],
        output_names=["probabilities"],
        opset_version=17,
        dynamo=False,
    )


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    rng = np.random.default_rng(0)
    network = make_network()
    train(network, rng)

    pictures, labels = draw_batch(1000, rng)
    with torch.no_grad():
        accuracy = (network.eval()(pictures).argmax(1) == labels).float().mean()
    print(f"accuracy on 1,000 new pictures: {accuracy:.1%}")
    export(network, Path(__file__).with_name("shapes.onnx"))


if __name__ == "__main__":
    main()
