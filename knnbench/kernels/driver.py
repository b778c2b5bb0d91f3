"""Whether GPU kernels can run here. On a machine with no NVIDIA driver, this tells without importing torch."""

import ctypes
import os
import shutil
import sys
import sysconfig
from pathlib import Path

_FIRST_CAPABILITY = (8, 0)  # the oldest that Triton supports


def is_interpreted() -> bool:
    """Triton's interpreter runs the same kernels on the CPU, slowly."""
    return os.environ.get("TRITON_INTERPRET") == "1"


def why_no_gpu() -> str | None:
    if is_interpreted():
        return None
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return "needs an NVIDIA GPU, and this machine has no driver for one"
    import torch

    if not torch.version.cuda:
        return f"needs a CUDA build of torch, which {torch.__version__} is not"
    if not torch.cuda.is_available():
        return "needs an NVIDIA GPU, and torch finds none that it can use; is the driver older than its CUDA?"
    return None


def why_no_triton() -> str | None:
    """Of a machine that has a GPU. Triton builds a small C module at its first launch."""
    if is_interpreted():
        return None
    import torch

    if torch.cuda.get_device_capability() < _FIRST_CAPABILITY:
        return f"needs a GPU of compute capability 8.0 or later, which the {torch.cuda.get_device_name()} is not"
    has_compiler = os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang")
    if has_compiler and Path(sysconfig.get_path("include", "posix_prefix"), "Python.h").exists():
        return None
    return "needs a C compiler and Python's headers, with which Triton builds its launcher"
