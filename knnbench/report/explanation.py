"""Why each kernel takes its time: what `knnbench.explain` returns, and what a run's summary and page show."""

import math
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec.structs import replace

from knnbench.analysis.causes import Cause, diagnose, moved_bytes
from knnbench.analysis.evidence import Evidence
from knnbench.analysis.summary import Summary
from knnbench.errors import InputError
from knnbench.kernels.memory import format_bytes
from knnbench.report import text
from knnbench.report.reasons import reason
from knnbench.report.text import Table, rough
from knnbench.store.signals import Probed, Probes

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from knnbench.report.canvas import Plot


class Explanation:
    def __init__(self, probes: Probes) -> None:
        self.probes = probes
        self.evidence = {
            probed.case.kernel: Evidence(probed.signals, probes.machine) for probed in probes.kernels if probed.signals
        }
        self._labels = text.labels([probed.case.kernel for probed in probes.kernels])

    @classmethod
    def of(cls, summary: Summary) -> "Explanation | None":
        """What the run stored, for the summary's kernels."""
        if not (probes := summary.run.probes):
            return None
        kernels = [probed for probed in probes.kernels if probed.case.kernel in summary.kernels]
        return cls(replace(probes, kernels=kernels)) if kernels else None

    @property
    def ok(self) -> bool:
        """No kernel was wrong, and none failed."""
        return not any(probed.status.is_failure for probed in self.probes.kernels)

    @property
    def causes(self) -> dict[str, str]:
        return {record["kernel"]: record["cause"] for record in map(self._record, self.probes.kernels)}

    def to_json(self) -> dict[str, Any]:
        """What `knnbench explain --json` prints."""
        problem = {
            name: value for name, value in asdict(self.probes.problem).items() if name not in ("kernel", "params")
        }
        kernels = list(map(self._record, self.probes.kernels))
        return {"kernels": kernels, "problem": problem, "machine": msgspec.to_builtins(self.probes.machine)}

    def plot(self) -> "Figure":
        """The roofline."""
        if not (plot := self.roofline()):
            raise InputError("no kernel was timed, so there is nothing to plot")
        return plot.figure

    def write(self, folder: Path) -> None:
        if plot := self.roofline():
            plot.save(folder)

    def roofline(self) -> "Plot | None":
        from knnbench.report.roofline import roofline  # matplotlib is slow to import

        return roofline(self.probes, self.evidence)

    def title(self) -> str:
        problem = self.probes.problem
        kind = text.problem_kind(problem, threads=True)
        return f"{text.shape(problem)} (test rows × training rows × dimensions), {kind}"

    def table(self) -> Table:
        rows = []
        for kernel, e in self.evidence.items():
            signals = e.signals
            marks = "≈" if self._is_a_part(e) else ""
            rows.append(
                [
                    self._labels[kernel],
                    marks + text.duration(self._whole_seconds(e)) + ("?" if signals.disturbed else ""),
                    rough(signals.lines),
                    "" if signals.fixed_seconds is None else f"{e.overhead_share:.0%}",
                    f"{format_bytes(signals.temporary_bytes)}, {rough(round(e.temporaries_per_result, 1))}×",
                    rough(round(signals.page_faults)),
                    f"{signals.system_share:.0%}",
                    f"{signals.cores:.1f}",
                    {True: "yes", False: "no", None: ""}[signals.vectorized],
                    rough(e.gflops),
                ]
            )
        header = ["kernel", "time", "lines", "overhead", "temporaries", "faults", "OS", "cores", "SIMD", "GFLOP/s"]
        return Table(self.title(), header, rows)

    def accounts(self) -> list[tuple[str, list[str]]]:
        """For each kernel, the sentence of cause, and the lines that go under it."""
        found: list[tuple[str, list[str]]] = []
        for probed in self.probes.kernels:
            label = self._labels[probed.case.kernel]
            if not (e := self.evidence.get(probed.case.kernel)):
                found.append((f"{label} is not explained. Its status is {probed.status}: {probed.reason}", []))
                continue
            words, details = reason(e), []
            if line := e.signals.slowest_line:
                details.append(f"{line.share:.0%} of the time: {line.file}:{line.number}  {line.code}")
            label += f", at {text.shape(e.case)}," if self._is_a_part(e) else ""
            found.append((f"{label} {words.sentence} {words.advice}", details))
        return found

    def notes(self) -> list[str]:
        roof = self.probes.machine.all_threads
        notes = [
            f"Here a large matrix product runs at {rough(roof.gflops)} GFLOP/s, and memory is read at "
            f"{rough(roof.memory_gb_s)} GB/s" + (", both disturbed by other work." if roof.disturbed else ".")
        ]
        for kernel, e in self.evidence.items():
            if self._is_a_part(e):
                notes.append(
                    f"≈ {self._labels[kernel]} is slow: its signals are for {text.shape(e.case)}, its time scaled up."
                )
        if any(e.signals.disturbed for e in self.evidence.values()):
            notes.append("? Other work disturbed every timing of this kernel.")
        return notes

    def __repr__(self) -> str:
        accounts = [
            "\n".join(
                [
                    text.paragraph(sentence),
                    *("    " + text.cut(text.printable(line), text.WIDTH - 4) for line in details),
                ]
            )
            for sentence, details in self.accounts()
        ]
        table = [str(self.table())] if self.evidence else []
        threads = self.probes.problem.threads or 1
        held = [text.held_cores(cores - threads, threads)] if (cores := self.probes.machine.cores) > threads else []
        return "\n\n".join([*held, *table, "\n".join(accounts), "\n".join(map(text.paragraph, self.notes()))])

    def _is_a_part(self, evidence: Evidence) -> bool:
        return evidence.case.shape != self.probes.problem.shape

    def _whole_seconds(self, evidence: Evidence) -> float:
        scale = math.prod(self.probes.problem.shape) / math.prod(evidence.case.shape)
        return evidence.signals.seconds * (evidence.fixed_share + scale * (1 - evidence.fixed_share))

    def _record(self, probed: Probed) -> dict[str, Any]:
        record = {
            "kernel": probed.case.kernel,
            "seconds": None,
            "cause": Cause.UNKNOWN.value,
            "status": probed.status.value,
        }
        if not (e := self.evidence.get(probed.case.kernel)):
            return record | {"why": probed.reason}
        signals, words = e.signals, reason(e)
        return record | {
            "seconds": self._whole_seconds(e),
            "cause": diagnose(e).cause.value,
            "why": f"{probed.case.kernel} {words.sentence}",
            "advice": words.advice,
            "scaled_up": self._is_a_part(e),
            "disturbed": signals.disturbed,
            "timed_shape": list(signals.timed.shape),
            "traced_shape": list(signals.traced.shape),
            "python_lines": signals.lines,
            "overhead_share": None if signals.fixed_seconds is None else e.overhead_share,
            "temporary_bytes": signals.temporary_bytes,
            "temporaries_per_result": e.temporaries_per_result,
            "peak_temporary_bytes": signals.peak_temporary_bytes,
            "page_faults": signals.page_faults,
            "system_share": signals.system_share,
            "cores": signals.cores,
            "vectorized": signals.vectorized,
            "slowest_line": msgspec.to_builtins(signals.slowest_line),
            "gflops": e.gflops,
            "intensity": e.intensity(moved_bytes(e)),
        }


def short_reasons(summary: Summary) -> dict[str, str]:
    """A phrase for each kernel that the run explained."""
    explanation = Explanation.of(summary)
    return {kernel: reason(found).phrase for kernel, found in explanation.evidence.items()} if explanation else {}
