"""Refusing an allocation that cannot fit, before the system starts to swap or kill."""

# Asking the system takes longer than a small call does.
ALWAYS_FITS = 1 << 26


class TooLargeError(ValueError, MemoryError):
    """The job needs more memory than is free."""


def free_bytes() -> int:
    import psutil

    return int(psutil.virtual_memory().available)


def format_bytes(count: float) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:,.0f} MB"


def require_memory(count: int, what: str, advice: str) -> None:
    if count > ALWAYS_FITS and count > (free := free_bytes()):
        raise TooLargeError(f"{what} needs {format_bytes(count)}, but {format_bytes(free)} is free; {advice}")
