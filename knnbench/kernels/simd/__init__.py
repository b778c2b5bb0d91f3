"""The tuned kernel: exact distances at the speed of a matrix product.

Both operations copy rows into panels (`pack`) and multiply a strip of test rows by a panel of training
rows in vector registers (`tile`). A task packs one cache-sized block of training rows at a time, so
nothing ever copies the training set. `split` cuts a job into tasks for the threads.

Pairwise (`matrix`) expands ‖a − b‖² on centred rows and recomputes the entries that cancel. Where few
dimensions or much cancelling make it cheaper, the same tile takes direct differences.

Search (`neighbours`) only screens with the tile, in 16-bit integers or float32 (`screen`). It keeps
each row that the rounding bound (`rounding`) cannot rule out (`shortlist`), and ranks those in float64
(`exact`, `ranking`). The screen thus decides how long a search takes, never what it returns.

Plain numba loops do not keep a tile in registers, so the innermost steps are written as vector
instructions through `vectors`, sized for this CPU by `host`.
"""

from knnbench.kernels.simd.matrix import pairwise
from knnbench.kernels.simd.neighbours import fit

__all__ = ["fit", "pairwise"]
