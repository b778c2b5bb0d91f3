"""Tables for a README or a pull request."""

import re

from knnbench.analysis.summary import Summary
from knnbench.analysis.winners import headline_leads
from knnbench.report import findings, tables, text
from knnbench.report.text import Table


def run_markdown(summary: Summary, runs: list[Summary]) -> str:
    shown = [tables.ladder_table(summary), *tables.speedup_tables(summary)]
    shown += tables.lead_tables(headline_leads(runs), every_loss=True)
    blocks = [f"{escaped(table.title)}\n\n{table_markdown(table)}" for table in shown if table.rows]
    notes = [tables.KEY, *findings.held_cores(summary), *findings.doubts(summary), *findings.agreement(summary)]
    return "\n\n".join([*blocks, *map(escaped, notes)]) + "\n"


def table_markdown(table: Table) -> str:
    used = table.used_columns
    rule = [":--" if column < table.labels else "--:" for column in used]
    header, *rows = ([escaped(row[column]) for column in used] for row in (table.header, *table.rows))
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))


def escaped(words: str) -> str:
    """An underscore within a word is no emphasis, and is left as it is."""
    return re.sub(r"[\\`*|<>\[\]$~&#@]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text.printable(words))
