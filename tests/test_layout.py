"""Imports go one way."""

import ast

from support import ROOT

LAYERS = [
    "errors",
    "interrupts",
    "kernels",
    "data",
    "knn",
    "plan",
    "oracle",
    "worker",
    "store",
    "measure",
    "analysis",
    "compare",
]
LAYERS += ["report", "suite", "cli", "__main__"]


def test_each_part_imports_only_from_those_before_it():
    backwards = []
    for path in (ROOT / "knnbench").rglob("*.py"):
        own = path.relative_to(ROOT).parts[1].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_bytes())):
            if own != "__init__" and isinstance(node, ast.ImportFrom) and node.module.startswith("knnbench"):
                layer = [*node.module.split("."), node.names[0].name][1]
                if LAYERS.index(layer) > LAYERS.index(own):
                    backwards.append(f"{path.name} imports {node.module}")
    assert not backwards
