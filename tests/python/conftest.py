"""The tests use the package and the command of one build folder: TACHY_BUILD, or build/dev."""

import os
import sys
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from harness import BUILD

sys.path.insert(0, str(BUILD / "python"))
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

# What a sound machine may lack. A test that skips for any other reason has stopped testing.
EXPECTED_SKIPS = (
    "there is no GPU",
    "there is no nvcc",
    "needs the cross build",
    "no file system can be mounted here",
    "Ray is only run in a network namespace",
    "an older suite lacks the newer operators",
    "module 'onnx' has __version__",
)


def fail_if_unexpectedly_skipped(report: Any) -> Any:
    if report.skipped and not any(reason in str(report.longrepr) for reason in EXPECTED_SKIPS):
        report.outcome = "failed"
        report.longrepr = f"an unexpected skip: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport() -> Generator[None, Any, Any]:
    return fail_if_unexpectedly_skipped((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report() -> Generator[None, Any, Any]:
    return fail_if_unexpectedly_skipped((yield))


@pytest.fixture(autouse=True)
def _work_in_an_empty_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
