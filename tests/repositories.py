"""What the tests of `compare` and `history` share. Planted slowdowns are sleeps that dwarf any noise."""

import subprocess

from support import GOOD_KERNEL, command

SMALL = ["--n-test", "8", "--n-train", "50", "--dims", "4", "--threads", "1"]


def sleeping(seconds):
    return "import time\n" + GOOD_KERNEL.replace("    return", f"    time.sleep({seconds})\n    return")


def git(*arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "protocol.file.allow=always"]
    return subprocess.run(["git", *identity, *arguments], check=True, capture_output=True, text=True).stdout


def compare(*arguments, kernel="dist.py:l2", **options):
    return command("compare", *SMALL, "--kernel", kernel, *arguments, **options)
