"""One fit: the checks before it, the run loop, and the summary of its draws."""
