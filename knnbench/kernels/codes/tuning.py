"""Every tuned number of the codes. Each decides how long a search takes, and none what it may return."""

from knnbench.kernels.simd.codegen.host import VECTOR_BYTES

# A tile is GROUP queries by PANEL rows, and its sums fill half of the registers.
GROUP, PANEL = 4, 64 if VECTOR_BYTES == 64 else VECTOR_BYTES // 2

# The grid
SAMPLED_ROWS = 256
SPARE_RANGE = 1.3  # the grid's width over the sample's
FAR_ROW = 16  # in median distances from the centre; such a row is left out of the sample

ENCODED_VALUES = 1 << 19  # in a task
# In bytes of codes times groups of queries: what repays waking a thread, and what Ctrl-C may have to wait for.
THREAD_WORK, MOST_TASK_WORK = 2 << 20, 1 << 30
CACHED_BYTES = 4 << 20  # of codes that stay in the cache from one search to the next
# A query's list holds one row in so many, up to a limit. Ranking more, one here and one there, is slower than `simd`.
LISTED_SHARE, MOST_LISTED = 16, 1 << 14
PREFETCHED_VALUES = 128  # from the start of each row that is about to be ranked
