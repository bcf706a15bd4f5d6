"""Includes point one way: a folder uses only those before it in src/CMakeLists.txt."""

import re
from pathlib import Path

from harness import ROOT


def included_folders(source: Path) -> set[str]:
    return set(re.findall(r'^#include "([^/"]+)/', source.read_text(), re.MULTILINE))


def test_a_folder_includes_only_from_earlier_ones() -> None:
    (listed,) = re.findall(r"set\(components ([^)]*)\)", (ROOT / "src/CMakeLists.txt").read_text())
    order = ["tachy", *listed.split(), "cli"]
    for source in (ROOT / "src").rglob("*.[ch][pu]*"):
        allowed = order[: order.index(source.relative_to(ROOT / "src").parts[0]) + 1]
        assert included_folders(source) <= set(allowed), source


def test_public_headers_include_nothing_private() -> None:
    headers = (ROOT / "include/tachy").iterdir()
    assert {folder for header in headers for folder in included_folders(header)} == {"tachy"}
