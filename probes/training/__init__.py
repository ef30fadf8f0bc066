"""Loops, loaders and counters, read through cpython/."""
