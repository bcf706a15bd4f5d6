"""Keywords of `build`, spelled as the values of flags."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from tachy._error import Error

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


def spell_input_values(values: Mapping[str, ArrayLike] | None) -> list[str]:
    if not isinstance(values, Mapping | None):
        raise Error(f"expected a dict of values by input, found {values!r}")
    flat = {name: np.ravel(value).tolist() for name, value in (values or {}).items()}
    return [f"{name}={spell(name, elements)}" for name, elements in flat.items()]
