"""Refusals that come before anything is measured."""

from knnbench.errors import InputError
from knnbench.kernels.table import Kernel
from knnbench.measure.trial import Trials
from knnbench.plan.planner import Plan
from knnbench.worker.handle import CaseError, Worker


def require_a_possible_case(plan: Plan) -> None:
    """Before any worker starts: some case fits in memory, and its kernel has that operation."""
    trials, reasons = Trials(plan), []
    for case in plan.cases:
        try:
            return trials.require_possible(case)
        except CaseError as error:
            reasons.append(f"{case}: {error.reason}")
    raise InputError(f"nothing can be measured ({reasons[0]})")


def require_importable(kernels: dict[str, Kernel]) -> None:
    """A mistyped function is bad input, not a failed case. Its code still runs only in a worker."""
    for kernel in kernels.values():
        if kernel.role == "user":
            try:
                with Worker(kernel, None) as worker:
                    worker.start()
            except CaseError as error:
                raise InputError(f"kernel {kernel.name}: {error.reason}") from None
