"""A range of commits as tables, a plot and JSON."""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter

from knnbench.analysis.intervals import Estimate
from knnbench.compare.timeline import Finding, Timeline
from knnbench.errors import InputError
from knnbench.kernels.memory import format_bytes
from knnbench.plan.case import Case
from knnbench.report import text
from knnbench.report.canvas import Plot, kernel_styles, legend, log_axis, panels
from knnbench.report.comparison import case_labels, cells, estimate_fields, interval, outcome_fields
from knnbench.store.files import read_json

_MOST_LABELS = 14
_SUBJECT_WIDTH = 32
_LOG_AXIS_FROM = 5  # the ratio of the highest value to the lowest


def _names(timeline: Timeline) -> list[str]:
    labels = case_labels(timeline.cases)[0]
    return [f"{case.kernel} {label}".strip() for case, label in zip(timeline.cases, labels, strict=True)]


def _hash(timeline: Timeline, place: int) -> str:
    return timeline.commits[place].hash[:8]


def _table(timeline: Timeline, number: int) -> text.Table:
    outcomes = timeline.of_case(number)
    seconds = [second for outcome in outcomes.values() for second in outcome.base_seconds]
    peaks = next((outcome.base_peaks for outcome in outcomes.values() if outcome.base_peaks), [])
    base = [text.duration(median(seconds))] if seconds else []
    base += [format_bytes(int(median(peaks)))] if peaks else []
    title = f"{timeline.cases[number]}: time over that of {_hash(timeline, 0)}" + (
        f" ({', '.join(base)})" if base else ""
    )
    rows = [
        [
            _hash(timeline, place),
            text.cut(timeline.commits[place].subject, _SUBJECT_WIDTH),
            *cells(outcome),
            outcome.verdict,
        ]
        for place, outcome in outcomes.items()
    ]
    return text.Table(title, ["commit", "subject", "ratio", "interval", "pairs", "memory", "verdict"], rows, labels=2)


def _amount(ratio: Estimate) -> str:
    return f"{ratio.value - 1:+.1%}" if 0.5 < ratio.value < 2 else f"to {text.times(ratio.value)}"


def _sentence(timeline: Timeline, finding: Finding) -> str:
    before, after = finding.before, finding.after
    if finding.ratio:
        reach = f" ({interval(finding.ratio)})" if finding.measure == "time" else ""
        what = f"{finding.measure} {_amount(finding.ratio)}{reach}"
    else:
        what = f"the verdict becomes {finding.kind}" if finding.kind != "right" else "the result is right again"
    if finding.kind == "drift":
        where = f"in small steps, from {_hash(timeline, before)} to {_hash(timeline, after)}"
    elif after - before == 1:
        where = f"at {_hash(timeline, after)}, {timeline.commits[after].subject}"
    else:
        where = f"at one of the {after - before} commits {_hash(timeline, before)}..{_hash(timeline, after)}"
    return f"{_names(timeline)[timeline.cases.index(finding.case)]}: {what} {where}"


def _notes(timeline: Timeline) -> list[str]:
    by_reason: dict[str, dict[str, None]] = {}
    for place in sorted(timeline.outcomes):
        for outcome in timeline.outcomes[place]:
            if outcome.reason:
                by_reason.setdefault(outcome.reason, {})[_hash(timeline, place)] = None
    notes = [f"{', '.join(commits)}: {reason}" for reason, commits in by_reason.items()]
    count = len(timeline.commits) - 1
    if len(timeline.outcomes) < count:
        notes.append(
            f"Tried {len(timeline.outcomes)} of {count} commits. A change that is undone between two of them does not"
            " show; --samples takes more."
        )
    if not timeline.is_complete:
        notes.append("The budget ran out. The same command goes on from here.")
    return notes + timeline.notes


def as_text(timeline: Timeline) -> str:
    changes = [text.paragraph(_sentence(timeline, finding), "- ") for finding in timeline.findings()]
    nothing = (
        f"No change beyond {timeline.threshold:.1%} was proved." if timeline.is_timed else "No commit could be timed."
    )
    blocks = [
        text.paragraph(timeline.busy_note or ""),
        *(str(_table(timeline, number)) for number in range(len(timeline.cases))),
        "\n".join(text.paragraph(note, "- ") for note in _notes(timeline)),
        "\n".join(["Changes", *changes]) if changes else nothing,
    ]
    return "\n\n".join(filter(None, blocks))


