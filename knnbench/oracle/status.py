"""What can come of a case."""

from enum import StrEnum


class Status(StrEnum):
    """From the mildest to the most severe."""

    SKIPPED = "skipped"
    OK = "ok"
    INEXACT = "inexact"  # beyond the tolerance, by no more than rounding explains
    APPROXIMATE = "approximate"  # a search that is allowed to miss neighbours
    WRONG = "wrong"
    FAILED = "failed"

    @property
    def severity(self) -> int:
        return list(Status).index(self)

    @property
    def is_failure(self) -> bool:
        return self in (Status.WRONG, Status.FAILED)


class Skip(StrEnum):
    """Why a case was skipped."""

    NOT_REACHED = "not_reached"  # so far; a resumed run takes these up
    OVER_BUDGET = "over_budget"
    UNSUPPORTED = "unsupported"  # the kernel lacks the operation, metric or dtype
    IMPOSSIBLE = "impossible"  # for any other cause, such as too little memory
