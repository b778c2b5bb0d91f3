"""A busy process for the trials to run beside."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

ALWAYS = "while True: pass"


def on_and_off(shortest: float, longest: float, seed: int | None = None) -> str:
    """A program that holds a core, and then rests, each for a random number of seconds in this range."""
    return f"""
import random, time
random.seed({seed})
while True:
    until = time.monotonic() + random.uniform({shortest}, {longest})
    while time.monotonic() < until:
        pass
    time.sleep(random.uniform({shortest}, {longest}))
"""


@contextmanager
def neighbour(program: str | None) -> Iterator[None]:
    process = subprocess.Popen([sys.executable, "-c", program]) if program else None
    try:
        yield
    finally:
        if process:
            process.kill()
            process.wait()
