"""A comparison as a terminal table, as Markdown for a pull request, or as JSON."""

import json
import math
from collections import Counter
from dataclasses import asdict
from statistics import median, median_low
from typing import Any

from knnbench.analysis.intervals import Estimate
from knnbench.compare.outcome import GONE, PASSED, REGRESSED, Comparison, Outcome
from knnbench.kernels.memory import format_bytes
from knnbench.plan.case import Case
from knnbench.report import text
from knnbench.report.markdown import escaped, table_markdown

_HEADER = ["kernel", "case", "BASE", "ratio", "interval", "pairs", "memory", "verdict"]
_MOST_ONE_SIDED_PACKAGES = 8


def interval(ratio: Estimate) -> str:
    if math.isnan(ratio.low):
        return ""
    return f"{_ratio(ratio.low)}–{_ratio(ratio.high)}" if ratio.high < 100 * ratio.value else "wide"


def _ratio(value: float) -> str:
    return "" if math.isnan(value) else f"{value:.3f}" if value < 10 else text.number(value)


def _peak(peaks: list[int]) -> int | None:
    return median_low(peaks) if peaks else None


def cells(outcome: Outcome) -> list[str]:
    """The ratio, its interval, the pairs, and HEAD's peak memory."""
    peak = _peak(outcome.head_peaks)
    pairs = str(len(outcome.log_ratios) or "")
    return [_ratio(outcome.ratio.value), interval(outcome.ratio), pairs, "" if peak is None else format_bytes(peak)]


def case_labels(cases: list[Case]) -> tuple[list[str], str]:
    """What sets each case apart, and what they all share."""
    words = [
        [case.op + (f" k={case.k}" if case.k else ""), case.metric, case.dtype, text.shape(case)] for case in cases
    ]
    shared = [word for place, word in enumerate(words[0]) if all(own[place] == word for own in words)]
    return [" ".join(word for word in own if word not in shared) for own in words], ", ".join(shared)


def _table(comparison: Comparison) -> text.Table:
    labels, shared = case_labels([outcome.case for outcome in comparison.outcomes])
    rows = [
        [
            outcome.case.kernel,
            label,
            text.duration(median(outcome.base_seconds)) if outcome.base_seconds else "",
            *cells(outcome),
            outcome.verdict,
        ]
        for outcome, label in zip(comparison.outcomes, labels, strict=True)
    ]
    title = f"Time of {comparison.head} over {comparison.base}" + (f": {shared}" if shared else "")
    columns = [place for place in range(len(_HEADER)) if any(row[place] for row in rows)]
    header, *rows = ([row[place] for place in columns] for row in (_HEADER, *rows))
    return text.Table(title, header, rows, labels=1 + any(labels))


def _notes(comparison: Comparison) -> list[str]:
    notes = [f"{outcome.case}: {outcome.reason}" for outcome in comparison.outcomes if outcome.reason]
    versions = comparison.versions
    if differing := [f"{name} {old} → {new}" for name, (old, new) in versions.items() if old and new]:
        notes.append(f"Versions, from BASE to HEAD: {', '.join(differing)}.")
    for side, place in (("BASE", 0), ("HEAD", 1)):
        if names := [f"{name} {pair[place]}" for name, pair in versions.items() if not pair[1 - place]]:
            more = len(names[_MOST_ONE_SIDED_PACKAGES:])
            ending = f" and {more} more, which --json lists" if more else ""
            notes.append(f"Installed only for {side}: {', '.join(names[:_MOST_ONE_SIDED_PACKAGES])}{ending}.")
    return notes + comparison.notes


def _conclusion(comparison: Comparison) -> str:
    if comparison.head_error:
        return f"HEAD {comparison.head_error}"
    tally = ", ".join(f"{count} {word}" for word, count in Counter(o.verdict for o in comparison.outcomes).items())
    if comparison.exit_status == REGRESSED:
        return f"Regression: {tally}."
    if comparison.exit_status == PASSED:
        return f"No regression: {tally}."
    if comparison.having("undecided") and not comparison.having(GONE):
        return f"Undecided: {tally}. A larger --budget or --threshold, or a quieter machine, would tell."
    return f"Undecided: {tally}."


def as_text(comparison: Comparison) -> str:
    if comparison.head_error:
        return text.printable(_conclusion(comparison))
    notes = [text.paragraph(note, "- ") for note in _notes(comparison)]
    busy = [text.paragraph(comparison.busy_note), ""] if comparison.busy_note else []
    return "\n".join([*busy, str(_table(comparison)), "", *notes, text.paragraph(_conclusion(comparison))])


def as_markdown(comparison: Comparison) -> str:
    heading = f"**{escaped(_conclusion(comparison))}**"
    if comparison.head_error:
        return heading
    table = _table(comparison)
    blocks = [
        heading,
        escaped(comparison.busy_note or ""),
        escaped(table.title),
        table_markdown(table),
        "\n".join(f"- {escaped(note)}" for note in _notes(comparison)),
    ]
    return "\n\n".join(filter(None, blocks))


def estimate_fields(ratio: Estimate) -> dict[str, float | None]:
    return {
        name: end if math.isfinite(end) else None for name, end in zip(("ratio", "low", "high"), ratio, strict=True)
    }


def outcome_fields(outcome: Outcome) -> dict[str, Any]:
    return {
        **asdict(outcome.case),
        "verdict": outcome.verdict,
        **estimate_fields(outcome.ratio),
        "pairs": len(outcome.log_ratios),
        "disturbed_pairs": outcome.disturbed_pairs,
        "base_seconds": median(outcome.base_seconds) if outcome.base_seconds else None,
        "base_peak_bytes": _peak(outcome.base_peaks),
        "head_peak_bytes": _peak(outcome.head_peaks),
        "reason": outcome.reason,
    }


def as_json(comparison: Comparison) -> str:
    fields = {
        "base": comparison.base,
        "head": comparison.head,
        "threshold": round(100 * comparison.threshold, 10),
        "exit_status": comparison.exit_status,
        "conclusion": _conclusion(comparison),
        "cases": list(map(outcome_fields, comparison.outcomes)),
        "versions": {name: {"base": old, "head": new} for name, (old, new) in comparison.versions.items()},
        "notes": list(filter(None, [comparison.busy_note, *comparison.notes])),
    }
    return json.dumps(fields, indent=1, allow_nan=False)
