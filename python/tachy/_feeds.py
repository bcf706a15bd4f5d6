"""Calibration feeds, handed to the native build one at a time."""

from collections.abc import Callable, Iterable, Mapping

from numpy.typing import ArrayLike

from tachy import _native
from tachy._arrays import input_tensor
from tachy._error import Error

Feeds = Iterable[Mapping[str, ArrayLike]]
NativeFeed = list[tuple[str, _native.Tensor]]


def feed_reader(feeds: Feeds) -> Callable[[], NativeFeed | None]:
    if isinstance(feeds, Mapping) or not isinstance(feeds, Iterable):
        found = type(feeds).__name__
        raise Error(f"calibration: expected a path or a list of feeds, found {found}")
    converted = (_native_feed(number, feed) for number, feed in enumerate(feeds))
    return lambda: next(converted, None)


def _native_feed(number: int, feed: Mapping[str, ArrayLike]) -> NativeFeed:
    if not isinstance(feed, Mapping):
        found = type(feed).__name__
        raise Error(f"calibration feed {number}: expected a dict of inputs by name, found {found}")
    return [(name, input_tensor(name, value)) for name, value in feed.items()]
