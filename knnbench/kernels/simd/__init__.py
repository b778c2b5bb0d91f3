"""The tuned kernel: exact distances at the speed of a matrix product. Its entry points are in `kernel`.

Both operations copy rows into panels (`core.pack`) and multiply a strip of test rows by a panel of
training rows in vector registers (`core.tile`). A task packs one cache-sized block of training rows at a
time, so nothing ever copies the training set. `core.split` cuts a job into tasks for the threads.

`pairwise` expands ‖a − b‖² on centred rows and recomputes the entries that cancel. Where few dimensions
or much cancelling make it cheaper, the same tile takes direct differences.

`search` only screens with the tile, in 8-bit or 16-bit integers or float32. It keeps each row that the rounding
bound (`core.rounding`) cannot rule out, and ranks those in float64 (`core.exact`). The screen thus decides
how long a search takes, never what it returns.

A metric is a `forms.MetricForm`: its exact distance, its step of the tile and its terms in the bound. Both
operations are compiled for each form that is used. Every tuned number is in `tuning`.

Plain numba loops do not keep a tile in registers, so the innermost steps are written as vector
instructions through `codegen`.
"""
