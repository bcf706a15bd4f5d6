"""Runs Tachy and its peers side by side, checks their outputs, and prints Markdown tables."""

import argparse
import dataclasses
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from models import add_model_arguments, chosen_models
from oracle import example_run, worst_error
from results import Comparison, Measurement, format_results, judge
from runtimes import RUNTIMES

HERE = Path(__file__).resolve().parent
PEERS = [name for name in RUNTIMES if name != "tachy"]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add_model_arguments(parser)
    add = parser.add_argument
    add("--peers", nargs="*", choices=PEERS, default=PEERS)
    add("--threads", nargs="+", type=int, default=[1, 2])
    add("--rounds", type=int, default=3)
    add("--seconds", type=float, default=1.0, help="how long each runtime is timed in a round")
    add("--json", type=Path, metavar="FILE", help="also write every round's figures")
    add("--check", action="store_true", help="fail if Tachy misses a target")
    arguments = parser.parse_args()
    arguments.models = chosen_models(parser, arguments)
    return arguments


def work(action: str, runtime: str, folder: Path, *arguments: object, threads: int = 1) -> bool:
    """Runs worker.py, and says why if it fails."""
    command = [sys.executable, HERE / "worker.py", action, runtime, folder, *arguments]
    environment = os.environ | {"OMP_NUM_THREADS": str(threads), "OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(
        [str(word) for word in command], env=environment, capture_output=True, check=False
    )
    if done.returncode != 0:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        print(f"  {runtime} failed to {action} ({done.returncode}): {cause}", file=sys.stderr)
    return done.returncode == 0


def compare(
    model: Path, runtimes: Sequence[str], scratch: Path, arguments: argparse.Namespace
) -> list[Comparison]:
    feed, expected = example_run(model)
    np.savez(scratch / "inputs.npz", allow_pickle=False, **feed)
    able = []
    for runtime in runtimes:
        (scratch / runtime).mkdir()
        if work("convert", runtime, scratch / runtime, model):
            able.append(runtime)

    comparisons = [Comparison(model.stem, threads) for threads in arguments.threads]
    for _ in range(arguments.rounds):
        for comparison in comparisons:
            threads = comparison.threads
            for runtime in list(able):
                folder = scratch / runtime
                if not work(
                    "measure", runtime, folder, threads, arguments.seconds, threads=threads
                ):
                    able.remove(runtime)
                    for unreliable in comparisons:
                        unreliable.rounds.pop(runtime, None)
                    continue
                error = worst_error(model, list(np.load(folder / "outputs.npz").values()), expected)
                figures = json.loads((folder / "figures.json").read_text())
                comparison.rounds.setdefault(runtime, []).append(
                    Measurement(**figures, error=error)
                )
        # Each round has another runtime go first.
        able = able[1:] + able[:1]
    return comparisons


def main() -> int:
    arguments = parse_arguments()
    runtimes = ["tachy", *dict.fromkeys(arguments.peers)]
    comparisons = []
    for model in arguments.models:
        print(model.stem, file=sys.stderr)
        with tempfile.TemporaryDirectory() as scratch:
            comparisons += compare(model, runtimes, Path(scratch), arguments)

    print(format_results(comparisons, runtimes), end="")
    if arguments.json:
        arguments.json.write_text(
            json.dumps([dataclasses.asdict(c) for c in comparisons], indent=2)
        )
    right = all("tachy" in comparison.correct() for comparison in comparisons)
    on_target = all(verdict.met for comparison in comparisons for verdict in judge(comparison))
    return 0 if right and (on_target or not arguments.check) else 1


if __name__ == "__main__":
    sys.exit(main())
