"""From a kernel's signals to the cause of its speed. No rule sees a kernel's name or its source."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from knnbench.plan.case import Case
from knnbench.store.signals import Machine, Roof, Signals
from knnbench.worker.usage import SERIAL


class Cause(StrEnum):
    INTERPRETER = "interpreter"
    TEMPORARIES = "temporaries"
    NOT_VECTORIZED = "not_vectorized"
    MEMORY_BOUND = "memory_bound"
    ONE_CORE = "one_core"
    CALL_OVERHEAD = "call_overhead"
    NEAR_PEAK = "near_peak"
    UNKNOWN = "unknown"


def training_bytes(case: Case) -> int:
    return case.n_train * case.dims * np.dtype(case.dtype).itemsize


@dataclass(frozen=True)
class Evidence:
    """A kernel's signals, held against what the machine can do. A share is a share of the call's time."""

    signals: Signals
    machine: Machine

    @property
    def case(self) -> Case:
        return self.signals.timed

    @property
    def is_serial(self) -> bool:
        return self.signals.cores < SERIAL

    @property
    def is_waiting(self) -> bool:
        """It sleeps, or leaves the work to a server or a GPU, where no probe sees it."""
        return self.signals.cores < 0.7

    @property
    def roof(self) -> Roof:
        """For the threads that it uses. A disturbed roof is too low, so one that cannot be stands in for it."""
        one, every = self.machine.one_thread, self.machine.all_threads
        if self.is_serial or not every.disturbed:
            return one if self.is_serial else every
        speeds = one.gflops, one.memory_gb_s, one.training_gb_s, one.problem_gflops
        gflops, memory, training, problem = ((self.case.threads or 1) * speed for speed in speeds)
        return Roof(gflops, memory, training, problem, disturbed=True)

    @property
    def has_a_true_time(self) -> bool:
        """One thread's waiting for a core can be taken out of its time. That of several cannot."""
        return self.is_serial or not self.signals.disturbed

    @property
    def gflops(self) -> float:
        return self.case.gflops(self.signals.seconds)

    @property
    def share_of_roof(self) -> float:
        """Of the matrix product's speed, on the one core or the several that it uses."""
        return self.gflops / self.roof.gflops

    @property
    def product_share(self) -> float:
        return self.gflops / self.roof.problem_gflops

    @property
    def fixed_share(self) -> float:
        return min(1.0, (self.signals.fixed_seconds or 0) / self.signals.seconds)

    @property
    def loop_share(self) -> float:
        """What its lines of Python would cost with no data to work on."""
        each = self.signals.line_seconds or 0
        if each > 100 * self.machine.small_call_seconds:  # such a line waits, or does work of its own
            return 0.0
        return min(1.0, each * self.signals.loop_lines / self.signals.seconds)

    @property
    def overhead_share(self) -> float:
        return min(1.0, self.fixed_share + self.loop_share)

    @property
    def pairs(self) -> int:
        return self.case.n_test * self.case.n_train

    @property
    def small_calls_per_value(self) -> float:
        """The time for each of the m·n·d values, in units of Python's overhead."""
        return self.signals.seconds / math.prod(self.case.shape) / self.machine.small_call_seconds

    @property
    def difference_bytes(self) -> int:
        """The size of an m×n×d array: also what is read if each test row reads the training set anew."""
        return self.case.n_test * training_bytes(self.case)

    @property
    def temporaries_per_result(self) -> float:
        return self.signals.temporary_bytes / self.case.result_bytes

    @property
    def temporaries_share(self) -> float:
        """To write them and read them back at the speed of memory, and for the OS to provide them."""
        moving = 2e-9 * self.signals.temporary_bytes / self.machine.one_thread.memory_gb_s / self.signals.seconds
        return moving + (self.signals.system_share if self.signals.page_faults >= 1 else 0)

    @property
    def least_bytes(self) -> int:
        """The inputs and the result, which any kernel must move."""
        return self.case.input_bytes + self.case.result_bytes

    def intensity(self, moved_bytes: int) -> float:
        """Operations per byte."""
        return 2 * math.prod(self.case.shape) / moved_bytes

    def gb_s(self, moved_bytes: int) -> float:
        return 1e-9 * moved_bytes / self.signals.seconds

    @property
    def has_little_work_per_byte(self) -> bool:
        """The problem itself lies under the roofline's slope."""
        roof = self.machine.all_threads
        return self.least_bytes >= 4e6 and self.intensity(self.least_bytes) < roof.gflops / roof.memory_gb_s

    def gains_less_than(self, factor: float) -> bool:
        """From a batch of test rows. A matrix product gains much, as it shares each load among them."""
        gain = self.signals.batching_gain
        return gain is not None and gain < factor and training_bytes(self.case) >= 1e6

    @property
    def bare_read_gb_s(self) -> float:
        """Of the training set. BLAS may not use threads on one that fits a cache, but each core has its own."""
        threads = 1 if self.is_serial or not self.training_set_fits_a_cache else self.case.threads or 1
        return max(self.roof.training_gb_s, threads * self.machine.one_thread.training_gb_s)

    @property
    def rereading_share(self) -> float:
        """To read the training set once for each test row. Well above 1, it cannot be doing that."""
        return self.gb_s(self.difference_bytes) / self.bare_read_gb_s

    @property
    def training_set_fits_a_cache(self) -> bool:
        roof = self.machine.one_thread
        return roof.training_gb_s > 1.4 * roof.memory_gb_s or training_bytes(self.case) < 8e6

    @property
    def grows_with_test_rows(self) -> bool:
        """Otherwise most of the time goes on preparing the training set."""
        gain = self.signals.batching_gain
        return gain is None or gain < self.case.n_test / (self.case.threads or 1) / 2


