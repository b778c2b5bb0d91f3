"""What a run shows, in a few plain sentences."""

import re
from collections import Counter

from knnbench.analysis.summary import Summary, grouped
from knnbench.analysis.winners import mean_speedups, winners
from knnbench.kernels.memory import format_bytes
from knnbench.oracle.status import Skip, Status
from knnbench.report import text

_PLACES_NAMED = 2
_ROUGH = 1.5


def agreement(summary: Summary) -> list[str]:
    statuses = Counter(row.result.status for row in summary.rows)
    checked = len(summary.rows) - statuses[Status.SKIPPED]
    if not checked:
        return ["No case was measured."]
    if all(row.result.max_error is None for row in summary.rows) and statuses[Status.OK] == checked:
        return []  # another tool's timings, which the oracle never saw
    if statuses[Status.OK] == checked:
        return [f"Every kernel gave the same answer as the oracle, within tolerance, on all {checked:,} cases checked."]
    found = [f"{statuses[Status.OK]:,} of the {checked:,} cases checked match the oracle within tolerance."]
    phrases = {
        Status.WRONG: "gave a wrong result",
        Status.FAILED: "failed",
        Status.INEXACT: "lost precision to rounding",
    }
    for status, phrase in phrases.items():
        affected = [row for row in summary.rows if row.result.status == status]
        by_kernel = grouped(affected, lambda row: row.case.kernel)
        # Each failure needs its own cause, while one example of rounding does for all.
        for rows in [affected] if status is Status.INEXACT and affected else by_kernel.values():
            worst = max(rows, key=lambda row: row.result.max_error or 0)
            names = ", ".join(dict.fromkeys(row.case.kernel for row in rows))
            example = f"{worst.case.kernel} at {text.problem(worst.case)}: {worst.result.reason}"
            found.append(f"{names} {phrase} on {text.count(len(rows), 'case')} ({example}).")
    return found


def speedups(summary: Summary) -> list[str]:
    found = []
    for op in dict.fromkeys(row.case.op for row in summary.timed):
        means = mean_speedups(summary, op)
        ranked = sorted((kernel for kernel in means if kernel != summary.baseline), key=means.__getitem__, reverse=True)
        if ranked:
            listed = ", ".join(f"{kernel} {text.times(means[kernel])}" for kernel in ranked)
            found.append(f"Mean {op} speedup over {summary.baseline}: {listed}.")
    return found


def who_wins(summary: Summary, most_per_op: int) -> list[str]:
    found = []
    for op, problems in grouped(winners(summary).items(), lambda item: item[0].op).items():
        for names, won in sorted(
            grouped(problems, lambda item: tuple(sorted(item[1]))).items(), key=lambda g: -len(g[1])
        )[:most_per_op]:
            who = f"{names[0]} is fastest" if len(names) == 1 else f"{' and '.join(names)} tie for fastest"
            places = "; ".join(f"{text.shape(case)} {case.metric} {case.dtype}" for case, _ in won[:_PLACES_NAMED])
            if len(won) == len(problems) > 1:
                found.append(f"{who} on all {len(won)} {op} problems.")
            elif len(won) > _PLACES_NAMED:
                found.append(f"{who} on {len(won)} of {len(problems)} {op} problems, such as {places}.")
            else:
                found.append(f"{who} for {op} at {places}.")
    return found


def noise(summary: Summary) -> list[str]:
    rough = [row for row in summary.timed if row.seconds.high > _ROUGH * row.seconds.value]
    if len(rough) <= len(summary.timed) / 5:
        return []
    return [
        f"Take this run as rough: {len(rough):,} of its {len(summary.timed):,} times may be out by half or more. "
        "A larger --budget, a quieter machine or --threads 1 narrows them."
    ]


def card(summary: Summary) -> list[str]:
    if not (name := summary.run.environment.get("gpu")):
        return []
    if summary.run.environment["variables"].get("TRITON_INTERPRET") == "1":
        return ["No card was used: GPU kernels ran in Triton's interpreter, and their times mean nothing."]
    return [f"On the {name}, a _resident time has inputs and result on the card; the others include the transfers."]


def memory(summary: Summary) -> list[str]:
    measured = [row for row in summary.timed if row.result.peak_bytes is not None]
    if not measured:
        return []
    most = max(measured, key=lambda row: row.result.peak_bytes or 0)
    rivals = [row for row in measured if row.case.problem == most.case.problem]
    least = min(rivals, key=lambda row: row.result.peak_bytes or 0)
    high, low = (format_bytes(row.result.peak_bytes or 0) for row in (most, least))
    contrast = f", where {least.case.kernel} needs {low}" if least is not most else ""
    return [f"{most.case.kernel} needs the most memory: {high} for {text.problem(most.case)}{contrast}."]


def omissions(summary: Summary) -> list[str]:
    skipped = (row for row in summary.rows if row.result.status is Status.SKIPPED)
    found = []
    for (kernel, _), rows in grouped(
        skipped, lambda row: (row.case.kernel, re.split(r"\d", row.result.reason)[0])
    ).items():
        where = f"{text.problem(rows[0].case)}: " if any(map(str.isdigit, rows[0].result.reason[:-2])) else ""
        found.append(f"{kernel} was skipped on {text.count(len(rows), 'case')} ({where}{rows[0].result.reason}).")
    if any(row.result.is_skipped_for(Skip.OVER_BUDGET) for row in summary.rows):
        found.append("To time more of them, raise --budget, or ask for fewer kernels, metrics or rows.")
    return found
