"""Carrying out a plan: the sweep that times it, the check, and the probes of memory and compilation."""
