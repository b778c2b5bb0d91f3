"""A kernel in a process of its own: the parent's handle, the serving loop, its requests and the stopwatch."""
