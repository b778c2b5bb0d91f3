def list_kernels() -> None:
    """Kernels, and why any is unavailable here."""
    from knnbench.kernels.contract import DTYPES, OPS
    from knnbench.kernels.metrics import METRICS
    from knnbench.kernels.table import KERNELS

    for kernel in KERNELS.values():
        offers = zip((kernel.ops, kernel.metrics, kernel.dtypes), (OPS, METRICS, DTYPES), strict=True)
        notes = ["exact"] if kernel.exact else []
        notes += [f"no {name}" for offered, everything in offers for name in everything if name not in offered]
        line = f"{kernel.name:<10} {kernel.role:<5} {kernel.strategy}" + (f" ({', '.join(notes)})" if notes else "")
        print(line + (f"\n{'':<17}unavailable: {reason}" if (reason := kernel.unavailable()) else ""))
