"""What the commands print."""

from knnbench.analysis.summary import Summary, grouped
from knnbench.analysis.winners import leads
from knnbench.errors import InputError
from knnbench.kernels.table import VARIANTS
from knnbench.oracle.status import Status
from knnbench.report import findings, tables, text
from knnbench.report.text import Table
from knnbench.store.run import Result

_KEY = (
    "Cells are speedups with 95% intervals, where 1/4 is four times slower, or times where there is no speedup. "
    f"{tables.INEXACT_MARK} marks an inexact result, and {tables.DISTURBED_MARK} a disturbed time."
)
_EXCUSE = (
    " The inputs marked wrong or failed are hard ones, made to break textbook formulas. Only the exact kernels"
    " must be right on them."
)
_CHANGES_PER_OP = 2
_MOST_TABLE_LINES = 20


def run_text(summary: Summary, details: bool = False) -> str:
    """One screen: the full tables only if they are short, or asked for."""
    full = tables.speedup_tables(summary)
    by_shape = any(table.header[0] != "kernel" for table in full)
    blocks = list(map(text.paragraph, findings.held_cores(summary)))
    in_full = details or "\n\n".join(map(str, full)).count("\n") < _MOST_TABLE_LINES
    if in_full:
        blocks += [*map(str, full), *([text.paragraph(_KEY)] if by_shape else [])]
    extra = [] if in_full else [tables.ladder_table(summary)]
    # Where each kernel has a line of its own in full, that line has its accuracy.
    if by_shape if in_full else len(summary.problems) <= _MOST_TABLE_LINES / 2:
        extra.append(tables.accuracy_table(summary))
    extra += [tables.first_call_table(summary), tables.efficiency_table(summary)]
    extra += tables.lead_tables(leads(summary)) if summary.run.preset in ("peers", "gpu") else []
    blocks += [str(table) for table in extra if table.rows]
    means = findings.speedups(summary) if in_full and len(summary.problems) > 1 else []
    sections = {
        "Agreement": findings.agreement(summary),
        "GPU": findings.card(summary),
        "Who wins where": means + findings.who_wins(summary, _CHANGES_PER_OP) + findings.memory(summary),
        "Doubts and gaps": findings.doubts(summary) + findings.omissions(summary, details),
    }
    blocks += [bullets(title, lines) for title, lines in sections.items() if lines]
    return "\n\n".join(blocks if in_full else [*blocks, "--details prints every case."])


def bullets(title: str, lines: list[str]) -> str:
    return "\n".join([title, *(text.paragraph(line, "- ") for line in lines)])


def check_text(results: list[Result], broken: list[Result]) -> str:
    def worst(some: list[Result]) -> Result:
        return max(some, key=lambda result: result.status.severity)

    inputs = grouped(results, lambda result: (result.case.data, result.case.shape))
    kernels = list(dict.fromkeys(result.case.kernel for result in results))
    lines = [
        [
            data,
            "×".join(map(str, shape)),
            *(worst(own).status for own in grouped(some, lambda r: r.case.kernel).values()),
        ]
        for (data, shape), some in inputs.items()
    ]
    title = "Each kernel against the oracle: its worst status over the operations, metrics and dtypes"
    table = Table(title, ["input", "m×n×d", *text.short_names(kernels)], lines, labels=2)
    if all(result.status is Status.SKIPPED for result in results):
        raise InputError(f"nothing could be checked: {results[0].reason}")
    if broken:
        causes = grouped(broken, lambda result: (result.case.kernel, result.status))
        faults = [
            f"{kernel}: {status} on {text.count(len(some), 'case')} ({text.problem(some[0].case)}: {some[0].reason})"
            for (kernel, status), some in causes.items()
        ]
        return f"{table}\n\n" + bullets("Failed:", faults)
    excused = [result for result in results if result.is_failure]
    own = grouped((r for r in excused if r.case.kernel not in VARIANTS), lambda r: (r.case.kernel, r.case.data))
    causes_of_own = [
        f"{kernel} is {some[0].status} on {data}: {some[0].reason}" for (kernel, data), some in own.items()
    ]
    verdict = "Passed." + _EXCUSE * bool(excused)
    return f"{table}\n\n" + bullets(text.paragraph(verdict), causes_of_own)
