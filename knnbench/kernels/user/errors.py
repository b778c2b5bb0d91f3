"""What can go wrong with the user's code, short of an exception of its own."""

from typing import Any

from knnbench.errors import InputError


class BadResultError(InputError):
    """A kernel returned something that is no distance matrix, or no set of neighbours."""

    def __init__(self, message: str, returned: Any = None) -> None:
        super().__init__(message)
        self.returned = returned  # for the diagnosis


class MissingError(InputError):
    """The named file, module or function does not exist, as opposed to being broken."""


class UsageError(InputError):
    """The code cannot be called as the options ask. The message says which option would help."""
