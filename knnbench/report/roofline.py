"""Each kernel's place under the machine's limits of arithmetic and memory."""

from typing import Any

import numpy as np

from knnbench.analysis.causes import moved_bytes
from knnbench.analysis.evidence import Evidence
from knnbench.report import text
from knnbench.report.canvas import Plot, kernel_styles, legend, log_axis, panels
from knnbench.report.text import rough
from knnbench.store.signals import Probes, Roof


def roofline(probes: Probes, evidence: dict[str, Evidence]) -> Plot | None:
    if not evidence:
        return None
    machine, threads = probes.machine, probes.problem.threads or 1
    roof, styles = machine.all_threads, kernel_styles(evidence)
    places = {kernel: (e.intensity(moved_bytes(e)), e.gflops) for kernel, e in evidence.items()}
    intensities = [roof.gflops / roof.memory_gb_s, *(intensity for intensity, _ in places.values())]
    span = np.geomspace(min(intensities) / 4, max(intensities) * 3, 400)
    limits = [(_name(roof, threads), roof.gflops, roof.memory_gb_s, "-")]
    if threads > 1:
        limits.append((_name(machine.one_thread, 1), machine.one_thread.gflops, machine.one_thread.memory_gb_s, "--"))
    if (from_cache := max(e.bare_read_gb_s for e in evidence.values())) > 1.4 * roof.memory_gb_s:
        limits.append(("from cache", roof.gflops, from_cache, ":"))
    with panels("roofline", "Roofline", 1, 3.8) as (plot, (axes,)):
        lines = {}
        for name, gflops, gb_s, dashes in limits:
            (line,) = axes.plot(span, np.minimum(gflops, gb_s * span), dashes, color="#555555", linewidth=1.2)
            lines[f"{name}: {rough(gb_s)} GB/s, {rough(gflops)} GFLOP/s"] = line
        axes.legend(lines.values(), lines, loc="lower right", frameon=False, fontsize=8.5)
        handles = {}
        for kernel, place in places.items():
            style: dict[str, Any] = styles[kernel] | {"linestyle": "", "markersize": 9}
            if evidence[kernel].signals.disturbed:
                style["markerfacecolor"] = "none"
            (handles[kernel],) = axes.plot(*place, **style)
        axes.set_xlim(span[0], span[-1])
        speeds = [roof.gflops, *(gflops for _, gflops in places.values())]
        axes.set_ylim(min(speeds) / 4, max(speeds) * 2)
        for which in "xy":
            log_axis(axes, which, rough)
        axes.set_title(text.printable(text.problem(probes.problem)))
        axes.set(xlabel="operations for each byte that it is known to move", ylabel="GFLOP/s, at 2·m·n·d a call")
        legend(plot, handles)
    return plot


def _name(roof: Roof, threads: int) -> str:
    return text.count(threads, "thread") + (" (disturbed)" if roof.disturbed else "")
