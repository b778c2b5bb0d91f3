"""A folder of results: claimed once, saved into as the run goes, and never written over."""

import json
import shlex
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import fields
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

import msgspec
from filelock import FileLock, Timeout

from knnbench.errors import InputError
from knnbench.plan.options import Options
from knnbench.store.bounds import Positive
from knnbench.store.files import read_json, write_atomically
from knnbench.store.run import HeldCores, Run

_DEFAULT_PARENT = Path("results")
# What is needed to resume. It holds the user's paths, so it is removed once the report is written.
_UNFINISHED = "unfinished.json"
_RESULTS = ("run.json", "results.csv", "report.html", "choose_k.csv", "roofline.png")

_OPTION_TYPES: dict[str, Any] = {field.name: bool | int | str | list[str] | None for field in fields(Options)}
_OPTION_TYPES |= {"budget": Positive | None, "timeout": Positive, "queries": str | None}
_StoredOptions: Any = msgspec.defstruct(
    "_StoredOptions", [(name, kind, None) for name, kind in _OPTION_TYPES.items()], forbid_unknown_fields=True
)


class Notes(msgspec.Struct):
    """What an unfinished run needs to resume."""

    options: dict[str, Any] | None  # None if they hold an object that cannot be found again
    cwd: str
    code: str  # a digest
    data: str  # likewise
    held_cores: HeldCores | None = None


def require_usable(out: Path | None) -> None:
    """Refuse unless results can go to `out`, or under results/. Nothing is left behind."""
    folder = out or _DEFAULT_PARENT
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"cannot write to {folder}: {nearest} is a file, not a folder")
    if out and any((out / name).exists() for name in _RESULTS):
        advice = ", or finish that one with --resume" if RunFolder(out).unfinished else ""
        raise InputError(f"{out} already holds a run; choose another --out{advice}")
    try:
        with tempfile.TemporaryFile(buffering=0, dir=nearest) as probe:
            probe.write(b"A full disk still takes an empty file.")
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}" + ("" if out else "; give --out")) from None


@contextmanager
def new_folder(out: Path | None, prefix: str = "") -> Iterator[Path]:
    """`out` if it holds no results, or else a new folder under results/; for this process alone."""
    folder = out or _named_for_the_time(prefix)
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder):
        require_usable(folder)
        yield folder


def _named_for_the_time(prefix: str) -> Path:
    _DEFAULT_PARENT.mkdir(exist_ok=True)
    stamp = prefix + datetime.now().strftime("%Y-%m-%d_%H%M%S")
    for attempt in count(1):
        folder = _DEFAULT_PARENT / (stamp if attempt == 1 else f"{stamp}_{attempt}")
        with suppress(FileExistsError):
            folder.mkdir()
            break
    return folder


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The system drops the lock when its process ends, however it ends."""
    file = folder / ".knnbench.lock"
    lock = FileLock(file, blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"another knnbench is still writing to {folder}") from None
    try:
        yield
    finally:
        # Were the file removed, two processes that resume the run could each lock a file of their own.
        contested = RunFolder(folder).unfinished
        lock.release()
        if not contested:
            with suppress(OSError):
                file.unlink()


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path, self.run_file, self.notes_file = path, path / "run.json", path / _UNFINISHED
        self._next_save = 0.0

    @property
    def unfinished(self) -> bool:
        return self.notes_file.exists()

    @property
    def how_to_finish(self) -> str:
        return f"To finish: knnbench run --resume {shlex.quote(str(self.path))}"

    def begin(self, notes: Notes) -> None:
        write_atomically(self.notes_file, json.dumps(msgspec.to_builtins(notes)))

    def read_notes(self) -> Notes:
        try:
            notes = msgspec.convert(read_json(self.notes_file), Notes)
            msgspec.convert(notes.options, _StoredOptions | None)
        except msgspec.ValidationError as error:
            raise InputError(f"{self.notes_file} is damaged, or from another version of knnbench: {error}") from None
        return notes

    def save(self, run: Run) -> None:
        started = time.monotonic()
        run.save(self.run_file)
        self._next_save = time.monotonic() + max(0.5, 30 * (time.monotonic() - started))

    def save_if_due(self, run: Run) -> None:
        if time.monotonic() >= self._next_save:
            self.save(run)

    def finish(self) -> None:
        self.notes_file.unlink(missing_ok=True)

    def discard(self) -> None:
        """Leave the folder free for another run."""
        for name in (*_RESULTS, _UNFINISHED):
            (self.path / name).unlink(missing_ok=True)
