"""A run on disk: its record, its readers, its folder, and the environment that it was measured in."""
