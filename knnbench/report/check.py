"""The outcome of `check`, as text, as JSON and as a notebook's table. Each leads with the answer."""

import math
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from knnbench.analysis.answers import Answer, answers, worst
from knnbench.analysis.summary import grouped
from knnbench.data.synthetic import HARD, ORDINARY, RECIPES
from knnbench.measure.check import Findings
from knnbench.oracle.status import Status
from knnbench.report import text
from knnbench.store.run import Result

if TYPE_CHECKING:
    import pandas as pd


class CheckReport:
    """What `knnbench.check` returns."""

    def __init__(self, found: Findings) -> None:
        self.results, self.answers = found.results, answers(found)

    @property
    def ok(self) -> bool:
        """Every kernel that could be checked is right on ordinary data, and the exact ones everywhere."""
        return not any(answer.broken for answer in self.answers)

    def to_frame(self) -> "pd.DataFrame":
        """One row for each case."""
        import pandas as pd

        return pd.DataFrame(map(_record, self.results))

    def to_json(self) -> dict[str, Any]:
        kernels = [
            {
                "kernel": answer.kernel.name,
                "ok": answer.ok,
                "status": answer.status,
                "answer": _verdict(answer),
                "fixes": list(answer.fixes),
                "cases": list(map(_record, answer.results)),
            }
            for answer in self.answers
        ]
        return {"ok": self.ok, "kernels": kernels}

    def as_text(self, details: bool = False) -> str:
        users = [answer for answer in self.answers if answer.kernel.role == "user"]
        others = grouped((answer for answer in self.answers if answer.kernel.role != "user"), _verdict)
        blocks = [_paragraphs(answer) for answer in users]
        lines = [f"{', '.join(answer.kernel.name for answer in alike)}: {said}." for said, alike in others.items()]
        blocks += ["\n".join(map(text.paragraph, lines))] if lines else []
        if details or not users:
            blocks.append(str(self._table()))
        return "\n\n".join(blocks)

    def _table(self) -> text.Table:
        rows = []
        for (data, shape), some in grouped(self.results, lambda r: (r.case.data, r.case.shape)).items():
            by_kernel = grouped(some, lambda result: result.case.kernel)
            own = (by_kernel.get(answer.kernel.name) for answer in self.answers)
            rows.append([data, "×".join(map(str, shape)), *(worst(cell).status if cell else "" for cell in own)])
        title = "The worst status over the operations, metrics and dtypes."
        if any(data in HARD for data, *_ in rows):
            title += f" The ordinary inputs are {', '.join(ORDINARY)}. Only exact kernels must be right on the others."
        names = text.short_names(answer.kernel.name for answer in self.answers)
        return text.Table(title, ["input", "m×n×d", *names], rows, labels=2)

    def __repr__(self) -> str:
        return self.as_text()

    def _repr_html_(self) -> str:
        import pandas as pd

        rows = [[a.kernel.name, _verdict(a), " ".join(_fixes(a)), _extremes(a)] for a in self.answers]
        frame = pd.DataFrame(rows, columns=["kernel", "answer", "advice", "on extreme inputs"])
        with pd.option_context("display.max_colwidth", None):
            return frame.to_html(index=False, justify="left").replace("<td>", '<td style="text-align: left">')


def _record(result: Result) -> dict[str, Any]:
    found = {"status": result.status, "reason": result.reason, "max_error": result.max_error, "recall": result.recall}
    return asdict(result.case) | found


def _paragraphs(answer: Answer) -> str:
    lines = [text.paragraph(f"{answer.kernel.name} {_verdict(answer, 'is ')}.")]
    lines += [text.paragraph(fix, "  ") for fix in _fixes(answer)]
    if extremes := _extremes(answer):
        lines.append(text.paragraph(f"Extreme inputs, which do not count: {extremes}.", "  "))
    if answer.checked and (skipped := [result for result in answer.results if result.status is Status.SKIPPED]):
        lines.append(text.paragraph(f"Not checked: {text.count(len(skipped), 'case')} ({skipped[0].reason}).", "  "))
    return "\n".join(lines)


def _verdict(answer: Answer, verb: str = "") -> str:
    """With `verb` as "is ", it follows the kernel's name as a sentence."""
    if not answer.checked:
        return f"{verb}not checked: {answer.results[0].reason}"
    if answer.broken:
        return _failure(answer, verb)
    if not answer.binding:
        return f"{verb}checked on extreme inputs only"
    inputs = list(dict.fromkeys(r.case.data for r in (answer.checked if _is_flawless(answer) else answer.binding)))
    if not RECIPES.keys() >= set(inputs):
        where = ", ".join(inputs)
    else:
        where = "ordinary and extreme inputs" if HARD.keys() & set(inputs) else "ordinary data"
    if answer.status is Status.APPROXIMATE:
        least = min(answer.binding, key=lambda result: math.inf if result.recall is None else result.recall)
        return f"{verb}approximate: on {where}, it finds at least {text.recall(least.recall)} of the true neighbours"
    if answer.status is Status.INEXACT:
        error = max(result.max_error or 0 for result in answer.binding)
        return f"{verb}right on {where}, but for rounding of up to {error:.0e}"
    return f"{verb}{'exact' if answer.kernel.exact else 'right'} on {where}"


def _is_flawless(answer: Answer) -> bool:
    return all(result.status is Status.OK for result in answer.checked)


def _failure(answer: Answer, verb: str) -> str:
    named = [result for results in answer.fixes.values() for result in results]
    example, count, total = worst(named or answer.broken), len(answer.broken), len(answer.binding)
    verdict = "failed" if example.status is Status.FAILED else f"{verb}{example.status}"
    if count < total and not named:
        verdict += f" on {count} of {total} cases, such as {text.problem(example.case)}"
    return verdict if named else f"{verdict}: {example.reason}"


def _fixes(answer: Answer) -> list[str]:
    if answer.broken:
        return [f"{bug[0].upper()}{bug[1:]}." for bug in answer.fixes]
    inputs = {bug: ", ".join(dict.fromkeys(map(_input, results))) for bug, results in answer.fixes.items()}
    return [f"To fix: {bug}. It shows on {names}." for bug, names in inputs.items()]


def _extremes(answer: Answer) -> str:
    """How it does on the extreme inputs that no fix names. Empty if it fails on ordinary data too."""
    if answer.broken or not answer.extreme or _is_flawless(answer):
        return ""
    named = {result.case.data for results in answer.fixes.values() for result in results}
    by_input = grouped((result for result in answer.extreme if result.case.data not in named), _input)
    by_status = grouped(map(worst, by_input.values()), lambda result: result.status)
    parts = [
        f"{status} on {_inputs(by_status[status])}"
        for status in (Status.FAILED, Status.WRONG, Status.INEXACT)
        if status in by_status
    ]
    return "; ".join(parts) or "right on the others"


def _input(result: Result) -> str:
    return result.case.data if result.case.data in HARD else "k = n"


def _inputs(results: list[Result]) -> str:
    """Short enough for one line. The table has them all."""
    first, *others = dict.fromkeys(map(_input, results))
    return f"{first} and {len(others)} more" if others else first
