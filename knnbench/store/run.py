"""A run as it is stored: raw samples and a status per case. Everything else is worked out from these.

The annotations are checked when a file is read, so that damage is named there and not deep in a report.
"""

import json
import re
from datetime import datetime
from pathlib import Path
from statistics import median
from typing import Annotated, Any, NotRequired, TypedDict

import msgspec
from msgspec import Meta, Struct

from knnbench.kernels.table import Kernel
from knnbench.oracle.judge import Judgement
from knnbench.oracle.status import Skip, Status
from knnbench.plan.case import Case, Dtype, Op
from knnbench.store.bounds import Amount, Count, Positive, Whole
from knnbench.store.files import write_atomically
from knnbench.store.migrations import FORMAT, migrated
from knnbench.store.signals import Probes
from knnbench.worker.slowed_cores import SLOWED

# On an undisturbed machine, processes agree far more closely than this.
_MOST_DISAGREEMENT = 2.0


class Result(Struct, forbid_unknown_fields=True):
    case: Case
    status: Status
    reason: str = ""
    # Seconds per call: a list for each round, in which every kernel had a fresh process.
    samples: list[Annotated[list[Positive], Meta(min_length=1)]] = []
    disturbed_rounds: list[Whole] = []  # the rounds in which other work disturbed every block
    paces: list[Positive] = []  # for each round, the seconds that a fixed loop took beside it
    skip: Skip = Skip.NOT_REACHED  # it has a meaning only while the status is SKIPPED
    max_error: Amount | None = None
    recall: Amount | None = None
    useless: bool = False  # rounding left so little of the result that its time proves nothing
    accuracy: Amount | None = None  # of a majority vote over the neighbours, where there are labels
    peak_bytes: Whole | None = None
    build_seconds: Amount | None = None  # to prepare the set that a query searches

    @classmethod
    def pending(cls, case: Case) -> "Result":
        return cls(case, Status.SKIPPED, "not reached: the run was interrupted")

    def record(self, judgement: Judgement) -> None:
        self.status, self.reason, self.max_error, self.recall, self.useless = judgement
        if self.is_failure:
            self.discard_rounds()

    def discard_rounds(self) -> None:
        self.samples, self.disturbed_rounds, self.paces = [], [], []

    def add_round(self, samples: list[float], disturbed: bool, pace: float) -> None:
        if disturbed:
            self.disturbed_rounds.append(len(self.samples))
        self.samples.append(samples)
        self.paces.append(pace)

    @property
    def timed(self) -> bool:
        return self.status is not Status.SKIPPED and not self.is_failure and bool(self.samples)

    @property
    def is_failure(self) -> bool:
        return self.status.is_failure

    @property
    def is_pending(self) -> bool:
        """Not reached, or interrupted before its first samples were kept."""
        return self.skip is Skip.NOT_REACHED and not self.samples and not self.is_failure

    @property
    def untimed_seconds(self) -> float | None:
        """Of a case that was left out for want of time: the prediction in its reason, or 0 if it got none."""
        if self.status is not Status.SKIPPED or self.skip not in (Skip.OVER_BUDGET, Skip.NOT_REACHED):
            return None
        found = re.search(r"predicted to take (\d[\d,.e+-]*) s", self.reason)
        return float(found[1].replace(",", "")) if found else 0.0

    @property
    def clean_rounds(self) -> int:
        return len(self.samples) - len(self.disturbed_rounds)

    @property
    def round_seconds(self) -> dict[int, float]:
        """Seconds per call by the round's number: of the clean rounds, or of all if none was clean.

        Rounds on a slowed core are left out too, the slowest first, down to the three that a useful interval needs.
        """
        every = dict(enumerate(map(median, self.samples)))
        clean = {number: every[number] for number in every if number not in self.disturbed_rounds} or every
        paces = {number: pace for number, pace in enumerate(self.paces) if number in clean}
        by_pace = sorted(paces, key=paces.__getitem__)
        steady = sum(pace < SLOWED * paces[by_pace[0]] for pace in paces.values())
        return {number: clean[number] for number in sorted(by_pace[: max(3, steady)])} or clean

    @property
    def disturbed(self) -> bool:
        """No round was clean, or the rounds that give its time disagree, as when the system hid a disturbance."""
        if not self.timed:
            return False
        times = sorted(self.round_seconds.values())
        trimmed = len(times) // 5
        return self.clean_rounds < 1 or times[-1 - trimmed] > _MOST_DISAGREEMENT * times[trimmed]

    @property
    def reliable(self) -> bool:
        """It has a time, and neither other work nor rounding puts that in doubt."""
        return self.timed and not self.disturbed and not self.useless

    @property
    def approximate(self) -> bool:
        return self.status is Status.APPROXIMATE

    @property
    def ranked(self) -> bool:
        """Whether its time may enter a mean, a fit or a contest."""
        return self.reliable and not self.approximate


class KernelInfo(TypedDict):
    role: str
    exact: bool
    strategy: str
    source: str


def describe_kernel(kernel: Kernel, source: str = "") -> KernelInfo:
    return {"role": kernel.role, "exact": kernel.exact, "strategy": kernel.strategy, "source": source}


class FirstCall(TypedDict):
    """Seconds to import a kernel and call it once, with nothing cached and in a later process."""

    kernel: str
    op: Op
    dtype: Dtype
    cold: Amount
    cached: Amount


class Product(TypedDict):
    """The speed of a bare matrix product."""

    dtype: Dtype
    threads: Count
    gflops: Positive
    disturbed: NotRequired[bool]


class HeldCores(TypedDict):
    """What other work held when the run began, and the threads that each kernel got for that reason."""

    held: Count
    threads: Count


class _Environment(Struct):
    """The entries that reports compute with. The rest are only shown."""

    cpu: str
    blas: tuple[str, ...] = ()
    variables: dict[str, str] | None = None
    commit: str | None = None
    commit_date: datetime | None = None


class Run(Struct, forbid_unknown_fields=True):
    results: Annotated[list[Result], Meta(min_length=1)]
    environment: dict[str, Any]
    started: str
    kernels: dict[str, KernelInfo] = {}  # in the ladder's order
    preset: str | None = None
    baseline: str | None = None
    complete: bool = False
    first_calls: list[FirstCall] = []
    products: list[Product] = []
    held_cores: HeldCores | None = None
    measures: list[str] = []  # what was asked for beyond times
    probes: Probes | None = None  # the signals that explain each kernel's time

    def save(self, path: Path) -> None:
        write_atomically(path, json.dumps(self.to_json(), allow_nan=False))

    def to_json(self) -> dict[str, Any]:
        return {"format": FORMAT, **msgspec.to_builtins(self)}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Run":
        run = msgspec.convert(migrated(stored), cls)
        msgspec.convert({"environment": run.environment, "started": run.started}, _Heading)
        # Workers use Case where msgspec may be missing, so it is a plain dataclass and is checked here.
        for case in (Case(**result["case"]) for result in stored["results"]):
            msgspec.convert([size for size in (*case.shape, case.k, case.threads) if size is not None], list[Count])
        return run


class _Heading(Struct):
    environment: _Environment
    started: datetime
