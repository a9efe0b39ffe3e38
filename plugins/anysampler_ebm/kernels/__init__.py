"""Compiled code. It works on standardised values, and importing any module here imports numba."""
