"""The report: one HTML file that needs no network."""

import base64
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from knnbench.analysis.scaling import Law
from knnbench.analysis.summary import Summary
from knnbench.analysis.winners import crossovers, leads
from knnbench.report import findings, lookup, serving, tables, text, tuning
from knnbench.report.canvas import Plot
from knnbench.report.explanation import Explanation
from knnbench.report.headline import headline
from knnbench.report.text import Table

_CHANGES_PER_OP = 4


class _Section(NamedTuple):
    title: str
    plots: list[Plot]
    tables: list[Table]
    findings: list[str]
    note: str

    @property
    def is_empty(self) -> bool:
        return not (self.plots or self.tables or self.findings)


def templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("knnbench", "report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    return environment


def render(summary: Summary, runs: list[Summary], laws: list[Law], plots: list[Plot]) -> str:
    """`runs` are those that `summary` was put together from: itself, unless it is over several configurations."""
    cases = lookup.cases(summary)
    return (
        templates()
        .get_template("page.html")
        .render(
            run=summary.run,
            baseline=summary.baseline,
            short=_shortener(summary.kernels),
            answer=headline(summary, runs),
            sections=[found for found in _sections(summary, runs, laws, plots) if not found.is_empty],
            problems=lookup.problems(runs),
            cases=cases,
            filters=lookup.filters(cases),
            omissions=findings.omissions(summary),
            kernels={name: info for name, info in summary.run.kernels.items() if name in summary.kernels},
            environment={
                name.replace("_", " "): _plain(value) for name, value in summary.run.environment.items() if value
            },
        )
    )


def _sections(summary: Summary, runs: list[Summary], laws: list[Law], plots: list[Plot]) -> list[_Section]:
    def section(title: str, names: str, *shown: Table | str, note: str = "") -> _Section:
        """It has the plots whose names match the pattern `names`."""
        own_plots = [plot for plot in plots if re.fullmatch(names, plot.name)]
        own_tables = [table for table in shown if isinstance(table, Table) and table.rows]
        return _Section(title, own_plots, own_tables, [line for line in shown if isinstance(line, str)], note)

    why: list[Table | str] = []
    if explanation := Explanation.of(summary):
        accounts = ["\n".join([sentence, *details]) for sentence, details in explanation.accounts()]
        why = [*accounts, *explanation.notes(), explanation.table()]
    return [
        section(
            "Prepared and approximate search",
            "recall",
            *serving.approximate_findings(summary),
            *serving.query_tables(summary),
        ),
        section("Speedup", "speedup"),
        section("Why", "roofline", *why),
        section("Speedup by size", "speedup_.*", note="Bands are 95% intervals over fresh processes."),
        section("Time", "time_.*", *tuning.best_value_tables(summary)),
        section("History", "history.*"),
        section(
            "Who wins where",
            "winners",
            # Over several configurations, only the leads compare times of one run.
            *(findings.who_wins(summary, _CHANGES_PER_OP) if len(runs) == 1 else []),
            *tables.lead_tables(leads(*runs), every_loss=True),
            tables.crossover_table(crossovers(summary)),
        ),
        section(
            "Scaling",
            "",
            *tables.scaling_tables(laws),
            note="The exponent p in time = overhead + a·sizeᵖ, with its 95% interval.",
        ),
        section("Memory", "memory_.*", *findings.memory(summary), note="The peak during the call, beyond its inputs."),
        section(
            "Accuracy",
            "error",
            tables.recall_table(summary),
            tables.accuracy_table(summary),
            note="Errors are absolute for cosine, over the rows' lengths for dot, and otherwise relative.",
        ),
        section("Compilation", "", tables.first_call_table(summary)),
        section("Efficiency", "", tables.efficiency_table(summary)),
    ]


def _shortener(kernels: list[str]) -> Callable[[str], str]:
    """Sentences and tables call each kernel what the plots do."""
    labels = text.labels(kernels)
    names = re.compile("|".join(map(re.escape, sorted(kernels, key=len, reverse=True))))
    return lambda words: names.sub(lambda found: labels[found[0]], words)


def _plain(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} {item}" for name, item in value.items())
    return "; ".join(value) if isinstance(value, list) else "yes" if value is True else str(value)
