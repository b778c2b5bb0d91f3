"""Runs in the order of their commits, kept apart by where and how they were measured."""

from datetime import UTC, datetime

from knnbench.analysis.summary import grouped
from knnbench.store.run import Run

# Times that differ in any of these do not belong on one line.
_IDENTITY = (
    *("tool", "machine", "cpu", "gpu", "cores", "memory_gb", "system", "python"),
    *("variables", "asv_environment", "asv_versions"),
)


def _moment(stamp: str) -> datetime:
    moment = datetime.fromisoformat(stamp)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def by_machine(runs: list[Run]) -> list[list[Run]]:
    """Each machine's runs, oldest commit first."""
    ordered = sorted(
        runs, key=lambda run: (_moment(run.environment.get("commit_date") or run.started), _moment(run.started))
    )
    return list(grouped(ordered, lambda run: repr([run.environment.get(name) for name in _IDENTITY])).values())


def machine_name(run: Run) -> str:
    environment = run.environment
    return f"{environment.get('machine') or environment['cpu']}, by {environment.get('tool', 'knnbench')}"


def commit_name(run: Run) -> str:
    commit = run.environment.get("commit")
    return commit[:7] + "+" * bool(run.environment.get("uncommitted_changes")) if commit else run.started[:16]
