"""The k nearest rows. Read from the outside in: neighbours, scan, screen, ranking."""
