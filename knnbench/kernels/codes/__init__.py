"""Rows kept as 8-bit codes, for a few queries at a time on wide rows.

Such a search is bound by memory, and codes are a quarter of the bytes of float32. Each dimension has its own step,
and each row keeps the length r of what rounding removed (`encode`). By the triangle inequality, the true distance
is within r of the distance to the codes. The rows that this cannot rule out (`scan`) go to `simd`'s float64
ranking (`search`), so the codes decide how long a search takes, never what it returns.
"""
