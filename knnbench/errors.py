"""Telling the user's mistakes from ours."""

import os

# A variable, so that workers and their children see it too.
DEBUG_VARIABLE = "KNNBENCH_DEBUG"


class InputError(ValueError):
    """Bad input, named in one line. Any other exception that reaches the command is a fault of knnbench."""


def is_debugging() -> bool:
    return os.environ.get(DEBUG_VARIABLE) == "1"
