"""The user's own code as a kernel: naming it, importing it, telling its form, and calling it."""

from knnbench.kernels.user.errors import BadResultError, MissingError, UsageError

__all__ = ["BadResultError", "MissingError", "UsageError"]
