"""Runs in the order of their commits, kept apart by where and how they were measured."""

from datetime import UTC, datetime
from typing import TypeVar

from knnbench.analysis.summary import grouped
from knnbench.store.run import Run
from knnbench.store.suites import Suite

Stored = TypeVar("Stored", Run, Suite)

# The entries of a run's environment that tell one machine, or one tool, from another.
MACHINE = ("tool", "machine", "cpu", "gpu", "cores", "memory_gb", "system", "python")
# Times that differ in any of these do not belong on one line.
_IDENTITY = (*MACHINE, "variables", "asv_environment", "asv_versions")


def _moment(stamp: str) -> datetime:
    moment = datetime.fromisoformat(stamp)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def by_machine(runs: list[Stored]) -> list[list[Stored]]:
    """Each machine's runs, oldest commit first."""
    ordered = sorted(
        runs, key=lambda run: (_moment(run.environment.get("commit_date") or run.started), _moment(run.started))
    )
    return list(grouped(ordered, lambda run: repr([run.environment.get(name) for name in _IDENTITY])).values())


def machine_name(run: Run | Suite) -> str:
    environment = run.environment
    name = environment.get("machine") or environment["cpu"] or "an unnamed machine"
    return f"{name}, by {environment.get('tool', 'knnbench')}"


def commit_name(run: Run | Suite) -> str:
    if not (commit := run.environment.get("commit")):
        return run.started[:16]
    return commit[:7] + ("+" if run.environment.get("uncommitted_changes") else "")
