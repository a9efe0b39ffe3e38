"""The built-in samplers, one to a file."""
