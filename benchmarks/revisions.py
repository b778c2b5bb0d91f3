"""The cases come from this checkout, and only the kernels from the commit under test.

asv matches parameters by position, so they must not vary with the commit.
"""

import os
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from knnbench.data.synthetic import generate
from knnbench.kernels.contract import OPS
from knnbench.kernels.metrics import DEFAULT_METRICS
from knnbench.oracle.judge import Truth
from knnbench.plan.tracked import SWEEPS, tracked_case
from knnbench.worker import stopwatch
from knnbench.worker.revision import has_kernel, import_afresh

del sys.path[0]
library = import_afresh()

if os.environ.get("ASV_ENV_TYPE") == "virtualenv":
    assert Path(library.__file__).resolve().is_relative_to(Path(sys.prefix).resolve()), "not the commit's code"

stopwatch.settle_allocator()

__all__ = [
    "DEFAULT_METRICS",
    "OPS",
    "SWEEPS",
    "Truth",
    "generate",
    "has_kernel",
    "library",
    "stopwatch",
    "tracked_case",
]
