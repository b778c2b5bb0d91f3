"""The m×n matrix of distances."""
