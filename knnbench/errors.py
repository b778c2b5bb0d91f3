"""Telling the user's mistakes from ours."""

import os
import re

# A variable, so that workers and their children see it too.
DEBUG_VARIABLE = "KNNBENCH_DEBUG"
# The folders of a path: absolute, from ~ or from a dot; or relative, if a file with an extension ends it.
# A folder's name may hold a few spaces, unless it has a dot before them and so is more likely a file's.
_FOLDERS = re.compile(
    r"""(?<![\w.:/\\~)\]-])
    (?: (?:~|\.\.?|[A-Za-z]:)? [/\\]+ (?: (?:[^\s/\\'".]+\ ){0,3} [^\s/\\'"]+ [/\\]+ )*
      | (?: [\w.-]+ [/\\]+ )+ (?= [\w-]+ \. [A-Za-z] )
    ) (?= [\w.~$@#%+-] )""",
    re.VERBOSE,
)


class InputError(ValueError):
    """Bad input, named in one line. Any other exception that reaches the command is a fault of knnbench."""


def is_debugging() -> bool:
    return os.environ.get(DEBUG_VARIABLE) == "1"


def shareable(message: str) -> str:
    """One line of valid Unicode that names files but no folders, as reasons are stored and passed on."""
    message = re.sub(rf"{re.escape(os.path.expanduser('~'))}(?![\w.-])", "~", message)
    return " ".join(_FOLDERS.sub("", message).encode(errors="replace").decode().split())
