"""What the commands print."""

from knnbench.analysis.summary import Summary
from knnbench.analysis.winners import headline_leads
from knnbench.report import findings, serving, tables, text, tuning
from knnbench.report.explanation import short_reasons

_CHANGES_PER_OP = 2
_MOST_TABLE_LINES = 20
_MOST_QUERY_TABLES = 2


def run_text(summary: Summary, runs: list[Summary], details: bool = False) -> str:
    """One screen: the full tables only if they are short, or asked for. Leads are over all of `runs`."""
    most_queries = None if details else _MOST_QUERY_TABLES
    served = serving.query_tables(summary, most_queries)
    full = tables.speedup_tables(summary) if len(served) < len(summary.problems) or details else []
    by_shape = any(table.header[0] != "kernel" for table in full)
    blocks = list(map(text.paragraph, findings.held_cores(summary)))
    in_full = details or "\n\n".join(map(str, full)).count("\n") < _MOST_TABLE_LINES
    if in_full:
        blocks += [*map(str, full), *([text.paragraph(tables.KEY)] if by_shape else [])]
    extra = [] if in_full else [tables.ladder_table(summary)]
    # A full table of one problem has a column for accuracy already.
    if by_shape if in_full else len(summary.problems) <= _MOST_TABLE_LINES / 2:
        extra.append(tables.accuracy_table(summary))
    extra += [*served, *tuning.best_value_tables(summary)]
    extra += [tables.first_call_table(summary), tables.efficiency_table(summary)]
    extra += tables.lead_tables(headline_leads(runs))
    blocks += [str(table) for table in extra if table.rows]
    means = findings.speedups(summary) if in_full and len(summary.problems) > 1 else []
    probes, reasons = summary.run.probes, short_reasons(summary)
    why = [f"{label}: {reasons[kernel]}" for kernel, label in text.labels(reasons).items()]
    sections = {
        f"Why, at {text.shape(probes.problem)}" if probes else "": why,
        "Agreement": findings.agreement(summary),
        "GPU": findings.gpu(summary),
        "Who wins where": means + findings.who_wins(summary, _CHANGES_PER_OP) + findings.memory(summary),
        "Approximate or exact": serving.approximate_findings(summary, most_queries),
        "Doubts and gaps": findings.doubts(summary) + findings.omissions(summary, details),
    }
    blocks += [_bullets(title, lines) for title, lines in sections.items() if lines]
    return "\n\n".join(blocks if in_full else [*blocks, "--details prints every case."])


def _bullets(title: str, lines: list[str]) -> str:
    return "\n".join([title, *(text.paragraph(line, "- ") for line in lines)])
