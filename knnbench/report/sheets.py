"""CSV files."""

import csv
import io
import math
from pathlib import Path
from typing import Any

from knnbench.analysis.intervals import UNKNOWN
from knnbench.analysis.scaling import Law
from knnbench.analysis.summary import SIZE_AXES
from knnbench.store.files import write_atomically


def write_csv(path: Path, records: list[dict[str, Any]]) -> None:
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerows([list(records[0]), *(map(_cell, record.values()) for record in records)])
    write_atomically(path, buffer.getvalue())


def _cell(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.6g}"
    # A spreadsheet would run these as a formula.
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value


def scaling_records(laws: list[Law]) -> list[dict[str, Any]]:
    records = []
    for law in laws:
        record = {name: getattr(law.case, name) for name in ("op", "metric", "kernel", "dtype", "k", "threads", "data")}
        for axis in SIZE_AXES:
            exponent = law.exponents.get(axis)
            estimate = exponent.estimate if exponent and exponent.is_determined else UNKNOWN
            record |= {
                f"{axis}_exponent{end}": value for end, value in zip(("", "_low", "_high"), estimate, strict=True)
            }
        records.append(
            record | {"fit": law.fit_in_words, "cost_model": str(law.time), "cost_model_error": law.time.error}
        )
    return records
