"""The page's first screen: how much faster each kernel is, whether they agree, why, and what is in doubt."""

from statistics import geometric_mean
from typing import NamedTuple

from knnbench.analysis.configurations import configuration
from knnbench.analysis.summary import Summary, grouped
from knnbench.analysis.winners import headline_leads, means_by_op
from knnbench.oracle.status import Status
from knnbench.report import findings, tables, text
from knnbench.report.explanation import short_reasons

_SHAPE = "A shape m×n×d is m test rows against n training rows, each of d numbers."
_OPERATIONS = {
    "pairwise": "Pairwise gives all m×n distances.",
    "search": "Search gives each test row's k nearest training rows.",
    "query": "Query is a search in a training set that was prepared beforehand.",
}
_ORACLE = "The oracle is a slow computation of the true distances."


class Standing(NamedTuple):
    label: str
    strategy: str
    cells: list[str]
    why: str


class Headline(NamedTuple):
    doubts: list[str]
    leads: list[str]
    caption: str
    columns: list[str]
    rows: list[Standing]
    why_heading: str
    agreement: list[str]
    terms: list[str]


def headline(summary: Summary, runs: list[Summary]) -> Headline:
    """`runs` are those that `summary` was put together from, if it is over several configurations."""
    run = summary.run
    interrupted = [] if run.complete else ["This run was interrupted, so some cases have fewer rounds or no time."]
    ops = list(dict.fromkeys(row.case.op for row in summary.rows))
    caption, columns, rows = _standings(summary)
    return Headline(
        doubts=interrupted + findings.held_cores(summary) + findings.doubts(summary),
        leads=_leads(runs),
        caption=caption,
        columns=columns,
        rows=rows,
        why_heading=f"why, at {text.shape(run.probes.problem)}" if run.probes and any(r.why for r in rows) else "",
        agreement=findings.agreement(summary) + _skipped(summary) + findings.gpu(summary) + _configurations(runs),
        terms=[_SHAPE, *(words for op, words in _OPERATIONS.items() if op != "query" or op in ops), _ORACLE],
    )


def _standings(summary: Summary) -> tuple[str, list[str], list[Standing]]:
    """Fastest first."""
    if not (example := tables.example_problem(summary)):
        return "", [], []
    means = means_by_op(summary)
    times = {row.case.kernel: row for row in summary.problems[example]}
    labels = text.labels(summary.kernels)
    reasons = short_reasons(summary)

    def slowness(kernel: str) -> tuple[float, ...]:
        seconds = times[kernel].seconds.value if kernel in times and times[kernel].result.ranked else float("inf")
        return *(-found.speedups.get(kernel, 0) for found in means.values()), seconds

    def time(kernel: str) -> str:
        if not (row := times.get(kernel)):
            return ""
        if not row.result.timed:
            return "" if row.result.status is Status.SKIPPED else row.result.status
        return text.duration(row.seconds.value) + tables.at_recall(row) + ("" if row.reliable else " (in doubt)")

    rows = [
        Standing(
            labels[kernel],
            _strategy(summary, kernel),
            [*(text.speedup(m.speedups[kernel]) if kernel in m.speedups else "" for m in means.values()), time(kernel)],
            reasons.get(kernel, ""),
        )
        for kernel in sorted(summary.kernels, key=slowness)
    ]
    shared = tables.shared_problems(means)
    caption = f"Speedup over {summary.baseline}, as the geometric mean over {shared}. " if means else ""
    return f"{caption}The time is for {text.problem(example)}.", [*means, "time"], rows


def _skipped(summary: Summary) -> list[str]:
    skipped = sum(row.result.status is Status.SKIPPED for row in summary.rows)
    return (
        [f"{skipped:,} of the {len(summary.rows):,} cases were skipped, as listed under the table of cases."]
        if skipped
        else []
    )


def _strategy(summary: Summary, kernel: str) -> str:
    if not (info := summary.run.kernels.get(kernel)) or info["role"] == "user":
        return ""
    return f"knnbench's own. {info['strategy']}" if info["exact"] else info["strategy"]


def _leads(runs: list[Summary]) -> list[str]:
    found = []
    for kernel, own in grouped(headline_leads(runs), lambda lead: lead.ours.case.kernel).items():
        parts = []
        for op, some in grouped(own, lambda lead: lead.ours.case.op).items():
            ratios = [lead.ratio for lead in some]
            mean, worst = text.times(geometric_mean(ratios)), text.times(min(ratios))
            parts.append(f"{mean} at {op} ({text.count(len(ratios), 'problem')}, {worst} at worst)")
        found.append(
            f"knnbench ({kernel}) against the fastest peer on each problem, by geometric mean: {' and '.join(parts)}."
        )
    return found


def _configurations(runs: list[Summary]) -> list[str]:
    if len(runs) == 1:
        return []
    others = "; ".join(f"{', '.join(other.kernels)} with {configuration(other.run)}" for other in runs[1:])
    return [
        f"Each peer has its better configuration. Besides the run with {configuration(runs[0].run)}, there is: "
        f"{others}. A lead or a margin is from the one run in which knnbench does worse on that problem."
    ]