def as_json(timeline: Timeline) -> str:
    def commit(place: int) -> dict[str, Any]:
        return {"commit": timeline.commits[place].hash, "subject": timeline.commits[place].subject}

    judged = [timeline.of_case(number) for number in range(len(timeline.cases))]
    changes = [
        {
            **commit(finding.after),
            "since": timeline.commits[finding.before].hash,
            "kernel": finding.case.kernel,
            "case": timeline.cases.index(finding.case),
            "measure": finding.measure,
            "kind": finding.kind,
            **(estimate_fields(finding.ratio) if finding.ratio else {}),
        }
        for finding in timeline.findings()
    ]
    fields = {
        "base": commit(0),
        "complete": timeline.is_complete,
        "commits": [
            commit(place) | {"cases": [outcome_fields(own[place]) for own in judged]}
            for place in sorted(timeline.outcomes)
        ],
        "changes": changes,
        "notes": list(filter(None, [timeline.busy_note, *_notes(timeline)])),
    }
    return json.dumps(fields, indent=1, allow_nan=False)


def require_no_other_history(file: Path, timeline: Timeline) -> None:
    """A resumed history may replace its own earlier file, and no other."""
    if not file.exists():
        return
    with suppress(LookupError, TypeError):
        stored = read_json(file)
        cases = [Case(**{name: case[name] for name in Case.__annotations__}) for case in stored["commits"][0]["cases"]]
        is_same_start = stored["base"]["commit"] == timeline.commits[0].hash
        is_within = {commit["commit"] for commit in stored["commits"]} <= {commit.hash for commit in timeline.commits}
        if is_same_start and is_within and list(map(str, cases)) == list(map(str, timeline.cases)):
            return
    raise InputError(f"{file.parent} holds another history; choose another --out, and nothing is timed again")


def plot(timeline: Timeline) -> Plot:
    names = _names(timeline)
    styles, handles = kernel_styles(names), {}
    title = f"{_hash(timeline, 0)}..{_hash(timeline, -1)}: {case_labels(timeline.cases)[1]}".removesuffix(": ")
    with panels("history", title, 2, 2.7, across=1) as (made, (speed, memory)):
        for number, name in enumerate(names):
            times, peaks = {0: Estimate(1, 1, 1)}, {}
            for place, outcome in timeline.of_case(number).items():
                if outcome.log_ratios and not outcome.may_hide_a_change:
                    times[place] = outcome.ratio
                for at, own in ((0, outcome.base_peaks), (place, outcome.head_peaks)):
                    if own:
                        peaks[at] = Estimate(median(own), min(own), max(own))
            handles[name] = _draw(speed, times, styles[name])
            _draw(memory, peaks, styles[name])
        steps = [finding for finding in timeline.findings() if finding.kind != "drift"]
        for finding in steps:
            axes = memory if finding.measure == "memory" else speed
            axes.axvline(finding.after, color="#999999", linewidth=0.8, linestyle=":", zorder=0)
        speed.set_ylabel(f"time over {_hash(timeline, 0)}'s, 95% interval")
        memory.set_ylabel("peak memory, least to most")
        _scale(speed, lambda value: f"{value:.3g}×")
        _scale(memory, lambda value: format_bytes(int(value)))
        if memory.get_yscale() == "linear":
            memory.set_ylim(0, 1.1 * memory.get_ylim()[1])
        _label_commits(timeline, speed, memory, [finding.after for finding in steps])
        legend(made, handles)
    return made


def _draw(axes: Axes, points: dict[int, Estimate], line_style: dict[str, Any]) -> Any:
    values = [point.value for point in points.values()]
    (line,) = axes.plot(list(points), values, **line_style)
    # An interval of a few noisy pairs can span decades, and must not set the axis.
    lows = [max(point.low, point.value / 2) for point in points.values()]
    highs = [min(point.high, point.value * 2) for point in points.values()]
    axes.vlines(list(points), lows, highs, color=line_style["color"], linewidth=1, alpha=0.6)
    axes.grid(axis="y")
    return line


def _scale(axes: Axes, label: Callable[[float], str]) -> None:
    low, high = axes.dataLim.intervaly
    if high > _LOG_AXIS_FROM * low > 0:
        log_axis(axes, "y", label)
    else:
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: label(value)))


def _label_commits(timeline: Timeline, upper: Axes, lower: Axes, first: list[int]) -> None:
    """The commits in `first` before any others, and never so many that they touch."""
    last = len(timeline.commits) - 1
    places: list[int] = []
    for place in [*first, 0, last, *sorted(timeline.outcomes)]:
        if all(abs(place - other) >= max(1, last / _MOST_LABELS / 1.5) for other in places):
            places.append(place)
    for axes in (upper, lower):
        axes.set_xlim(-0.03 * last, 1.03 * last)
    upper.set_xticks(places, [""] * len(places))
    lower.set_xticks(places, [_hash(timeline, place) for place in places], rotation=45, ha="right")
    for label in lower.get_xticklabels()[: len(set(first) & set(places))]:
        label.set_fontweight("bold")
