"""Terminal tables, plots, CSV and HTML."""
