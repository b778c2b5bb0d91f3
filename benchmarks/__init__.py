"""The asv suite: a thin adapter over the cases that `knnbench run` times."""
