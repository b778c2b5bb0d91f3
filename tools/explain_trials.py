"""How often `knnbench explain` names the planted cause. Exits 1 on any wrong one.

python tools/explain_trials.py [--busy CORES] [--save FILE]
"""

import argparse
import runpy
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import msgspec

import knnbench

PLANTED = Path(__file__).parents[1] / "tests/explain/planted.py"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--busy", type=int, default=0, help="spin on this many cores meanwhile")
    parser.add_argument("--save", type=Path, help="store the signals, as tests/explain/planted.json has them")
    options = parser.parse_args()
    planted = runpy.run_path(str(PLANTED))["PLANTED"]
    tally: Counter[str] = Counter()
    measured = []
    with ExitStack() as stack:
        for _ in range(options.busy):
            neighbour = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
            stack.callback(neighbour.kill)
        for m, n, d in dict.fromkeys(shape for _, shape in planted.values()):
            names = [name for name, (_, shape) in planted.items() if shape == (m, n, d)]
            explanation = knnbench.explain([f"{PLANTED}:{name}" for name in names], n_test=m, n_train=n, dims=d)
            measured.append(explanation.probes)
            for name, cause in zip(names, explanation.causes.values(), strict=True):
                outcome = "right" if cause == planted[name][0] else "unknown" if cause == "unknown" else "wrong"
                tally[outcome] += 1
                print(f"{name:8}planted {planted[name][0]:16}named {cause:16}{outcome}", flush=True)
    print(", ".join(f"{tally[outcome]} {outcome}" for outcome in ("right", "unknown", "wrong")))
    if options.save:
        options.save.write_bytes(msgspec.json.encode(measured) + b"\n")
    return int(tally["wrong"] > 0)


if __name__ == "__main__":
    sys.exit(main())
