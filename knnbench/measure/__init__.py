"""Measuring: cases, the oracle that checks them, the workers that time them, and the stored run."""
