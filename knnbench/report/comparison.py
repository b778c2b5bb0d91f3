"""A comparison as a terminal table, or as Markdown for a pull request."""

import math
import re
from collections import Counter
from statistics import median

from knnbench.compare.paired import Comparison, Outcome
from knnbench.report import text

_HEADER = ["kernel", "case", "BASE", "ratio", "interval", "pairs", "verdict"]


def _cells(outcome: Outcome, case: str) -> list[str]:
    value, low, high = outcome.ratio
    return [
        outcome.case.kernel,
        case,
        text.duration(median(outcome.base_seconds)) if outcome.base_seconds else "",
        "" if math.isnan(value) else f"{value:.3f}",
        "" if math.isnan(low) else f"{low:.3f}–{high:.3f}" if high < 100 else "wide",
        str(len(outcome.log_ratios) or ""),
        outcome.verdict,
    ]


def _parts(comparison: Comparison) -> tuple[text.Table, list[str], str]:
    cases = [outcome.case for outcome in comparison.outcomes]
    # What all cases share goes in the title, to keep the table narrow.
    words = [
        [case.op + (f" k={case.k}" if case.k else ""), case.metric, case.dtype, text.shape(case)] for case in cases
    ]
    shared = [word for place, word in enumerate(words[0][:-1]) if all(own[place] == word for own in words)]
    rows = [
        _cells(outcome, " ".join(word for word in own if word not in shared))
        for outcome, own in zip(comparison.outcomes, words, strict=True)
    ]
    title = f"Time of {comparison.head} over {comparison.base}" + (f": {', '.join(shared)}" if shared else "")
    notes = [f"{outcome.case}: {outcome.reason}" for outcome in comparison.outcomes if outcome.reason]
    tally = ", ".join(f"{count} {word}" for word, count in Counter(o.verdict for o in comparison.outcomes).items())
    if comparison.head_error:
        conclusion = f"HEAD does not import: {comparison.head_error}"
    elif comparison.regressions:
        conclusion = f"Regression: {tally}."
    elif comparison.undecided:
        conclusion = f"Undecided: {tally}. A larger --budget or a quieter machine would tell."
    elif comparison.exit_status:
        conclusion = f"Undecided: {tally}."
    else:
        conclusion = f"No regression: {tally}."
    return text.Table(title, _HEADER, rows, labels=2), notes, conclusion


def as_text(comparison: Comparison) -> str:
    table, notes, conclusion = _parts(comparison)
    if comparison.head_error:
        return text.printable(conclusion)
    return "\n".join([str(table), "", *(text.paragraph(note, "- ") for note in notes), text.paragraph(conclusion)])


def as_markdown(comparison: Comparison) -> str:
    table, notes, conclusion = _parts(comparison)
    if comparison.head_error:
        return f"**{_escaped(conclusion)}**"
    rows = [[_escaped(cell) for cell in row] for row in (table.header, *table.rows)]
    rows.insert(1, ["---", "---", *["---:"] * 4, "---"])
    blocks = [
        f"**{_escaped(conclusion)}**",
        _escaped(table.title),
        "\n".join(f"| {' | '.join(row)} |" for row in rows),
        "\n".join(f"- {_escaped(note)}" for note in notes),
    ]
    return "\n\n".join(filter(None, blocks))


def _escaped(words: str) -> str:
    # An underscore inside a word is only an underscore.
    return re.sub(r"[\\`*\[\]<>|~$&#@]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text.printable(words))
