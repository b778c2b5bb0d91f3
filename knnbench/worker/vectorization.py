"""Whether numba compiled a function's inner loop to vector instructions.

It reads the optimized LLVM IR, which is the same for every CPU family and, unlike the assembly, is kept in
numba's cache.
"""

import re
from collections.abc import Iterator
from typing import Any

from numba.core.controlflow import CFGraph

_ARITHMETIC = re.compile(r"= (?:fadd|fsub|fmul)\b.*|call .*@llvm\.(?:fma|fmuladd|x86\.\S*(?:madd|vpdp))\S*")
_VECTOR = re.compile(r"<(?:vscale x )?\d+ x ")
_BLOCK = re.compile(r'^("[^"]+"|[\w.$-]+):', re.MULTILINE)
_BRANCH = re.compile(r'label %("[^"]+"|[\w.$-]+)')
_CALL = re.compile(r'call [^@\n]*@"?([^"(]+)"?\(')


def is_vectorized(dispatcher: Any) -> bool | None:
    """None if it has no loop with arithmetic of its own, or its compiled versions differ."""
    answers = {_inner_loop_is_vectorized(compiled.library) for compiled in dispatcher.overloads.values()}
    return answers.pop() if len(answers) == 1 else None


def _inner_loop_is_vectorized(library: Any) -> bool | None:
    """Only the deepest loops count: a scalar sum is not excused by a vectorized square root afterwards."""
    module = library._get_module_for_linking()
    bodies = {function.name: str(function) for function in module.functions if not function.is_declaration}
    blocks = {name: list(_blocks_with_depth(body)) for name, body in bodies.items()}

    def arithmetic(name: str, depth: int, callers: frozenset[str]) -> Iterator[tuple[int, bool]]:
        for loops, code in blocks[name]:
            yield from ((depth + loops, bool(_VECTOR.search(found))) for found in _ARITHMETIC.findall(code))
            for callee in set(_CALL.findall(code)) & blocks.keys() - callers:
                yield from arithmetic(callee, depth + loops, callers | {callee})

    # The last pair is at the greatest depth, and is a vector operation if any there is.
    depth, vectorized = max(
        (found for name in blocks for found in arithmetic(name, 0, frozenset([name]))), default=(0, 0)
    )
    return bool(vectorized) if depth else None


def _blocks_with_depth(body: str) -> Iterator[tuple[int, str]]:
    """Each basic block's code, with the number of loops around it."""
    before_labels, *rest = _BLOCK.split(body)
    blocks = dict(zip(rest[::2], rest[1::2], strict=True))
    if _BRANCH.search(before_labels) or not blocks:  # the entry block need not have a label
        blocks = {"": before_labels} | blocks
    graph = CFGraph()
    for label in blocks:
        graph.add_node(label)
    for label, code in blocks.items():
        for target in _BRANCH.findall(code):
            graph.add_edge(label, target)
    graph.set_entry_point(next(iter(blocks)))
    graph.process()
    return ((len(graph.in_loops(label)), blocks[label]) for label in graph.nodes())
