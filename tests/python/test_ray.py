"""The Ray guide works as written, and Ray's answers are those of `predict`."""

import dataclasses
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import tachy
from harness import BUILD, ROOT, command, execute
from picture_models import BLUE, RED, fixed_answer, head_output, save_plain

pytestmark = pytest.mark.slow
# With mounts and processes of its own too, so that none of either outlives the test.
UNSHARE = ["unshare", "--map-root-user", "--net", "--pid", "--kill-child", "--mount-proc"]
# Without a resolv.conf, Ray's look-ups of names stay on loopback too.
LOOPBACK = "mount --bind /dev/null /etc/resolv.conf && PATH=$PATH:/usr/sbin:/sbin ip link set lo up"


def run_offline(script: str) -> str:
    """Runs Ray as the guide says to keep it off the network, where there is only loopback."""
    trial = subprocess.run([*UNSHARE, "sh", "-c", LOOPBACK], capture_output=True, check=False)
    if trial.returncode != 0:
        pytest.skip("Ray is only run in a network namespace, and none can be made here")
    Path("ray_bootstrap_config.yaml").write_text("{}")
    # The paths of Ray's sockets must be short.
    with tempfile.TemporaryDirectory() as sockets:
        environment = {
            "CHECKOUT": str(ROOT),
            "PATH": os.pathsep.join([str(BUILD), str(Path(sys.executable).parent), os.defpath]),
            "HOME": str(Path.cwd()),
            "TMPDIR": str(Path.cwd()),
            "RAY_TMPDIR": sockets,
            "RAY_ADDRESS": "local",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_USAGE_STATS_ENABLED": "0",
        }
        shell = ["bash", "-euo", "pipefail", "-c", f"{LOOPBACK}\n{script}"]
        return execute(*UNSHARE, *shell, env=environment).stdout


def direct_answers(engine: Path, pictures: list[Path]) -> dict[str, object]:
    session = tachy.Session(tachy.load(engine))
    answers = {
        str(path.resolve()): {"answers": [dataclasses.asdict(one) for one in session.predict(path)]}
        for path in pictures
    }
    return json.loads(json.dumps(answers))


def scored(path: Path) -> dict[str, dict]:
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    by_path = {row.pop("path"): row for row in rows}
    assert len(by_path) == len(rows)
    return by_path


def test_the_guide() -> None:
    guide = (ROOT / "docs/guides/ray.md").read_text()
    printed = run_offline("".join(re.findall(r"^```sh\n(.*?)^```", guide, re.M | re.S)))
    (shown,) = re.findall(r"^```text\n(.*)", guide, re.M)
    assert re.search(".*".join(map(re.escape, shown.split("..."))), printed)
    (output,) = Path().glob("*/answers.jsonl")
    pictures = list(output.parent.glob("pictures/*/*.ppm"))
    assert scored(output) == direct_answers(output.with_name("shapes.engine"), pictures)


def test_a_running_cluster_finds_boxes_and_goes_on_after_a_broken_file() -> None:
    model = fixed_answer(head_output("yolov8", [(8, 8, 40, 40, 0.9, 1)]))
    command("build", model, "--preset", "ultralytics", "-o", "m.engine")
    pictures = [save_plain("in/a.png", RED, (64, 48)), save_plain("in/b.JPG", BLUE, (90, 128))]
    Path("in/broken.png").write_text("no picture")
    run_offline(
        "ray get-auth-token --generate >/dev/null\n"
        "ray start --head --num-cpus 2 --include-dashboard false --node-ip-address 127.0.0.1\n"
        'RAY_ADDRESS=auto python "$CHECKOUT/examples/score_with_ray.py" m.engine in out.jsonl'
    )
    found = scored(Path("out.jsonl"))
    assert "broken.png" in found.pop(str(Path("in/broken.png").resolve()))["error"]
    assert found == direct_answers(Path("m.engine"), [Path(path) for path in pictures])
    assert all(len(row["answers"]) == 1 for row in found.values())
