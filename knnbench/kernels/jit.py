"""How this package compiles with numba: on first use, once per dtype, into a cache that cannot go stale."""

import hashlib
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from pickle import UnpicklingError
from types import FunctionType
from typing import Any

import numba
import numpy as np

_COMPILING = threading.Lock()


class Compiled(dict[np.dtype[Any], Callable[..., Any]]):
    """A function's machine code by dtype."""

    def __init__(self, function: Any, arguments: str, options: dict[str, Any]) -> None:
        self.function, self.arguments, self.options = function, arguments, options

    def __missing__(self, dtype: np.dtype[Any]) -> Callable[..., Any]:
        with _COMPILING:  # threads that arrive together compile once
            return self.get(dtype) or self._compile(dtype)

    def _compile(self, dtype: np.dtype[Any]) -> Callable[..., Any]:
        # A read-only array type takes writable arrays too, so a memory map compiles nothing new.
        rows = f"Array({dtype}, 2, 'C', readonly=True)"
        signature = f"({self.arguments.format(real=dtype, rows=rows)},)"
        # numba names its cache file after the function, and does not notice an edit to a callee.
        function = FunctionType(self.function.__code__, self.function.__globals__)
        function.__qualname__ = f"{function.__name__}_{dtype}_{_source_digest()}"
        options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **self.options}
        try:
            code = _cached(function, signature, options)
        except (RuntimeError, OSError):  # no folder that the cache can be written to
            code = numba.njit(signature, **options)(function)
        self[dtype] = code
        return code


def _cached(function: Any, signature: str, options: dict[str, Any]) -> Any:
    code = numba.njit(cache=True, **options)(function)
    if numba.config.DISABLE_JIT:
        return code

    def forget(but: str | None) -> None:
        for file in Path(code.stats.cache_path).glob(f"*.{function.__qualname__.rpartition('_')[0]}_*.nb[ic]"):
            if not but or but not in file.name:
                with suppress(OSError):
                    file.unlink()

    try:
        code.compile(signature)
    except (EOFError, UnpicklingError):  # cut short, as by a full disk
        forget(but=None)
        code.compile(signature)
    if code.stats.cache_misses:
        forget(but=_source_digest())  # or every edit and upgrade would leave its files behind
    code.disable_compile()
    return code


def compiled(arguments: str, **options: Any) -> Callable[[Any], Compiled]:
    """An entry point. In `arguments`, {real} is the dtype and {rows} an input matrix of it."""
    return lambda function: Compiled(function, arguments, options)


def helper(function: Callable[..., Any], **options: Any) -> Any:
    """A function that only compiled code calls."""
    return numba.njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, **options)(function)


def inlined(function: Callable[..., Any]) -> Any:
    """A helper that inner loops call."""
    return helper(function, forceinline=True)


def section(function: Callable[..., Any]) -> Any:
    """A named part of a large function. It is pasted in before typing, so it is not compiled twice."""
    return helper(function, inline="always")


@cache
def _source_digest() -> str:
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]
