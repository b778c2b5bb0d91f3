"""What the kernel table loads."""

from knnbench.kernels.simd.pairwise.matrix import pairwise
from knnbench.kernels.simd.search.neighbours import fit

__all__ = ["fit", "pairwise"]
