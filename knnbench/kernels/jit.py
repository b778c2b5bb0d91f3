"""How this package compiles with numba: on first use, once per dtype, into a cache that cannot go stale."""

import hashlib
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from pickle import UnpicklingError
from types import FunctionType
from typing import Any

import numba
import numpy as np
from numba.extending import typeof_impl

from knnbench.interrupts import run_whole

_COMPILING = threading.Lock()
_KERNELS = Path(__file__).parent
# What compiled code may call or read, besides the modules of its own folder.
_SHARED_SOURCES = ("bound.py", "jit.py", "metrics.py", "simd/**/*.py")


@dataclass(frozen=True, eq=False, repr=False)
class Static:
    """A record that compiled code reads as it would a module: each field is a constant, or a function to call.

    Code that takes one is compiled once for each, and holds nothing of the others.
    """

    name: str

    def __repr__(self) -> str:
        return f"{type(self).__name__}.{self.name}"

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (self.name,)  # for numba's cache key, which must be the same in every process


typeof_impl.register(Static)(lambda record, _: numba.types.Module(record))


Dtypes = np.dtype[Any] | tuple[np.dtype[Any], np.dtype[Any]]


class Compiled(dict[Dtypes, Callable[..., Any]]):
    """A function's machine code by dtype, or by the dtypes of its queries and of its stored rows."""

    def __init__(self, function: Any, arguments: str, options: dict[str, Any]) -> None:
        self.function, self.arguments, self.options = function, arguments, options

    def __missing__(self, dtypes: Dtypes) -> Callable[..., Any]:
        def compile_once() -> Callable[..., Any]:
            with _COMPILING:  # as threads may arrive together
                return self.get(dtypes) or self._compile(dtypes)

        return run_whole(compile_once)  # numba imports and registers much of itself as it compiles

    def _compile(self, dtypes: Dtypes) -> Callable[..., Any]:
        names = [dtype.name for dtype in (dtypes if isinstance(dtypes, tuple) else [dtypes])]
        # A read-only array type takes writable arrays too, so a memory map compiles nothing new.
        rows, stored = (f"Array({name}, 2, 'C', readonly=True)" for name in (names[0], names[-1]))
        signature = f"({self.arguments.format(real=names[0], rows=rows, stored=stored)},)"
        # numba names its cache file after the function, and does not notice an edit to a callee.
        function = FunctionType(self.function.__code__, self.function.__globals__, closure=self.function.__closure__)
        statics = [cell.cell_contents.name for cell in function.__closure__ or ()]
        digest = _source_digest(Path(function.__code__.co_filename).parent)
        function.__qualname__ = "_".join([function.__name__, *statics, *names, digest])
        options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **self.options}
        try:
            code = _cached(function, signature, options)
        except (RuntimeError, OSError):  # no folder that the cache can be written to
            code = numba.njit(signature, **options)(function)
        self[dtypes] = code
        return code


def _cached(function: Any, signature: str, options: dict[str, Any]) -> Any:
    code = numba.njit(cache=True, **options)(function)
    if numba.config.DISABLE_JIT:
        return code

    stem, _, digest = function.__qualname__.rpartition("_")

    def forget(but: str | None) -> None:
        for file in Path(code.stats.cache_path).glob(f"*.{stem}_*.nb[ic]"):
            if not but or but not in file.name:
                with suppress(OSError):
                    file.unlink()

    try:
        code.compile(signature)
    except (EOFError, UnpicklingError):  # cut short, as by a full disk
        forget(but=None)
        code.compile(signature)
    if code.stats.cache_misses:
        forget(but=digest)  # or every edit and upgrade would leave its files behind
    code.disable_compile()
    return code


def compiled(arguments: str, **options: Any) -> Callable[[Any], Compiled]:
    """An entry point. In `arguments`, {real} is the dtype and {rows} an input matrix of it.

    Given two dtypes, {stored} is an input matrix of the second.
    If it is defined inside another function, what it takes from there must be `Static`.
    """
    return lambda function: Compiled(function, arguments, options)


def helper(function: Callable[..., Any], **options: Any) -> Any:
    """A function that only compiled code calls."""
    return numba.njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, **options)(function)


def inlined(function: Callable[..., Any], **options: Any) -> Any:
    """A helper that inner loops call."""
    return helper(function, forceinline=True, **options)


def section(function: Callable[..., Any]) -> Any:
    """A named part of a large function. It is pasted in before typing, so it is not compiled twice."""
    return helper(function, inline="always")


@cache
def _source_digest(folder: Path) -> str:
    shared = (path for pattern in _SHARED_SOURCES for path in _KERNELS.glob(pattern))
    sources = sorted({*shared, *folder.rglob("*.py")})
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]
