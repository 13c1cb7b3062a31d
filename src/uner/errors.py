"""Exceptions for invalid input."""

from pathlib import Path


class UnerError(Exception):
    """An error that the user can fix. The CLI prints it without a traceback."""


class LineError(UnerError):
    def __init__(self, path: Path | str, line: int, cause: str, hint: str) -> None:
        super().__init__(f"{path}:{line}: {cause}. {hint}.")
        self.line = line
