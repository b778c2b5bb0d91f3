"""Bringing a stored run of any earlier format up to the current one."""

from typing import Any

import msgspec

from knnbench.errors import InputError
from knnbench.oracle.judge import LEAST_USEFUL_RECALL
from knnbench.oracle.status import Skip, Status

FORMAT = 2


class _Numbered(msgspec.Struct):
    format: int


def migrated(stored: dict[str, Any]) -> dict[str, Any]:
    """The fields of a run in the current format."""
    number = msgspec.convert(stored, _Numbered).format
    if not 1 <= number <= FORMAT:
        raise InputError(f"it has format {number}, and this knnbench reads formats 1 to {FORMAT}; upgrade")
    fields = {name: value for name, value in stored.items() if name != "format"}
    for step in _STEPS[number - 1 :]:
        fields = step(fields)
    return fields


def _from_format_1(run: dict[str, Any]) -> dict[str, Any]:
    """Format 1 told the cause of a skip only in words, and did not mark useless results."""
    causes = {"not reached": Skip.NOT_REACHED, "over the budget": Skip.OVER_BUDGET, " has no ": Skip.UNSUPPORTED}

    def upgraded(result: dict[str, Any]) -> dict[str, Any]:
        recall, error = result.get("recall"), result.get("max_error") or 0
        useless = error >= 1 if recall is None else recall < LEAST_USEFUL_RECALL
        return result | {
            "skip": next((cause for words, cause in causes.items() if words in result["reason"]), Skip.IMPOSSIBLE),
            "useless": useless and result.get("status") == Status.INEXACT,
        }

    return run | {"results": list(map(upgraded, run["results"]))}


_STEPS = (_from_format_1,)
