"""The tests use the package and the command of one build folder: TACHY_BUILD, or build/dev."""

import os
import sys
from pathlib import Path

import pytest

from harness import BUILD

sys.path.insert(0, str(BUILD / "python"))
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


@pytest.fixture(autouse=True)
def _work_in_an_empty_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
