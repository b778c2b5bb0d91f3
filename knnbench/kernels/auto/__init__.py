"""The default kernel: whichever exact search is the fastest for the shape and the data. All give the same answer.

    search(), narrow rows     the tree, if the queries repay building it; a sample decides where the shape cannot
    an Index, narrow rows     the tree, built beforehand
    an Index, wide rows       the codes, for a few queries at a time
    anything else             simd

A tree whose first few queries turn out slow hands the search to `simd`, and so do codes that rule out too little.
"""
