"""What a run shows, in a few plain sentences."""

import re
from collections import Counter
from itertools import chain

from knnbench.analysis.summary import Row, Summary, grouped
from knnbench.analysis.winners import Change, means_by_op, might_be_fastest, ranking, winner_changes, winners
from knnbench.kernels.memory import format_bytes
from knnbench.oracle.status import Skip, Status
from knnbench.plan.case import Case
from knnbench.report import text

_FEW_PROBLEMS = 4
_ROUGH = 1.5  # a time is rough if its interval reaches this many times its value


def agreement(summary: Summary) -> list[str]:
    statuses = Counter(row.result.status for row in summary.rows)
    checked = len(summary.rows) - statuses[Status.SKIPPED]
    if not checked:
        return ["No case was measured."]
    if summary.run.environment.get("tool"):  # another tool's timings, which the oracle never saw
        failed = Counter(row.case.kernel for row in summary.rows if row.result.is_failure)
        return [f"The benchmark of {kernel} failed on {text.count(count, 'case')}." for kernel, count in failed.items()]
    if statuses[Status.OK] == checked:
        return [f"Every kernel gave the same answer as the oracle, within tolerance, on all {checked:,} cases checked."]
    found = [f"{statuses[Status.OK]:,} of the {checked:,} cases checked match the oracle within tolerance."]
    if approximate := statuses[Status.APPROXIMATE]:
        found[0] += f" Of the rest, {approximate:,} may miss neighbours, so they get a recall and are never ranked."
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


def held_cores(summary: Summary) -> list[str]:
    return [text.held_cores(**found)] if (found := summary.run.held_cores) else []


def speedups(summary: Summary) -> list[str]:
    found = []
    for op, (means, problems, left_out) in means_by_op(summary).items():
        ranked = sorted((kernel for kernel in means if kernel != summary.baseline), key=means.__getitem__, reverse=True)
        if ranked:
            listed = ", ".join(f"{kernel} {text.speedup(means[kernel])}" for kernel in ranked)
            where = f"on the {text.count(len(problems), 'problem')} that these all ran"
            rest = f" Left out, with a clean time on none of them: {', '.join(left_out)}." if left_out else ""
            found.append(f"Mean {op} speedup over {summary.baseline}, {where}: {listed}.{rest}")
    return found


def who_wins(summary: Summary, most_per_op: int) -> list[str]:
    """For a few problems, each one's lead. For many, who wins how often, and where that changes."""
    fastest = winners(summary)
    if len(summary.problems) <= _FEW_PROBLEMS:
        approximate = {row.case.problem for row in summary.timed if row.result.approximate}
        return [_lead(problem, names, summary) for problem, names in fastest.items() if problem not in approximate]
    found = []
    changes = grouped(winner_changes(summary), lambda change: change.fixed.op)
    for op, problems in grouped(fastest, lambda problem: problem.op).items():
        wins = Counter(fastest[problem][0] for problem in problems if len(fastest[problem]) == 1)
        counts = [f"{kernel} on {count:,}" for kernel, count in wins.most_common()]
        counts += [f"a tie on {ties:,}"] if (ties := len(problems) - wins.total()) else []
        found.append(f"Fastest of {text.count(len(problems), f'{op} problem')}: {', '.join(counts)}.")
        # A change that shows in several metrics or dtypes is told once.
        alike = list(grouped(changes.get(op, []), lambda c: (c.axis, c.sizes, c.before, c.after)).values())
        found += map(_change, alike[:most_per_op])
        if len(alike) > most_per_op:
            found[-1] += f" The plots show {len(alike) - most_per_op} more."
    return found


def _lead(problem: Case, names: list[str], summary: Summary) -> str:
    first, *rest = ranking(summary.problems[problem])
    if len(names) > 1:
        outcome = f"{' and '.join(names)} tie for fastest"
    elif rest:
        outcome = f"{names[0]} is {text.times(rest[0].over(first).value)} faster than {rest[0].case.kernel}, the next"
    else:
        outcome = f"only {names[0]} has a time that counts"
    return f"{text.problem(problem)}: {outcome}."


def _change(alike: list[Change]) -> str:
    fixed, axis, (low, high), before, after = alike[0]
    metrics = ", ".join(dict.fromkeys(change.fixed.metric for change in alike))
    return f"{after} overtakes {before} between {low:,} and {high:,} {text.AXIS_NAMES[axis]}: {fixed.op}, {metrics}."


