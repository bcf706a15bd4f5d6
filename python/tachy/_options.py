"""From keywords to native options. A keyword takes Python's natural type, or its flag's text."""

import contextlib
import difflib
import json
import numbers
import operator
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from tachy import _native
from tachy._arrays import plain_shapes
from tachy._error import Error
from tachy._feeds import FeedReader, lone_path

Path = str | os.PathLike[str]
Patterns = str | Iterable[str]
Sides = int | tuple[int, int]
PerChannel = float | str | Sequence[float | str]
Names = Path | Sequence[str] | Mapping[int, str]

_ALIASES = {"shapes": "shape", "input_values": "input_value", "color": "colour"}
_REPEATS = {name.replace("-", "_"): repeats for name, repeats in _native.build_options()}
BUILD_KEYWORDS = (*_REPEATS, *_ALIASES, "order")


class KeywordError(Error, TypeError):
    """Python's convention, and Tachy's."""


def expect_keywords(function: str, given: Iterable[str], known: Sequence[str]) -> None:
    for name in given:
        if name not in known:
            longer = [each for each in known if each.startswith(name)]
            # "conf" starts both, but means a confidence wherever there is one.
            longer.sort(key=lambda each: (each == "config", len(each), each))
            near = longer or difflib.get_close_matches(name, known, 1)
            hint = f"did you mean '{near[0]}'?" if near else f"it has {', '.join(sorted(known))}"
            raise KeywordError(f"tachy.{function} has no keyword '{name}'; {hint}")


def each_of(value: Any) -> list[Any]:
    """The values of a flag that may be repeated: none, one, or several."""
    if value is None:
        return []
    is_several = isinstance(value, Iterable) and not isinstance(value, str | bytes)
    return list(value) if is_several else [value]


def path_of(name: str, value: object) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise Error(f"{name}: expected a path, found {type(value).__name__}")
    return value


def optional_path(name: str, value: object) -> Path | None:
    return None if value is None else path_of(name, value)


def number_of(name: str, value: Any) -> float | None:
    if value is None:
        return None
    if isinstance(value, numbers.Real | str) and not isinstance(value, bool):
        with contextlib.suppress(ValueError, OverflowError):
            return float(value)
    raise Error(f"{name}: expected a number, found {value!r}")


def count_of(name: str, value: Any) -> int | None:
    if value is None:
        return None
    with contextlib.suppress(TypeError, ValueError):
        count = int(value) if isinstance(value, str) else operator.index(value)
        if abs(count) < 2**31 and not isinstance(value, bool):
            return count
    raise Error(f"{name}: expected a count, found {value!r}")


def switch_of(name: str, value: object) -> bool:
    text = "false" if value is None else str(value).lower()
    if text not in ("true", "false", "1", "0"):
        raise Error(f"{name}: expected True or False, found {value!r}")
    return text in ("true", "1")


def reporter(progress: Callable[..., object] | None) -> Callable[..., None]:
    """Even without `progress`, running some Python now and then lets Ctrl-C through."""

    def report(*state: object) -> None:
        if progress is not None:
            progress(*state)

    return report


def set_build_keywords(options: _native.BuildOptions, keywords: Mapping[str, Any]) -> None:
    """`keywords` are among `BUILD_KEYWORDS`; those that are `None` change nothing."""
    given = dict(keywords)
    data, order = given.get("calibration"), given.pop("order", None)
    given["calibration"] = lone_path(data)
    if data is not None and given["calibration"] is None:
        options.set_feeds(FeedReader(data, order))
    elif order is not None:
        raise Error("'order' is for calibration pictures that come as arrays; a file knows its own")

    for keyword, value in given.items():
        name = _ALIASES.get(keyword, keyword)
        if value is None:
            continue
        if not _REPEATS[name]:
            options.set(name, _spell(name, value))
        elif isinstance(value, Mapping):
            for key, entry in value.items():
                _set_entry(options, name, key, entry)
        else:
            for entry in each_of(value):
                options.set(name, _spell(name, entry))


def _set_entry(options: _native.BuildOptions, name: str, key: str, value: Any) -> None:
    if name == "shape" and not isinstance(value, str):
        options.set_shape(key, plain_shapes({key: value})[key])
    else:
        options.set(name, f"{key}={_spell(name, np.ravel(value).tolist())}")


def _spell(name: str, value: object) -> str:
    if isinstance(value, str | os.PathLike):
        return os.fspath(value)
    if name == "names" and isinstance(value, Mapping):
        return json.dumps({str(number): label for number, label in value.items()})
    if isinstance(value, Iterable):
        return json.dumps(list(value)) if name == "names" else ",".join(map(str, value))
    return str(value)


Classes = int | str | Iterable[int | str]


def class_words(classes: Classes | None) -> list[str] | None:
    if classes is None:
        return None
    if isinstance(classes, str) or not isinstance(classes, Iterable):
        return [str(classes)]
    return [str(each) for each in classes]
