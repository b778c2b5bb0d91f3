"""What stored JSON must look like, so that damage is named when a file is read and not deep in a report.

A schema is a type; a test; the value itself; a tuple of alternatives; a list of the one schema for every item;
or a dict of a schema for each key, with `...` standing for any other key.
"""

import reprlib
import sys
from contextlib import suppress
from dataclasses import fields
from datetime import datetime
from typing import Any

from knnbench.kernels.contract import DTYPES, METRICS, OPS
from knnbench.measure.judge import BY_SEVERITY
from knnbench.measure.plan import Options

_ABSENT = object()


class DamageError(Exception):
    pass


def require(value: Any, schema: Any, place: str = "") -> None:
    if isinstance(schema, tuple):
        for alternative in schema[:-1]:
            with suppress(DamageError):
                return require(value, alternative, place)
        require(value, schema[-1], place)
    elif isinstance(schema, list) and isinstance(value, list):
        for number, item in enumerate(value):
            require(item, schema[0], f"{place}[{number}]")
    elif isinstance(schema, dict) and isinstance(value, dict):
        for key in schema | value:
            if key is not ...:
                require(value.get(key, _ABSENT), schema.get(key, schema.get(..., _ABSENT)), f"{place}.{key}")
    elif not _passes(value, schema):
        fault = "is missing" if value is _ABSENT else f"cannot be {reprlib.repr(value)}"
        raise DamageError(f"{place.lstrip('.') or 'its content'} {'is unknown' if schema is _ABSENT else fault}")


def _passes(value: Any, schema: Any) -> bool:
    if isinstance(schema, type):
        return isinstance(value, schema)
    with suppress(TypeError, ValueError):
        return bool(schema(value)) if callable(schema) else value == schema
    return False


def _count(value: Any) -> bool:
    return type(value) is int and 0 < value < 2**63


def _positive(value: Any) -> bool:
    return type(value) in (int, float) and 1e-12 < value < 1e12


def _amount(value: Any) -> bool:
    return type(value) in (int, float) and 0 <= value <= sys.float_info.max


def _round(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(map(_positive, value))


_OP, _DTYPE = OPS.__contains__, DTYPES.__contains__
_RESULT = {
    "case": {
        "op": _OP,
        "metric": METRICS.__contains__,
        "kernel": str,
        "dtype": _DTYPE,
        **dict.fromkeys(("n_test", "n_train", "dims"), _count),
        **dict.fromkeys(("k", "threads"), (None, _count)),
        "data": str,
    },
    "status": BY_SEVERITY.__contains__,
    "reason": str,
    "samples": [_round],
    **dict.fromkeys(("max_error", "recall", "accuracy"), (None, _amount)),
    "peak_bytes": (None, 0, _count),
}
RUN = {
    "format": int,
    "results": [_RESULT],
    "environment": {
        "cpu": str,
        "blas": (_ABSENT, [str]),
        "commit": (_ABSENT, None, str),
        "commit_date": (_ABSENT, None, datetime.fromisoformat),
        ...: (None, str, int, float, dict, [str]),
    },
    "started": datetime.fromisoformat,
    "kernels": {...: {"role": str, "exact": bool, "strategy": str, "source": str}},
    **dict.fromkeys(("preset", "baseline"), (None, str)),
    "complete": bool,
    "first_calls": [{"kernel": str, "op": _OP, "dtype": _DTYPE, "cold": _amount, "cached": _amount}],
    "products": [{"dtype": _DTYPE, "threads": _count, "gflops": _positive}],
}
_OPTIONS = {field.name: (None, str, int, [str]) for field in fields(Options)}
NOTES = {
    "options": (None, _OPTIONS | {"budget": (None, _positive), "timeout": _positive, "queries": (None, str)}),
    **dict.fromkeys(("cwd", "code", "data"), str),
}
