"""Each rule's cause in words: a phrase for a summary, a sentence with the evidence, and what to try."""

from collections.abc import Callable
from typing import NamedTuple

from knnbench.analysis.causes import diagnose
from knnbench.analysis.evidence import Evidence, training_bytes
from knnbench.kernels.memory import format_bytes
from knnbench.report import text
from knnbench.report.text import rough


class Reason(NamedTuple):
    phrase: str
    sentence: str  # follows the kernel's name
    advice: str


def reason(evidence: Evidence) -> Reason:
    return WORDS[diagnose(evidence).name](evidence)


def _cores(e: Evidence) -> str:
    return "one core" if e.is_serial else text.count(e.case.threads or 1, "core")


def _speed(e: Evidence) -> str:
    return f"{rough(e.gflops)} GFLOP/s, {rough(100 * e.share_of_roof)}% of the peak on {_cores(e)}"


def _fixed_cost(e: Evidence) -> Reason:
    fixed = text.duration(e.fixed_share * e.signals.seconds)
    return Reason(
        f"{e.fixed_share:.0%} of its time is the fixed cost of a call",
        f"takes {fixed} even on a few values, which is {e.fixed_share:.0%} of its time here.",
        "Pass more rows in each call, or move its checks and set-up out of the call.",
    )


def _less_work(e: Evidence) -> Reason:
    return Reason(
        "faster than any brute force can be on these cores",
        f"takes {text.duration(e.signals.seconds)}, too little to read every row and work out every pair: "
        "it skips some, keeps a smaller copy or works on a GPU.",
        "These probes explain only brute force on the CPU.",
    )


def _python_loop(e: Evidence) -> Reason:
    count, unit = (e.pairs, "pair of rows") if e.signals.lines >= e.pairs else (e.case.n_test, "test row")
    share = f"{e.loop_share:.0%}" if e.loop_share < 0.9 else "nearly all"
    return Reason(
        f"runs {rough(e.signals.lines / count)} lines of Python for each {unit}",
        f"runs {rough(e.signals.lines)} lines of Python, which would take {share} of its time with no data at all.",
        "Replace the innermost loop with one numpy operation on whole arrays.",
    )


def _python_objects(e: Evidence) -> Reason:
    each = text.duration(e.signals.seconds / e.pairs)
    return _python_loop(e)._replace(
        sentence=f"runs {rough(e.signals.lines)} lines of Python for {e.pairs:,} pairs of rows, at {each} a pair."
    )


def _allocation_in_loop(e: Evidence) -> Reason:
    arrays = f"{rough(e.signals.numba_allocations)} temporary arrays"
    return Reason(
        "allocates arrays inside its compiled loops",
        f"allocates {arrays} inside its compiled loops.",
        "Replace the array expression there with a loop that sums into one number.",
    )


def _temporaries(e: Evidence) -> Reason:
    signals = e.signals
    total, peak = format_bytes(signals.temporary_bytes), format_bytes(signals.peak_temporary_bytes)
    in_pieces = signals.temporary_bytes > 8 * signals.peak_temporary_bytes
    what = f"{total} of temporaries" + (f", {peak} at a time" if in_pieces else "")
    system = f", and spends {signals.system_share:.0%} of its time in the OS" if signals.system_share >= 0.05 else ""
    pieces = ", piece by piece" if in_pieces else ", all at once"
    if signals.temporary_bytes < e.difference_bytes / 2 or e.case.dims < 8:
        advice = "Update one array in place, with += and out=."
    elif in_pieces or signals.peak_temporary_bytes <= 4 * training_bytes(e.case):
        advice = "Never store a value for each pair and dimension: use a matrix product, einsum or a compiled loop."
    else:
        advice = "Work in chunks of rows or, better, use a matrix product."
    sentence = f"writes {what}, {rough(e.temporaries_per_result)} times its result{system}."
    return Reason(f"writes {rough(e.temporaries_per_result)}× its result in temporaries{pieces}", sentence, advice)


