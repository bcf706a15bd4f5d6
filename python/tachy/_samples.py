"""What one entry of calibration data means for a model's inputs.

An entry is a path, a picture, an array, a dict by input, or a sequence: a batch of those, one
array for each input, or an input and its labels. The inputs' types and shapes tell these apart,
and an entry that could be read in two ways is refused. Cutting arrays into the model's batches is
left to the native build, which does the same for files.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from tachy import _native
from tachy._arrays import Array, input_tensor
from tachy._error import Error
from tachy._pictures import Order, native_picture

Content = list[tuple[str, _native.Tensor]] | _native.Picture | list[str | os.PathLike[str]]
# Each with the share of its entry that has then been read.
Contents = Iterator[tuple[Content, float]]


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def is_pillow(value: object) -> bool:
    return hasattr(value, "mode") and hasattr(value, "convert")


class EntryReader:
    def __init__(self, inputs: Sequence[_native.Port], order: Order | None) -> None:
        self._inputs = {port.name: port for port in inputs}
        self._needed = [port for port in inputs if port.fixed_value is None]
        self._order = order

    def read(self, entry: Any) -> Contents:
        if is_path(entry):
            yield [entry], 1
        elif isinstance(entry, Mapping):
            yield from self._read_named(entry)
        elif isinstance(entry, list) and entry and all(map(is_path, entry)):
            yield entry, 1
        elif len(self._needed) != 1:
            yield from self._read_several(entry)
        elif _is_sequence(entry):
            yield from self._read_sequence(entry)
        else:
            yield from self._read_lone(entry)

    def _read_named(self, entry: Mapping[str, Any]) -> Contents:
        # Further keys are labels, unless an input is missing: then one may be its misspelt name.
        if all(port.name in entry for port in self._needed):
            entry = {name: entry[name] for name in self._inputs if name in entry}
            if len(entry) == len(self._needed) == 1:
                (value,) = entry.values()
                yield from self._read_each(value if _is_sequence(value) else [value])
                return
        yield [(name, self._tensor(name, value)) for name, value in entry.items()], 1

    def _read_several(self, entry: Any) -> Contents:
        """For a model of several inputs."""
        if isinstance(entry, list | tuple) and entry:
            if isinstance(entry[0], Mapping) or _is_sequence(entry[0]):
                yield from self._read_sequence(entry)
                return
            for names in (list(self._inputs), [port.name for port in self._needed]):
                if len(entry) == len(names):
                    yield from self._read_named(dict(zip(names, entry, strict=True)))
                    return
        found = f"{len(entry)} values" if isinstance(entry, list | tuple) else type(entry).__name__
        raise Error(
            f"the model has the inputs {', '.join(map(repr, self._inputs))}, so expected a dict of "
            f"inputs by name, or one array for each in this order, found {found}"
        )

    def _read_sequence(self, entry: Sequence[Any]) -> Contents:
        """A batch of samples, or data among its labels."""
        if isinstance(entry, list) and all(map(self._is_one_sample, entry)):
            yield from self._read_each(entry)
            return
        suited = self._places_of_data(entry)
        if len(suited) > 1:
            raise Error(
                f"its values {suited[0]} and {suited[1]} could both be the model's input; "
                "give only the one that is, or each as an entry of its own"
            )
        # If none suits, the first is most likely meant, and reading it will tell its fault.
        data = entry[suited[0] if suited else 0]
        is_batch = len(self._needed) == 1 and _is_sequence(data)
        yield from self._read_each(data if is_batch else [data])

    def _places_of_data(self, entry: Sequence[Any]) -> list[int]:
        suited = {place: value for place, value in enumerate(entry) if self._suits(value)}
        paths = [place for place, value in suited.items() if is_path(value)]
        if len(paths) == len(suited):
            # A caption may be too long for a name, at which `Path.is_file` would raise.
            return [place for place in paths if os.path.isfile(entry[place])]  # noqa: PTH113
        # Beside data in memory, a string is a class or a file's name. An array of fewer axes than
        # another is a mask, or a number for each sample.
        ranks = {place: value.ndim for place, value in suited.items() if hasattr(value, "ndim")}
        lesser = [place for place, rank in ranks.items() if rank < max(ranks.values())]
        return [place for place in suited if place not in paths + lesser]

    def _read_each(self, entries: Sequence[Any]) -> Contents:
        for number, entry in enumerate(entries):
            for content, share in self.read(entry):
                yield content, (number + share) / len(entries)

    def _read_lone(self, value: Any) -> Contents:
        """A picture or an array, for a model of one input."""
        if is_pillow(value):
            yield native_picture(value, self._order), 1
            return
        port = self._needed[0]
        array = _array_for(port, value)
        if self._holds_pixels(array):
            pictures = array if array.ndim == 4 else array[None]
            for number, pixels in enumerate(pictures, 1):
                # A copy, since the caller may reuse the array before its batch is full.
                yield native_picture(np.array(pixels), self._order), number / len(pictures)
            return
        step = _rows_at_a_time(port, array)
        if step is None:
            yield [(port.name, input_tensor(port.name, array))], 1
            return
        for start in range(0, len(array), step):
            tensor = input_tensor(port.name, array[start : start + step])
            yield [(port.name, tensor)], min((start + step) / len(array), 1)

    def _tensor(self, name: str, value: Any) -> _native.Tensor:
        port = self._inputs.get(name)
        return input_tensor(name, value if port is None else _array_for(port, value))

    def _holds_pixels(self, array: Array) -> bool:
        """Whether it is a picture to prepare, or a stack of them, and not the input itself."""
        port = self._needed[0]
        takes_pictures = port.axes is None or len(port.axes) in (3, 4)
        if array.dtype != np.uint8 or array.ndim not in (2, 3, 4) or not takes_pictures:
            return False
        return self._order is not None or not _fits(port, array)

    def _suits(self, value: Any) -> bool:
        """Whether it could be data for the model, and not a label."""
        if isinstance(value, Mapping):
            return all(port.name in value for port in self._needed)
        if len(self._needed) != 1:
            return _is_sequence(value) and len(value) in (len(self._needed), len(self._inputs))
        if is_path(value) or is_pillow(value):
            return True
        if _is_sequence(value):
            return not is_path(value[0]) and self._suits(value[0])
        if not hasattr(value, "__array__"):
            return False
        array = _array_for(self._needed[0], value)
        return _fits(self._needed[0], array) or self._holds_pixels(array)

    def _is_one_sample(self, value: Any) -> bool:
        """A data loader's list holds an input and its targets, but those have a batch axis."""
        if _is_sequence(value) or not self._suits(value):
            return False
        if not hasattr(value, "__array__") or is_pillow(value):
            return not is_path(value)
        port = self._needed[0]
        array = _array_for(port, value)
        if self._holds_pixels(array):
            return array.ndim < 4
        return port.axes is not None and array.ndim < len(port.axes)


