"""The commits that `history` has measured so far, kept so that the same command goes on where it stopped."""

import json
from contextlib import suppress
from pathlib import Path

import msgspec

from knnbench.compare import cache
from knnbench.compare.build import compiler_settings
from knnbench.compare.outcome import Outcome
from knnbench.compare.side import Side, named_file
from knnbench.measure.digests import data_digest
from knnbench.plan.planner import Plan
from knnbench.store import environment
from knnbench.store.files import write_atomically


class Journal(msgspec.Struct):
    threads: int | None = None
    outcomes: dict[str, list[Outcome]] = {}  # by commit

    @classmethod
    def read(cls, file: Path) -> "Journal":
        """What is missing or damaged is simply measured again."""
        with suppress(OSError, ValueError, msgspec.ValidationError):
            return msgspec.convert(json.loads(file.read_bytes()), cls)
        return cls()

    def save(self, file: Path) -> None:
        write_atomically(file, json.dumps(msgspec.to_builtins(self)))


def journal_file(base: Side, plan: Plan, command: str | None) -> Path:
    """Anything that could change a ratio makes it another file."""
    kernels = [(kernel.source, kernel.approximate) for kernel in plan.kernels.values()]
    files = (named_file(kernel.key) for kernel in plan.kernels.values() if not base.file_of(kernel.key))
    outside = [file.read_bytes() for file in files if file]
    machine = {name: value for name, value in environment.describe().items() if "commit" not in name}
    build = command, compiler_settings(), base.interpreter.versions
    identity = base.tree, base.here, base.commit, plan.cases, kernels, outside, data_digest(plan), machine, build
    return cache.entry("histories", *identity) / "journal.json"
