"""The GPU rung: exact distances at the speed of tensor cores, in Triton on torch tensors.

Both operations centre the rows and cut them to float16 (`pack`), and multiply those on tensor cores
(`product`). Whatever the rounding bound leaves in doubt is measured in float64 (`exact`).

Pairwise (`matrix`) splits each float32 into two float16 halves, which keeps 22 of its bits, and expands
‖a − b‖². Where few dimensions or much cancelling make it cheaper, it takes direct differences (`tiles`).

Search (`neighbours`) keeps only the two lowest bounds of each group of training rows (`screen`), so no m×n
array exists. A query that the bound cannot narrow down goes through pairwise instead, a block at a time.
Either way the rows that remain are ranked by `exact`, so the screen decides only how long a search takes.

All here takes checked, contiguous tensors of one dtype on one GPU; `kernels/device.py` sees to that.
"""

from knnbench.kernels.gpu.matrix import pairwise
from knnbench.kernels.gpu.neighbours import fit

__all__ = ["fit", "pairwise"]
