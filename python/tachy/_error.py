from typing import Literal

ErrorKind = Literal["invalid_input", "unsupported", "internal", "out_of_memory"]


class Error(Exception):
    """Any failure of Tachy. `kind` tells what is to blame."""

    __module__ = "tachy"

    def __init__(self, message: str, kind: ErrorKind = "invalid_input") -> None:
        super().__init__(message)
        self.kind = kind
