from collections.abc import Iterable

Patterns = str | Iterable[str]


class TacticWarning(UserWarning):
    """A pin does not apply, exclusions leave a layer no tactic, or a plugin needs conversions."""


def plain_patterns(patterns: Patterns) -> list[str]:
    return [patterns] if isinstance(patterns, str) else list(patterns)
