"""Matching the columns of two DataFrames by name, which turning them into arrays would forget."""

from typing import Any

from knnbench.errors import InputError


def column_names(X: Any) -> list[Any] | None:
    """Of a pandas or polars DataFrame."""
    return list(X.columns) if hasattr(X, "columns") and hasattr(X, "dtypes") else None


def in_column_order(X_test: Any, train_names: list[Any] | None) -> Any:
    """`X_test` with its columns in the training set's order. Unrelated names leave it as it is."""
    if train_names is None:
        return X_test
    is_series = hasattr(X_test, "iloc") and X_test.ndim == 1  # one row of a DataFrame
    names = list(X_test.index) if is_series else column_names(X_test)
    if names is None or names == train_names:
        return X_test
    shared = set(names) & set(train_names)
    if len(shared) == len(names) == len(train_names):
        return X_test[train_names]
    if len(names) == len(train_names):
        for position, (name, train_name) in enumerate(zip(names, train_names, strict=True)):
            # Numbers for names are often just what was left after a slice.
            if name != train_name and any(isinstance(each, str) and each in shared for each in (name, train_name)):
                raise InputError(
                    f"column {position} is {name!r} in X_test but {train_name!r} in X_train, and the names cannot "
                    "all be matched; give both the same columns, or pass arrays"
                )
    return X_test
