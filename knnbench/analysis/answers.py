"""What `check` found about each kernel: whether it is right, what to fix, and where else it gives way."""

from dataclasses import dataclass
from functools import cached_property

from knnbench.analysis.summary import grouped
from knnbench.data.synthetic import HARD
from knnbench.kernels.table import Kernel
from knnbench.measure.check import Findings
from knnbench.oracle.status import Status
from knnbench.plan.case import Case
from knnbench.store.run import Result


@dataclass(frozen=True)
class Answer:
    kernel: Kernel
    results: list[Result]
    named_bugs: dict[Case, str]

    def is_binding(self, result: Result) -> bool:
        """Exact kernels must be exact everywhere. The rest need only be right on ordinary inputs."""
        case = result.case
        is_excused = case.data in HARD or (case.k == case.n_train and self._may_refuse_all_rows)
        return self.kernel.exact or not is_excused

    @cached_property
    def _may_refuse_all_rows(self) -> bool:
        """np.argpartition refuses k = n. Where no other k was tried, excusing that would pass any search."""
        return self.kernel.role == "user" and any(result.case.k != result.case.n_train for result in self.checked)

    @property
    def binding(self) -> list[Result]:
        return [result for result in self.checked if self.is_binding(result)]

    @property
    def extreme(self) -> list[Result]:
        return [result for result in self.checked if not self.is_binding(result)]

    @property
    def checked(self) -> list[Result]:
        return [result for result in self.results if result.status is not Status.SKIPPED]

    @property
    def broken(self) -> list[Result]:
        return [r for r in self.binding if r.is_failure or (self.kernel.exact and r.status is Status.INEXACT)]

    @property
    def ok(self) -> bool:
        return bool(self.checked) and not self.broken

    @property
    def status(self) -> Status:
        return worst(self.binding or self.checked or self.results).status

    @property
    def fixes(self) -> dict[str, list[Result]]:
        """Each named bug, with the cases that show it. Where ordinary inputs fail, the others add nothing."""
        shown = (result for result in self.broken or self.extreme if result.case in self.named_bugs)
        return grouped(shown, lambda result: self.named_bugs[result.case])


def answers(found: Findings) -> list[Answer]:
    by_kernel = grouped(found.results, lambda result: result.case.kernel)
    return [Answer(found.plan.kernels[name], own, found.named_bugs) for name, own in by_kernel.items()]


def worst(results: list[Result]) -> Result:
    """Of equally bad ones the largest, which makes the best example."""
    return max(results, key=lambda result: (result.status.severity, result.case.n_test * result.case.n_train))
