"""These tests run the real kernels: on the GPU if there is one, and otherwise in Triton's interpreter."""

import os
from importlib import import_module
from importlib.util import find_spec
from itertools import product
from unittest import mock

import pytest

from knnbench.kernels import driver
from knnbench.kernels.table import VARIANTS


@pytest.fixture(scope="module", autouse=True)
def gpu():
    if not (find_spec("torch") and find_spec("triton")):
        pytest.skip("the gpu extra is not installed")
    with mock.patch.dict(os.environ, {"TRITON_INTERPRET": "1"} if driver.why_no_gpu() else {}):
        yield import_module("knnbench.kernels.gpu")
    # The other tests are to find the kernels as unavailable as they were.
    for kernel, cached in product(VARIANTS.values(), ("code", "device")):
        vars(kernel).pop(cached, None)


@pytest.fixture
def interpreter(gpu):
    if not driver.is_interpreted():
        pytest.skip("this looks inside the interpreter")
    return import_module("triton.runtime.interpreter")


@pytest.fixture
def large_blocks(gpu, monkeypatch):
    """The interpreter takes as long over a small block as over a large one."""
    if driver.is_interpreted():
        monkeypatch.setattr(gpu.exact, "_BLOCK_VALUES", 1 << 15)


@pytest.fixture
def calls(monkeypatch):
    """`calls(module, name)` is a list that gets the arguments of each call to that function."""

    def spy(owner, name):
        made, function = [], getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *arguments: made.append(arguments) or function(*arguments))
        return made

    return spy
