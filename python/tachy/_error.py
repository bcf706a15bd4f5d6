from typing import Literal

ErrorKind = Literal["invalid_input", "unsupported", "internal"]


class Error(Exception):
    """Any failure of Tachy. `kind` tells wrong input from a missing feature and from a bug."""

    __module__ = "tachy"

    def __init__(self, message: str, kind: ErrorKind = "invalid_input") -> None:
        super().__init__(message)
        self.kind = kind
