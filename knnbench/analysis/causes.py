"""From a kernel's signals to the cause of its speed. No rule sees a kernel's name or its source."""

from collections.abc import Callable
from enum import StrEnum
from typing import NamedTuple

from knnbench.analysis.evidence import Evidence


class Cause(StrEnum):
    INTERPRETER = "interpreter"
    TEMPORARIES = "temporaries"
    NOT_VECTORIZED = "not_vectorized"
    MEMORY_BOUND = "memory_bound"
    ONE_CORE = "one_core"
    CALL_OVERHEAD = "call_overhead"
    NEAR_PEAK = "near_peak"
    UNKNOWN = "unknown"


class Rule(NamedTuple):
    name: str
    cause: Cause
    holds: Callable[[Evidence], bool]
    # It compares times, so it says nothing of a disturbed kernel, or of one that works out of the probes' sight.
    needs_a_true_time: bool = True


# The first that holds is the answer.
RULES = (
    Rule(
        "fixed_cost", Cause.CALL_OVERHEAD, lambda e: e.has_a_true_time and e.fixed_share >= 0.5, needs_a_true_time=False
    ),
    Rule(
        "less_work",
        Cause.UNKNOWN,
        lambda e: e.share_of_roof > 4 or (e.least_bytes >= 4e6 and e.gb_s(e.least_bytes) > 2.5 * e.bare_read_gb_s),
        needs_a_true_time=False,
    ),
    Rule("python_loop", Cause.INTERPRETER, lambda e: e.loop_share >= 0.5),
    Rule(
        "python_objects",
        Cause.INTERPRETER,
        lambda e: e.signals.lines >= e.pairs >= 100 and e.small_calls_per_value >= 0.01,
        needs_a_true_time=False,
    ),
    Rule(
        "allocation_in_loop",
        Cause.TEMPORARIES,
        lambda e: (
            e.signals.numba_allocations >= max(e.case.n_test, 20, 4 * e.signals.lines)
            and e.signals.numba_allocations * e.signals.peak_temporary_bytes >= e.difference_bytes / 2
        ),
        needs_a_true_time=False,
    ),
    Rule(
        "differences",
        Cause.TEMPORARIES,
        lambda e: (
            e.signals.temporary_bytes >= e.difference_bytes / 2
            and e.temporaries_per_result >= 8
            and e.temporaries_share >= 0.05
        ),
        needs_a_true_time=False,
    ),
    Rule(
        "scalar_loop",
        Cause.NOT_VECTORIZED,
        lambda e: e.signals.vectorized is False and e.share_of_roof < 0.15,
        needs_a_true_time=False,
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
            and e.share_of_roof >= 0.05  # more than a scalar loop reaches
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
