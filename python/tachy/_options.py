"""Keywords of `build`, spelled as the values of flags."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence

Sides = int | tuple[int, int]
PerChannel = float | str | Sequence[float | str]
Names = str | os.PathLike[str] | Sequence[str] | Mapping[int, str]


def spell(name: str, value: object) -> str:
    if isinstance(value, str | os.PathLike):
        return os.fspath(value)
    if name == "names" and isinstance(value, Mapping):
        return json.dumps({str(number): label for number, label in value.items()})
    if isinstance(value, Iterable):
        return json.dumps(list(value)) if name == "names" else ",".join(map(str, value))
    return str(value)
