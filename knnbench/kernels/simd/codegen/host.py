"""The vectors, registers and instructions of the CPU that numba compiles for."""

import platform

from numba import config
from numba.core.codegen import get_host_cpu_features

from knnbench.errors import InputError

if config.DISABLE_JIT:
    raise InputError("kernels simd and auto cannot run under NUMBA_DISABLE_JIT; use kernel='no_loop'")

_listed = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
FEATURES = {feature[1:] for feature in _listed.split(",") if feature.startswith("+")}
_IS_ARM = platform.machine().lower() in ("arm64", "aarch64")

VECTOR_BYTES = 64 if "avx512f" in FEATURES else 32 if "avx" in FEATURES else 16
_REGISTERS = 32 if VECTOR_BYTES == 64 or _IS_ARM else 16

# A tile is ROWS test rows by VECTORS vectors of training rows; a quarter of the registers hold operands.
VECTORS = 2
ROWS = _REGISTERS * 3 // 4 // VECTORS
PANEL_BYTES = VECTORS * VECTOR_BYTES  # of one dimension of a panel

# Whether the CPU itself widens float16. Elsewhere LLVM would call a library that numba does not link.
READS_FLOAT16 = "f16c" in FEATURES or _IS_ARM

# The instruction that multiplies pairs of 16-bit integers, and whether it also adds them to a sum.
PAIR_PRODUCT: tuple[str, bool] | None = None
if VECTOR_BYTES == 64 and "avx512vnni" in FEATURES:
    PAIR_PRODUCT = "llvm.x86.avx512.vpdpwssd.512", True
elif VECTOR_BYTES == 32 and "avxvnni" in FEATURES:
    PAIR_PRODUCT = "llvm.x86.avx512.vpdpwssd.256", True
elif VECTOR_BYTES == 32 and "avx2" in FEATURES:
    PAIR_PRODUCT = "llvm.x86.avx2.pmadd.wd", False

# The same for four 8-bit integers, unsigned by signed. Only VNNI has one that cannot overflow.
QUAD_PRODUCT = PAIR_PRODUCT[0].replace("wssd", "busd") if PAIR_PRODUCT and PAIR_PRODUCT[1] else None