def _is_sequence(value: Any) -> bool:
    """Whether it is a list or a tuple of things, and not an array spelt out in numbers."""
    return isinstance(value, list | tuple) and not _is_numbers(value)


def _is_numbers(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_numbers, value))
    return isinstance(value, int | float) and not isinstance(value, np.generic)


def _array_for(port: _native.Port, value: Any) -> Array:
    if hasattr(value, "detach") and hasattr(value, "cpu"):
        value = value.detach().cpu()  # PyTorch's may have a gradient, or lie on a GPU.
    try:
        array = np.asarray(value)
    except (TypeError, ValueError) as error:
        raise Error(f"input '{port.name}': expected an array: {error}") from None
    # Python's own numbers have no width, so they take the input's.
    if port.type in ("float32", "float16") and _is_numbers(value):
        return array.astype(port.type)
    return array


def _fits(port: _native.Port, array: Array) -> bool:
    """Whether it is the input, one sample of it, or a stack of either."""
    if array.dtype.name != port.type:
        return False
    if port.axes is None:
        return True
    rank = len(port.axes)
    if abs(array.ndim - rank) > 1:
        return False
    sizes = zip(reversed(port.axes[1:]), reversed(array.shape), strict=False)
    return all(axis.size in (None, size) for axis, size in sizes)


def _rows_at_a_time(port: _native.Port, array: Array) -> int | None:
    """For a stack that has to be copied, such as a transposed one, so that it is never whole."""
    if array.flags.c_contiguous or not port.axes or not _fits(port, array):
        return None
    if array.ndim == len(port.axes) + 1:
        return 1
    return (port.axes[0].size or 1) if array.ndim == len(port.axes) == 4 else None
