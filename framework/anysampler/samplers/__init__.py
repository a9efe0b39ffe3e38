"""The built-in samplers, and the parts that they share."""
