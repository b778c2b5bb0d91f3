"""Finding the training rows that no search can return: those with k identical rows before them."""

import numpy as np

from knnbench.kernels.contract import Array, row_blocks
from knnbench.kernels.jit import compiled
from knnbench.kernels.simd.search.rows import RowReader
from knnbench.kernels.simd.tuning import COPY_BLOCK_VALUES, SURPLUS_SHARE


@compiled("Array(uint32, 2, 'C', readonly=True), int64, uint64[::1], int64[::1], int64[::1], boolean[::1]")
def _mark_needed(words: Array, k: int, weights: Array, firsts: Array, copies: Array, needed: Array) -> None:
    n, width = words.shape
    for row in range(n):
        digest = np.uint64(0)
        for c in range(width):
            digest += np.uint64(words[row, c] ^ words[row, c] >> np.uint32(16)) * weights[c]
        mixed = (digest * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(32)
        slot = np.int64(mixed * np.uint64(len(firsts)) >> np.uint64(32))
        while copies[slot]:
            differences = np.uint32(0)
            for c in range(width):
                differences |= words[row, c] ^ words[firsts[slot], c]
            if not differences:
                break
            slot = (slot + 1) % len(firsts)
        firsts[slot] = row
        copies[slot] += 1
        needed[row] = copies[slot] <= k


def _needed(block: Array, k: int) -> Array:
    words = block.view(np.uint32)
    weights = np.random.default_rng(0).integers(1 << 32, size=words.shape[1], dtype=np.uint64)
    firsts, copies = np.zeros((2, 2 * len(block)), np.int64)
    needed = np.empty(len(block), bool)
    _mark_needed[words.dtype](words, k, weights, firsts, copies, needed)
    return needed


def without_surplus_copies(train: RowReader, k: int) -> RowReader:
    """Copies are counted within blocks, so that the hash table stays small."""
    blocks = row_blocks(train.count, train.width + 8, COPY_BLOCK_VALUES)
    needed = np.concatenate([_needed(train.read(block), k) for block in blocks])
    # Gathering rows costs a copy, which a few duplicates do not repay.
    return (
        train.subset(np.flatnonzero(needed)) if np.count_nonzero(needed) < (1 - SURPLUS_SHARE) * len(needed) else train
    )
