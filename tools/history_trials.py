"""Does `knnbench history` find a planted step, and a planted drift, and how long does it take?

It builds a repository of 40 commits around one numpy function, which works out some more test rows than it must.

    python tools/history_trials.py step     # 5% more from commit 26 on
    python tools/history_trials.py drift    # 1% more with each commit
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

COMMITS = 40
EXTRA_PERCENT = {"step": lambda number: 5 if number >= 26 else 0, "drift": lambda number: number}
DISTANCES = """
import numpy as np

def l2(A, B):
    m = len(A)
    rows = A[np.arange(m + m * {percent} // 100) % m]
    return np.array([np.sqrt(((B - a) ** 2).sum(axis=1)) for a in rows])[:m]
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("planted", choices=EXTRA_PERCENT)
    parser.add_argument("--out", type=Path, default=Path("out"), help="an absolute path keeps the plot")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        git = ["git", "-C", folder, "-c", "user.name=trial", "-c", "user.email=trial@example.invalid"]
        subprocess.run([*git, "init", "--quiet"], check=True)
        for number in range(COMMITS + 1):
            Path(folder, "dist.py").write_text(DISTANCES.format(percent=EXTRA_PERCENT[options.planted](number)))
            subprocess.run([*git, "add", "."], check=True)
            subprocess.run([*git, "commit", "--quiet", "--allow-empty", "-m", f"Commit {number}"], check=True)
        arguments = f"HEAD~{COMMITS}..", "--kernel=dist.py:l2", "--n-test=100", f"--out={options.out}"
        started = time.monotonic()
        subprocess.run([sys.executable, "-m", "knnbench", "history", *arguments], cwd=folder, check=True)
        print(f"{time.monotonic() - started:.0f} s")


if __name__ == "__main__":
    main()
