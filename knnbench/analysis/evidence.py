"""What follows from a kernel's signals and the machine's roofs: shares of its time, speeds and sizes."""

import math
from dataclasses import dataclass

import numpy as np

from knnbench.plan.case import Case
from knnbench.store.signals import Machine, Roof, Signals
from knnbench.worker.usage import SERIAL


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
        """For the threads that it uses. A disturbed roof is too low, so one thread's is scaled up instead."""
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
