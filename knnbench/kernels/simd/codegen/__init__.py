"""Writing vector instructions from Python, for the CPU at hand. Nothing here knows what a distance is."""