class Rule(NamedTuple):
    name: str
    cause: Cause
    holds: Callable[[Evidence], bool]
    # It compares times, so it says nothing of a disturbed kernel, or of one that works out of the probes' sight.
    needs_a_true_time: bool = True


# The first that holds is the answer. Each leaves a wide gap to the kernels that it must not take.
RULES = (
    Rule("fixed_cost", Cause.CALL_OVERHEAD, lambda e: e.has_a_true_time and e.fixed_share >= 0.5, False),
    Rule(
        "less_work",
        Cause.UNKNOWN,
        lambda e: e.share_of_roof > 4 or (e.least_bytes >= 4e6 and e.gb_s(e.least_bytes) > 2.5 * e.bare_read_gb_s),
        False,
    ),
    Rule("python_loop", Cause.INTERPRETER, lambda e: e.loop_share >= 0.5),
    Rule(
        "python_objects",
        Cause.INTERPRETER,
        lambda e: e.signals.lines >= e.pairs >= 100 and e.small_calls_per_value >= 0.01,
    ),
    Rule(
        "allocation_in_loop",
        Cause.TEMPORARIES,
        lambda e: (
            e.signals.numba_allocations >= max(e.case.n_test, 20, 4 * e.signals.lines)
            and e.signals.numba_allocations * e.signals.peak_temporary_bytes >= e.difference_bytes / 2
        ),
        False,
    ),
    Rule(
        "differences",
        Cause.TEMPORARIES,
        lambda e: (
            e.signals.temporary_bytes >= e.difference_bytes / 2
            and e.temporaries_per_result >= 8
            and e.temporaries_share >= 0.05
        ),
        False,
    ),
    Rule(
        "scalar_loop", Cause.NOT_VECTORIZED, lambda e: e.signals.vectorized is False and e.share_of_roof < 0.15, False
    ),
    Rule(
        "copies",
        Cause.TEMPORARIES,
        lambda e: e.temporaries_per_result >= 3 and e.temporaries_share >= 0.35 and e.product_share < 0.4,
    ),
    Rule(
        "streaming",
        Cause.MEMORY_BOUND,
        lambda e: e.has_little_work_per_byte and e.gb_s(e.least_bytes) >= 0.25 * e.machine.one_thread.memory_gb_s,
    ),
    Rule(
        "rereading_memory",
        Cause.MEMORY_BOUND,
        lambda e: not e.training_set_fits_a_cache and e.gains_less_than(4) and 0.3 <= e.rereading_share <= 1.5,
    ),
    Rule(
        "one_core",
        Cause.ONE_CORE,
        lambda e: (
            e.signals.leaves_cores_idle
            and e.share_of_roof >= 0.04
            and e.grows_with_test_rows
            and e.signals.seconds >= 3e-4  # or waking a thread would cost what it saves
            and e.overhead_share < 0.3
        ),
    ),
    Rule(
        "rereading_cache",
        Cause.MEMORY_BOUND,
        lambda e: e.gains_less_than(2.5) and 0.4 <= e.rereading_share <= 1.4 and e.product_share < 0.65,
    ),
    Rule(
        "near_peak",
        Cause.NEAR_PEAK,
        lambda e: e.share_of_roof >= 0.5 or (e.product_share >= 0.4 and e.share_of_roof >= 0.2),
    ),
    # This tells what the kernel does well, and not where the rest of its time goes.
    Rule("batched", Cause.UNKNOWN, lambda e: (e.signals.batching_gain or 0) >= 4 and e.product_share >= 0.15),
)
NO_RULE = Rule("unknown", Cause.UNKNOWN, lambda e: True)


def diagnose(evidence: Evidence) -> Rule:
    can_compare_times = evidence.has_a_true_time and not evidence.is_waiting
    usable = (rule for rule in RULES if can_compare_times or not rule.needs_a_true_time)
    return next((rule for rule in usable if rule.holds(evidence)), NO_RULE)


def moved_bytes(evidence: Evidence) -> int:
    """The least that the kernel is known to read and write, which gives its place on the roofline."""
    rereads = evidence.difference_bytes if diagnose(evidence).name.startswith("rereading") else 0
    return max(evidence.least_bytes, rereads) + 2 * evidence.signals.temporary_bytes
