"""The tables and figures of a function-learning study."""
