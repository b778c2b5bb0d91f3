"""Identical rows. No search returns a training row that has k copies before it, and equal queries share an answer."""

import numpy as np

from knnbench.kernels.contract import Array, row_blocks
from knnbench.kernels.jit import compiled
from knnbench.kernels.simd.search.rows import RowReader
from knnbench.kernels.simd.tuning import COPY_BLOCK_VALUES, SURPLUS_SHARE


@compiled("Array(uint32, 2, 'C', readonly=True), uint64[::1], int64[::1], int64[::1], int64[::1], int64[::1]")
def _count_copies(words: Array, weights: Array, firsts: Array, counts: Array, originals: Array, before: Array) -> None:
    """`firsts` and `counts` are a hash table. Each row gets its first copy, and how many copies come before it."""
    n, width = words.shape
    for row in range(n):
        digest = np.uint64(0)
        for c in range(width):
            digest += np.uint64(words[row, c] ^ words[row, c] >> np.uint32(16)) * weights[c]
        mixed = (digest * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(32)
        slot = np.int64(mixed * np.uint64(len(firsts)) >> np.uint64(32))
        while counts[slot]:
            differences = np.uint32(0)
            for c in range(width):
                differences |= words[row, c] ^ words[firsts[slot], c]
            if not differences:
                break
            slot = (slot + 1) % len(firsts)
        if not counts[slot]:
            firsts[slot] = row
        originals[row], before[row] = firsts[slot], counts[slot]
        counts[slot] += 1


def _copies(rows: RowReader) -> tuple[Array, Array]:
    """Each row's first copy, and how many come before it. They are found within blocks, so the table stays small."""
    originals, before = np.empty((2, rows.count), np.int64)
    weights = np.random.default_rng(0).integers(1 << 32, size=2 * rows.width, dtype=np.uint64)
    for block in row_blocks(rows.count, rows.width + 8, COPY_BLOCK_VALUES):
        words = rows.read(block).view(np.uint32)
        firsts, counts = np.zeros((2, 2 * len(words)), np.int64)
        _count_copies[words.dtype](words, weights, firsts, counts, originals[block], before[block])
        originals[block] += block.start
    return originals, before


def first_copies(rows: RowReader) -> Array:
    return _copies(rows)[0]


def earlier_copies(rows: RowReader) -> Array:
    return _copies(rows)[1]


def without_surplus_copies(train: RowReader, k: int) -> RowReader:
    needed = np.flatnonzero(earlier_copies(train) < k)
    # Gathering rows costs a copy, which a few duplicates do not repay.
    return train.subset(needed) if len(needed) < (1 - SURPLUS_SHARE) * train.count else train
