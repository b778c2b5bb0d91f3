"""Inputs: synthetic sets, bundled sets and the readers for users' files."""
