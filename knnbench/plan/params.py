"""`--param`: keywords for the user's code, each with one value or a sweep of them."""

import ast
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import product
from typing import Any

import numpy as np

from knnbench.errors import InputError

Params = dict[str, list[Any]]
MOST_COMBINATIONS = 64  # each has a process of its own
_WORDS = {"true": True, "false": False, "none": None}


def read_params(given: Any) -> Params:
    """From a mapping of names to a value or a list, or from texts such as "chunk=4,16"."""
    if isinstance(given, Mapping):
        pairs = [(name, _as_list(values)) for name, values in given.items()]
    else:
        texts = given if isinstance(given, Iterable) and not isinstance(given, str) else [given] if given else []
        pairs = [pair for text in texts for pair in _parsed(str(text))]
    params: Params = {}
    for name, values in pairs:
        if not (isinstance(name, str) and name.isidentifier() and values):
            raise InputError(f"--param takes NAME=VALUE or NAME=1,2,3; got {name!r} with {values or 'no value'}")
        params.setdefault(name, []).extend(values)
    return params


def combinations(params: Params) -> list[dict[str, Any]]:
    if (count := int(np.prod([len(values) for values in params.values()], dtype=float))) > MOST_COMBINATIONS:
        raise InputError(f"--param makes {count:,} combinations, and the limit is {MOST_COMBINATIONS}")
    return [dict(zip(params, values, strict=True)) for values in product(*params.values())]


def _as_list(values: Any) -> list[Any]:
    if isinstance(values, np.ndarray):
        return values.tolist() if values.ndim == 1 else [values]
    return list(values) if isinstance(values, list | tuple | range) else [values]


def _parsed(text: str) -> list[tuple[str, list[Any]]]:
    name, _, values = text.partition("=")
    with suppress(ValueError, SyntaxError, TypeError):  # quotes and brackets may hold commas
        return [(name.strip(), ast.literal_eval(f"[{values}]"))]
    items = values.split(",")
    # "a=1,2,b=3" is two options in one.
    end = next((place for place, item in enumerate(items) if "=" in item), len(items))
    rest = _parsed(",".join(items[end:])) if items[end:] else []
    return [(name.strip(), [_value(item.strip()) for item in items[:end] if item.strip()]), *rest]


def _value(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError):
        return _WORDS.get(text.lower(), int(text) if text.isdecimal() else text)
