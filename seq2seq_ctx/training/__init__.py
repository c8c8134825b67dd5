"""One training loop, and the two jobs that use it."""
