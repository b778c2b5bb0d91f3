def list_kernels() -> None:
    """Kernels, and why any is unavailable here."""
    from knnbench.kernels.contract import DTYPES, METRICS, OPS
    from knnbench.kernels.table import KERNELS

    for kernel in KERNELS.values():
        offers = zip((kernel.ops, kernel.metrics, kernel.dtypes), (OPS, METRICS, DTYPES), strict=True)
        notes = ["exact"] * kernel.exact + [f"{some[0]} only" for some, everything in offers if some != everything]
        line = f"{kernel.name:<10} {kernel.role:<5} {kernel.strategy}" + (f" ({', '.join(notes)})" if notes else "")
        print(line + (f"\n{'':<17}unavailable: {reason}" if (reason := kernel.unavailable()) else ""))
