"""A run's own folder: claimed once, saved into as the run goes, and never written over."""

import json
import os
import time
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

import psutil

from knnbench.measure.run import Run, read_json, write_atomically

# What is needed to resume. It holds the user's paths, so it is removed when the run is complete.
_UNFINISHED = "unfinished.json"
_OURS = ("run.json", "results.csv", "report.html", "choose_k.csv", _UNFINISHED)


def require_unused(out: Path | None) -> None:
    if out and out.is_file():
        raise ValueError(f"--out {out} is a file, not a folder")
    if out and any((out / name).exists() for name in _OURS):
        raise ValueError(f"{out} already holds a run; choose another --out")


def new_folder(out: Path | None, prefix: str = "") -> Path:
    """`out` if it holds no results, or else a new folder under results/ that is named for the time."""
    if out is not None:
        require_unused(out)
        out.mkdir(parents=True, exist_ok=True)
        return out
    stamp = prefix + datetime.now().strftime("%Y-%m-%d_%H%M%S")
    for attempt in count(1):
        folder = Path("results", stamp if attempt == 1 else f"{stamp}_{attempt}")
        if not folder.exists():
            try:
                folder.mkdir(parents=True)
            except FileExistsError:
                continue
            break
    return folder


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._next_save = 0.0

    @classmethod
    def claim(cls, out: Path | None, notes: dict[str, Any]) -> "RunFolder":
        path = new_folder(out)
        try:
            with (path / _UNFINISHED).open("x", encoding="utf-8") as file:
                json.dump(notes | _this_process(), file)
        except FileExistsError:
            raise ValueError(f"{path} already holds a run; choose another --out") from None
        return cls(path)

    def notes(self) -> dict[str, Any]:
        if not (self.path / _UNFINISHED).exists():
            raise ValueError(f"{self.path} holds no unfinished run")
        notes = read_json(self.path / _UNFINISHED)
        if notes["pid"] != os.getpid() and _is_running(notes):
            raise ValueError(f"the run in {self.path} is still going")
        return notes

    def take_over(self) -> None:
        write_atomically(self.path / _UNFINISHED, json.dumps(self.notes() | _this_process()))

    def save(self, run: Run) -> None:
        started = time.monotonic()
        run.save(self.path / "run.json")
        if run.complete:
            (self.path / _UNFINISHED).unlink(missing_ok=True)
        self._next_save = time.monotonic() + max(0.5, 30 * (time.monotonic() - started))

    def save_if_due(self, run: Run) -> None:
        if time.monotonic() >= self._next_save:
            self.save(run)


def _this_process() -> dict[str, Any]:
    return {"pid": os.getpid(), "born": psutil.Process().create_time()}


def _is_running(notes: dict[str, Any]) -> bool:
    try:
        process = psutil.Process(notes["pid"])
        return bool(process.create_time() == notes["born"] and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.Error:
        return False
