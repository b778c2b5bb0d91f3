"""What `explain` measures, as it is stored. The causes are worked out from these."""

from msgspec import Struct

from knnbench.oracle.status import Status
from knnbench.plan.case import Case
from knnbench.store.bounds import Amount, Count, Positive, Whole


class Roof(Struct, forbid_unknown_fields=True):
    """The most that bare numpy operations reach on some number of threads."""

    gflops: Positive  # of a large matrix product
    memory_gb_s: Positive  # reading an array that is larger than the caches
    training_gb_s: Positive  # reading one as large as the training set, which may fit them
    problem_gflops: Positive  # of a matrix product with the problem's shape
    disturbed: bool = False


class Machine(Struct, forbid_unknown_fields=True):
    one_thread: Roof
    all_threads: Roof  # as many as the kernels were timed with
    cores: Count  # that a kernel could have kept busy
    small_call_seconds: Positive  # adding two arrays of one value: the unit of Python's overhead


class SourceLine(Struct, forbid_unknown_fields=True):
    file: str
    number: int
    code: str
    share: Amount  # of the call's time


class Signals(Struct, forbid_unknown_fields=True):
    """Each is for one call. None stands for a probe that the kernel could not run."""

    timed: Case  # the problem, or a part of it if the whole would take too long
    seconds: Positive
    disturbed: bool
    cores: Amount  # threads that ran or were ready to, on average
    leaves_cores_idle: bool  # it runs on one thread when it may have several
    system_share: Amount  # of the CPU time
    page_faults: Amount
    lines: Whole  # of Python
    fixed_seconds: Amount | None  # a call on next to no data
    line_seconds: Amount | None  # what one more line of Python costs when it has next to no data
    loop_lines: Whole  # the lines beyond those of the call on next to no data
    batching_gain: Amount | None  # a test row's CPU time with one row for each thread, over that among all
    traced: Case  # what the next four were measured on: fewer rows still, if tracing every line would take long
    peak_temporary_bytes: Whole  # held at once, beyond the result
    temporary_bytes: Whole  # in all, scaled up to `timed`
    numba_allocations: Whole  # scaled up to `timed`
    slowest_line: SourceLine | None
    vectorized: bool | None  # None unless a numba function takes much of the time


class Probed(Struct, forbid_unknown_fields=True):
    case: Case
    status: Status
    reason: str = ""
    signals: Signals | None = None  # only for a kernel that gave the right result


class Probes(Struct, forbid_unknown_fields=True):
    """Kernels on one problem."""

    problem: Case
    machine: Machine
    kernels: list[Probed]
