"""Classifies pictures with the shapes network: classify.py ENGINE PICTURE.npy..."""

import sys
from pathlib import Path

import numpy as np

import tachy


def main(engine_path: str, picture_paths: list[str]) -> None:
    engine = tachy.load(engine_path)
    classes = engine.metadata["classes"].split()
    session = tachy.Session(engine)
    for path in picture_paths:
        probabilities = session.run({"picture": np.load(path)})["probabilities"][0]
        best = probabilities.argmax()
        print(f"{Path(path).name}: {classes[best]} ({probabilities[best]:.1%})")


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(sys.argv[1], sys.argv[2:])
