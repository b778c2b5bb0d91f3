"""The kernels, operations and metrics that a report or a plot is to show."""

from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from knnbench.analysis.summary import Summary
from knnbench.errors import InputError
from knnbench.plan.case import Case
from knnbench.plan.options import listed
from knnbench.report import text
from knnbench.store.run import Run


@dataclass(frozen=True)
class Selection:
    """An empty set stands for all."""

    kernels: frozenset[str] = frozenset()
    ops: frozenset[str] = frozenset()
    metrics: frozenset[str] = frozenset()

    def takes(self, case: Case) -> bool:
        pairs = (case.kernel, self.kernels), (case.op, self.ops), (case.metric, self.metrics)
        return all(not wanted or value in wanted for value, wanted in pairs)

    def of(self, summary: Summary) -> Summary:
        return summary if self == Selection() else summary.only(self.takes)

    def of_run(self, run: Run) -> Run:
        return replace(run, results=[result for result in run.results if self.takes(result.case)])


def choose(runs: list[Run], kernels: Any, op: Any, metric: Any) -> Selection:
    """A kernel goes by its name, by its name in plots, by the name of its sweep, or by the function itself."""
    cases = [result.case for run in runs for result in run.results]
    names = list(dict.fromkeys(case.kernel for case in cases))
    aliases: dict[str, set[str]] = {name: {name} for name in names}
    by_label = ((case.label, case.kernel) for case in cases)
    in_plots = zip(text.short_names(names), names, strict=True)
    without_file = ((name.partition(":")[2], name) for name in names if ":" in name)
    for alias, name in (*by_label, *in_plots, *without_file):
        if alias not in names:
            aliases.setdefault(alias, set()).add(name)

    def chosen(option: str, wanted: Any, meanings: dict[str, set[str]], measured: list[str]) -> frozenset[str]:
        found: set[str] = set()
        for given in wanted if isinstance(wanted, list | tuple) else listed(wanted):
            # A name may hold a comma, as in "mine[a=1, b=2]".
            for word in [given] if str(given) in meanings else listed(given):
                if (word := getattr(word, "__name__", str(word))) not in meanings:
                    raise InputError(f"{option} {word} is not among those measured: {', '.join(measured)}")
                found |= meanings[word]
        return frozenset(found)

    ops, metrics = (list(dict.fromkeys(getattr(case, field) for case in cases)) for field in ("op", "metric"))
    selection = Selection(
        chosen("--kernel", kernels, aliases, names),
        chosen("--op", op, {name: {name} for name in ops}, ops),
        chosen("--metric", metric, {name: {name} for name in metrics}, metrics),
    )
    if not any(map(selection.takes, cases)):
        raise InputError("no case has that kernel, operation and metric together")
    return selection
