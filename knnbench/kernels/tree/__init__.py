"""A k-d tree for rows of few dimensions: exact search that reads only the rows near each query.

The rows are copied into columns and split at a median of their widest dimension, again and again (`partition`).
Splits go by rank and not by value, so outliers, heavy tails and duplicates cannot unbalance the tree, and every
leaf is full. Consecutive leaves then form nodes, and those form nodes again, each with its children's bounding
boxes (`build`). A child's place follows from its parent's, so there are no pointers.

A query visits children nearest first, a vector of boxes or rows at a time (`walk`, `steps`). Like `simd`'s screen,
the tree only rules rows out. The rest go to the same float64 ranking, so both give the same answer to the last bit.
Many queries are put in the order of a tree of their own, so that each finds in the cache what the last one read.
"""
