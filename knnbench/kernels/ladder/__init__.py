"""The five plain rungs. Read them in this order: two_loop, one_loop, broadcast, no_loop, numba_loops."""
