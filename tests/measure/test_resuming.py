"""A run is resumed only with the code and the data that it began with."""

from pathlib import Path

import numpy as np
import pytest
from support import GOOD_KERNEL

from knnbench.measure.runner import Runner
from knnbench.plan.options import Options


def begun(**options):
    with Runner.new(Options(threads=1, **options), Path("run")):
        pass
    with Runner.resumed(Path("run")) as unchanged:
        assert unchanged.plan


@pytest.mark.parametrize("part", ["X", "y"])
def test_one_changed_value_or_label_is_noticed(in_tmp, part):
    arrays = {"X": np.zeros((70_001, 128), "u1"), "y": np.arange(70_001) % 2}
    np.savez("data.npz", **arrays)
    begun(kernel="no_loop", data="data.npz")
    arrays[part][12_345] ^= 1
    np.savez("data.npz", **arrays)
    with pytest.raises(ValueError, match="the data changed"), Runner.resumed(Path("run")):
        pass


@pytest.mark.parametrize("kernel", ["package.api:l2", "src/package/api.py:l2"])
def test_a_changed_module_of_a_src_package_is_noticed(in_tmp, monkeypatch, kernel):
    package = in_tmp / "src/package"
    package.mkdir(parents=True)
    for name, code in {"__init__": "", "api": "from .core import l2", "core": GOOD_KERNEL}.items():
        (package / f"{name}.py").write_text(code)
    monkeypatch.syspath_prepend(package.parent)
    begun(kernel=kernel)
    (package / "core.py").write_text(GOOD_KERNEL + "# slower")
    with pytest.raises(ValueError, match="the code changed"), Runner.resumed(Path("run")):
        pass
