"""Print pip constraints that hold every dependency at the oldest release that pyproject.toml allows."""

import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))["project"]
extras = project["optional-dependencies"]
# The gpu extra asks for a newer torch than the peers do.
for group in (project["dependencies"], *(extras[name] for name in extras if name != "gpu")):
    print(*(requirement.replace(">=", "==") for requirement in group), sep="\n")
