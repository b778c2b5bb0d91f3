"""The tables that the terminal and the page share."""

import math
from statistics import geometric_mean

from knnbench.analysis.scaling import Exponent, Law
from knnbench.analysis.summary import SIZE_AXES, Row, Summary, grouped, kind_of
from knnbench.analysis.winners import Crossover, Lead, Means, means_by_op
from knnbench.kernels.memory import format_bytes
from knnbench.oracle.status import Status
from knnbench.plan.case import Case, Shape
from knnbench.report import text
from knnbench.report.text import Table

_WORST_SHOWN = 4
DISTURBED_MARK, INEXACT_MARK = "?", "~"
KEY = (
    "Cells are speedups with 95% intervals, where 1/4 is four times slower, or times where there is no speedup. "
    f"×/÷3 is within a factor of 3. {INEXACT_MARK} marks an inexact result, and {DISTURBED_MARK} a disturbed time."
)


def example_problem(summary: Summary) -> Case | None:
    """The largest of those that the most kernels ran, in the run's first metric if possible."""
    timed = grouped(summary.ranked or summary.timed, lambda row: row.case.problem)
    metric = summary.rows[0].case.metric
    return max(timed, key=lambda case: (len(timed[case]), case.metric == metric, math.prod(case.shape)), default=None)


def shared_problems(means: dict[str, Means]) -> str:
    """As in "12 pairwise and 1 search problem"."""
    counts = [text.count(len(found.problems), f"{op} problem") for op, found in means.items()]
    return " and ".join([*(count.rpartition(" ")[0] for count in counts[:-1]), *counts[-1:]])


def ladder_table(summary: Summary) -> Table:
    """A line per kernel: its mean speedups, and its time on one problem."""
    means = means_by_op(summary)
    if not (example := example_problem(summary)):
        return Table("", [], [])
    times = {row.case.kernel: _cell(row, as_time=True) for row in summary.problems[example]}
    lines = [
        [
            name,
            times.get(kernel, ""),
            *(text.speedup(found.speedups[kernel]) if kernel in found.speedups else "" for found in means.values()),
        ]
        for kernel, name in zip(summary.kernels, text.short_names(summary.kernels), strict=True)
    ]
    title = f"The time at {text.shape(example)} ({text.problem_kind(example, threads=True)})"
    if means:
        title += f", and the mean speedup over {summary.baseline} on the {shared_problems(means)} that these all ran"
    return Table(title, ["kernel", "time", *means], lines)


def speedup_tables(summary: Summary) -> list[Table]:
    """For a single shape, a line per kernel. For several, a line per shape."""
    groups = grouped(summary.problems, lambda case: (case.op, case.metric, case.dtype, case.k, case.threads))
    tables = []
    for problems in groups.values():
        title = f"{text.problem_kind(problems[0], threads=True)}: speedup over {summary.baseline}"
        if len(problems) == 1:
            tables.append(_by_kernel(f"{text.shape(problems[0])}, {title}", summary.problems[problems[0]]))
            continue
        others = [kernel for kernel in summary.kernels if kernel != summary.baseline]
        lines = []
        for problem in sorted(problems, key=lambda case: (case.data != "gaussian", case.data, case.shape)):
            rows = {row.case.kernel: row for row in summary.problems[problem]}
            base = _cell(rows.get(summary.baseline), as_time=True)
            lines.append([text.shape(problem), base, *(_cell(rows.get(kernel)) for kernel in others)])
        tables.append(Table(title, ["m×n×d", *text.short_names([summary.baseline, *others])], lines))
    return tables


def _cell(row: Row | None, as_time: bool = False) -> str:
    if row is None or not row.result.timed:
        return row.result.status if row else ""
    mark = DISTURBED_MARK if row.result.disturbed else INEXACT_MARK if row.result.status is Status.INEXACT else ""
    recall = at_recall(row)
    if as_time or math.isnan(row.speedup.value):
        return mark + text.duration(row.seconds.value).replace(" ", "") + text.margin(row.seconds) + recall
    slower = row.speedup.value < 0.9995
    factor = text.number(1 / row.speedup.value if slower else row.speedup.value).replace(",", "")
    return mark + ("1/" if slower else "") + factor + (text.margin(row.speedup) or "×") + recall


def at_recall(row: Row) -> str:
    """What follows the time of an approximate search."""
    return f" at {text.recall(row.result.recall)} recall" if row.result.approximate else ""


