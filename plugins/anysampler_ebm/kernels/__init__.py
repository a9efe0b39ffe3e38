"""Compiled code, which works on standardised values. Every module here but `normal` imports numba."""
