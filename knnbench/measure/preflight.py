"""Refusals that come before anything is measured."""

from knnbench.errors import InputError
from knnbench.measure.trial import Trials
from knnbench.plan.planner import Plan
from knnbench.worker.handle import CaseError


def require_a_possible_case(plan: Plan) -> None:
    """Before any worker starts: some case fits in memory, and its kernel has that operation."""
    trials, reasons = Trials(plan), []
    for case in plan.cases:
        try:
            return trials.require_possible(case)
        except CaseError as error:
            reasons.append(f"{case}: {error.reason}")
    raise InputError(f"nothing can be measured ({reasons[0]})")