def status(row: Row) -> str:
    doubts = {"disturbed": row.result.disturbed, "useless": row.result.useless}
    return ", ".join([row.result.status, *(word for word, applies in doubts.items() if applies)])


def _by_kernel(title: str, rows: list[Row]) -> Table:
    def line(row: Row) -> list[str]:
        result = row.result
        time = f"{text.duration(row.seconds.value)} {text.margin(row.seconds):>5}" if result.timed else ""
        speedup = (
            "" if math.isnan(row.speedup.value) else f"{text.speedup(row.speedup.value)} {text.margin(row.speedup):>5}"
        )
        error = "" if result.max_error is None else f"{result.max_error:.0e}"
        memory = "" if result.peak_bytes is None else format_bytes(result.peak_bytes)
        state = status(row) + at_recall(row)
        return [row.case.kernel, state, time, speedup, error, text.percent(result.accuracy), memory]

    header = ["kernel", "status", "time", "speedup", "max error", "accuracy", "memory"]
    return Table(title, header, list(map(line, rows)), labels=2)


def accuracy_table(summary: Summary) -> Table:
    """For labelled data that shares its table with other shapes."""
    voted = grouped((row for row in summary.timed if row.result.accuracy is not None), lambda row: row.case.problem)
    lines = []
    for problem, rows in voted.items():
        accuracies = {row.case.kernel: row.result.accuracy for row in rows}
        lines.append([text.problem(problem), *(text.percent(accuracies.get(kernel)) for kernel in summary.kernels)])
    return Table(
        "Accuracy of a majority vote among the neighbours", ["problem", *text.short_names(summary.kernels)], lines
    )


def lead_tables(leads: list[Lead], every_loss: bool = False) -> list[Table]:
    by_kernel = grouped(leads, lambda lead: lead.ours.case.kernel)
    return [table for own in by_kernel.values() for table in _lead_tables(own, every_loss)]


def _lead_tables(leads: list[Lead], every_loss: bool) -> list[Table]:
    means, worst = [], []
    for op, found in grouped(leads, lambda lead: lead.ours.case.op).items():
        by_dtype = grouped(found, lambda lead: lead.ours.case.dtype)
        for dtype, some in ({"both": found} | by_dtype if len(by_dtype) > 1 else by_dtype).items():
            ratios = [lead.ratio for lead in some]
            means.append(
                [op, dtype, str(len(ratios)), *map(text.times, (geometric_mean(ratios), min(ratios), max(ratios)))]
            )
        losses = sum(lead.ratio < 1 for lead in found) if every_loss else 0
        for lead in sorted(found, key=lambda lead: lead.ratio)[: max(_WORST_SHOWN, losses)]:
            case, times = lead.ours.case, (text.duration(row.seconds.value) for row in lead)
            worst.append(
                [text.problem_kind(case), text.shape(case), lead.peer.case.kernel, *times, text.times(lead.ratio)]
            )
    lost = sum(lead.ratio < 1 for lead in leads)
    worst_title = f"Its worst problems. It loses {lost:,} of {len(leads):,}" + (
        ", all listed" if every_loss and lost else ""
    )
    title = f"{leads[0].ours.case.kernel} against the fastest peer on each problem"
    return [
        Table(title, ["operation", "dtype", "problems", "geometric mean", "worst", "best"], means, labels=2),
        Table(worst_title, ["problem", "m×n×d", "peer", "ours", "theirs", "ratio"], worst, labels=3),
    ]


def _exponent(exponent: Exponent) -> str:
    if not exponent.is_determined:
        return "not determined"
    estimate = exponent.estimate
    return f"{estimate.value:z.2f}" + ("" if math.isnan(estimate.high) else f" ± {estimate.high - estimate.value:.2f}")


def scaling_tables(laws: list[Law]) -> list[Table]:
    tables = []
    for group in grouped(laws, lambda law: kind_of(law.case)).values():
        lines = [
            [
                law.case.kernel,
                *(_exponent(law.exponents[axis]) if axis in law.exponents else "" for axis in SIZE_AXES),
                law.fit_in_words,
            ]
            for law in group
        ]
        case = group[0].case
        title = f"{text.problem_kind(case, threads=True)}, {text.shape(case)}"
        tables.append(Table(title, ["kernel", "in m", "in n", "in d", "fit"], lines))
    return tables


