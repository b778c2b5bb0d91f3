"""Did this revision get slower? Two revisions, timed in turns."""
