"""Digests of the code and the data of a run, which must not change before it is resumed."""

import hashlib
from pathlib import Path

from knnbench.kernels.contract import row_blocks
from knnbench.kernels.user.code import UserCode
from knnbench.plan.planner import Plan
from knnbench.store.environment import PACKAGE
from knnbench.worker.handle import Worker


def code_digest(plan: Plan) -> str:
    paths = set(PACKAGE.rglob("*.py"))
    # One of each file or module will do, however many of its functions are timed.
    users = {code.location: kernel for kernel in plan.kernels.values() if isinstance(code := kernel.source, UserCode)}
    for kernel in (kernel for location, kernel in users.items() if location):
        with Worker(kernel, None) as worker:
            paths.update(map(Path, worker.ask("source_files")))
    hasher = hashlib.sha256()
    for path in sorted(paths):
        with path.open("rb") as file:
            hasher.update(hashlib.file_digest(file, "sha256").digest())
    return hasher.hexdigest()


def data_digest(plan: Plan) -> str:
    hasher = hashlib.sha256()
    for split in plan.splits.values():
        for part in [split.train] if split.test is split.train else [split.train, split.test]:
            # In blocks, as the rows may be a mapped file that is larger than memory.
            for block in row_blocks(*part.rows.shape):
                hasher.update(part.rows[block].tobytes())
            labels = None if part.labels is None else part.labels.tolist()
            hasher.update(repr((part.rows.shape, labels)).encode())
    return hasher.hexdigest()