def prediction_tables(laws: list[Law], shape: Shape) -> list[Table]:
    def line(law: Law) -> list[str]:
        if reason := law.cannot_predict(shape):
            return [law.case.kernel, "", "", reason]
        memory = f"≈ {format_bytes(peak)}" if (peak := law.predict_bytes(shape)) else "not measured"
        reach = max(wanted / largest for wanted, largest in zip(shape, law.largest, strict=True))
        notes = ["poor fit"] if "cost model" in law.poor_fits else []
        notes += [f"{reach:,.0f}× beyond the sweep"] if reach > 2 else []
        return [law.case.kernel, f"≈ {text.duration(law.time.predict(shape))}", memory, ", ".join(notes)]

    return [
        Table(
            f"Predicted, not measured: {'×'.join(map(str, shape))}, {text.problem_kind(group[0].case, threads=True)}, "
            f"{group[0].case.data}",
            ["kernel", "predicted time", "predicted memory", "note"],
            list(map(line, group)),
        )
        for group in grouped(laws, lambda law: kind_of(law.case)).values()
    ]


def crossover_table(found: list[Crossover]) -> Table:
    lines = [
        [c.rising, c.falling, text.problem(c.fixed), f"{text.rough(round(c.size))} {text.AXIS_NAMES[c.axis]}"]
        for c in found
    ]
    return Table("Crossovers", ["kernel", "overtakes", "problem", "at about"], lines, labels=3)


def first_call_table(summary: Summary) -> Table:
    """What compiling costs, and how many calls repay it on the largest problem shared with no_loop."""
    lines = []
    for first in summary.run.first_calls:
        pairs = [
            (rows[first["kernel"]], rows["no_loop"])
            for problem, listed in summary.problems.items()
            if (problem.op, problem.dtype) == (first["op"], first["dtype"])
            and {first["kernel"], "no_loop"} <= (rows := {r.case.kernel: r for r in listed if r.result.ranked}).keys()
        ]
        repaid = ["", "", ""]
        if pairs and first["kernel"] != "no_loop":
            ours, theirs = max(pairs, key=lambda pair: math.prod(pair[0].case.shape))
            saved = theirs.seconds.value - ours.seconds.value
            calls = [f"{math.ceil(first[start] / saved):,}" if saved > 0 else "never" for start in ("cold", "cached")]
            repaid = [*calls, f"{text.shape(ours.case)} {ours.case.metric}"]
        lines.append(
            [first["kernel"], first["op"], text.duration(first["cold"]), text.duration(first["cached"]), *repaid]
        )
    header = ["kernel", "operation", "nothing cached", "later process", "calls to repay", "then", "on"]
    return Table("The import and first call, and the calls that repay them against no_loop", header, lines, labels=2)


def efficiency_table(summary: Summary) -> Table:
    lines = []
    for product in summary.run.products:
        rows = [
            row
            for row in summary.ranked
            if (row.case.dtype, row.case.threads) == (product["dtype"], product["threads"])
        ]
        label = f"{product['dtype']}, {text.count(product['threads'], 'thread')}"
        # A disturbed product is too slow, and would flatter every kernel.
        peak = None if product.get("disturbed") else product["gflops"]
        lines.append(["matrix product", label, "", text.number(peak) if peak else "disturbed", "100%" if peak else ""])
        for (kernel, op), own in grouped(rows, lambda row: (row.case.kernel, row.case.op)).items():
            best = max(row.gflops for row in own)
            lines.append([kernel, label, op, text.number(best), text.percent(peak and best / peak)])
    title = "Best speed, at 2·m·n·d operations a call, beside this machine's bare matrix product"
    return Table(title, ["kernel", "dtype and threads", "operation", "GFLOP/s", "share"], lines, labels=3)


def recall_table(summary: Summary) -> Table:
    searches = [row for row in summary.timed if row.result.recall is not None]
    lines = []
    for kind, rows in grouped(searches, lambda row: (row.case.data, row.case.metric, row.case.dtype)).items():
        by_kernel = grouped(rows, lambda row: row.case.kernel)
        lowest = {kernel: min(row.result.recall or 0 for row in own) for kernel, own in by_kernel.items()}
        lines.append([", ".join(kind), *(text.recall(lowest.get(kernel)) for kernel in summary.kernels)])
    title = "Share of the neighbours found that are right, ties allowed: the lowest over the problems"
    return Table(title, ["data", *text.short_names(summary.kernels)], lines)
