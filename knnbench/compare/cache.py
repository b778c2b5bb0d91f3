"""What is kept from one command to the next: builds, and the commits that `history` has measured."""

import hashlib
import shutil
import time
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

_MOST_ENTRIES = 64
_IN_USE_SECONDS = 3600


def entry(kind: str, *identity: object) -> Path:
    """The folder for whatever `identity` describes. Those that have gone unused for longest make room."""
    parent = user_cache_path("knnbench").resolve() / kind
    folder = parent / hashlib.sha256(repr(identity).encode(errors="replace")).hexdigest()[:16]
    folder.mkdir(parents=True, exist_ok=True)
    folder.touch()
    with suppress(OSError):  # another command may be clearing up too
        used = sorted((path.stat().st_mtime, path) for path in parent.iterdir())
        for moment, path in used[:-_MOST_ENTRIES]:
            if moment < time.time() - _IN_USE_SECONDS:
                shutil.rmtree(path)
    return folder
