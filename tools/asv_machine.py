"""Describe this machine to asv under a name made from its CPU, not its host name, and print that name."""

import re
import subprocess
import sys

from knnbench.store.environment import describe

machine = describe()
name = re.sub(r"[^a-z0-9]+", "-", f"{machine['cpu']} {machine['cores']} cores".lower())
system, arch = machine["system"].split()
details = {
    "machine": name,
    "os": system,
    "arch": arch,
    "cpu": machine["cpu"],
    "num_cpu": machine["cores"],
    "ram": f"{machine['memory_gb']}GB",
}
options = [f"--{key}={value}" for key, value in details.items()]
subprocess.run([sys.executable, "-m", "asv", "machine", *options], check=True, capture_output=True)
print(name)
