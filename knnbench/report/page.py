"""The report: one HTML file that needs no network."""

import base64
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from knnbench.analysis.scaling import Law
from knnbench.analysis.summary import Row, Summary
from knnbench.analysis.winners import crossovers, leads, mean_speedups
from knnbench.plan.case import TIMED_OPS
from knnbench.report import findings, serving, tables, text, tuning
from knnbench.report.canvas import Plot
from knnbench.report.text import Table

_WINNERS_PER_OP = 2


def render(summary: Summary, laws: list[Law], plots: list[Plot]) -> str:
    def figures(*prefixes: str) -> list[dict[str, str]]:
        chosen = (plot for plot in plots if plot.name.startswith(prefixes))
        return [{"title": plot.title, "svg": base64.b64encode(plot.svg).decode()} for plot in chosen]

    def section(title: str, note: str, shown: list[dict[str, str]], *listed: Table) -> dict[str, Any]:
        return {"title": title, "note": note, "figures": shown, "tables": [table for table in listed if table.rows]}

    sections = [
        section("Prepared and approximate search", "", figures("recall"), *serving.query_tables(summary)),
        section("Speedup", "Bands are 95% intervals over fresh processes.", figures("speedup")),
        section("Time", "", figures("time", "history"), *tuning.best_value_tables(summary)),
        section(
            "Who wins where",
            "",
            figures("winners"),
            *tables.lead_tables(leads(summary)),
            tables.crossover_table(crossovers(summary)),
        ),
        section(
            "Scaling",
            "The exponent p in time = overhead + a·sizeᵖ, with its 95% interval.",
            [],
            *tables.scaling_tables(laws),
        ),
        section("Memory", "The peak during the call, beyond its inputs.", figures("memory")),
        section(
            "Accuracy",
            "Errors are relative for Euclidean and absolute for cosine.",
            figures("error"),
            tables.recall_table(summary),
            tables.accuracy_table(summary),
        ),
        section("Compilation", "", [], tables.first_call_table(summary)),
        section("Efficiency", "", [], tables.efficiency_table(summary)),
    ]
    means = {op: mean_speedups(summary, op).speedups for op in TIMED_OPS}
    environment = Environment(
        loader=PackageLoader("knnbench", "report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("page.html").render(
        run=summary.run,
        baseline=summary.baseline,
        findings=[
            *findings.held_cores(summary),
            *findings.card(summary),
            *findings.speedups(summary),
            *findings.who_wins(summary, _WINNERS_PER_OP),
            *serving.approximate_findings(summary),
            *findings.doubts(summary),
            *findings.agreement(summary),
            *findings.memory(summary),
        ],
        omissions=findings.omissions(summary),
        sections=[found for found in sections if found["figures"] or found["tables"]],
        cases=list(map(_cells, summary.rows)),
        kernels=[
            {
                "name": name,
                "speedups": ", ".join(f"{op} {text.speedup(means[op][name])}" for op in TIMED_OPS if name in means[op]),
                **kernel,
            }
            for name, kernel in summary.run.kernels.items()
        ],
        environment={name.replace("_", " "): _plain(value) for name, value in summary.run.environment.items() if value},
    )


def _cells(row: Row) -> list[tuple[str, float | str]]:
    """Each cell's text, and the number that it sorts by if it has one."""
    case, result = row.case, row.result

    def numeric(value: float | None, shown: Any) -> tuple[str, float | str]:
        return ("", "") if value is None or value != value else (shown(value), f"{value:.4g}")

    return [
        *((word, "") for word in (case.kernel, case.op, case.metric, case.dtype, case.data)),
        *((str(size or ""), "") for size in (*case.shape, case.k, case.threads)),
        numeric(row.seconds.value, lambda value: f"{text.duration(value)} {text.margin(row.seconds)}"),
        numeric(row.speedup.value, lambda value: f"{text.speedup(value)} {text.margin(row.speedup)}"),
        numeric(result.max_error, "{:.0e}".format),
        (tables.status(row) + (f": {result.reason}" if result.reason else ""), ""),
    ]


def _plain(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} {item}" for name, item in value.items())
    return "; ".join(value) if isinstance(value, list) else "yes" if value is True else str(value)
