"""Real vectors, from a file or from scikit-learn's bundled sets."""

from dataclasses import dataclass, field

from knnbench.kernels.contract import Array


@dataclass(frozen=True)
class Dataset:
    name: str
    rows: Array
    labels: Array | None = None
    queries: Array | None = None  # where the file brings its own
    query_labels: Array | None = None
    feature_names: list[str] = field(default_factory=list)
    label_name: str | None = None