def _scalar_loop(e: Evidence) -> Reason:
    return Reason(
        "its inner loop is not vectorized",
        f"has no vector instructions in its inner loop, and reaches {_speed(e)}.",
        "Let the compiler reorder the sum, with fastmath=True, and loop innermost over adjacent values.",
    )


def _streaming(e: Evidence) -> Reason:
    speed = f"{rough(e.gb_s(e.least_bytes))} GB/s"
    return Reason(
        f"waits for memory, at {speed}",
        f"has only {rough(e.intensity(e.least_bytes))} operations to do for each byte, and moves its "
        f"{format_bytes(e.least_bytes)} of inputs and result at {speed}; memory gives "
        f"{rough(e.machine.all_threads.memory_gb_s)} GB/s.",
        "Move fewer bytes: make one pass, keep norms between calls, or batch the test rows.",
    )


def _rereading(e: Evidence) -> Reason:
    return Reason(
        "reads the training set again for each test row",
        f"gains little from a batch: in effect it reads the {format_bytes(training_bytes(e.case))} training set for "
        f"each test row, at {rough(e.gb_s(e.difference_bytes))} GB/s; a bare read gets {rough(e.bare_read_gb_s)}.",
        "Use each loaded row for several test rows, by tiles or a matrix product.",
    )


def _one_core(e: Evidence) -> Reason:
    return Reason(
        f"uses one of {e.machine.cores} cores",
        f"keeps one of {e.machine.cores} cores busy, and reaches {_speed(e)}.",
        "Share the test rows among threads, as numba's prange does, or lift any limit on BLAS threads.",
    )


def _near_peak(e: Evidence) -> Reason:
    if e.product_share < 0.8:
        return Reason(
            f"near the peak: {e.product_share:.0%} of a bare matrix product's speed",
            f"reaches {rough(e.gflops)} GFLOP/s, {e.product_share:.0%} of a bare matrix product's speed at this shape.",
            "What is left is the work around the product: make fewer passes over the result.",
        )
    return Reason(
        f"at the peak, {rough(e.gflops)} GFLOP/s",
        f"reaches {rough(e.gflops)} GFLOP/s, where a bare matrix product of this shape reaches "
        f"{rough(e.roof.problem_gflops)}.",
        "There is little left to gain on these cores.",
    )


def _batched(e: Evidence) -> Reason:
    return Reason(
        f"batches rows as a matrix product does, at {e.product_share:.0%} of its speed",
        f"batches its test rows as a matrix product does, at {e.product_share:.0%} of a bare product's speed. "
        "No single cause stands out for the rest.",
        "Look for conversions, copies and passes over the result.",
    )


def _unknown(e: Evidence) -> Reason:
    if not e.has_a_true_time:
        return Reason(
            "cause unknown, as other work disturbed it",
            "has no known cause: other work disturbed the timing, and no other signal stands out.",
            "Try again on a quieter machine, or with --threads 1.",
        )
    if e.is_waiting:
        sentence = f"has no known cause: it keeps only {e.signals.cores:.1f} cores busy in its own process."
        return Reason("cause unknown: it mostly waits", sentence, "See what it waits for.")
    advice = "Start from its slowest line." if e.signals.slowest_line else "A larger shape may bring one cause out."
    return Reason("no single cause stands out", f"has no single cause that stands out. It reaches {_speed(e)}.", advice)


WORDS: dict[str, Callable[[Evidence], Reason]] = {
    "fixed_cost": _fixed_cost,
    "less_work": _less_work,
    "python_loop": _python_loop,
    "python_objects": _python_objects,
    "allocation_in_loop": _allocation_in_loop,
    "differences": _temporaries,
    "scalar_loop": _scalar_loop,
    "copies": _temporaries,
    "streaming": _streaming,
    "rereading_memory": _rereading,
    "one_core": _one_core,
    "rereading_cache": _rereading,
    "near_peak": _near_peak,
    "batched": _batched,
    "unknown": _unknown,
}
