"""What can be known of the kernels on a GPU without one: that they compile for it, and fit."""

import json
import os
import pickle
import subprocess
import sys
from collections import defaultdict
from itertools import product
from pathlib import Path

import knnbench
from knnbench.data.synthetic import generate

# In KB. Held to the smallest GPU's, except where the compiler itself counts on more.
SHARED_MEMORY = defaultdict(lambda: 99, {100: 227})
# Others can be tried with, say, KNNBENCH_CAPABILITIES="80 86 89 100 120".
CAPABILITIES = os.environ.get("KNNBENCH_CAPABILITIES", "90").split()


def test_every_kernel_compiles_and_fits(interpreter, monkeypatch, tmp_path):
    launches, on_grid = [], interpreter.InterpretedFunction.__getitem__

    def recording(kernel, grid):
        def launch(*arguments, **options):
            launches.append((kernel.fn.__module__, kernel.fn.__name__, arguments, options))
            on_grid(kernel, grid)(*arguments, **options)

        return launch

    monkeypatch.setattr(interpreter.InterpretedFunction, "__getitem__", recording)
    # The compiler makes a constant of an argument that is 1.
    for shape, dtype, metric in [
        ((5, 1, 1), "float32", "euclidean"),
        ((5, 4096, 80), "float32", "euclidean"),
        ((5, 17, 33), "float64", "cosine"),
        ((5, 4096, 2), "float64", "euclidean"),
    ]:
        X_test, X_train = generate("gaussian", *shape, dtype)
        X_test[0] = X_train[0]
        knnbench.search(X_test, X_train, 1, metric=metric, kernel="gpu")
        knnbench.pairwise(X_test, X_train, metric=metric, kernel="gpu")
    (tmp_path / "launches").write_bytes(pickle.dumps(launches))

    lines = subprocess.check_output(
        [sys.executable, Path(__file__).with_name("compile_ahead.py"), tmp_path / "launches", *CAPABILITIES],
        env=os.environ | {"TRITON_INTERPRET": "0"},
    )
    kernels = list(map(json.loads, lines.splitlines()))
    assert len({kernel["name"] for kernel in kernels}) == 7
    assert not [kernel for kernel in kernels if kernel["shared"] > 1024 * SHARED_MEMORY[kernel["capability"]]]
    on_tensor_cores = {(kernel["name"], str(kernel["capability"])) for kernel in kernels if kernel["tensor_cores"]}
    assert on_tensor_cores == set(product(["expand", "_lowest_bounds"], CAPABILITIES))
