"""Runs programs as a user would."""

import json
import os
import re
import subprocess
from pathlib import Path
from subprocess import PIPE
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TACHY_BUILD", ROOT / "build/dev")).resolve()
SHAPES_MODEL = ROOT / "examples/shapes/shapes.onnx"
Result = subprocess.CompletedProcess[str]


def execute(
    *words: object, status: int = 0, env: dict[str, str] | None = None, **options: Any
) -> Result:
    """Runs a program that finds the built package, and asserts its exit status."""
    defaults: dict[str, Any] = {"stdout": PIPE, "stderr": PIPE, "timeout": 300}
    result = subprocess.run(
        [str(word) for word in words],
        env=os.environ | {"PYTHONPATH": str(BUILD / "python")} | (env or {}),
        text=True,
        check=False,
        **defaults | options,
    )
    assert result.returncode == status, f"{result.stdout}\n{result.stderr}"
    return result


def command(*words: object, **options: Any) -> Result:
    return execute(BUILD / "tachy", *words, **options)


def command_json(*words: object, **options: Any) -> Any:
    return json.loads(command(*words, "--json", **options).stdout)


def refusal(*words: object, status: int = 1, **options: Any) -> str:
    """The message of a command that must fail without printing a result."""
    result = command(*words, status=status, **options)
    assert not result.stdout
    assert "tachy: error: " in result.stderr
    assert "bug in Tachy" not in result.stderr
    return result.stderr


def operator_table() -> dict[str, list[str]]:
    """Each operator's attributes, from the page that a C++ test holds equal to the registry."""
    page = (ROOT / "docs/reference/operator-table.md").read_text()
    rows = [re.findall(r"`(.+?)`", line) for line in page.splitlines() if line.startswith("| `")]
    return {name: attributes for name, *attributes in rows}
