"""Compile recorded kernel launches for GPUs that are not here. Prints a line of JSON for each.

Triton's interpreter takes much that its compiler refuses, and knows nothing of a GPU's limits.
"""

import json
import pickle
import sys
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import triton
from triton.backends.compiler import GPUTarget


def compile_for(capability, launches):
    target = GPUTarget("cuda", capability, 32)
    triton.runtime.driver.set_active(
        SimpleNamespace(
            get_current_device=lambda: capability, get_current_stream=lambda _: 0, get_current_target=lambda: target
        )
    )
    kernels = {}
    for module, name, arguments, options in launches:
        kernel = getattr(import_module(module), name).warmup(*arguments, grid=(1,), **options)
        kernels[kernel.hash] = kernel
    return kernels.values()


def describe(kernel):
    return {
        "name": kernel.name,
        "capability": kernel.metadata.target.arch,
        "shared": kernel.metadata.shared,
        "tensor_cores": "mma." in kernel.asm["ptx"],
    }


if __name__ == "__main__":
    for capability in map(int, sys.argv[2:]):
        for kernel in compile_for(capability, pickle.loads(Path(sys.argv[1]).read_bytes())):
            print(json.dumps(describe(kernel)), flush=True)
