"""Numbers and cases in words, and tables that fit a terminal."""

import math
import re
import textwrap
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

from knnbench.analysis.intervals import Estimate
from knnbench.errors import printable
from knnbench.plan.case import Case

WIDTH = 100
_LONG_NAME = 24
_UNITS = [(1, "s"), (1e-3, "ms"), (1e-6, "µs")]
AXIS_NAMES = {
    "n_test": "test rows (m)",
    "n_train": "training rows (n)",
    "dims": "dimensions (d)",
    "k": "neighbours (k)",
    "threads": "threads",
}


def number(value: float) -> str:
    """Three significant digits, with no exponent."""
    if not value or not math.isfinite(value):
        return f"{value:g}"
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.{max(0, 2 - math.floor(math.log10(abs(rounded))))}f}"


def rough(value: float) -> str:
    """Two significant digits."""
    return f"{float(f'{value:.2g}'):,.12g}"


def duration(seconds: float) -> str:
    size, unit = next((pair for pair in _UNITS if seconds >= 0.9995 * pair[0]), _UNITS[-1])
    return f"{number(seconds / size)} {unit}"


def times(ratio: float) -> str:
    return f"{number(ratio)}×"


def speedup(ratio: float) -> str:
    """In words where it is below 1, as "0.225×" is hard to read."""
    return times(ratio) if ratio >= 0.9995 else f"{times(1 / ratio)} slower"


def margin(estimate: Estimate) -> str:
    """As ±4%, or nothing where there is no interval. A wide one is given as a factor, as ±200% would mislead."""
    reach = estimate.high / estimate.value
    if math.isnan(reach):
        return ""
    return f"±{reach - 1:.0%}" if reach < 1.5 else f"×/÷{reach:.1f}" if reach < 9.95 else "×/÷10+"


def interval(estimate: Estimate, shown: Callable[[float], str]) -> str:
    """In brackets, or nothing where there is none. Past a hundredfold, its ends say nothing."""
    if math.isnan(estimate.low):
        return ""
    return (
        f"({shown(estimate.low)} to {shown(estimate.high)})" if estimate.high < 100 * estimate.value else "(very wide)"
    )


def percent(share: float | None) -> str:
    return "" if share is None else f"{share:.1%}"


def recall(share: float | None) -> str:
    """Only a search that missed nothing gets 100%."""
    return percent(share if share in (None, 1) else min(share or 0, 0.999))


def count(amount: int, noun: str) -> str:
    return f"1 {noun}" if amount == 1 else f"{amount:,} {noun}s"


def held_cores(held: int, threads: int) -> str:
    return f"Other work holds {count(held, 'core')}, so every kernel is timed on {count(threads, 'thread')}."


def shape(case: Case) -> str:
    """With a letter for each size that varies."""
    sizes = "×".join(str(size or letter) for size, letter in zip(case.shape, "mnd", strict=True))
    return sizes + ("" if case.data == "gaussian" else f" {case.data}")


def problem_kind(case: Case, threads: bool = False) -> str:
    parts = [case.op + (f" k={case.k}" if case.k else ""), case.metric, case.dtype]
    if threads and case.threads:
        parts.append(count(case.threads, "thread"))
    return ", ".join(parts)


def problem(case: Case) -> str:
    return f"{problem_kind(case)}, {shape(case)}"


def short_names(kernels: Iterable[str]) -> list[str]:
    """A `file.py:Class.method` by its last part if it is long or shares its file, and if that tells it apart."""
    files = {name: found[0] for name in kernels if (found := re.match(r"[^\s(\[]+:|", name))}
    sharing = Counter(files.values())
    options = {}
    for name, file in files.items():
        rest = name.removeprefix(file)
        shortens = file and (len(name) > _LONG_NAME or sharing[file] > 1)
        options[name] = [re.sub(r"^(\w+\.)+(?=\w)", "", rest), rest] if shortens else []
    taken = Counter(label for name, labels in options.items() for label in {name, *labels})
    return [next((label for label in labels if taken[label] == 1), name) for name, labels in options.items()]


def labels(kernels: Collection[str]) -> dict[str, str]:
    """Each kernel's short name, by its full one."""
    return dict(zip(kernels, short_names(kernels), strict=True))


def cut(line: str, width: int) -> str:
    return line if len(line) <= width else f"{line[: width - 1]}…"


def paragraph(text: str, indent: str = "") -> str:
    return textwrap.fill(printable(text), WIDTH, initial_indent=indent, subsequent_indent=" " * len(indent))


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    labels: int = 1  # how many of the first columns name the row
    longest_cell: int = 44  # in the terminal, a longer one loses its middle

    @property
    def used_columns(self) -> list[int]:
        return [c for c in range(len(self.header)) if c < self.labels or any(row[c] for row in self.rows)]

    def __str__(self) -> str:
        """Columns that do not fit go on in a table below, under the same labels."""
        cells = [[_shortened(printable(cell), self.longest_cell) for cell in row] for row in (self.header, *self.rows)]
        used = self.used_columns
        widths = {c: max(len(row[c]) for row in cells) for c in used}
        pages = [used[: self.labels]]
        for column in used[self.labels :]:
            if len(pages[-1]) > self.labels and sum(widths[c] + 2 for c in pages[-1]) + widths[column] > WIDTH:
                pages.append(used[: self.labels])
            pages[-1].append(column)

        def line(row: list[str], page: list[int]) -> str:
            return "  ".join(row[c].ljust(widths[c]) if c < self.labels else row[c].rjust(widths[c]) for c in page)

        blocks = ["\n".join(line(row, page).rstrip() for row in cells) for page in pages]
        return paragraph(self.title) + "\n" + "\n\n".join(blocks)


def _shortened(cell: str, most: int) -> str:
    return cell if len(cell) <= most else f"{cell[: most // 2]}…{cell[1 - most // 2 :]}"
