"""What tables and plots call the user's code."""

import ast
import inspect
import linecache
import textwrap
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

from knnbench.kernels.user.code import UserCode

_LONGEST_LAMBDA = 40


def name_of(code: UserCode) -> str:
    """With no folders, so that results give no home path away."""
    if code.location:
        return ":".join(filter(None, [Path(code.location).name, code.attribute]))
    return code.attribute or _name_of_object(code.live)


def fuller_name_of(code: UserCode) -> str:
    """For code whose short name is also another's."""
    if code.location:
        return "/".join([*Path(code.location).parts[-2:-1], name_of(code)])
    if code.attribute:
        return f"{getattr(code.live, '__name__', type(code.live).__name__)}.{code.attribute}"
    if inspect.ismethod(code.live):
        return _with_values(f"{type(code.live.__self__).__name__}.{name_of(code)}", _state(code.live.__self__))
    return _with_values(
        name_of(code), _captured(code.live) if isinstance(code.live, FunctionType) else _state(code.live)
    )


def params_text(params: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={value_text(value)}" for name, value in params.items())


def value_text(value: Any) -> str:
    """Short, and the same in every process: no address, and not all of an array."""
    if _is_plain(value) or isinstance(value, tuple | list):
        return str(value)
    return getattr(value, "__name__", type(value).__name__)


def _name_of_object(live: Any) -> str:
    if isinstance(live, partial):
        arguments = filter(None, [*map(value_text, live.args), params_text(live.keywords)])
        return f"{_name_of_object(live.func)}({', '.join(arguments)})"
    if isinstance(live, FunctionType) and live.__name__ == "<lambda>":
        return _lambda_text(live.__code__, live.__code__.co_filename)
    if hasattr(live, "get_params") and not isinstance(live, type):
        return " ".join(repr(live).split())  # scikit-learn shows the parameters that were changed
    return getattr(live, "__name__", type(live).__name__)


@lru_cache  # it parses a file, and `pairwise` and `search` name their kernel on every call
def _lambda_text(code: CodeType, file: str) -> str:
    """Its body. Several lambdas may share a line, so it is found by where its instructions came from."""
    places = [(line, column) for line, _, column, end in code.co_positions() if line and column is not None and end]
    with suppress(SyntaxError, ValueError):
        tree = ast.parse("".join(linecache.getlines(file)))
        # The innermost first, as one lambda may stand in another's body.
        for body in reversed([node.body for node in ast.walk(tree) if isinstance(node, ast.Lambda)]):
            start, end = (body.lineno, body.col_offset), (body.end_lineno or 0, body.end_col_offset or 0)
            if start <= max(places) < end:
                return textwrap.shorten(ast.unparse(body), _LONGEST_LAMBDA, placeholder="…")
    return f"lambda on line {code.co_firstlineno}"


def _captured(function: FunctionType) -> dict[str, Any]:
    """The values that tell apart functions made by one definition, as in a loop."""
    parameters = inspect.signature(function).parameters
    defaults = {name: parameter.default for name, parameter in parameters.items()}
    return inspect.getclosurevars(function).nonlocals | defaults  # type: ignore[operator]


def _state(instance: Any) -> dict[str, Any]:
    return {name: value for name, value in getattr(instance, "__dict__", {}).items() if not name.startswith("_")}


def _with_values(name: str, values: Mapping[str, Any]) -> str:
    plain = {key: value for key, value in values.items() if _is_plain(value)}
    return f"{name} ({params_text(plain)})" if plain else name


def _is_plain(value: Any) -> bool:
    return value is None or isinstance(value, str | int | float) or getattr(value, "shape", None) == ()
