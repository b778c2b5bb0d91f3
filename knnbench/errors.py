"""Telling the user's mistakes from ours."""

import os
import re

# A variable, so that workers and their children see it too.
DEBUG_VARIABLE = "KNNBENCH_DEBUG"
# A folder's name may hold a few spaces, unless it has a dot before them and so is more likely a file's.
_FOLDER = r"""(?: [^\s/\\'".]+ \  ){0,3} [^\s/\\'"]+"""
_FOLDERS_OF_A_PATH = re.compile(
    rf"""(?<! [\w.:/\\~)\]-] )
    (?: (?: ~ | \.\.? )? / (?: {_FOLDER} /+ )*                  # from the root, from home or from a dot
      | (?: ~ | [A-Za-z]: ) [/\\]+ (?: {_FOLDER} [/\\]+ )*      # on Windows
      | (?: [\w.-]+ / )+ (?= [\w-]+ \. [A-Za-z] )               # relative, to a file with an extension
    ) (?= [\w.~$@\#%+-] )""",
    re.VERBOSE,
)


class InputError(ValueError):
    """Bad input, named in one line. Any other exception that reaches the command is a fault of knnbench."""


def is_debugging() -> bool:
    return os.environ.get(DEBUG_VARIABLE) == "1"


def shareable(message: str) -> str:
    """One line of valid Unicode that names files but no folders, as reasons are stored and passed on."""
    message = re.sub(rf"{re.escape(os.path.expanduser('~'))}(?![\w.-])", "~", message)
    return " ".join(_FOLDERS_OF_A_PATH.sub("", message).encode(errors="replace").decode().split())


def printable(text: str) -> str:
    """Users' text cannot move the cursor or start a new line."""
    return "".join(character if character.isprintable() else "?" for character in text)