def doubts(summary: Summary) -> list[str]:
    found = []
    if disturbed := [row for row in summary.timed if row.result.disturbed]:
        by_kernel = Counter(row.case.kernel for row in disturbed)
        whose = ", ".join(f"{kernel} {count:,}" for kernel, count in by_kernel.most_common())
        fewer_threads = "" if all(row.case.threads == 1 for row in disturbed) else ", or with --threads 1"
        found.append(
            f"{len(disturbed):,} of the {len(summary.timed):,} times are disturbed ({whose}): other work kept taking "
            "their cores, or their rounds disagree twofold. They are marked, and left out of means, winners and fits. "
            f"Run again with other programs closed{fewer_threads}."
        )
    open_problems = [rows for rows in summary.problems.values() if any(row.result.ranked for row in rows)]
    if unknown := sum(any(not row.result.timed for row in might_be_fastest(rows)) for rows in open_problems):
        found.append(f"On {text.count(unknown, 'problem')}, a kernel that was left out might win, so none is named.")
    if useless := [row for row in summary.timed if row.result.useless]:
        names = ", ".join(dict.fromkeys(row.case.kernel for row in useless))
        found.append(f"Rounding made {text.count(len(useless), 'result')} of {names} useless; they are never ranked.")
    rough = [row for row in summary.ranked if row.seconds.high > _ROUGH * row.seconds.value]
    if len(rough) > len(summary.ranked) / 5:
        found.append(
            f"Take this run as rough: {len(rough):,} of its {len(summary.ranked):,} times may be out by half or more. "
            "A larger --budget narrows them."
        )
    return found


def gpu(summary: Summary) -> list[str]:
    if not (name := summary.run.environment.get("gpu")):
        return []
    if summary.run.environment["variables"].get("TRITON_INTERPRET") == "1":
        return ["No GPU was used: GPU kernels ran in Triton's interpreter, and their times mean nothing."]
    return [f"On the {name}, a _resident time has inputs and result on the GPU; the others include the transfers."]


def memory(summary: Summary) -> list[str]:
    """The kernel that needs the most is named only if no timed case went unmeasured."""
    measured = [row for row in summary.timed if row.result.peak_bytes is not None]
    if not measured and "memory" not in summary.run.measures:
        return []
    if missing := Counter(row.case.kernel for row in summary.timed if row.result.peak_bytes is None):
        whose = ", ".join(f"{kernel} on {text.count(count, 'case')}" for kernel, count in missing.items())
        return [f"Memory was not measured for {whose}, so no kernel is named as needing the most."]
    if not measured:
        return []
    most = max(measured, key=lambda row: row.result.peak_bytes or 0)
    rivals = [row for row in measured if row.case.problem == most.case.problem]
    least = min(rivals, key=lambda row: row.result.peak_bytes or 0)
    high, low = (format_bytes(row.result.peak_bytes or 0) for row in (most, least))
    contrast = f", where {least.case.kernel} needs {low}" if least is not most else ""
    return [
        f"Of the cases timed, {most.case.kernel} needs the most memory: {high} for {text.problem(most.case)}{contrast}."
    ]


def omissions(summary: Summary, details: bool = True) -> list[str]:
    skipped = grouped((row for row in summary.rows if row.result.status is Status.SKIPPED), lambda row: row.result.skip)
    found = []
    if rows := skipped.pop(Skip.UNSUPPORTED, None):
        reasons = "; ".join(dict.fromkeys(row.result.reason for row in rows))
        found.append(f"Not offered, and so skipped: {reasons}.")
    too_slow = Counter(row.case.kernel for row in skipped.get(Skip.OVER_BUDGET, []))
    if len(too_slow) > 1 and not details:
        del skipped[Skip.OVER_BUDGET]
        whose = ", ".join(f"{kernel} {count:,}" for kernel, count in too_slow.most_common())
        found.append(f"The slowest {too_slow.total():,} cases were left out ({whose}). A larger --budget times more.")
    for (kernel, _), rows in grouped(chain(*skipped.values()), _kernel_and_reason).items():
        where = f"{text.problem(rows[0].case)}: " if any(map(str.isdigit, rows[0].result.reason)) else ""
        found.append(f"{kernel} was skipped on {text.count(len(rows), 'case')} ({where}{rows[0].result.reason}).")
    if Skip.OVER_BUDGET in skipped:
        found.append("To time more of them, raise --budget, or ask for fewer kernels, metrics or rows.")
    return found + _empty_measures(summary)


def _empty_measures(summary: Summary) -> list[str]:
    """Those that were asked for, and failed or were not reached. `memory` reports its own gaps."""
    run = summary.run
    stored = {"explain": run.probes, "compile": run.first_calls, "product": run.products}
    return [f"--measure {name} gave no result." for name in run.measures if name in stored and not stored[name]]


def _kernel_and_reason(row: Row) -> tuple[str, str]:
    """Reasons that differ only in their figures are one reason."""
    return row.case.kernel, re.split(r"\d", row.result.reason)[0]
